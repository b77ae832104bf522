"""The slices of every slicing, numbered end to end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fastevals.arrays import Array, bounds_of
from fastevals.count.groups import as_plain, dense_groups, key_text
from fastevals.count.plan import Plan
from fastevals.errors import InputError, Note, listing
from fastevals.read.keys import WHOLE_KEY

_MANY_FRACTIONS, _MANY_WHOLE = 100, 1000
CHANGED = "The log changed while it was being read. Run again when nothing is writing to it."


@dataclass(frozen=True)
class KeyIndex:
    """Distinct combinations of keys, numbered in their order."""

    keys: pl.DataFrame  # with no columns, the one slice that holds everything

    def __len__(self) -> int:
        return self.keys.height if self.keys.width else 1

    def find(self, batch: pl.DataFrame) -> Array:
        """Return the number of each row's combination."""
        names = self.keys.columns
        if not names:
            return np.zeros(batch.height, np.uint32)
        if groups := dense_groups([batch[name] for name in names]):
            numbers = np.empty(int(groups.codes[-1]) + 1, np.uint32)
            numbers[groups.codes] = self._look_up(groups.keys)
            return numbers.take(groups.of_row)
        return self._look_up(as_plain(batch.select(names)))

    def _look_up(self, keys: pl.DataFrame) -> Array:
        numbers = keys.join(
            self.keys.with_row_index("number"),
            on=keys.columns,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )["number"]
        if numbers.has_nulls():
            raise InputError(CHANGED)
        return numbers.to_numpy()


def text_order(keys: pl.Series) -> pl.Series:
    """Return what sorts keys as text, short before long, so that CSV and Parquet draw alike."""
    text = key_text(keys)
    return pl.DataFrame({"size": text.str.len_bytes(), "text": text}).to_struct()


def index_of(keys: pl.DataFrame, typed: Callable[[pl.Series], pl.Series]) -> KeyIndex:
    """Number the distinct keys in order.

    `typed` reads numbers in text, so that 9 comes before 10.
    """
    if not keys.width:
        return KeyIndex(keys)
    # -0 and 0 are one key, whichever comes first.
    distinct = pl.DataFrame(
        [key.replace(0, 0) if key.dtype.is_float() else key for key in keys.unique()]
    )
    order = [pl.lit(key) for column in distinct for key in (typed(column), column)]
    return KeyIndex(
        distinct.sort([key.alias(str(n)) for n, key in enumerate(order)], nulls_last=True)
    )


@dataclass(frozen=True)
class Slices:
    plan: Plan
    indexes: Sequence[KeyIndex]  # one for each slicing

    @cached_property
    def bounds(self) -> Array:
        return bounds_of(np.array([len(index) for index in self.indexes]))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def find(self, slicing: int, batch: pl.DataFrame) -> Array:
        numbers = self.indexes[slicing].find(batch)
        return numbers + np.uint32(self.bounds[slicing]) if slicing else numbers

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each slice: `slicing`, then the keys, those of --by under their titles."""
        blocks = [
            pl.DataFrame(
                [pl.Series("slicing", [slicing.title]).new_from_index(0, len(index)), *index.keys]
            )
            for slicing, index in zip(self.plan.slicings, self.indexes, strict=True)
        ]
        table, titles = pl.concat(blocks, how="diagonal", rechunk=True), self.plan.titles
        return pl.DataFrame(
            {titles.get(name, name): table[name] for name in ("slicing", *self.plan.keys)}
        )

    def numbers_of(self, others: "Slices") -> pl.Series:
        """Return, for each of the other slices, the number of the one here that has its keys."""
        numbered = self.table.with_row_index("slice")
        joined = others.table.join(
            numbered, self.table.columns, "left", nulls_equal=True, maintain_order="left"
        )
        return joined["slice"]

    def streams(self, seed: int) -> Array:
        """Return each slice's random key. It follows from the slice's own name, and no other's."""
        import hashlib  # slow to load, and only resampling needs it

        names = [
            repr((seed, slicing.title, *keys))
            for slicing, index in zip(self.plan.slicings, self.indexes, strict=True)
            for keys in (pl.DataFrame(map(key_text, index.keys)).rows() if slicing.keys else [()])
        ]
        digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
        return np.frombuffer(b"".join(digests), "<u8")

    def notes(self) -> Iterator[Note]:
        for key, title in self.plan.titles.items():
            yield from _many_numbers(self.table[title], self.plan.columns[key].as_typed)
            if self.table[title].dtype == pl.String:
                yield from _lookalikes(self.table[title], self.plan.source(key))


def _many_numbers(keys: pl.Series, name: str) -> Iterator[Note]:
    if len(keys) > _MANY_FRACTIONS and (keys.dtype.is_numeric() or keys.dtype == pl.String):
        numbers = keys.drop_nulls().unique().cast(pl.Float64, strict=False)
        is_whole = (numbers % 1 == 0).all()
        if not numbers.has_nulls() and len(numbers) > (
            _MANY_WHOLE if is_whole else _MANY_FRACTIONS
        ):
            note = (
                f"--by {name} has {len(numbers):,} values. For ranges of them, give --by {name}:q4 "
                f"or --by {name}:10/100."
            )
            # Whole numbers may well be ids.
            yield Note(note, "remark" if is_whole else "warning", f"many values of {name}")


def _lookalikes(values: pl.Series, column: str) -> Iterator[Note]:
    distinct = values.unique().drop_nulls()
    twins = distinct.filter(distinct.str.strip_suffix(".0").is_duplicated())
    if len(twins) and distinct.str.contains(WHOLE_KEY).all():
        raise InputError(
            f"{column!r} holds {listing(twins.sort())}, which would split one group in two. "
            "Write all its keys with .0, or none."
        )
    folded = distinct.str.normalize("NFKC").str.replace_all(r"\s", "").str.to_lowercase()
    if len(alike := distinct.filter(folded.is_duplicated())):
        shown = listing(sorted(alike, key=lambda text: ("".join(text.lower().split()), text)), 6)
        yield Note(
            f"Keys of {column!r} differ only in case, spaces or Unicode form, and are kept "
            f"apart: {shown}.",
            kind=f"lookalike keys of {column}",
        )
