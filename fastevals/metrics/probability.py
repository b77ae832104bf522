"""Whether scores are right as probabilities. A row has one `score`, or `scores` for each class."""

import math

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Term
from fastevals.cells.sums import PROBABILITY, WEIGHT, Values
from fastevals.metrics.registry import BINARY, CLASSIFICATION, Parameter, family

metric = family(
    "probability", statistic=PROBABILITY, tasks=CLASSIFICATION, better="lower", holds_from=30
)

EPSILON = float(np.finfo(np.float64).eps)
BINS = Parameter("bins", int, lambda bins: 1 <= bins <= 1000, "a whole number from 1 to 1000", 10)


def score_of_truth(rows: Values) -> Array:
    if "scores" in rows:
        return np.take_along_axis(rows["scores"], rows["actual"][:, None], axis=1)[:, 0]
    return np.where(rows["actual"], rows["score"], 1 - rows["score"])


def _surprise(rows: Values) -> Array:
    return np.asarray(-np.log(np.clip(score_of_truth(rows), EPSILON, 1 - EPSILON)))


def _squared_distance(rows: Values) -> Array:
    if "score" in rows:
        return np.asarray((rows["score"] - rows["actual"]) ** 2)
    classes = rows["scores"].shape[1]
    truth = rows["actual"][:, None] == np.arange(classes)
    return np.asarray(((rows["scores"] - truth) ** 2).sum(axis=1) / (2 if classes == 2 else 1))


def _bin(rows: Values, bins: int) -> Array:
    return np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], rows["score"])


def _residual_by_bin(rows: Values, bins: int) -> tuple[Array, Array]:
    return rows["actual"] - rows["score"], _bin(rows, bins)


def _spread_by_bin(rows: Values, bins: int) -> tuple[Array, Array]:
    """Return the variance that the score promises its label. Only the interval reads it."""
    return rows["score"] * (1 - rows["score"]), _bin(rows, bins)


def _terms_of_ece(bins: int) -> tuple[Term, ...]:
    return Term(_residual_by_bin, (bins,), bins), Term(_spread_by_bin, (bins,), bins), WEIGHT


@metric(bounds=(0, math.inf), interval="worst_row", terms=(Term(_surprise), WEIGHT))
def log_loss(surprise: Floats, weight: Floats) -> Floats:
    """The mean of -ln(the probability given to the true class), clipped at float64 epsilon."""
    return surprise / weight


@metric(
    bounds=(0, 2),
    aliases=("brier_score",),
    interval="worst_row",
    terms=(Term(_squared_distance), WEIGHT),
)
def brier(distance: Floats, weight: Floats) -> Floats:
    """The mean of (score - label)², at most 1; with over two classes, summed over them."""
    return distance / weight


@metric(
    tasks=BINARY,
    parameter=BINS,
    terms_at=_terms_of_ece,
    interval="debiased",
    is_optimistic=True,
)
def ece(residuals: Floats, spreads: Floats, weight: Floats) -> Floats:
    """Expected calibration error: over equal-width bins of the score (10 unless given), the mean
    distance between a bin's mean score and its share of positives. An edge joins the bin below."""
    return np.asarray(np.abs(residuals).sum(axis=0) / weight)
