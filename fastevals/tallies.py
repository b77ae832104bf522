"""The plain arrays that pass between layers.

Cells are what counting gives. Tallies are sums over cells, which metrics read. A tally's last axes
are free (slices, then resamples), so one formula serves an estimate and its resamples alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Side = dict[str, Array]  # what one model said, column by column

# In a ranking, each distinct score of the positives is a step, numbered from 1 at the highest.
# A row's place is its step times PLACES, plus which of these it is:
ABOVE, TIED, POSITIVE = 0, 1, 2  # a negative in the gap above, a negative at the score, a positive
PLACES = 3


@dataclass(frozen=True)
class Cells:
    """Groups of rows that the metrics cannot tell apart, in an order that the rows alone fix."""

    slice: Array  # ascending
    count: Array
    actual: Array  # the class's number (in a binary task, 1 is positive), or a regression's label
    weight: Array  # of each one row
    cluster: Array | None  # ascending within a slice
    sides: tuple[Side, ...]  # of one model, or of it and its baseline

    def __len__(self) -> int:
        return len(self.slice)

    def __getitem__(self, index: Any) -> "Cells":
        return _combine([self], lambda columns: columns[0][index])

    @property
    def slices(self) -> int:
        return int(self.slice[-1]) + 1

    @property
    def mass(self) -> Floats:
        """The weight of all of a cell's rows."""
        return np.asarray(self.count * self.weight, np.float64)

    def from_slice_zero(self) -> "Cells":
        return replace(self, slice=self.slice - self.slice[0]) if self.slice[0] else self

    def renumbered(self) -> "Cells":
        """With the slices that are left numbered from 0."""
        return replace(self, slice=np.unique(self.slice, return_inverse=True)[1])

    def total(self, values: Callable[["Cells"], Array], at_once: int = 1 << 16) -> Floats:
        """For each slice, the sum of some values of its cells, which are never all in memory."""
        totals = np.zeros(self.slices)
        for start in range(0, len(self), at_once):
            some = self[start : start + at_once]
            first = int(some.slice[0])
            totals[first : some.slices] += np.bincount(some.slice - first, values(some))
        return totals

    def highest(self, column: Array) -> Ints:
        """For each slice, the largest of a column of whole numbers."""
        return np.maximum.reduceat(column, self.bounds[:-1]).astype(np.int64)

    @property
    def bounds(self) -> Ints:
        """Where each slice's cells begin, and where the last end."""
        starts = np.searchsorted(self.slice, np.arange(self.slices, dtype=self.slice.dtype))
        return np.append(starts, len(self))

    @staticmethod
    def concat(pieces: Sequence["Cells"]) -> "Cells":
        return _combine(pieces, np.concatenate) if len(pieces) > 1 else pieces[0]


def _combine(pieces: Sequence[Cells], how: Callable[[list[Array]], Array]) -> Cells:
    clusters = [piece.cluster for piece in pieces if piece.cluster is not None]
    return Cells(
        slice=how([piece.slice for piece in pieces]),
        count=how([piece.count for piece in pieces]),
        actual=how([piece.actual for piece in pieces]),
        weight=how([piece.weight for piece in pieces]),
        cluster=how(clusters) if clusters else None,
        sides=tuple(
            {name: how([piece.sides[number][name] for piece in pieces]) for name in side}
            for number, side in enumerate(pieces[0].sides)
        ),
    )


def aligned(rows: int, lanes: int, dtype: Any = np.float64) -> Array:
    """An empty array that begins on a cache line, so that no vector load straddles two."""
    room = np.empty(rows * lanes + 64, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + rows * lanes].reshape(rows, lanes)


def zeros(rows: int, lanes: int) -> Floats:
    (sums := aligned(rows, lanes)).fill(0)
    return sums


def summed(bins: Array, values: Array, size: int = 0) -> Floats:
    """The sum of the values that fall in each bin."""
    return np.asarray(np.bincount(bins, values, size), np.float64)


def numbered(name: str, columns: Sequence[Array]) -> Side:
    """A side's columns of one kind: a single one, or one for each class."""
    return (
        {name: columns[0]}
        if len(columns) == 1
        else {f"{name}{n}": c for n, c in enumerate(columns)}
    )


def columns_named(name: str, side: Side) -> list[Array]:
    return [column for key, column in side.items() if key.rstrip("0123456789") == name]


def run_starts(*columns: Array) -> Ints:
    """Where each run of equal rows begins."""
    begins = np.zeros(len(columns[0]), np.bool_)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(begins)


def bounds_of(lengths: Array) -> Ints:
    """Where consecutive runs of these lengths begin, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


class Outcomes(NamedTuple):
    """The weight of true and false positives and negatives."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


class Confusion(NamedTuple):
    """Each class's outcomes against the rest, with the class on the first axis."""

    classes: Outcomes
    is_binary: bool


class Ranking(NamedTuple):
    """The sums behind the areas under curves, with one ranking or several on the first axis."""

    positives: Floats
    negatives: Floats
    concordant: Floats  # pairs with the positive above the negative; a tie counts half
    precision_sum: Floats  # over the positives, the precision at each one's score


@dataclass(frozen=True)
class Curve:
    """Every corner of each slice's ROC curve, end to end on the first axis, from (0, 0) up."""

    tp: Floats
    fp: Floats
    bounds: Ints

    @cached_property
    def positives(self) -> Floats:
        return self._at_end(self.tp)

    @cached_property
    def negatives(self) -> Floats:
        return self._at_end(self.fp)

    def _at_end(self, values: Floats) -> Floats:
        return np.repeat(values[self.bounds[1:] - 1], np.diff(self.bounds), axis=0)

    def before(self, values: Floats) -> Floats:
        """The values at the previous corner, and 0 before the first."""
        shifted = np.roll(values, 1, axis=0)
        shifted[self.bounds[:-1]] = 0
        return shifted

    def best(self, values: Floats, where: Bools | bool = True) -> Floats:
        return self._reduce(np.fmax, np.where(where, values, np.nan))

    def total(self, values: Floats) -> Floats:
        return self._reduce(np.add, values)

    def _reduce(self, how: np.ufunc, values: Floats) -> Floats:
        """One value per slice, undefined where the slice has one class."""
        last = self.bounds[1:] - 1
        has_both = (self.tp[last] > 0) & (self.fp[last] > 0)
        return np.where(has_both, how.reduceat(values, self.bounds[:-1], axis=0), np.nan)
