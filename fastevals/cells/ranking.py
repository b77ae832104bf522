"""The statistic of ranking metrics: the sums behind the areas under ROC and PR curves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastevals import kernels
from fastevals.arrays import Array, Bools, Floats, Ints, bounds_of
from fastevals.cells.accumulators import Adder, Entries, FewSums, Formula, Totals
from fastevals.cells.cells import PSEUDO_STEPS, Cells, Side, cut_blocks
from fastevals.cells.design import Design, EffectiveSize
from fastevals.cells.priors import HALF, Prior, PseudoRows
from fastevals.cells.statistic import ModelRows, Statistic
from fastevals.cells.summary import most_cells
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property

# Rows of the heaviest kind that the lightest class must outweigh. Below that, one row near the top
# of the ranking moves the precision too far for a straight line.
_LINEAR_FROM = 200
_WAY_OUT = "Leave out the ranking metrics, or keep a sample with --where."

# A pseudo-row at a ranking's very end is extreme, so it fades as the rarer class grows.
_FADED_AT, _LASTING = 100, 0.25
_SINKING, _PASSED = 30, 20  # positives; docs/methods/intervals.md has the coverage that these give


class Ranking(NamedTuple):
    """The sums behind the areas under curves, with one ranking or several on the first axis."""

    positives: Floats
    negatives: Floats
    concordant: Floats  # pairs with the positive above the negative; a tie counts half
    precision_sum: Floats  # over the positives, the precision at each one's score


def by_ranking(cells: Cells, side: int) -> Array:
    """Return the cells' rank bins, with the one ranking or each class's on the first axis."""
    return np.atleast_2d(cells.sides[side]["rank_bins"].T)


class Areas(FewSums):
    """An accumulator of the areas under curves.

    A run is one ranking in one slice. A long run is walked block by block, in order of score.
    """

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
        """Whether blocks can be walked in order of score, which takes one ranking of one model."""
        return self._rankings == 1 and len(self._cells.sides) == 1 and self._cells.cluster is None

    def may_begin_block(self, cells: Cells) -> Bools:
        steps, kinds = np.divmod(cells.sides[self._side]["rank_bins"], BINS_A_STEP)
        return np.asarray((steps[1:] != steps[:-1]) | (kinds[:-1] == ABOVE))

    def _bins_of(self, cells: Cells) -> tuple[Ints, Array]:
        """Return the rankings that each cell is in, and its rank bins there."""
        rank_bins = by_ranking(cells, self._side)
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
        runs, rank_bins = (
            (rankings * self.slices + block.slice).ravel(),
            rank_bins.astype(np.int64).ravel(),
        )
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
        rankings, firsts, rank_bins = self._places(cells)
        values = np.empty((len(Ranking._fields), *rank_bins.shape))
        kernels.cell_gradients(firsts, rank_bins, self._steps[0], values)
        slots = np.arange(len(values))[:, None, None] * self._rankings + rankings
        return slots.reshape(-1, slots.shape[-1]), values.reshape(-1, len(cells))

    def _places(self, cells: Cells) -> tuple[Ints, Ints, Array]:
        """Return the cells' rankings, where their runs' steps begin, and their rank bins."""
        rankings, rank_bins = self._bins_of(cells)
        rankings = rankings if self._is_pairwise else rankings[:, :1]
        runs = rankings * self.slices + cells.slice if self.slices > 1 else rankings
        firsts = self._step_bounds.take(runs)
        return rankings, np.ascontiguousarray(firsts), np.ascontiguousarray(rank_bins, np.uint32)

    def observed(self, cells: Cells) -> Floats:
        return self._steps[1].ravel()

    def is_nearly_linear(self, size: EffectiveSize) -> bool:
        return bool(
            size.mass[size.mass > 0].min(initial=np.inf) >= _LINEAR_FROM * size.unit_mass().max()
        )

    def second_order(self, change: Floats, observed: Floats) -> Floats:
        """Count the pairs of new positives with new negatives, which matter near an AUC of 1."""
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
            kernels.weigh_steps(*self._places(block)[1:], block.mass, steps)
        kernels.area_gradients(bounds, steps, sums)
        return steps, sums


class PairwiseAreas(Areas):
    """An accumulator of areas with a ranking for each ordered pair of classes."""

    _is_pairwise = True


def rank_bins(rows: ModelRows) -> Side:
    return {"rank_bins": rows.rank_bins}


def _positives(cells: Cells) -> Array:
    """Return the positive class of each ranking, to broadcast against the cells' rank bins."""
    bins = cells.sides[0]["rank_bins"]
    return np.array(1) if bins.ndim == 1 else np.arange(bins.shape[1])[:, None]


