"""Running totals down a ranking: the one routine under every curve. Its cells are a ranking's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints, bounds_of
from fastevals.cells.accumulators import (
    Accumulator,
    Adder,
    Formula,
    Totals,
    running_sums,
    scatterer,
)
from fastevals.cells.cells import BLOCK, PSEUDO_STEPS, Cells, Side
from fastevals.cells.design import Design
from fastevals.cells.ranking import RANKING
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE
from fastevals.runtime.caching import cached_property

_CACHED = 1 << 16  # floats of one array, of which a formula makes several


@dataclass(frozen=True)
class Curve:
    """Every point of each slice's ROC curve, end to end on the first axis, from (0, 0) up."""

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
        """Return the values at the previous point, and 0 before the first."""
        shifted = np.roll(values, 1, axis=0)
        shifted[self.bounds[:-1]] = 0
        return shifted

    def best(self, values: Floats, where: Bools | bool = True) -> Floats:
        return self._reduce(np.fmax, np.where(where, values, np.nan))

    def total(self, values: Floats) -> Floats:
        return self._reduce(np.add, values)

    def _reduce(self, how: np.ufunc, values: Floats) -> Floats:
        """Reduce the points to one value for each slice, or NaN if it has one class."""
        last = self.bounds[1:] - 1
        has_both = (self.tp[last] > 0) & (self.fp[last] > 0)
        return np.where(has_both, how.reduceat(values, self.bounds[:-1], axis=0), np.nan)


@dataclass(frozen=True)
class _Piece(Curve):
    """Some points of one slice's curve, from the last of the piece before.

    A formula reduces once. Its answer here covers the earlier pieces too, so the last is the whole.
    """

    ends: tuple[Floats, Floats]
    so_far: list[Floats]

    positives = property(lambda self: self.ends[0])
    negatives = property(lambda self: self.ends[1])

    def _reduce(self, how: np.ufunc, values: Floats) -> Floats:
        own = how.reduce(values[len(self.so_far) :], axis=0, keepdims=True)
        self.so_far[:] = [how(*self.so_far, own) if self.so_far else own]
        return np.where((self.ends[0] > 0) & (self.ends[1] > 0), self.so_far[0], np.nan)


def _last_piece(tp: Floats, fp: Floats, formula: Callable[[Curve], Floats]) -> Curve:
    """Run a formula over all pieces of a long curve but the last, and return that piece.

    Whole arrays would come from fresh memory in every operation.
    """
    so_far: list[Floats] = []
    length, ends = max(_CACHED // tp.shape[1], 2), (tp[-1:], fp[-1:])
    for start in range(0, len(tp) - 1, length):
        own = [np.asfortranarray(each[start : start + length + 1]) for each in (tp, fp)]
        piece = _Piece(own[0], own[1], np.array([0, len(own[0])]), ends, so_far)
        if start + length < len(tp) - 1:
            formula(piece)
    return piece


def curve_point(rank_bins: Array) -> Ints:
    """Return the point of the curve at which each rank bin is counted.

    After the origin come two points a step: below its gap, and below its own score.
    """
    steps, kinds = np.divmod(rank_bins.astype(np.int64), BINS_A_STEP)
    return np.asarray(1 + 2 * steps + (kinds != ABOVE))


class RunningTotals(Accumulator):
    """The weight of the positives and of the negatives, and further values, down to each point."""

    def __init__(self, cells: Cells, side: int, spare_points: int, further: int = 0) -> None:
        super().__init__(cells, side)
        last = cells.highest(cells.sides[side]["rank_bins"]) // BINS_A_STEP * BINS_A_STEP + POSITIVE
        self.bounds = bounds_of(self.point_of(last) + 1 + spare_points)
        self.rows = (2 + further) * int(self.bounds[-1])

    def point_of(self, rank_bins: Array) -> Ints:
        return curve_point(rank_bins)

    def further(self, side: Side) -> list[Array]:
        return []

    @property
    def is_blockwise(self) -> bool:
        return self.rows <= 8 * BLOCK  # or else the state is as large as the cells

    def adder(self, block: Cells, unit_of_cell: Ints, mass: Floats) -> Adder:
        side, size = block.sides[self._side], self.bounds[-1]
        points = self.bounds[block.slice] + self.point_of(side["rank_bins"])
        values = np.stack([mass, *(value * mass for value in self.further(side))])
        targets = np.arange(1, len(values) + 1)[:, None] * size + points
        targets[0] -= size * (block.actual == 1)
        return scatterer(unit_of_cell, targets, values)

    def running(self, state: Floats) -> list[Floats]:
        """Return the running sums of each value. A state of resamples is overwritten."""
        each = state.reshape(-1, self.bounds[-1], state.shape[1])
        return [running_sums(values, self.bounds, in_place=values.shape[1] > 1) for values in each]


class CurvePoints(RunningTotals):
    def __init__(self, cells: Cells, side: int, design: Design, metrics: Sequence[Formula]) -> None:
        super().__init__(cells, side, 2 * PSEUDO_STEPS)

    def curve(self, state: Floats) -> Curve:
        tp, fp = self.running(state)
        return Curve(tp, fp, self.bounds)

    def read(self, state: Floats) -> Totals:
        curve = self.curve(state)
        if self.slices == 1 and curve.tp.size > 2 * _CACHED:
            return lambda metric: (_last_piece(curve.tp, curve.fp, metric),)
        return lambda metric: (curve,)


CURVE = replace(RANKING, accumulator=CurvePoints, has_jackknife=False)
