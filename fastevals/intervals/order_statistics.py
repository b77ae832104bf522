"""The interval of a quantile: the values between which the binomial puts its rank.

Weights and clusters count by the effective size of the share below it (Woodruff, 1952).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells.design import effective_size
from fastevals.intervals.method import ComputedInterval, Estimate, Method
from fastevals.intervals.sample import Sample
from fastevals.intervals.status import Status
from fastevals.intervals.tails import Ends, difference_of
from fastevals.metrics import Metric


class _Quantile(NamedTuple):
    ends: Ends
    deviations: Floats  # by cell: whether it lies below, less the share that does
    variance: Floats  # of that share
    is_open: Array  # the rank's interval reaches past the log's first or last row


def _variance(sample: Sample, deviations: Floats) -> Floats:
    cells = replace(sample.cells, weight=sample.cells.weight * deviations)
    squares = effective_size(cells, 1, lambda block: np.zeros(len(block))).squares
    return np.asarray(squares[0] / sample.size.mass[0] ** 2)


def _quantile(estimate: Estimate, metric: Metric, side: int) -> _Quantile:
    from scipy.stats import binom

    sample, tail, (share,) = estimate.sample, estimate.design.tail, metric.arguments
    cells, (values,) = sample.cells, sample.totals[side](metric)
    value = values.quantile(share)[:, 0]
    is_below = cells.sides[side]["value"] <= value[cells.slice]
    below = np.bincount(cells.slice, cells.mass * is_below) / sample.size.mass[0]
    variance = _variance(sample, deviations := is_below - below[cells.slice])
    rows = np.fmin(estimate.rows.effective[0], below * (1 - below) / variance).round().clip(1)
    ranks = binom.ppf(tail, rows, share), binom.ppf(1 - tail, rows, share) + 1
    shares = (((rank - 1) / np.maximum(rows - 1, 1)).clip(0, 1) for rank in ranks)
    ends = Ends(value, *(values.quantile(each[:, None])[:, 0] for each in shares))
    return _Quantile(ends, deviations, variance, (ranks[0] < 1) | (ranks[1] > rows))


class OrderStatistics(Method[ComputedInterval]):
    names = ("order_statistics",)

    def apply(self, estimate: Estimate) -> ComputedInterval:
        from scipy.special import ndtri

        found = np.array([self._ends(estimate, metric) for metric in estimate.metrics])
        lower, upper = found[:, 1, None], found[:, 2, None]
        return ComputedInterval(lower, upper, (lower - upper) / (2 * ndtri(estimate.design.tail)))

    def _ends(self, estimate: Estimate, metric: Metric) -> Ends:
        first = _quantile(estimate, metric, 0)
        if not estimate.sample.is_paired:
            return first.ends
        second = _quantile(estimate, metric, 1)
        # The models may part on one more row than the log shows.
        apart = _variance(estimate.sample, first.deviations - second.deviations)
        apart += estimate.rows.effective[0] ** -2
        shared = (first.variance + second.variance - apart) / 2
        correlation = np.nan_to_num(shared / np.sqrt(first.variance * second.variance)).clip(0, 1)
        return difference_of(first.ends, second.ends, correlation)

    def doubts(self, estimate: Estimate) -> Array:
        sides = range(len(estimate.sample.cells.sides))
        is_open = [[_quantile(estimate, m, n).is_open for n in sides] for m in estimate.metrics]
        return Status.FEW_ROWS.where(np.any(is_open, axis=1, keepdims=True))
