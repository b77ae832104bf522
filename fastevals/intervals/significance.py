"""The bootstrap test, and the correction for many tests. Where models do not differ, p is 1."""

from collections.abc import Callable

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.intervals.method import ComputedInterval, Estimate, Method, Significance
from fastevals.intervals.sample import Smoothing
from fastevals.intervals.tails import Ends, Tail, p_value_at
from fastevals.metrics import Metric


class BootstrapTest(Method[Significance]):
    """A test whose p-value is the level at which the automatic interval would just reach 0."""

    names = ("bootstrap",)

    def __init__(self, interval_of: Callable[[Metric], Method[ComputedInterval]]) -> None:
        self._interval_of = interval_of

    def smoothing(self, metric: Metric, design: Design) -> Smoothing | None:
        return self._interval_of(metric).smoothing(metric, design)

    def apply(self, estimate: Estimate) -> Significance:
        difference, design = estimate.value, estimate.design
        lower, upper, std_error, _ = self._interval_of(estimate.metrics[0]).apply(estimate)
        rows = estimate.rows.effective.sum(axis=0)
        p_values = [
            p_value_at(0, Ends(*ends), Tail.of(m.difference_bounds, design, rows, estimate.freedom))
            for m, *ends in zip(estimate.metrics, difference, lower, upper, strict=True)
        ]
        has_spread = upper - lower > 1e-13 * np.abs(difference)
        statistic = np.where(std_error > 0, difference / std_error, np.nan)
        return Significance(
            np.where(difference == 0, 0, statistic),
            np.where(difference == 0, 1, np.where(has_spread, p_values, np.nan)),
        )


def holm(p_values: Floats) -> Floats:
    """Adjust p-values over the first axis by Holm's method.

    A test that was not made is not counted.
    """
    order = np.argsort(p_values, axis=0)
    ranks = np.arange(len(p_values)).reshape(-1, *[1] * (p_values.ndim - 1))
    remaining = (~np.isnan(p_values)).sum(axis=0) - ranks
    scaled = np.maximum.accumulate(remaining * np.take_along_axis(p_values, order, axis=0), axis=0)
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(scaled, 1), axis=0)
    return adjusted
