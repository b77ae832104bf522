"""Which method is best over many data sets (Demšar, 2006)."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import stats

from fastevals.arrays import Array, Floats
from fastevals.intervals.significance import holm

_EXACT_UP_TO = 300  # data sets
_DIGITS = 7  # of a difference, so that 0.94 - 0.93 ties with 0.69 - 0.68


class Ranks(NamedTuple):
    mean_rank: Floats  # 1 is best
    baseline: int
    is_behind: Array  # by the signed ranks, which may disagree with the mean rank
    p_value: Floats  # NaN for the baseline
    p_adjusted: Floats
    friedman_p: float  # NaN for two methods, where it adds nothing to their one test
    critical_difference: float


def ranks_of(gains: Floats, baseline: int | None, confidence: float) -> Ranks:
    """Rank the methods over the data sets, and test them.

    `gains[method, data set]` is higher for the better. The baseline is the best unless given.
    """
    methods, datasets = gains.shape
    mean_rank = stats.rankdata(-gains, axis=0).mean(axis=1)
    is_picked = baseline is None
    if baseline is None:
        baseline = int(np.lexsort((-gains.mean(axis=1), mean_rank))[0])
    differences = _differences(gains, baseline)
    sizes = np.where(differences != 0, abs(differences), np.nan)
    sizes = stats.rankdata(sizes, axis=1, nan_policy="omit")
    signed_ranks = np.nan_to_num(sizes) * np.sign(differences)
    is_behind = signed_ranks.sum(axis=1) < 0
    p_value = np.array([_wilcoxon(each) for each in signed_ranks])
    p_value[baseline] = math.nan
    # Nemenyi's: two mean ranks that are this far apart differ, among all pairs of methods.
    spread = stats.studentized_range.ppf(confidence, methods, math.inf)
    critical = spread * math.sqrt(methods * (methods + 1) / (12 * datasets))
    p_adjusted, friedman_p = holm(p_value), _friedman(gains)
    if is_picked and methods > 2:
        # The best was picked from these very values, which flatters it. Friedman's test was not.
        p_adjusted = np.maximum(p_adjusted, friedman_p)
    return Ranks(mean_rank, baseline, is_behind, p_value, p_adjusted, friedman_p, critical)


def _differences(gains: Floats, baseline: int) -> Floats:
    """Subtract the baseline. Beyond [0, 1] a data set may have any unit, so divide by the sizes."""
    with np.errstate(invalid="ignore"):
        differences = gains - gains[baseline]
        finite = gains[np.isfinite(gains)]
        if np.ptp([0, *finite]) > 1 or finite.min(initial=0) < 0 < finite.max(initial=0):
            relative = differences / (abs(gains) + abs(gains[baseline]))
            differences = np.where(np.isinf(differences), differences, relative)
    differences[gains == gains[baseline]] = 0  # also two zeros, or two infinities
    rounded = pl.Series(differences.ravel()).round_sig_figs(_DIGITS)
    return rounded.to_numpy().reshape(gains.shape)


def _wilcoxon(signed_ranks: Floats) -> float:
    """Return the two-sided p-value over all patterns of signs. SciPy's is exact only untied."""
    signed_ranks = signed_ranks[signed_ranks != 0]
    if len(signed_ranks) > _EXACT_UP_TO:
        return float(stats.wilcoxon(signed_ranks).pvalue)
    doubled = np.rint(2 * signed_ranks).astype(int)  # tied ranks are halves
    smaller_sum = min(doubled[doubled > 0].sum(), -doubled[doubled < 0].sum())
    chances = np.zeros(smaller_sum + 1)  # of each sum of the positive ranks, up to that one
    chances[0] = 1
    for rank in abs(doubled):
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def _friedman(gains: Floats) -> float:
    if len(gains) < 3:
        return math.nan
    return 1.0 if (gains == gains[0]).all() else float(stats.friedmanchisquare(*gains).pvalue)
