"""Intervals of sums that allow for one row that the log lacks.

The logs whose interval misses are those without the rare large row, so nothing in them can warn of
it. Each end is therefore also read from replicates that hold one more row, of a random weight with
mean 1, on that end's side. For a proportion this is about Clopper and Pearson's interval.
"""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.intervals.method import ComputedInterval, Estimate
from fastevals.intervals.quantiles import Accelerated
from fastevals.intervals.replicates import Replicates
from fastevals.intervals.sample import Smoothing
from fastevals.metrics import Metric

_LARGER = 2  # times the largest row; docs/methods/intervals.md has the coverage that this gives
_WORST_SCORE = 0.05  # of the true class, as a share of what a guess gives it


class Padded(Accelerated):
    """The expanded BCa interval, widened to allow for one row that the sample may have missed."""

    name: str

    def __init__(self) -> None:
        super().__init__(is_expanded=True)
        self.names = (self.name,)

    @abstractmethod
    def effects(self, estimate: Estimate) -> tuple[Floats, Floats]:
        """Return the change that an unseen row could make, downwards and upwards."""

    def _padded(self, estimate: Estimate) -> list[Replicates]:
        drawn = [estimate.drawn[Smoothing.NONE][metric] for metric in estimate.metrics]
        resamples = drawn[0].shape[-1]
        # The replicates lie in random order, so the exponential weights can be its quantiles.
        weights = -np.log((np.arange(resamples) + 0.5) / resamples)
        return [
            Replicates(
                [each + own[..., None] * weights for each, own in zip(drawn, effect, strict=True)]
            )
            for effect in self.effects(estimate)
        ]

    def apply(self, estimate: Estimate) -> ComputedInterval:
        lower, upper, std_error, _ = super().apply(estimate)
        (lowered, raised), tail = self._padded(estimate), estimate.design.tail
        lower = np.minimum(lower, lowered.quantile(tail))
        return ComputedInterval(lower, np.maximum(upper, raised.quantile(1 - tail)), std_error)


class HeavyTailed(Padded):
    """Padding for sums with no bound: a row, or a cluster, twice as far out as the furthest."""

    name = "heavy_tailed"

    def effects(self, estimate: Estimate) -> tuple[Floats, Floats]:
        influence = estimate.influence(by_class=estimate.design.stratify)
        lowest, highest = _LARGER * influence.lowest, _LARGER * influence.highest
        if not (estimate.sample.is_paired and estimate.design.classes):
            return lowest, highest
        # Two classifiers that split only on small rows could yet split on a typical one.
        typical = _typical_row(estimate)
        return np.minimum(lowest, -typical), np.maximum(highest, typical)


def _typical_row(estimate: Estimate) -> Floats:
    """Return the part that a row of the rarest class has in either model's own estimate."""
    sample, variances = estimate.sample, []
    for side in sample.cells.sides:
        alone = replace(sample, cells=replace(sample.cells, sides=(side,)))
        variances.append(replace(estimate, sample=alone).influence(by_class=False).variance)
    return np.asarray(np.sqrt(np.max(variances, axis=0) / estimate.rows.rarest))


class WorstRow(Padded):
    """Padding for means over scores: a row of the heaviest class that is right, or wrong."""

    name = "worst_row"

    def apply(self, estimate: Estimate) -> ComputedInterval:
        found = super().apply(estimate)
        if not estimate.design.is_binary:
            return found
        # In a slice of a few rows the added one can outweigh all. Two classes halve brier's bound.
        most = np.where(np.isfinite(estimate.bounds[1]), 1, np.inf)
        return found._replace(lower=found.lower.clip(-most), upper=found.upper.clip(None, most))

    def effects(self, estimate: Estimate) -> tuple[Floats, Floats]:
        sample, design = estimate.sample, estimate.design
        influence, size = estimate.influence(by_class=design.stratify), sample.size
        mass, row = size.unit_mass().max(axis=0), estimate.rows.unit_mass()
        if design.is_clustered:
            # Where clusters differ, the furthest shows how far one goes. Else any could fail whole.
            is_alike = influence.variance <= 1e-24
            mass = np.where(is_alike, mass, row.max(axis=0))
        share = mass / (size.mass.sum(axis=0) + mass)
        ranges = np.array([_range_of_a_row(metric, design) for metric in estimate.metrics])
        low, high = ranges.T[..., None, None]
        if sample.is_paired:
            # Models that differ little on every row would differ little on one more.
            seen = np.maximum(-influence.lowest, influence.highest) * row.max(0) / row.min(0)
            up = np.fmin(share * (high - low), np.where(seen > 0, seen, np.nan))
            down = -up
        else:
            down, up = share * (low - estimate.value), share * (high - estimate.value)
        return np.minimum(down, influence.lowest), np.maximum(up, influence.highest)


def _range_of_a_row(metric: Metric, design: Design) -> Floats:
    """Return the metric of one row whose true class gets all the probability, and almost none."""
    truth = np.array([[1], [_WORST_SCORE / design.classes]])
    scores = np.hstack([truth, np.tile((1 - truth) / (design.classes - 1), design.classes - 1)])
    rows = {"actual": np.zeros(2, np.int64), "scores": scores}
    return np.sort(metric(*(term.value(rows, *term.arguments) for term in metric.terms)))
