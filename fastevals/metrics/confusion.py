"""Metrics of the confusion matrix. Those of `Outcomes` are per class in a multiclass task."""

import math
from functools import partial

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.confusion import CONFUSION, Confusion, Outcomes
from fastevals.metrics.registry import CLASSIFICATION, Parameter, family, mean_of_defined

metric = family("confusion", statistic=CONFUSION, tasks=CLASSIFICATION)
# A proportion of rows that the labels alone choose, so that two models share its trials.
rate = partial(metric, per_class=True, is_proportion=True, test="mcnemar")
Proportion = tuple[Floats, Floats]

BETA = Parameter("beta", float, lambda beta: 0 < beta <= 1e6, "above 0, and at most a million")


@metric(is_proportion=True, test="mcnemar")
def accuracy(matrix: Confusion) -> Proportion:
    """Correct rows / all rows."""
    tp, _, fn, _ = matrix.classes
    return tp.sum(axis=0), (tp + fn).sum(axis=0)


@metric(is_proportion=True, test="mcnemar", better="lower", aliases=("misclassification_rate",))
def error_rate(matrix: Confusion) -> Proportion:
    """Wrong rows / all rows."""
    tp, _, fn, _ = matrix.classes
    return fn.sum(axis=0), (tp + fn).sum(axis=0)


def _class_recalls(matrix: Confusion) -> Floats:
    tp, _, fn, _ = matrix.classes
    return tp / (tp + fn)


def _class_mean(matrix: Confusion, values: Floats) -> Floats:
    return np.asarray(values.mean(axis=0)) if matrix.is_binary else mean_of_defined(values)


@metric(undefined="one_class", averaged=_class_recalls)
def balanced_accuracy(matrix: Confusion) -> Floats:
    """The arithmetic mean of the classes' recalls."""
    return _class_mean(matrix, _class_recalls(matrix))


@metric(undefined="one_class", averaged=_class_recalls, holds_from=10)
def harmonic_accuracy(matrix: Confusion) -> Floats:
    """The harmonic mean of the classes' recalls; 0 if any of them is."""
    return 1 / _class_mean(matrix, 1 / _class_recalls(matrix))


@metric(per_class=True, is_proportion=True, undefined="no_alerts", aliases=("ppv",))
def precision(o: Outcomes) -> Proportion:
    """tp / (tp + fp)."""
    return o.tp, o.tp + o.fp


@rate(undefined="no_positives", aliases=("tpr", "sensitivity"))
def recall(o: Outcomes) -> Proportion:
    """tp / (tp + fn)."""
    return o.tp, o.tp + o.fn


@rate(undefined="no_negatives", aliases=("tnr",))
def specificity(o: Outcomes) -> Proportion:
    """tn / (tn + fp)."""
    return o.tn, o.tn + o.fp


@rate(undefined="no_negatives", better="lower")
def fpr(o: Outcomes) -> Proportion:
    """fp / (fp + tn)."""
    return o.fp, o.fp + o.tn


@rate(undefined="no_positives", better="lower")
def fnr(o: Outcomes) -> Proportion:
    """fn / (fn + tp)."""
    return o.fn, o.fn + o.tp


@metric(per_class=True, is_proportion=True, undefined="only_alerts")
def npv(o: Outcomes) -> Proportion:
    """tn / (tn + fn)."""
    return o.tn, o.tn + o.fn


@metric(per_class=True, undefined="no_positives_or_alerts")
def f1(o: Outcomes) -> Floats:
    """2 tp / (2 tp + fp + fn)."""
    return fbeta(o, 1)


@metric(per_class=True, undefined="no_positives_or_alerts", parameter=BETA)
def fbeta(o: Outcomes, beta: float) -> Floats:
    """(1 + beta²) tp / ((1 + beta²) tp + beta² fn + fp)."""
    hits = (1 + beta**2) * o.tp
    return hits / (hits + beta**2 * o.fn + o.fp)


@metric(per_class=True, is_proportion=True, undefined="no_positives_or_alerts")
def jaccard(o: Outcomes) -> Proportion:
    """tp / (tp + fp + fn)."""
    return o.tp, o.tp + o.fp + o.fn


@metric(
    per_class=True,
    bounds=(0, math.inf),
    undefined="one_class_or_no_false_alarms",
    is_monotone=False,
)
def positive_likelihood_ratio(o: Outcomes) -> Floats:
    """recall / fpr."""
    return np.where(o.fp > 0, o.tp / (o.tp + o.fn) / (o.fp / (o.fp + o.tn)), np.nan)


@metric(
    per_class=True, bounds=(0, math.inf), undefined="one_class_or_no_true_negatives", better="lower"
)
def negative_likelihood_ratio(o: Outcomes) -> Floats:
    """fnr / specificity."""
    return np.where(o.tn > 0, o.fn / (o.tp + o.fn) / (o.tn / (o.fp + o.tn)), np.nan)


def _covariance(matrix: Confusion) -> Floats:
    """Return the unscaled covariance of labels and predictions, precise for a rare class too."""
    tp, fp, fn, tn = matrix.classes
    return np.asarray((tp * tn - fp * fn).sum(axis=0))


@metric(bounds=(-1, 1), undefined="empty_margin")
def mcc(matrix: Confusion) -> Floats:
    """Matthews' correlation of labels and predictions; for two classes,
    (tp tn - fp fn) / √((tp + fp)(tp + fn)(tn + fp)(tn + fn))."""
    tp, fp, fn, tn = matrix.classes
    spread = ((tp + fp) * (fn + tn)).sum(axis=0) * ((tp + fn) * (fp + tn)).sum(axis=0)
    return np.where(spread > 0, _covariance(matrix) / np.sqrt(spread), np.nan)


@metric(bounds=(-1, 1), undefined="one_class", aliases=("kappa",))
def cohen_kappa(matrix: Confusion) -> Floats:
    """(accuracy - chance) / (1 - chance), where chance is the agreement of the two margins."""
    tp, _, fn, tn = matrix.classes
    return np.asarray(_covariance(matrix) / ((tp + fn) * (fn + tn)).sum(axis=0))


@metric(per_class=True, is_proportion=True, better=None)
def prevalence(o: Outcomes) -> Proportion:
    """(tp + fn) / all rows."""
    return o.tp + o.fn, o.tp + o.fn + o.fp + o.tn


@rate(better=None, needs_labels=False)
def alert_rate(o: Outcomes) -> Proportion:
    """(tp + fp) / all rows."""
    return o.tp + o.fp, o.tp + o.fp + o.fn + o.tn
