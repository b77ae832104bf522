"""Two-sided paired tests. Where the models do not differ, p is 1."""

from typing import NamedTuple

import numpy as np

from fastevals.inference.intervals import Bca, Replicates
from fastevals.tallies import Cells, Floats

SMALLEST_P = float(np.finfo(np.float64).tiny)


class Outcome(NamedTuple):
    statistic: Floats
    p_value: Floats


def mcnemar(cells: Cells) -> Outcome:
    """Exact. The statistic is the smaller count of rows that only one of the models got right."""
    from scipy.special import betainc

    first, second = (side["predicted"] == cells.actual for side in cells.sides)
    wins, losses = (
        np.bincount(cells.slice, cells.count * only) for only in (first & ~second, second & ~first)
    )
    fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
    tail = betainc(np.maximum(more, 1), fewer + 1, 0.5)  # the binomial's, up to `fewer`
    return Outcome(fewer[None], np.where(wins == losses, 1, np.clip(2 * tail, SMALLEST_P, 1))[None])


def student(difference: Floats, variance: Floats, freedom: Floats) -> Outcome:
    """A difference with no variance at all cannot be judged."""
    from scipy.special import stdtr

    statistic = np.where(variance > 1e-24 * difference**2, difference / np.sqrt(variance), np.nan)
    p_value = np.maximum(2 * stdtr(freedom, -np.abs(statistic)), SMALLEST_P)
    return Outcome(np.where(difference == 0, 0, statistic), np.where(difference == 0, 1, p_value))


def bootstrap(difference: Floats, replicates: Replicates, bca: Bca | None) -> Outcome:
    """The level at which the automatic interval would just reach 0, and never below 2 / (B + 1)."""
    (below, above), defined = replicates.count(0.0), replicates.defined
    at_most, at_least = (defined - above + 1) / (defined + 1), (defined - below + 1) / (defined + 1)
    if bca:
        at_most = bca.levels_of(at_most).max(axis=0)
        at_least = 1 - bca.levels_of(1 - at_least).min(axis=0)
    p_value = np.clip(2 * np.where(difference > 0, at_most, at_least), 2 / (defined + 1), 1)
    statistic = np.where(replicates.std_error > 0, difference / replicates.std_error, np.nan)
    return Outcome(np.where(difference == 0, 0, statistic), np.where(difference == 0, 1, p_value))


def holm(p_values: Floats) -> Floats:
    """Adjusted over the first axis. A test that could not be made is not counted."""
    order = np.argsort(p_values, axis=0)
    ranks = np.arange(len(p_values)).reshape(-1, *[1] * (p_values.ndim - 1))
    remaining = (~np.isnan(p_values)).sum(axis=0) - ranks
    scaled = np.maximum.accumulate(remaining * np.take_along_axis(p_values, order, axis=0), axis=0)
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(scaled, 1), axis=0)
    return adjusted
