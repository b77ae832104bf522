"""Averages over classes. Each leaves out a class that is absent, or whose ranking is undefined."""

from dataclasses import replace

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Term
from fastevals.cells.confusion import Confusion, Outcomes
from fastevals.cells.ranking import PAIRWISE_RANKING, RANKING, Ranking
from fastevals.cells.sums import PROBABILITY, WEIGHT, Values
from fastevals.metrics import confusion  # noqa: F401  (registers what is averaged here)
from fastevals.metrics.probability import score_of_truth
from fastevals.metrics.ranking import each_average_precision, each_roc_auc
from fastevals.metrics.registry import (
    MULTICLASS,
    RANK,
    REGISTRY,
    Metric,
    family,
    mean_of_defined,
    register,
)

metric = family("multiclass", tasks=MULTICLASS, undefined="one_class", holds_from=10)


def _register_averages(base: Metric) -> None:
    def each(matrix: Confusion, *arguments: float) -> Floats:
        values = base.formula(matrix.classes, *arguments)
        # A class that is never predicted has no precision. Leaving it out would reward that.
        return np.where(np.isnan(values) & (matrix.classes.fn > 0), 0, values)

    def macro(matrix: Confusion, *arguments: float) -> Floats:
        return mean_of_defined(each(matrix, *arguments))

    def micro(matrix: Confusion, *arguments: float) -> Floats:
        return base.formula(Outcomes(*(sums.sum(axis=0) for sums in matrix.classes)), *arguments)

    def weighted(matrix: Confusion, *arguments: float) -> Floats:
        values = each(matrix, *arguments)
        mean = mean_of_defined(values, matrix.classes.tp + matrix.classes.fn)
        # Where only classes with no rows are defined, their values are all 0.
        return np.where(np.isnan(mean), mean_of_defined(values), mean)

    for formula, averaged, definition in (
        (macro, each, f"The mean of the classes' {base.name}."),
        (micro, None, f"{base.name} of the outcomes summed over classes."),
        (weighted, each, f"The mean of the classes' {base.name}, weighted by their rows."),
    ):
        register(
            replace(
                base,
                name=f"{base.name}_{formula.__name__}",
                family="multiclass",
                formula=formula,
                definition=definition,
                tasks=MULTICLASS,
                undefined="no_weight",
                aliases=(),
                per_class=False,
                proportion=None,
                test="bootstrap",
                averaged=averaged,
            )
        )


for _key in ("precision", "recall", "f1", "fbeta@beta", "jaccard"):
    _register_averages(REGISTRY[_key])


@metric(statistic=RANKING, averaged=each_roc_auc)
def roc_auc_ovr(rankings: Ranking) -> Floats:
    """The mean over classes of roc_auc, that class against the rest."""
    return mean_of_defined(each_roc_auc(rankings))


@metric(statistic=RANKING, averaged=each_roc_auc)
def roc_auc_ovr_weighted(rankings: Ranking) -> Floats:
    """roc_auc_ovr with the classes weighted by their rows."""
    return mean_of_defined(each_roc_auc(rankings), rankings.positives)


@metric(statistic=PAIRWISE_RANKING, averaged=each_roc_auc)
def roc_auc_ovo(rankings: Ranking) -> Floats:
    """The mean over ordered pairs of classes of roc_auc on that pair's rows (Hand and Till)."""
    return mean_of_defined(each_roc_auc(rankings))


@metric(statistic=RANKING, averaged=each_average_precision)
def average_precision_macro(rankings: Ranking) -> Floats:
    """The mean over classes of average_precision, that class against the rest."""
    return mean_of_defined(each_average_precision(rankings))


def _in_top(rows: Values, k: int) -> Array:
    scores, own = rows["scores"], score_of_truth(rows)[:, None]
    later = np.arange(scores.shape[1]) > rows["actual"][:, None]
    return np.asarray(((scores > own) | ((scores == own) & later)).sum(axis=1) < k)


@metric(
    statistic=PROBABILITY,
    parameter=RANK,
    interval="worst_row",
    undefined="no_weight",
    terms_at=lambda k: (Term(_in_top, (k,)), WEIGHT),
)
def top_k_accuracy(hits: Floats, weight: Floats) -> Floats:
    """The share of rows whose true class is among the k highest scores. As in scikit-learn, a tie
    goes to the class that sorts later."""
    return hits / weight
