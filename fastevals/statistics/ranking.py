"""The areas under curves: a cell is a label and a rank bin.

Rows between two neighbouring positives' scores share a bin, so a fraud log has about two cells for
each positive.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells import ABOVE, BINS_A_STEP, POSITIVE, TIED, Cells, Side
from fastevals.statistics.accumulators import Formula
from fastevals.statistics.areas import Areas, PairwiseAreas
from fastevals.statistics.areas import Ranking as Ranking
from fastevals.statistics.design import Design
from fastevals.statistics.priors import HALF, Prior, PseudoRows
from fastevals.statistics.statistic import ModelRows, Statistic
from fastevals.statistics.summary import most_cells

# A pseudo-row at a ranking's very end is extreme, so it fades as the rarer class grows.
_FADED_AT, _LASTING = 100, 0.25
_SINKING, _PASSED = 30, 20  # positives; docs/intervals.md has the coverage that these give


def rank_bins(rows: ModelRows) -> Side:
    return {"rank_bins": rows.rank_bins}


def _positives(cells: Cells) -> Array:
    """The positive class of each ranking, to broadcast against the cells' rank bins."""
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
    """In the ranking of the cell's own class, where each class has one."""
    steps = cells.sides[side]["rank_bins"] // BINS_A_STEP
    return steps if steps.ndim == 1 else steps[np.arange(len(cells)), cells.actual]


def _ends(rows: PseudoRows, side: int, is_right: Bools, masses: Floats) -> Side:
    """Rank bins at the top or the bottom of each ranking."""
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
    """Where an unseen negative goes that outweighs a positive. The many that it stands for would
    not all lie at the very top, so it sinks with its weight, but stays well above any seen."""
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
