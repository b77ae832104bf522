"""What a model achieves within a budget of false alarms, of precision, or of reviews."""

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.curve import CURVE, Curve
from fastevals.metrics.registry import BINARY, RANK, family, share

metric = family(
    "operating point", statistic=CURVE, tasks=BINARY, undefined="one_class", holds_from=10
)

# A sum of weights that should equal a bound can round to either side of it.
ROUNDING = 1 + 1e-13


@metric(name="recall", parameter=share("fpr"))
def recall_at_fpr(curve: Curve, most: float) -> Floats:
    """The best recall among thresholds whose fpr is at most X."""
    return curve.best(curve.tp / curve.positives, curve.fp <= most * ROUNDING * curve.negatives)


@metric(
    name="recall",
    parameter=share("precision"),
    undefined="one_class_or_out_of_reach",
    holds_from=30,
)
def recall_at_precision(curve: Curve, least: float) -> Floats:
    """The best recall among thresholds whose precision is at least X."""
    precision = curve.tp / (curve.tp + curve.fp)
    return curve.best(curve.tp / curve.positives, precision * ROUNDING >= least)


@metric(name="precision", parameter=share("recall"))
def precision_at_recall(curve: Curve, least: float) -> Floats:
    """The best precision among thresholds whose recall is at least X."""
    precision = curve.tp / (curve.tp + curve.fp)
    return curve.best(precision, curve.tp * ROUNDING >= least * curve.positives)


def _positives_in_top(curve: Curve, k: float) -> Floats:
    """Return the positives that each point of the curve adds to the k highest rows."""
    rank = curve.tp + curve.fp
    rank_before = curve.before(rank)
    taken = np.minimum(rank, k) - rank_before
    gained = curve.tp - curve.before(curve.tp)
    return np.where(taken > 0, gained * taken / (rank - rank_before), 0)


@metric(name="precision", parameter=RANK)
def precision_at_k(curve: Curve, k: int) -> Floats:
    """The share of positives among the k highest rows, or among all if there are fewer.
    A tie across rank k counts in proportion, and a row of weight w fills w ranks."""
    reviewed = np.minimum(k, curve.positives + curve.negatives)
    return curve.total(_positives_in_top(curve, k) / reviewed)


@metric(name="recall", parameter=RANK)
def recall_at_k(curve: Curve, k: int) -> Floats:
    """The share of all positives that the k highest rows hold, ranked as for precision@k."""
    return curve.total(_positives_in_top(curve, k) / curve.positives)
