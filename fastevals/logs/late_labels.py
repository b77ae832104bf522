"""Labels that arrive after the log, looked up by id."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from fastevals.errors import InputError, counted, listing, quoted
from fastevals.logs.classes import UNLISTED, meanings
from fastevals.logs.diagnostics import REPEAT_ADVICE, Diagnostics
from fastevals.logs.formats.reader import ParseOptions, Stored
from fastevals.logs.keys import is_empty, to_id
from fastevals.logs.strings import blanked

# What a caller names the column that --labels fills, and our name for the ids.
LABEL, ID = "label", "\0id"
_MANY_ABSENT = 0.05


class IdIndex:
    """Ids in the order of their hashes, and where each range of hashes begins.

    A join would hash every entry anew for each batch.
    """

    def __init__(self, ids: pl.Series) -> None:
        hashes = ids.hash().to_numpy()
        self._ids, self._order = ids, hashes.argsort().astype(np.uint32)
        self._hashes = np.append(hashes[self._order], ~np.uint64(0))  # so that every search ends
        self._shift = np.uint64(63 - len(ids).bit_length())
        sizes = np.bincount(self._range_of(hashes), minlength=1 << (64 - int(self._shift)))
        self._starts = (sizes.cumsum() - sizes).astype(np.uint32)

    @property
    def may_repeat(self) -> bool:
        return bool((self._hashes[1:] == self._hashes[:-1]).any())

    def find(self, ids: pl.Series) -> Any:
        """Each id's position among ours, or the one after the last."""
        hashes = ids.hash().to_numpy()
        at = self._starts.take(self._range_of(hashes)).astype(np.int64)
        rows = np.flatnonzero(self._hashes.take(at) < hashes)
        while len(rows):
            at[rows] += 1
            rows = rows[self._hashes.take(at.take(rows)) < hashes.take(rows)]

        # Different ids can share a hash, so the ids themselves decide.
        found = np.full(len(ids), len(self._ids), np.uint32)
        while (is_alike := (self._hashes.take(at) == hashes) & (at < len(self._ids))).any():
            rows = np.flatnonzero(is_alike)
            entries = self._order.take(at.take(rows))
            is_same = self._ids.gather(entries).eq_missing(ids.filter(is_alike)).to_numpy()
            found[rows[is_same]] = entries[is_same]
            if is_same.all():
                break
            at[rows] += 1
        return found

    def _range_of(self, hashes: Any) -> Any:
        return (hashes >> self._shift).view(np.int64)


@dataclass(frozen=True)
class LateLabels:
    name: str
    id: str
    index: IdIndex
    # One for each id. Then follow that of a row with no entry, and that of a row with no id.
    entries: pl.DataFrame
    others: Mapping[str, tuple[str, ParseOptions]]  # the entries' columns that only --labels has
    unmatchable: int  # entries whose id is empty, or text where the log's are numbers

    @classmethod
    def of(
        cls,
        read: pl.DataFrame,
        name: str,
        id: str,
        others: Mapping[str, tuple[str, ParseOptions]],
        has_unlisted: bool,
    ) -> Self:
        entries = read.drop_nulls(ID).rechunk()
        if (index := IdIndex(entries[ID])).may_repeat:
            titles = {LABEL: "the labels"} | {
                own: f"the values of {quoted(column)}" for column, (own, _) in others.items()
            }
            entries = one_for_each(entries, [ID], titles, {LABEL}, f"{name}: ", id).rechunk()
            index = IdIndex(entries[ID])
        last = pl.Series(LABEL, [UNLISTED if has_unlisted else None, None], read[LABEL].dtype)
        entries = pl.concat([entries, last.to_frame()], how="diagonal", rechunk=True)
        if last.dtype == pl.String:
            entries = entries.cast({LABEL: pl.Enum(entries[LABEL].unique().drop_nulls().sort())})
        return cls(name, id, index, entries, others, read[ID].null_count())

    @property
    def size(self) -> int:
        return self.entries.height - 2

    def find(self, stored: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Each row's id, and its entry."""
        ids = to_id(stored, self.entries[ID].dtype)
        found = pl.Series(self.index.find(ids))
        return ids, found + is_empty(stored).cast(pl.UInt32) if ids.has_nulls() else found

    def columns(self, found: pl.Series) -> dict[str, Stored]:
        return {
            name: (self.entries[own].gather(found), parsing)
            for name, (own, parsing) in self.others.items()
        }

    def record(self, found: pl.Series, used: pl.Series, diagnostics: Diagnostics) -> None:
        diagnostics.matched.append(found.filter(found < self.size))
        diagnostics.used.append(used.filter(used < self.size))
        diagnostics.rows_without_id += int((used > self.size).sum())

    def notes(self, diagnostics: Diagnostics, is_pruned: bool) -> Iterator[str]:
        entries = self.size + self.unmatchable
        matched = np.count_nonzero(self._rows_of_each(diagnostics.matched))
        lacks_many = matched < entries / 2 or entries - matched > max(1, _MANY_ABSENT * entries)
        if not entries:
            yield f"{self.name} has no entries."
        elif not matched or (lacks_many and not is_pruned):
            yield (
                f"Only {matched:,} of the {counted(entries, 'id')} in {self.name} are in the log, "
                f"and the others count nowhere. Check that the log is whole, that {self.id!r} is "
                "written alike in both, and that their days overlap."
            )
        if diagnostics.rows_without_id:
            rows = counted(diagnostics.rows_without_id)
            yield f"{self.id!r} is empty in {rows}, left unlabelled."

    def repeats(self, diagnostics: Diagnostics) -> str | None:
        repeated = self.entries[ID].gather(np.flatnonzero(self._rows_of_each(diagnostics.used) > 1))
        if not len(repeated):
            return None
        return (
            f"{self.id!r} repeats in the log for {counted(len(repeated), 'id')} with a label, "
            f"such as {quoted(repeated.min())}. {REPEAT_ADVICE}"
        )

    def _rows_of_each(self, found: list[pl.Series]) -> Any:
        return np.bincount(pl.concat(found).to_numpy() if found else [], minlength=self.size)


def one_for_each(
    rows: pl.DataFrame,
    keys: list[str],
    titles: Mapping[str, str],
    classes: set[str],
    place: str,
    id: str,
) -> pl.DataFrame:
    """A row for each key, whose rows must agree in the titled columns. A null gives way."""
    for name, title in titles.items():
        meaning = meanings(rows[name]) if name in classes else rows[name]
        rows = rows.with_columns(blanked(rows[name], meaning.is_null()))
        known = (
            rows.select(*keys, name, meaning=meaning)
            .drop_nulls("meaning")
            .unique([*keys, "meaning"])
        )
        if len(disputed := known.filter(known.select(keys).is_duplicated()).sort(*keys, name)):
            first = disputed.join(disputed.head(1), keys, "semi", nulls_equal=True)
            raise InputError(
                f"{place}{title} disagree for {counted(disputed.n_unique(keys), 'id')}, such as "
                f"{id} {quoted(first[ID][0])} with {listing(first[name].sort())}. "
                "Make the rows of one id agree."
            )
    return rows.group_by(keys, maintain_order=True).agg(pl.col(list(titles)).min())
