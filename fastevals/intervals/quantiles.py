"""Intervals from the quantiles of replicates. SciPy is slow to load, so it waits for need."""

from dataclasses import dataclass

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.cells.priors import DIRICHLET_UP_TO
from fastevals.intervals.jackknife import Influence
from fastevals.intervals.method import ComputedInterval, Estimate, Method
from fastevals.intervals.replicates import Replicates
from fastevals.intervals.sample import Sample, Smoothing
from fastevals.metrics import Metric
from fastevals.runtime.caching import cached_property

_OPTIMISM = 0.75  # standard errors by which a maximum over thresholds exceeds the truth, roughly


def percentile(replicates: Replicates, tail: Floats | float) -> ComputedInterval:
    return ComputedInterval(
        replicates.quantile(tail), replicates.quantile(1 - tail), replicates.std_error
    )


class Percentile(Method[ComputedInterval]):
    names: tuple[str, ...] = ("percentile",)

    def smoothing(self, metric: Metric, design: Design) -> Smoothing:
        return Smoothing.NONE

    def apply(self, estimate: Estimate) -> ComputedInterval:
        return percentile(estimate.replicates[Smoothing.NONE], estimate.design.tail)


class Basic(Percentile):
    names = ("basic",)

    def apply(self, estimate: Estimate) -> ComputedInterval:
        lower, upper, std_error, _ = super().apply(estimate)
        return ComputedInterval(2 * estimate.value - upper, 2 * estimate.value - lower, std_error)


class Smoothed(Method[ComputedInterval]):
    """The percentile interval of resamples that hold pseudo-rows.

    Those pull the resamples away from the estimate, and the end behind them follows. That end is
    moved back by the same share of its way to the bound. So the interval always holds the
    estimate, and ends at 1 when the estimate does.
    """

    names = ("smoothed", "dirichlet")

    def smoothing(self, metric: Metric, design: Design) -> Smoothing:
        is_per_class = metric.per_class and not design.is_binary
        return Smoothing.EACH_CLASS if is_per_class else Smoothing.SHARED

    def apply(self, estimate: Estimate) -> ComputedInterval:
        value, metric, sample = estimate.value, estimate.metrics[0], estimate.sample
        replicates = estimate.replicates[self.smoothing(metric, sample.design)]
        lower, upper, std_error, _ = percentile(replicates, _share_at(sample.design.tail, sample))

        def moved_back(end: Floats, bound: Floats) -> Floats:
            share = np.fmin((value - bound) / (replicates.median - bound), 1)
            return np.where(np.isfinite(bound), bound + (end - bound) * share, end)

        lower = np.minimum(moved_back(lower, estimate.bounds[0]), value)
        upper = np.maximum(moved_back(upper, estimate.bounds[1]), value)
        if metric.is_optimistic and not sample.is_paired:
            lower = lower - _OPTIMISM * std_error
        return ComputedInterval(lower, upper, std_error, sample.size.units <= DIRICHLET_UP_TO)


def _share_at(level: float, sample: Sample) -> Floats | float:
    """Return the share of the replicates that lies beyond an end of the interval.

    The spread of a few clusters is itself unsure, and their Dirichlet draws understate it, so their
    level is read on Student's t.
    """
    if not sample.design.is_clustered:
        return level
    from scipy.special import ndtr, stdtrit

    freedom = np.maximum(sample.size.units - 1, 1)
    return np.asarray(ndtr(stdtrit(freedom, level) * np.sqrt(1 + 2 / freedom)))


class Accelerated(Percentile):
    scope, needs_jackknife = "smooth metrics, as it needs the jackknife", True

    def __init__(self, is_expanded: bool) -> None:
        self._is_expanded, self.names = is_expanded, ("expanded_bca" if is_expanded else "bca",)

    def fits(self, metric: Metric) -> bool:
        return metric.statistic.has_jackknife

    def bca(self, estimate: Estimate) -> "Bca":
        return Bca(
            estimate.value,
            estimate.replicates[Smoothing.NONE],
            estimate.influence(by_class=estimate.design.stratify),
            self._is_expanded,
            estimate.sample.is_paired,
        )

    def apply(self, estimate: Estimate) -> ComputedInterval:
        return self.bca(estimate).interval(estimate.design.tail)


@dataclass(frozen=True)
class Bca:
    """Efron's bias-corrected and accelerated interval.

    Expanded, it reads its level on Student's t, as the variance behind it is itself an estimate.
    For a difference it then spans the uncorrected interval too: between equal models, a few large
    rows on one side look like a skew that is not there.
    """

    estimate: Floats
    replicates: Replicates
    influence: Influence
    is_expanded: bool
    is_difference: bool

    @cached_property
    def _corrections(self) -> list[tuple[Floats | float, Floats | float]]:
        """Pairs of a bias and an acceleration."""
        from scipy.special import ndtri

        (below, above), defined = self.replicates.count(self.estimate), self.replicates.defined
        rank = np.clip((defined + below - above) / 2, 0.5, defined - 0.5)  # a tie counts half
        efrons = ndtri(rank / defined), self.influence.acceleration
        return [efrons, (0, 0)] if self.is_expanded and self.is_difference else [efrons]

    @property
    def _expansion(self) -> Floats:
        return np.sqrt(self.influence.size / np.maximum(self.influence.size - 1, 1))

    def interval(self, tail: float) -> ComputedInterval:
        from scipy.special import ndtr, ndtri, stdtrit

        freedom = self.influence.freedom
        reach = self._expansion * stdtrit(freedom, tail) if self.is_expanded else ndtri(tail)

        def ends(z: Floats) -> list[Floats]:
            levels = (b + (b + z) / np.maximum(1 - a * (b + z), 1e-9) for b, a in self._corrections)
            return [self.replicates.quantile(ndtr(level)) for level in levels]

        lower, upper = np.min(ends(reach), axis=0), np.max(ends(-reach), axis=0)
        return ComputedInterval(lower, upper, self.replicates.std_error)
