"""What a group of rows adds to a metric, to first order, found from a few sums of the group."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fastevals.arrays import Bools, Floats, Ints
from fastevals.cells.accumulators import Entries, FewSums, RowSums
from fastevals.cells.cells import Cells
from fastevals.cells.curve import Curve, CurvePoints, curve_point
from fastevals.cells.ranking import Areas
from fastevals.cells.sums import Terms
from fastevals.cells.values import Quantiles
from fastevals.intervals.replicates import difference, measure
from fastevals.intervals.sample import Sample
from fastevals.metrics import Metric

_STEP = 1e-6  # of a slice's rows, by which a derivative is taken


class Linearisation(Protocol):
    """Sums of rows, from which follows what those rows add to a metric.

    The first row of `parts` and of `whole` counts the rows, and the others are the sums. `parts`
    are by sum, slice and group of rows, and `whole` by sum and slice. `slices` are their numbers.
    """

    def change(self, metric: Metric, parts: Floats, whole: Floats, slices: Ints) -> Floats:
        """Return what each group adds, by class, slice and group."""


def linearise(centres: Floats | None, sample: Sample) -> tuple[RowSums, Linearisation]:
    """Return the sums to take of one model's rows, and what reads them.

    `centres` are a regression's. A ranking's `RowSums` are as large as its cells.
    """
    accumulator = sample.accumulators[0]
    if sample.statistic.accumulator is Terms:  # a summary's cells no longer hold their labels
        accumulator = Terms(sample.cells, 0, sample.design, sample.metrics, centres)
    if isinstance(accumulator, CurvePoints):
        return (of_curve := _OfCurve(accumulator.curve(sample.states[0]), sample)), of_curve
    if isinstance(accumulator, Quantiles):
        return (of_quantiles := _OfQuantiles(sample)), of_quantiles
    assert isinstance(accumulator, FewSums)
    if not isinstance(accumulator, Areas):
        return accumulator, _OfSums(accumulator, None)
    # Reading sums takes no cells, and the last tells how many slices there are.
    reader = type(accumulator)(sample.cells[-1:], 0, sample.design, sample.metrics)
    return accumulator, _OfSums(reader, accumulator.observed(sample.cells))


def derivative(
    value: Callable[[Floats], Floats], at: Floats, parts: Floats, rows: Floats
) -> Floats:
    """Return the derivative of a function of sums in the direction of each group's own sums.

    `parts` begin with each group's number of rows, and `rows` are those of its slice.
    """
    step = _STEP * rows / np.maximum(parts[0], 1)
    return np.asarray(difference(value(at + step * parts[1:]), value(at)) / step)


class _OfSums:
    """The linearisation of a metric of a few sums.

    A ranking's sums count pairs of rows, so they are given: its rows' sums add up to more.
    """

    def __init__(self, accumulator: FewSums, observed: Floats | None) -> None:
        self._accumulator = accumulator
        self._observed = None if observed is None else observed.reshape(accumulator.sums, -1)

    def change(self, metric: Metric, parts: Floats, whole: Floats, slices: Ints) -> Floats:
        def value(sums: Floats) -> Floats:
            return measure(metric, [self._accumulator.totals(sums)])

        at = whole[1:] if self._observed is None else self._observed[:, slices]
        return derivative(value, at[..., None], parts, whole[0, :, None])


class _OfQuantiles:
    """The linearisation of a quantile, whose sums are the weights on its two sides."""

    def __init__(self, sample: Sample) -> None:
        self.sums, self._metrics = 2 * len(sample.metrics), sample.metrics
        self._values = np.vstack([sample.estimate(metric) for metric in sample.metrics])
        self._slopes = []
        for metric in sample.metrics:
            (values,), (share,) = sample.totals[0](metric), metric.arguments
            step = 2 * np.sqrt(share * (1 - share) / sample.size.effective.T)
            low, high = (share - step).clip(0), (share + step).clip(None, 1)
            rise = (values.quantile(high) - values.quantile(low)) / (high - low)
            self._slopes.append(rise / sample.size.mass.T)

    def gradient(self, cells: Cells) -> Entries:
        is_above = cells.sides[0]["value"] > self._values[:, cells.slice]
        return 2 * np.arange(len(self._metrics))[:, None] + is_above, np.ones(is_above.shape)

    def change(self, metric: Metric, parts: Floats, whole: Floats, slices: Ints) -> Floats:
        number = self._metrics.index(metric)
        (below, above), totals = (each[1 + 2 * number :][:2] for each in (parts, whole))
        share = (totals[1] / totals.sum(axis=0))[:, None]
        return np.asarray(self._slopes[number][slices] * (above - share * (below + above)))[None]


class _OfCurve:
    """The linearisation of a curve's metric, from the four outcomes where it is decided."""

    def __init__(self, curve: Curve, sample: Sample) -> None:
        self.sums, self._metrics = 4 * len(sample.metrics), sample.metrics
        points = [_deciding_points(curve, metric) for metric in sample.metrics]
        self._points = np.array(points) - curve.bounds[:-1]
        self._slopes = [
            _slopes(curve, metric, own, sample.size.unit_mass())
            for metric, own in zip(sample.metrics, points, strict=True)
        ]

    def gradient(self, cells: Cells) -> Entries:
        is_below = curve_point(cells.sides[0]["rank_bins"]) > self._points[:, cells.slice]
        slots = 4 * np.arange(len(self._metrics))[:, None] + 2 * (cells.actual == 1) + is_below
        return slots, np.ones(slots.shape)

    def change(self, metric: Metric, parts: Floats, whole: Floats, slices: Ints) -> Floats:
        number = self._metrics.index(metric)
        outcomes = parts[1 + 4 * number : 5 + 4 * number]
        return np.asarray((self._slopes[number][:, slices, None] * outcomes).sum(axis=0)[None])


