"""Running totals down a ranking: the one routine under every curve. Its cells are a ranking's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints, bounds_of
from fastevals.caching import cached_property
from fastevals.cells import ABOVE, BINS_A_STEP, BLOCK, POSITIVE, PSEUDO_STEPS, Cells, Side
from fastevals.statistics.accumulators import (
    Accumulator,
    Adder,
    Formula,
    Totals,
    running_sums,
    scatterer,
)
from fastevals.statistics.design import Design
from fastevals.statistics.ranking import RANKING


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
        """The values at the previous point, and 0 before the first."""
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


def curve_point(rank_bins: Array) -> Ints:
    """After the origin come two points a step: below its gap, and below its own score."""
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
        each = state.reshape(-1, self.bounds[-1], state.shape[1])
        return [running_sums(values, self.bounds) for values in each]


class CurvePoints(RunningTotals):
    def __init__(self, cells: Cells, side: int, design: Design, metrics: Sequence[Formula]) -> None:
        super().__init__(cells, side, 2 * PSEUDO_STEPS)

    def read(self, state: Floats) -> Totals:
        tp, fp = self.running(state)
        curve = Curve(tp, fp, self.bounds)
        return lambda metric: (curve,)


CURVE = replace(RANKING, accumulator=CurvePoints, has_jackknife=False)