def prior_at_ends(rows: PseudoRows) -> Prior:
    size, own, masses = rows.size, (rows.classes, rows.slices), rows.masses(_own_step)
    # One heavy row above a light class moves its precision as much as if that class were small.
    effective = np.where(size.mass > 0, size.mass / masses, np.inf)
    lightest = np.where(size.mass > 0, size.mass, np.inf).min(axis=0)
    smallest = np.minimum(effective.min(axis=0), lightest / masses)[own]
    fading = HALF * np.maximum(0, 1 - smallest / _FADED_AT)
    lasts = (size.effective <= size.rarest)[own] & (~rows.is_right | rows.is_paired)
    if rows.is_paired and rows.design.is_binary:
        # A negative at the top moves every precision, which would drown two close models' gap.
        lasts = np.where(size.rarest[rows.slices] > most_cells(2), rows.classes == 1, lasts)
    # A row at opposite ends for two models is twice as extreme.
    counts = np.maximum(fading, _LASTING * lasts) / len(rows.real.sides)
    said = partial(_ends, masses=masses)
    return rows.prior(said, counts, masses[own], is_last=(rows.classes == 1) != rows.is_right)


def _own_step(cells: Cells, side: int) -> Array:
    """Return each cell's step in the ranking. Where each class has one, it is that of its own."""
    steps = cells.sides[side]["rank_bins"] // BINS_A_STEP
    return steps if steps.ndim == 1 else steps[np.arange(len(cells)), cells.actual]


def _ends(rows: PseudoRows, side: int, is_right: Bools, masses: Floats) -> Side:
    """Return rank bins at the top or the bottom of each ranking."""
    is_positive = rows.classes == _positives(rows.real)
    last = rows.real.highest(rows.real.sides[side]["rank_bins"])[rows.slices].T // BINS_A_STEP
    top = _heavy_step(rows, side, masses)[rows.slices] if rows.design.is_binary else 0
    steps = np.where(
        is_positive == is_right,
        np.where(is_positive, 0, top),
        last + np.where(is_positive, 1, 2),
    )
    return {"rank_bins": (steps * BINS_A_STEP + np.where(is_positive, POSITIVE, ABOVE)).T}


def _heavy_step(rows: PseudoRows, side: int, masses: Floats) -> Ints:
    """Return the step for an unseen negative that outweighs a positive.

    The many that it stands for would not all lie at the very top, so it sinks with its weight, but
    stays well above any seen.
    """
    cells, ratio = rows.real, masses[0] / masses[1]
    if (ratio <= 1).all():
        return np.zeros(cells.slices, np.int64)
    steps = _own_step(cells, side)
    last, of_negatives = cells.highest(steps), np.where(cells.actual == 0, steps, steps.max())
    first = np.minimum(np.minimum.reduceat(of_negatives, cells.bounds[:-1]), last)
    # In steps, which tied positives share.
    a_positive = np.minimum(last / np.maximum(rows.size.mass[1] / masses[1], 1), 1)
    sunk = a_positive * _SINKING * (np.sqrt(ratio) - 1)
    clear = first - a_positive * (_PASSED + HALF * ratio)
    return np.asarray(np.fmax(np.minimum(sunk, clear), 0), np.int64)


def all_tied(cells: Cells, design: Design, metric: Formula) -> Cells:
    bins = BINS_A_STEP + np.where(cells.actual == _positives(cells), POSITIVE, TIED)
    return replace(cells, sides=({"rank_bins": bins.T},))


RANKING = Statistic(rank_bins, Areas, prior_at_ends, all_tied, "ranks")
PAIRWISE_RANKING = replace(RANKING, accumulator=PairwiseAreas)
