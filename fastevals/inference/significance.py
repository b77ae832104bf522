"""The bootstrap test, and the correction for many tests. Where models do not differ, p is 1."""

import numpy as np

from fastevals.arrays import Floats
from fastevals.inference.exceedance import two_sided
from fastevals.inference.intervals import Accelerated, Smoothed
from fastevals.inference.method import Estimate, Invertible, Method, Significance
from fastevals.metrics import Metric
from fastevals.resampling.sample import Smoothing
from fastevals.statistics.design import Design

SMOOTHED, EXPANDED_BCA = Smoothed(), Accelerated(is_expanded=True)


def resampled_interval(metric: Metric) -> Invertible:
    """The interval that holds for a metric, of those that resample."""
    return SMOOTHED if metric.statistic.prior else EXPANDED_BCA


class BootstrapTest(Method[Significance]):
    """The level at which that interval would just reach 0."""

    names = ("bootstrap",)

    def smoothing(self, metric: Metric, design: Design) -> Smoothing:
        return resampled_interval(metric).smoothing(metric, design) or Smoothing.NONE

    def apply(self, estimate: Estimate) -> Significance:
        metric, difference = estimate.metrics[0], estimate.value
        replicates = estimate.replicates[self.smoothing(metric, estimate.design)]
        p_value = two_sided(difference, *resampled_interval(metric).reaches_zero(estimate))
        statistic = np.where(replicates.std_error > 0, difference / replicates.std_error, np.nan)
        return Significance(np.where(difference == 0, 0, statistic), p_value)


def holm(p_values: Floats) -> Floats:
    """Adjusted over the first axis. A test that could not be made is not counted."""
    order = np.argsort(p_values, axis=0)
    ranks = np.arange(len(p_values)).reshape(-1, *[1] * (p_values.ndim - 1))
    remaining = (~np.isnan(p_values)).sum(axis=0) - ranks
    scaled = np.maximum.accumulate(remaining * np.take_along_axis(p_values, order, axis=0), axis=0)
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(scaled, 1), axis=0)
    return adjusted
