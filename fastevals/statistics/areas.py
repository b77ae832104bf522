"""The sums behind the areas under ROC and precision-recall curves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastevals import kernels
from fastevals.arrays import Array, Bools, Floats, Ints, bounds_of
from fastevals.cells import ABOVE, BINS_A_STEP, POSITIVE, PSEUDO_STEPS, Cells, cut_blocks
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property
from fastevals.statistics.accumulators import Adder, Entries, FewSums, Formula, Totals
from fastevals.statistics.design import Design, EffectiveSize

# Rows of the heaviest kind that the lightest class must outweigh. Below that, one row near the top
# of the ranking moves the precision too far for a straight line.
_LINEAR_FROM = 200
_WAY_OUT = "Leave out the ranking metrics, or keep a sample with --where."


class Ranking(NamedTuple):
    """The sums behind the areas under curves, with one ranking or several on the first axis."""

    positives: Floats
    negatives: Floats
    concordant: Floats  # pairs with the positive above the negative; a tie counts half
    precision_sum: Floats  # over the positives, the precision at each one's score


def by_ranking(cells: Cells, side: int) -> Array:
    """The cells' rank bins, with the one ranking or each class's on the first axis."""
    return np.atleast_2d(cells.sides[side]["rank_bins"].T)


class Areas(FewSums):
    """A run is one ranking in one slice. A long run is walked block by block, in order of score."""

    _is_pairwise = False

    def __init__(self, cells: Cells, side: int, design: Design, metrics: Sequence[Formula]) -> None:
        super().__init__(cells, side)
        self._cells = cells
        self._classes = classes = len(by_ranking(cells, side))
        self._rankings = classes * (classes - 1) if self._is_pairwise else classes
        self.sums = len(Ranking._fields) * self._rankings
        self.rows = self.sums * self.slices

    @property
    def is_blockwise(self) -> bool:
        """Only one ranking of one model can lie in order of score."""
        return self._rankings == 1 and len(self._cells.sides) == 1 and self._cells.cluster is None

    def may_begin_block(self, cells: Cells) -> Bools:
        steps, kinds = np.divmod(cells.sides[self._side]["rank_bins"], BINS_A_STEP)
        return np.asarray((steps[1:] != steps[:-1]) | (kinds[:-1] == ABOVE))

    def _bins_of(self, cells: Cells) -> tuple[Ints, Ints]:
        """For each cell, the rankings that it is in and its rank_bins there."""
        rank_bins = by_ranking(cells, self._side).astype(np.int64, order="C")
        if not self._is_pairwise:
            return np.broadcast_to(np.arange(self._classes)[:, None], rank_bins.shape), rank_bins
        # Ranking (a, b) has class a's score, and only the rows of a and b.
        own, width = cells.actual.astype(np.int64), self._classes - 1
        nth = np.arange(width)[:, None]
        other = nth + (nth >= own)
        rankings = np.concatenate([own * width + nth, other * width + own - (own > other)])
        scorers = np.concatenate([np.broadcast_to(own, other.shape), other])
        return rankings, np.take_along_axis(rank_bins, scorers, axis=0)

    def adder(self, block: Cells, unit_of_cell: Ints, mass: Floats) -> Adder:
        if self._classes > 1:
            memory.require(
                400 * self._classes * len(block), f"Ranking {self._classes} classes", _WAY_OUT
            )
        rankings, rank_bins = self._bins_of(block)
        runs, rank_bins = (rankings * self.slices + block.slice).ravel(), rank_bins.ravel()
        order = np.argsort(runs * (rank_bins.max() + 1) + rank_bins, kind="stable")
        cell = order % len(block) if len(rankings) > 1 else order
        bounds = bounds_of(np.bincount(runs, minlength=self._rankings * self.slices))
        walk = unit_of_cell[cell], mass[cell], rank_bins[order], bounds

        def sweep(counts: Floats, state: Floats) -> None:
            replicates = counts.shape[1]
            sums = state.reshape(len(Ranking._fields), -1, replicates)
            kernels.sweep_areas(counts, *walk, np.zeros((2, replicates)), sums)

        return sweep

    def totals(self, sums: Floats) -> Totals:
        ranking = Ranking(*sums.reshape(-1, self._rankings, *sums.shape[1:]))
        return lambda metric: (ranking,)

    def gradient(self, cells: Cells) -> Entries:
        rankings, rank_bins = self._bins_of(cells)
        own, kinds = np.divmod(rank_bins, BINS_A_STEP)
        steps, at = self._steps[0], self._step_bounds[rankings * self.slices + cells.slice] + own
        tp, pairs, gained, lost = np.moveaxis(steps.take(at, axis=0), -1, 0)
        before, is_positive = np.where(own > 0, steps[at - 1, 0], 0), kinds == POSITIVE
        beaten_by = np.where(kinds == ABOVE, before, (before + tp) / 2)
        values = np.concatenate(
            [
                is_positive,
                ~is_positive,
                np.where(is_positive, pairs, beaten_by),
                np.where(is_positive, gained, lost),
            ]
        )
        rankings = rankings if self._is_pairwise else rankings[:, :1]
        slots = np.arange(len(Ranking._fields))[:, None, None] * self._rankings + rankings
        return slots.reshape(len(values), -1), values

    def observed(self, cells: Cells) -> Floats:
        return self._steps[1].ravel()

    def is_nearly_linear(self, size: EffectiveSize) -> bool:
        return bool(
            size.mass[size.mass > 0].min(initial=np.inf) >= _LINEAR_FROM * size.unit_mass().max()
        )

    def second_order(self, change: Floats, observed: Floats) -> Floats:
        """The pairs of new positives with new negatives, which matter near an AUC of 1."""
        more, was = (Ranking(*np.split(each, len(Ranking._fields))) for each in (change, observed))
        auc = was.concordant / np.maximum(was.positives * was.negatives, 1e-300)
        missed = np.zeros_like(change)
        np.split(missed, len(Ranking._fields))[2][:] = auc * more.positives * more.negatives
        return missed

    @cached_property
    def _step_bounds(self) -> Ints:
        """Where each run's steps begin."""
        last = np.atleast_2d(self._cells.highest(self._cells.sides[self._side]["rank_bins"]).T)
        last = np.repeat(last, self._rankings // self._classes, axis=0).ravel()
        return bounds_of(last // BINS_A_STEP + 1 + PSEUDO_STEPS)

    @cached_property
    def _steps(self) -> tuple[Floats, Floats]:
        """The gradients at each step, from running totals, and each run's sums."""
        bounds = self._step_bounds
        memory.require(32 * bounds[-1], f"A ranking of {len(self._cells):,} cells", _WAY_OUT)
        steps, sums = np.zeros((bounds[-1], 4)), np.zeros((len(Ranking._fields), len(bounds) - 1))
        for block in cut_blocks(self._cells, 1 << 14):
            rankings, rank_bins = self._bins_of(block)
            own, kinds = np.divmod(rank_bins, BINS_A_STEP)
            targets = 4 * (bounds[rankings * self.slices + block.slice] + own) + kinds
            np.add.at(steps.ravel(), targets.ravel(), np.tile(block.mass, len(targets)))
        kernels.area_gradients(bounds, steps, sums)
        return steps, sums


class PairwiseAreas(Areas):
    """A ranking for each ordered pair of classes."""

    _is_pairwise = True
