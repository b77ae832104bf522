"""Rows that share an id. Copies count once, and rows that differ need a reason.

Each step reads more than the one before, and runs only if that one found a repeat: a sample of
the ids, then a hash for every row, then the rows that repeat.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.errors import InputError, Note, counted, listing, quoted
from fastevals.read.classes import meanings
from fastevals.read.columns import Column
from fastevals.read.late_labels import ID, LABEL
from fastevals.read.log import Log, Part
from fastevals.read.selection import FILTERED, KEPT, REASON
from fastevals.read.strings import blanked, is_blank
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner

SAMPLED_IDS = 1 << 18
# An id may come again with each value of these options' columns.
VALIDATION_KEYS = ("repeat", "fold", "role")
RESTARTING_KEYS = (*VALIDATION_KEYS, "by", "macro", "per")
PART, _HASH = "\0part", "\0hash"
_BYTES_A_VALUE = 48  # with the copies that grouping makes


@dataclass(frozen=True)
class IdSample:
    """The lowest hashes of the ids. Rows of one id are in it together, wherever they lie."""

    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))

    @classmethod
    def of(cls, hashes: pl.Series) -> Self:
        return cls._lowest(hashes.to_numpy())

    @classmethod
    def merge(cls, samples: Sequence["IdSample"]) -> Self:
        return cls._lowest(np.concatenate([cls().hashes, *(each.hashes for each in samples)]))

    @classmethod
    def _lowest(cls, hashes: Array) -> Self:
        if len(hashes) > SAMPLED_IDS:
            hashes = np.partition(hashes, SAMPLED_IDS)[:SAMPLED_IDS].copy()
        return cls(hashes)

    @property
    def has_repeats(self) -> bool:
        return has_repeats(self.hashes)

    def __len__(self) -> int:
        return len(self.hashes)


def has_repeats(hashes: Array) -> bool:
    return len(_repeated(hashes)) > 0


def _repeated(hashes: Array) -> Array:
    in_order = np.sort(hashes)
    return np.asarray(in_order[1:][in_order[1:] == in_order[:-1]])


def sample_ids(log: Log, runner: Runner) -> IdSample:
    return runner.reduce("Reading ids", _sample, log.parts, IdSample.merge).get()


def _sample(part: Part) -> IdSample:
    sample = IdSample()
    for ids in part.ids():
        sample = IdSample.merge([sample, IdSample.of(ids.drop_nulls().hash())])
    return sample


def without_copies(log: Log, runner: Runner, keys: Sequence[str], may_differ: bool) -> Log:
    """Filter all but one of the rows that are equal, and refuse those that differ.

    Rows are compared when they share the id and the `keys`. With `may_differ`, only rows that
    are equal in every column are.
    """
    columns = log.projection.columns
    identity = list(columns) if may_differ else [ID, *keys]
    hashes = runner.map("Checking ids", partial(_hashes, identity), log.parts)
    if not len(repeated := _repeated(np.concatenate(list(hashes)))):
        return log
    size = 2 * len(repeated) * (len(columns) + 2) * _BYTES_A_VALUE
    memory.require(size, "Comparing the rows whose --id repeats", "Remove the copies first.")
    read = partial(_rows_with, identity, pl.Series(repeated).unique())
    rows = pl.concat(
        each.with_columns(pl.lit(at).alias(PART))
        for at, each in enumerate(runner.map("Comparing rows", read, log.parts))
        if each.height
    )
    _refuse_differing(rows.drop(PART).unique(), columns, log.name)

    # The first part that holds a row keeps it.
    places = rows.select(_HASH, PART).unique(maintain_order=True)
    places = places.with_columns(keeps_one=pl.col(_HASH).is_first_distinct())
    by_part = places.partition_by(PART, as_dict=True)
    parts = [
        _PartWithCopies(**vars(part), identity=identity, repeated=by_part[at,])
        if (at,) in by_part
        else part
        for at, part in enumerate(log.parts)
    ]
    return replace(log, parts=parts, notes=[*log.notes, note_on_copies(len(repeated), columns)])


def note_on_copies(copies: int, columns: Mapping[str, Column]) -> Note:
    return Note.remark(
        f"Filtered as copies of a row with their {columns[ID].name!r}: {copies:,}.", "log"
    )


@dataclass(frozen=True, kw_only=True)
class _PartWithCopies(Part):
    identity: Sequence[str]
    repeated: pl.DataFrame  # the hashes of its rows that repeat, and whether it keeps one of each

    def batches(
        self, names: Sequence[str], noticed: set[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        to_keep = self.repeated.filter("keeps_one")[_HASH]
        for batch in super().batches(list(dict.fromkeys([*names, *self.identity])), noticed):
            hashes = _comparable(batch, self.identity, self).hash_rows()
            reasons = batch.get_column(REASON, default=pl.Series([KEPT], dtype=pl.UInt8))
            hashes = blanked(hashes, (reasons != KEPT) | is_blank(batch[ID]))
            is_first = hashes.is_in(to_keep.implode()) & hashes.is_first_distinct()
            to_keep = to_keep.filter(~to_keep.is_in(hashes.filter(is_first).implode()))
            is_copy = hashes.is_in(self.repeated[_HASH].implode()) & ~is_first
            reason = pl.when(is_copy).then(pl.lit(FILTERED, pl.UInt8)).otherwise(reasons)
            yield batch.select(*names, reason.alias(REASON))


def _kept_with_id(part: Part, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    for batch in part.batches(names):
        is_kept = batch[REASON] == KEPT if REASON in batch else True
        yield _comparable(batch.filter(~is_blank(batch[ID]) & is_kept), names, part)


def _hashes(identity: Sequence[str], part: Part) -> Array:
    found = [rows.hash_rows().to_numpy() for rows in _kept_with_id(part, identity)]
    return np.concatenate([np.empty(0, np.uint64), *found])


def _rows_with(identity: Sequence[str], hashes: pl.Series, part: Part) -> pl.DataFrame:
    found = [
        rows.with_columns(rows.select(identity).hash_rows().alias(_HASH)).filter(
            pl.col(_HASH).is_in(hashes.implode())
        )
        for rows in _kept_with_id(part, list(part.projection.columns))
    ]
    return pl.concat(found) if found else pl.DataFrame()


def _comparable(batch: pl.DataFrame, names: Sequence[str], part: Part) -> pl.DataFrame:
    """Return the named columns in types that do not depend on the file that they come from."""

    def converted(values: pl.Series) -> pl.Series:
        role = part.projection.columns[values.name].role
        if role == "class":
            return meanings(values)
        if role in ("number", "sql"):
            # By way of its digits, a 32-bit float equals its copy in a CSV file.
            values = values.cast(pl.String) if values.dtype == pl.Float32 else values
            return values.cast(pl.Float64).fill_nan(None)
        return values.cast(pl.String) if values.dtype in (pl.Categorical, pl.Enum) else values

    return pl.DataFrame(converted(batch[name]) for name in names)


def _refuse_differing(distinct: pl.DataFrame, columns: Mapping[str, Column], log: str) -> None:
    if not len(differing := distinct.filter(pl.col(_HASH).is_duplicated()).sort(ID, _HASH)):
        return
    rows = differing.filter(differing[_HASH] == differing[_HASH][0])
    column = next(columns[name] for name in columns if rows[name].n_unique() > 1)
    is_validation = any(each.option in VALIDATION_KEYS for each in columns.values())
    tells_apart = "--repeat, --model-column or --by" if is_validation else "--model-column or --by"
    raise InputError(
        f"{log}: rows that share their {columns[ID].name!r} differ for "
        f"{counted(differing[ID].n_unique(), 'id')}, such as {quoted(rows[ID][0])} in "
        f"{column.name!r}. Keep one row of each with --where, or name the column that tells them "
        f"apart with {tells_apart}. If they all count, give --cluster {columns[ID].name}."
    )


def merge_agreeing(
    rows: pl.DataFrame,
    keys: list[str],
    columns: Mapping[str, str],
    classes: Collection[str],
    place: str,
    id: str,
) -> pl.DataFrame:
    """Merge the rows that share the keys. They must agree where they are not null.

    That goes for the label, and for the `columns`, which are given with the user's names.
    """
    titles = {name: f"the values of {quoted(title)}" for name, title in columns.items()}
    titles |= {LABEL: "the labels"} if LABEL in rows else {}
    for name, title in titles.items():
        meaning = meanings(rows[name]) if name in classes else rows[name]
        rows = rows.with_columns(blanked(rows[name], meaning.is_null()))
        known = rows.select(*keys, name, meaning=meaning).drop_nulls("meaning")
        known = known.unique([*keys, "meaning"])
        if len(disputed := known.filter(known.select(keys).is_duplicated()).sort(*keys, name)):
            first = disputed.join(disputed.head(1), keys, "semi", nulls_equal=True)
            raise InputError(
                f"{place}: {title} disagree for {counted(disputed.n_unique(keys), 'id')}, such as "
                f"{id} {quoted(first[ID][0])} with {listing(first[name].sort())}. "
                "Make the rows of one id agree."
            )
    return rows.group_by(keys, maintain_order=True).agg(pl.all().min())
