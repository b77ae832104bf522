"""The areas under curves: a cell is a label and a rank bin.

Rows between two neighbouring positives' scores share a bin, so a fraud log has about two cells for
each positive.
"""

from dataclasses import replace

import numpy as np

from fastevals.arrays import Array, Bools
from fastevals.cells import ABOVE, BINS_A_STEP, POSITIVE, TIED, Cells, Side
from fastevals.statistics.accumulators import Formula
from fastevals.statistics.areas import Areas, PairwiseAreas
from fastevals.statistics.areas import Ranking as Ranking
from fastevals.statistics.design import Design
from fastevals.statistics.priors import HALF, Prior, PseudoRows
from fastevals.statistics.statistic import ModelRows, Statistic

# A pseudo-row at a ranking's very end is extreme, so it fades as the rarer class grows.
_FADED_AT, _LASTING = 100, 0.25


def rank_bins(rows: ModelRows) -> Side:
    return {"rank_bins": rows.rank_bins}


def _positives(cells: Cells) -> Array:
    """The positive class of each ranking, to broadcast against the cells' rank bins."""
    bins = cells.sides[0]["rank_bins"]
    return np.array(1) if bins.ndim == 1 else np.arange(bins.shape[1])[:, None]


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
