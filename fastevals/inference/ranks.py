"""Which method is best over many data sets (Demšar, 2006)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from fastevals.arrays import Array, Floats
from fastevals.inference.significance import holm

_PERMUTED_UP_TO = 13  # data sets


class Ranks(NamedTuple):
    mean_rank: Floats  # 1 is best
    baseline: int
    is_behind: Array  # by the signed ranks, which may disagree with the mean rank
    p_value: Floats  # NaN for the baseline
    p_adjusted: Floats
    friedman_p: float  # NaN for two methods, where it adds nothing to their one test
    critical_difference: float


def ranks_of(gains: Floats, baseline: int | None, confidence: float) -> Ranks:
    """`gains[method, data set]` is higher for the better. The baseline is the best unless given."""
    methods, datasets = gains.shape
    mean_rank = stats.rankdata(-gains, axis=0).mean(axis=1)
    if baseline is None:
        baseline = int(np.lexsort((-gains.mean(axis=1), mean_rank))[0])
    differs = gains != gains[baseline]  # two infinities tie
    differences = np.subtract(gains, gains[baseline], out=np.zeros_like(gains), where=differs)
    sizes = stats.rankdata(np.where(differs, abs(differences), np.nan), axis=1, nan_policy="omit")
    signed_ranks = np.nan_to_num(sizes) * np.sign(differences)
    is_behind = signed_ranks.sum(axis=1) < 0
    p_value = np.array([_wilcoxon(each) for each in signed_ranks])
    p_value[baseline] = math.nan
    # Nemenyi's: two mean ranks that are this far apart differ, among all pairs of methods.
    spread = stats.studentized_range.ppf(confidence, methods, math.inf)
    critical = spread * math.sqrt(methods * (methods + 1) / (12 * datasets))
    return Ranks(mean_rank, baseline, is_behind, p_value, holm(p_value), _friedman(gains), critical)


def _wilcoxon(signed_ranks: Floats) -> float:
    if not signed_ranks.any():
        return 1.0
    if len(signed_ranks) > _PERMUTED_UP_TO:
        return float(stats.wilcoxon(signed_ranks).pvalue)
    # As `wilcoxon` does here if there are ties, but it ranks each permutation anew, for seconds.
    return float(stats.permutation_test((signed_ranks,), np.sum, permutation_type="samples").pvalue)


def _friedman(gains: Floats) -> float:
    if len(gains) < 3:
        return math.nan
    return 1.0 if (gains == gains[0]).all() else float(stats.friedmanchisquare(*gains).pvalue)
