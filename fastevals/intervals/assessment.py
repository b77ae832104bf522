"""Everything that we say of one metric on a batch of slices."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.intervals import policy
from fastevals.intervals.formulas import symmetric
from fastevals.intervals.method import FEW, ComputedInterval, Drawn, Estimate, Method
from fastevals.intervals.sample import APPROXIMATIONS, EXACT, Sample
from fastevals.intervals.status import Status
from fastevals.metrics import Metric


@dataclass(frozen=True)
class Assessment:
    """The estimates of one metric with their intervals, by class and slice.

    Unknown ones are NaN.
    """

    value: Floats
    status: Array
    lower: Floats
    upper: Floats
    std_error: Floats
    method: Array  # an index into policy.NAMES
    statistic: Floats
    p_value: Floats
    freedom: Floats  # degrees of freedom of the interval's spread: infinite where rows give it

    def __getitem__(self, index: int) -> "Assessment":
        return Assessment(*(values[index] for values in vars(self).values()))

    def estimates(self) -> dict[str, Array]:
        test = self.test()
        return {name: values for name, values in vars(self).items() if name not in test}

    def test(self) -> dict[str, Array]:
        return {"statistic": self.statistic, "p_value": self.p_value}

    @staticmethod
    def concat(pieces: Sequence["Assessment"]) -> "Assessment":
        if len(pieces) == 1:
            return pieces[0]
        columns = ([getattr(piece, field.name) for piece in pieces] for field in fields(Assessment))
        return Assessment(*map(_joined, columns))


def _joined(arrays: list[Array]) -> Array:
    is_filler = not any(any(array.strides) for array in arrays)
    if is_filler and len({array[:1, :1].tobytes() for array in arrays}) == 1:
        return np.broadcast_to(arrays[0][:, :1], (len(arrays[0]), sum(a.shape[1] for a in arrays)))
    return np.concatenate(arrays, axis=1)


def draw_all(sample: Sample, resamples: range, threads: int = 1) -> Drawn:
    needed = policy.replicates_needed(sample.metrics, sample.design, sample.is_paired)
    return {
        smoothing: sample.replicates(smoothing, metrics, resamples, threads)
        for smoothing, metrics in needed.items()
    }


@np.errstate(all="ignore")
def prepare_estimates(sample: Sample) -> None:
    """Do the long steps that need no resamples, so that `assess` finds them cached."""
    for metric in sample.metrics:
        sample.estimate(metric)
        if policy.interval_of(metric, sample.design).needs_jackknife:
            sample.influence(by_class=sample.design.stratify)


def assess(sample: Sample, drawn: Drawn) -> dict[Metric, Assessment]:
    assessed: dict[Metric, Assessment] = {}
    for metrics in policy.alike(sample.metrics, sample.design):
        with np.errstate(all="ignore"):
            found = _assess(Estimate(sample, metrics, drawn))
        assessed |= {metric: found[number] for number, metric in enumerate(metrics)}
    return assessed


def _assess(estimate: Estimate) -> Assessment:
    value, status = estimate.value, _value_status(estimate)
    nothing, no_method = (np.broadcast_to(each, value.shape) for each in (np.nan, np.uint8(0)))
    freedom = np.broadcast_to(estimate.freedom, value.shape)
    found = Assessment(
        value, status, nothing, nothing, nothing, no_method, nothing, nothing, freedom
    )
    if estimate.design.resamples:
        found = _with_interval(found, estimate)
    if estimate.sample.is_paired and estimate.design.test:
        found = _with_test(found, estimate)
    return found


def _value_status(estimate: Estimate) -> Array:
    sample = estimate.sample
    status = Status.UNDEFINED.where(np.isnan(estimate.value))
    if sample.design.is_weighted:
        status |= Status.NO_WEIGHT.where(sample.size.mass.sum(axis=0) == 0)
    for metric, own in zip(estimate.metrics, status, strict=True):
        if metric.averaged and not sample.design.is_binary:
            for totals in sample.totals:
                classes = metric.averaged(*totals(metric), *metric.arguments)
                own |= Status.CLASSES_LEFT_OUT.where(np.isnan(classes[..., 0]).any(axis=0))
    return status


def _with_interval(found: Assessment, estimate: Estimate) -> Assessment:
    design, value, metric = estimate.design, found.value, estimate.metrics[0]
    method = policy.interval_of(metric, design)
    interval, status = _applied(method, estimate), found.status | _size_status(estimate)
    status = status | method.doubts(estimate)
    for better, holds in policy.better_intervals(estimate):
        pairs = zip(_applied(better, estimate), interval, strict=True)
        interval = ComputedInterval(*(np.where(holds, *pair) for pair in pairs))
    if design.is_clustered and design.interval == policy.AUTO and method.needs_jackknife:
        interval = _for_few_clusters(interval, estimate)
    if smoothing := method.smoothing(metric, design):
        least = (1 - policy.MANY_UNDEFINED) * design.resamples
        status |= Status.MANY_UNDEFINED.where(estimate.replicates[smoothing].defined < least)
        status |= Status.FEW_RESAMPLES.where((design.resamples + 1) * design.tail < 1 - 1e-9)
    lower, upper = np.clip(interval[:2], *estimate.bounds)
    status |= Status.NO_SPREAD.where(~(upper - lower > 1e-13 * np.abs(value)))
    has_interval = ~np.isnan(value + lower + upper)
    lower, upper, std_error = np.where(has_interval, [lower, upper, interval.std_error], np.nan)
    used = (has_interval * interval.variant).astype(np.uint8)
    return replace(found, status=status, lower=lower, upper=upper, std_error=std_error, method=used)


def _for_few_clusters(interval: ComputedInterval, estimate: Estimate) -> ComputedInterval:
    """Widen an interval to Student's, as a few clusters' resamples end at the furthest one."""
    freedom = np.where(estimate.freedom < FEW - 1, estimate.freedom, np.nan)
    variance = interval.std_error**2 * (freedom + 1) / freedom
    lower, upper, *_ = symmetric(estimate.value, variance, freedom, estimate.design.tail)
    return interval._replace(
        lower=np.fmin(interval.lower, lower), upper=np.fmax(interval.upper, upper)
    )


def _applied(method: Method[ComputedInterval], estimate: Estimate) -> ComputedInterval:
    """Apply an interval method, and give its variant as an index into the names of all methods."""
    interval = method.apply(estimate)
    variant = interval.variant + policy.NAMES.index(method.names[0])
    if method.smoothing(estimate.metrics[0], estimate.design):
        model = estimate.sample.approximation
        variant = np.where(model == EXACT, variant, model + policy.NAMES.index(APPROXIMATIONS[0]))
    return interval._replace(variant=variant)


def _size_status(estimate: Estimate) -> Array:
    design, size, metric = estimate.design, estimate.sample.size, estimate.metrics[0]
    if metric.is_optimistic and design.interval != policy.AUTO:
        return Status.BIASED_RESAMPLES.where(True)
    least = max(metric.holds_from, 0 if design.interval == policy.AUTO else FEW)
    if design.is_binary:
        negatives, positives = (size.mass > 0) & (size.effective < least)
        status = Status.FEW_NEGATIVES.where(negatives) | Status.FEW_POSITIVES.where(positives)
    else:
        status = Status.FEW_ROWS.where(
            (size.effective if metric.per_class else size.rarest) < least
        )
    return np.asarray(status | Status.FEW_CLUSTERS.where(design.is_clustered & (size.units < FEW)))


def _with_test(found: Assessment, estimate: Estimate) -> Assessment:
    design, metric = estimate.design, estimate.metrics[0]
    test = policy.test_of(metric, design)
    if test.smoothing(metric, design) and not design.resamples:
        return replace(found, status=found.status | Status.NO_RESAMPLES.where(True))
    statistic, p_value = (np.where(np.isnan(found.value), np.nan, x) for x in test.apply(estimate))
    status = found.status | Status.NO_SPREAD.where(np.isnan(p_value))
    return replace(found, status=status, statistic=statistic, p_value=p_value)
