"""The areas under curves: a cell is a label and a rank bin.

Rows between two neighbouring positives' scores share a bin, so a fraud log has about two cells for
each positive.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastevals import kernels, memory
from fastevals.arrays import Array, Bools, Floats, Ints, bounds_of, summed
from fastevals.cells import ABOVE, BINS_A_STEP, POSITIVE, TIED, Cells, Side
from fastevals.statistics.accumulators import Adder, Entries, FewSums, Formula, Totals, running_sums
from fastevals.statistics.design import Design
from fastevals.statistics.priors import HALF, Prior, PseudoRows
from fastevals.statistics.statistic import ModelRows, Statistic

# A pseudo-row at a ranking's very end is extreme, so it fades as the rarer class grows.
_FADED_AT, _LASTING = 100, 0.25


class Ranking(NamedTuple):
    """The sums behind the areas under curves, with one ranking or several on the first axis."""

    positives: Floats
    negatives: Floats
    concordant: Floats  # pairs with the positive above the negative; a tie counts half
    precision_sum: Floats  # over the positives, the precision at each one's score


def rank_bins(rows: ModelRows) -> Side:
    return {"rank_bins": rows.rank_bins}


def by_ranking(cells: Cells, side: int) -> Array:
    """The cells' rank bins, with the one ranking or each class's on the first axis."""
    return np.atleast_2d(cells.sides[side]["rank_bins"].T)


def _positives(cells: Cells) -> Array:
    """The positive class of each ranking, to broadcast against the cells' rank bins."""
    bins = cells.sides[0]["rank_bins"]
    return np.array(1) if bins.ndim == 1 else np.arange(bins.shape[1])[:, None]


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
        if classes > 1:
            way_out = "Leave out the ranking metrics, or keep a sample with --where."
            memory.require(400 * classes * len(cells), f"Ranking {classes} classes", way_out)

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
        by_bin, bounds = self._gradient_by_bin
        rankings, rank_bins = self._bins_of(cells)
        bins = bounds[rankings * self.slices + cells.slice] + rank_bins
        slots = np.arange(len(by_bin))[:, None, None] * self._rankings + rankings
        return slots.reshape(-1, len(cells)), by_bin[:, bins].reshape(-1, len(cells))

    @cached_property
    def _gradient_by_bin(self) -> tuple[Floats, Ints]:
        """From prefix sums, so that the jackknife takes one pass."""
        rankings, rank_bins = self._bins_of(self._cells)
        run_of = rankings * self.slices + self._cells.slice
        last = np.full(self._rankings * self.slices, -1)
        np.maximum.at(last, run_of.ravel(), rank_bins.ravel())
        bounds = bounds_of((last // BINS_A_STEP + 1) * BINS_A_STEP)
        targets = bounds[run_of] + rank_bins
        mass = np.tile(self._cells.mass, len(targets))
        steps = summed(targets.ravel(), mass, bounds[-1]).reshape(-1, BINS_A_STEP)
        runs, found, tied = bounds // BINS_A_STEP, steps[:, POSITIVE], steps[:, TIED]

        def after(sums: Floats) -> Floats:
            return np.repeat(sums[runs[1:] - 1], np.diff(runs)) - sums

        tp, fp = running_sums(found, runs), running_sums(steps[:, ABOVE] + tied, runs)
        alerts = np.maximum(tp + fp, 1e-150)
        gain, loss = found * fp / alerts**2, found * tp / alerts**2
        gains, losses = (each + after(running_sums(each, runs)) for each in (gain, loss))
        gradient = np.zeros((len(Ranking._fields), *steps.shape))
        gradient[0, :, POSITIVE] = 1
        gradient[1, :, ABOVE] = gradient[1, :, TIED] = 1
        gradient[2, :, ABOVE], gradient[2, :, TIED] = tp - found, tp - found / 2
        gradient[2, :, POSITIVE] = after(fp) + tied / 2
        gradient[3, :, ABOVE] = gradient[3, :, TIED] = -losses
        gradient[3, :, POSITIVE] = tp / alerts + gains
        return gradient.reshape(len(gradient), -1), bounds


class PairwiseAreas(Areas):
    """A ranking for each ordered pair of classes."""

    _is_pairwise = True


def prior_at_ends(rows: PseudoRows) -> Prior:
    size, own = rows.size, (rows.classes, rows.slices)
    rarest = size.rarest[rows.slices]
    # One heavy row above a light class moves its precision as much as if that class were small.
    lightest = np.where(size.mass > 0, size.mass, np.inf).min(axis=0)
    outweighed = (lightest / size.unit_mass())[own]
    fading = HALF * np.maximum(0, 1 - np.minimum(rarest, outweighed) / _FADED_AT)
    lasts = (size.effective[own] <= rarest) & (~rows.is_right | rows.is_paired)
    # A row at opposite ends for two models is twice as extreme.
    counts = np.maximum(fading, _LASTING * lasts) / len(rows.real.sides)
    return rows.prior(_ends, counts, is_last=(rows.classes == 1) != rows.is_right)


def _ends(rows: PseudoRows, side: int, is_right: Bools) -> Side:
    """Rank bins at the top or the bottom of each ranking."""
    is_positive = rows.classes == _positives(rows.real)
    last = rows.real.highest(rows.real.sides[side]["rank_bins"])[rows.slices].T // BINS_A_STEP
    steps = np.where(is_positive == is_right, 0, last + np.where(is_positive, 1, 2))
    return {"rank_bins": (steps * BINS_A_STEP + np.where(is_positive, POSITIVE, ABOVE)).T}


def all_tied(cells: Cells, design: Design, metric: Formula) -> Cells:
    bins = BINS_A_STEP + np.where(cells.actual == _positives(cells), POSITIVE, TIED)
    return replace(cells, sides=({"rank_bins": bins.T},))


RANKING = Statistic(rank_bins, Areas, prior_at_ends, all_tied, "ranks")
PAIRWISE_RANKING = replace(RANKING, accumulator=PairwiseAreas)
