"""Labels that arrive after the log, looked up by id."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from fastevals.errors import InputError, counted, listing
from fastevals.logs.census import Census
from fastevals.logs.classes import LISTED, UNLISTED, class_of, spelling
from fastevals.logs.strings import TEXT_TYPES, as_text, blanked
from fastevals.logs.unfit import refuse_any, wrong_type

LABEL = "label"  # what a caller names the column that --labels fills
FEW_MATCH = 0.5
# Up to this many entries, a hash set made for each batch is quicker than searching for every id.
_SET_ENTRIES = 250_000
_EXACT_FLOATS = {"Float16": 2**11, "Float32": 2**24, "Float64": 2**53}


def id_type(dtypes: set[pl.DataType], others: set[pl.DataType]) -> pl.DataType:
    """The type in which two sides' ids meet: whole numbers if either side stores them so."""
    sides = [{each for each in side if each != pl.Null} for side in (dtypes, others)]
    if any(side and all(each.is_numeric() for each in side) for side in sides):
        is_wide = any(each in (pl.UInt64, pl.Int128, pl.Decimal) for each in dtypes | others)
        return pl.Int128() if is_wide else pl.Int64()
    return pl.Binary() if dtypes | others == {pl.Binary()} else pl.String()


def to_id(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Ids in the type in which they meet. Text that is no whole number matches no number."""
    stored = values.dtype
    if stored.is_float() or stored.is_decimal():
        numbers = values.cast(pl.Float64).fill_nan(None)
        inexact = (numbers % 1 != 0) | (numbers.abs() > _EXACT_FLOATS.get(str(stored), 1e39))
        refuse_any(values.filter(inexact), "is no exact whole number", "Store ids as text.")
        return values.cast(pl.Int128, strict=False).cast(dtype)
    if stored.is_integer() or stored == pl.Null or stored == dtype == pl.Binary:
        return values.cast(dtype)
    if stored not in TEXT_TYPES:
        raise wrong_type(stored, "an id")
    text = as_text(values)
    if dtype != pl.String and (whole := text.cast(dtype, strict=False)).null_count() == 0:
        return whole
    text = text.str.strip_chars()
    if text.str.ends_with(".0").any():  # pandas writes whole numbers so once one is missing
        text = text.str.replace(r"^(\d+)\.0$", "${1}")
    return text.replace("", None) if dtype == pl.String else text.cast(dtype, strict=False)


@dataclass(frozen=True)
class LateLabels:
    name: str
    id: str
    ids: pl.Series  # sorted, and each once
    labels: pl.Series  # one for each id, then that of a row with no entry, then a null
    unmatchable: int  # entries whose id is empty, or text where the log's are numbers

    @classmethod
    def of_entries(
        cls, name: str, id: str, ids: pl.Series, labels: pl.Series | None, unlisted: bool
    ) -> Self:
        """Without `labels`, every id is a positive."""
        if labels is None:
            labels = pl.Series([LISTED]).new_from_index(0, len(ids))
        entries = pl.DataFrame({"id": ids, "label": labels}).drop_nulls("id")
        is_class = labels.dtype == pl.String
        if is_class:
            meanings = {label: class_of(label) for label in labels.unique().drop_nulls()}
            meaning = pl.col("label").replace(meanings)
        else:
            meaning = pl.col("label").fill_nan(None)
        entries = entries.with_columns(meaning=meaning).sort(
            "id", "meaning", "label", nulls_last=True
        )
        _check_agreement(name, id, entries)
        entries = entries.filter(pl.col("id").ne_missing(pl.col("id").shift()))
        labels = pl.concat(
            [entries["label"], pl.Series([UNLISTED if unlisted else None, None]).cast(labels.dtype)]
        )
        if is_class:
            labels = labels.cast(pl.Enum(labels.drop_nulls().unique().sort()))
        return cls(name, id, entries["id"].rechunk(), labels.rechunk(), ids.null_count())

    def of(self, stored: pl.Series, reasons: pl.Series | None, census: Census | None) -> pl.Series:
        """Each row's label. A row with no id has none, even under --unlisted."""
        ids = to_id(stored, self.ids.dtype)
        rows, entries = self._find(ids)
        labels = self.labels.new_from_index(len(self.ids), len(ids))
        codes = labels.to_physical().scatter(rows, self.labels.gather(entries).to_physical())
        labels = codes if labels.dtype.is_float() else codes.cat.to(labels.dtype)
        nameless = _is_empty(stored) if ids.has_nulls() else None
        if census is not None:
            kept = None if reasons is None else reasons == 0
            census.matched.append(entries.unique())
            census.used.append(entries if kept is None else entries.filter(kept.gather(rows)))
            census.sample_ids((ids if kept is None else ids.filter(kept)).drop_nulls())
            if nameless is not None:
                census.rows_without_id += int((nameless if kept is None else nameless & kept).sum())
        return labels if nameless is None else blanked(labels, nameless)

    def notes(self, census: Census, may_repeat: bool, is_pruned: bool) -> Iterator[str]:
        entries = len(self.ids) + self.unmatchable
        matched = pl.concat(census.matched).n_unique() if census.matched else 0
        if not entries:
            yield f"{self.name} has no entries."
        elif not matched or (matched < FEW_MATCH * entries and not is_pruned):
            yield (
                f"Only {matched:,} of the {counted(entries, 'id')} in {self.name} are in the log. "
                f"Check that {self.id!r} is written alike in both, and that their days overlap."
            )
        if census.rows_without_id:
            yield f"{self.id!r} is empty in {counted(census.rows_without_id)}, left unlabelled."
        if not may_repeat:
            yield from self._repeats(census)

    def _repeats(self, census: Census) -> Iterator[str]:
        advice = "Each row counts. Remove the copies, or give --cluster if they belong together."
        used = pl.concat(census.used) if census.used else pl.Series(dtype=pl.UInt32)
        if len(repeated := used.filter(used.is_duplicated()).unique().sort()):
            yield (
                f"{self.id!r} repeats in the log for {counted(len(repeated), 'id')} with a label, "
                f"such as {self.ids[repeated[0]]!r}. {advice}"
            )
        elif census.sample is not None and len(twice := census.sample.filter(pl.col("rows") > 1)):
            yield f"{self.id!r} repeats in the log, such as {twice['id'][0]!r}. {advice}"

    def _find(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The rows that have an entry, and which entry each has."""
        is_few = len(self.ids) <= min(_SET_ENTRIES, len(ids))
        rows = (ids.is_in(self.ids.implode()) if is_few else ids.is_not_null()).arg_true()
        if not len(self.ids):
            return rows, rows
        candidates = ids.gather(rows)
        entries = self.ids.search_sorted(candidates).clip(upper_bound=len(self.ids) - 1)
        found = self.ids.gather(entries) == candidates
        return rows.filter(found), entries.filter(found)


def spelled(labels: pl.Series) -> pl.Series:
    """Classes of any type as text, so that files of different types can be put together."""
    distinct = labels.unique().drop_nulls()
    spellings = pl.Series([spelling(label) for label in distinct], dtype=pl.String)
    return labels.replace_strict(distinct, spellings, default=None, return_dtype=pl.String)


def _is_empty(stored: pl.Series) -> pl.Series:
    if stored.dtype == pl.String:
        return (stored.str.strip_chars() == "").fill_null(True)
    return stored.fill_nan(None).is_null() if stored.dtype.is_float() else stored.is_null()


def _check_agreement(name: str, id: str, entries: pl.DataFrame) -> None:
    """In entries sorted by id and meaning, a disagreement shows between neighbours."""
    is_repeat = pl.col("id") == pl.col("id").shift()
    disputed = entries.filter(is_repeat & (pl.col("meaning") != pl.col("meaning").shift()))["id"]
    if len(disputed):
        labels = entries.filter(entries["id"] == disputed.head(1))["label"].drop_nulls().unique()
        raise InputError(
            f"{name}: the labels disagree for {counted(disputed.n_unique(), 'id')}, such as "
            f"{id} {disputed[0]!r} with {listing(labels.sort())}. Keep one entry for each id."
        )
