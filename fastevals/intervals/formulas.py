"""Intervals and tests that need no resamples: Student's, Wilson's, DeLong's and McNemar's."""

import numpy as np

from fastevals.arrays import Array, Bools, Floats
from fastevals.cells.confusion import Outcomes
from fastevals.cells.design import Design
from fastevals.intervals.method import (
    FEW,
    ComputedInterval,
    Estimate,
    Method,
    Significance,
    conflict_of_formulas,
)
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.metrics import Metric

SMALLEST_P = float(np.finfo(np.float64).tiny)
_MISRANKED = 5  # rows' worth; with fewer, a difference in AUC is too skewed for DeLong's interval


def symmetric(estimate: Floats, variance: Floats, freedom: Floats, tail: float) -> ComputedInterval:
    """Return an interval on Student's t, or with infinite `freedom` on the normal."""
    from scipy.special import stdtrit

    std_error = np.sqrt(variance)
    radius = -stdtrit(freedom, tail) * std_error
    return ComputedInterval(estimate - radius, estimate + radius, std_error)


def student(difference: Floats, variance: Floats, freedom: Floats) -> Significance:
    """Test a difference on Student's t. One with no variance at all cannot be judged."""
    from scipy.special import stdtr

    statistic = np.where(variance > 1e-24 * difference**2, difference / np.sqrt(variance), np.nan)
    p_value = np.maximum(2 * stdtr(freedom, -np.abs(statistic)), SMALLEST_P)
    return Significance(
        np.where(difference == 0, 0, statistic), np.where(difference == 0, 1, p_value)
    )


class Wilson(Method[ComputedInterval]):
    names, scope = ("wilson",), "proportions, such as recall and accuracy"

    def fits(self, metric: Metric) -> bool:
        return metric.proportion is not None

    def conflict(self, design: Design) -> str | None:
        paired = "the difference from a --baseline" if design.test else None
        return conflict_of_formulas(design) or ("--stratify" if design.stratify else paired)

    def apply(self, estimate: Estimate) -> ComputedInterval:
        from scipy.special import ndtri

        (totals,), tail = estimate.sample.totals, estimate.design.tail
        counts = [m.proportion(*totals(m)) for m in estimate.metrics if m.proportion]
        successes, trials = np.reshape(np.swapaxes(counts, 0, 1), (2, *estimate.value.shape))
        z, share = -ndtri(tail), successes / trials
        centre = (successes + z**2 / 2) / (trials + z**2)
        radius = z * np.sqrt(successes * (1 - share) + z**2 / 4) / (trials + z**2)
        lower, upper = (
            np.where(share > 0, centre - radius, 0),
            np.where(share < 1, centre + radius, 1),
        )
        return ComputedInterval(lower, upper, np.sqrt(share * (1 - share) / trials))


class _DeLong:
    names: tuple[str, ...] = ("delong",)
    scope = "roc_auc"

    def fits(self, metric: Metric) -> bool:
        return metric.test == "delong"

    def conflict(self, design: Design) -> str | None:
        return conflict_of_formulas(design)

    def variance(self, estimate: Estimate) -> tuple[Floats, Floats]:
        """Return DeLong's variance, which is the jackknife's within classes, and its freedom."""
        rarest = estimate.sample.size.rarest
        variance = np.where(rarest > 1, estimate.influence(by_class=True).variance, np.nan)
        is_few = estimate.sample.is_paired & (rarest < FEW)
        return variance, np.where(is_few, rarest - 1, np.inf)


class DeLongInterval(_DeLong, Method[ComputedInterval]):
    def apply(self, estimate: Estimate) -> ComputedInterval:
        return symmetric(estimate.value, *self.variance(estimate), estimate.design.tail)

    def holds(self, estimate: Estimate) -> Bools:
        """Mark the slices with enough rows and misranked pairs for DeLong's interval."""
        rarest, sides = estimate.sample.size.rarest, estimate.sample.totals
        areas = np.array([[measure(m, [side])[..., 0] for m in estimate.metrics] for side in sides])
        misranked = rarest * np.minimum(areas, 1 - areas).min(axis=0)
        has_spread = self.variance(estimate)[0] > 1e-24
        return np.asarray((rarest >= FEW) & (misranked >= _MISRANKED) & has_spread)


class DeLongTest(_DeLong, Method[Significance]):
    def apply(self, estimate: Estimate) -> Significance:
        return student(estimate.value, *self.variance(estimate))


class McNemar(Method[Significance]):
    """The exact test of a proportion whose trials are the same rows for both models.

    The statistic is the smaller count of rows that are a success for only one of the models.
    """

    names = ("mcnemar",)
    scope = "accuracy, error_rate, recall, specificity, fpr, fnr and alert_rate"

    def fits(self, metric: Metric) -> bool:
        return metric.test == "mcnemar"

    def conflict(self, design: Design) -> str | None:
        return conflict_of_formulas(design)

    def apply(self, estimate: Estimate) -> Significance:
        from scipy.special import betainc

        wins, losses = (
            np.array([_only_for(side, metric, estimate.sample) for metric in estimate.metrics])
            for side in (0, 1)
        )
        fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
        tail = betainc(np.maximum(more, 1), fewer + 1, 0.5)  # the binomial's, up to `fewer`
        p_value = np.where(wins == losses, 1, np.clip(2 * tail, SMALLEST_P, 1))
        return Significance(fewer, p_value)


def _only_for(side: int, metric: Metric, sample: Sample) -> Floats:
    """Count, by class and slice, the rows that only this side gets right, or only it predicts."""
    cells, design = sample.cells, sample.design
    own, other = (cells.sides[each]["predicted"] for each in (side, 1 - side))
    is_right = own == cells.actual

    def total(groups: Array, chosen: Bools, classes: int) -> Floats:
        rows = np.bincount(groups, cells.count * (chosen & (own != other)), classes * cells.slices)
        return np.asarray(rows, np.float64).reshape(classes, -1)

    if not metric.per_class:
        return total(cells.slice, is_right, 1)
    groups = own.astype(np.int64) * cells.slices + cells.slice
    hits, false_alarms = (total(groups, each, design.classes) for each in (is_right, ~is_right))
    # On these rows, this side has only tp and fp, and the other only fn and tn.
    assert metric.proportion
    successes, _ = metric.proportion(Outcomes(hits, false_alarms, 0 * hits, 0 * hits))
    of_other, _ = metric.proportion(Outcomes(0 * hits, 0 * hits, hits, false_alarms))
    return np.asarray(np.abs(successes - of_other)[design.is_binary :])
