"""How well scores put positives above negatives, whatever the threshold."""

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.curve import CURVE, Curve
from fastevals.cells.ranking import RANKING, Ranking
from fastevals.metrics.registry import BINARY, Parameter, family

metric = family("ranking", tasks=BINARY, undefined="one_class")

MAX_FPR = Parameter("max_fpr", float, lambda x: 0 < x <= 1, "above 0, and at most 1")


def each_roc_auc(ranking: Ranking) -> Floats:
    pairs = ranking.positives * ranking.negatives
    return np.where(pairs > 0, ranking.concordant / pairs, np.nan)


def each_average_precision(ranking: Ranking) -> Floats:
    has_both = (ranking.positives > 0) & (ranking.negatives > 0)
    return np.where(has_both, ranking.precision_sum / ranking.positives, np.nan)


@metric(statistic=RANKING, aliases=("auc", "auroc"), test="delong", holds_from=3)
def roc_auc(ranking: Ranking) -> Floats:
    """The chance that a positive outscores a negative, with a tie counting half."""
    return np.asarray(each_roc_auc(ranking)[0])


@metric(statistic=RANKING, aliases=("ap",), holds_from=10)
def average_precision(ranking: Ranking) -> Floats:
    """The mean over positives of the precision at that positive's score; no interpolation."""
    return np.asarray(each_average_precision(ranking)[0])


@metric(statistic=RANKING, bounds=(-1, 1), holds_from=3)
def gini(ranking: Ranking) -> Floats:
    """2 roc_auc - 1."""
    return 2 * roc_auc(ranking) - 1


@metric(statistic=CURVE, is_optimistic=True, holds_from=30)
def ks(curve: Curve) -> Floats:
    """The largest distance between recall and fpr at any threshold (Kolmogorov-Smirnov)."""
    return curve.best(np.abs(curve.tp / curve.positives - curve.fp / curve.negatives))


@metric(statistic=CURVE, parameter=MAX_FPR, holds_from=10)
def partial_auc(curve: Curve, max_fpr: float) -> Floats:
    """The area under the ROC curve up to max_fpr, scaled so that chance is 0.5 and perfect is 1
    (McClish)."""
    x, y = curve.fp / curve.negatives, curve.tp / curve.positives
    x0, y0 = curve.before(x), curve.before(y)
    width = np.minimum(x, max_fpr) - x0
    area = curve.total(np.where(width > 0, width * (y0 + (y - y0) * width / (x - x0) / 2), 0))
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2