@dataclass(frozen=True)
class _SliceProbe(Curve):
    """A curve that notes, for each slice, the point at which a formula is decided."""

    points: list[Ints] = field(default_factory=list)

    def best(self, values: Floats, where: Bools | bool = True) -> Floats:
        best = super().best(values, where)
        self._note(where & (values == np.repeat(best, np.diff(self.bounds), axis=0)))
        return best

    def total(self, values: Floats) -> Floats:
        self._note(values != 0)
        return super().total(values)

    def _note(self, decides: Bools) -> None:
        points = np.maximum.reduceat(decides[:, 0] * np.arange(len(decides)), self.bounds[:-1])
        self.points.append(np.maximum(points, self.bounds[:-1]))


def _deciding_points(curve: Curve, metric: Metric) -> Ints:
    metric(probe := _SliceProbe(curve.tp, curve.fp, curve.bounds))
    return probe.points[0]


def _slopes(curve: Curve, metric: Metric, points: Ints, unit_mass: Floats) -> Floats:
    """Return the metric's slope in fp, tn, tp and fn at each slice's point.

    The curve is a staircase, so each outcome grows and shrinks by about as much as chance moves it.
    """
    slopes, lengths = [], np.diff(curve.bounds)
    for is_positive, running in enumerate((curve.fp, curve.tp)):
        above = np.minimum(running, np.repeat(running[points], lengths, axis=0))
        for part in (above, running - above):
            mass = np.maximum(part[curve.bounds[1:] - 1, 0], 1e-150)
            share = np.minimum(2 * np.sqrt(unit_mass[is_positive] / mass), 0.5)
            step = np.repeat(share, lengths)[:, None] * part
            more, less = (
                metric(Curve(moved, curve.fp, curve.bounds))
                if is_positive
                else metric(Curve(curve.tp, moved, curve.bounds))
                for moved in (running + step, running - step)
            )
            slopes.append(np.nan_to_num((more - less)[:, 0] / (2 * share * mass)))
    return np.array(slopes)
