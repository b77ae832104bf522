"""The lists of interval methods and of tests, and which of them a metric gets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from fastevals.arrays import Bools
from fastevals.cells.design import Design
from fastevals.errors import InputError, suggest
from fastevals.intervals.calibration_error import CalibrationError
from fastevals.intervals.formulas import DeLongInterval, DeLongTest, McNemar, Wilson
from fastevals.intervals.method import ComputedInterval, Estimate, Method, Significance
from fastevals.intervals.order_statistics import OrderStatistics
from fastevals.intervals.padding import HeavyTailed, WorstRow
from fastevals.intervals.quantiles import Accelerated, Basic, Percentile, Smoothed
from fastevals.intervals.sample import APPROXIMATIONS, Smoothing
from fastevals.intervals.significance import BootstrapTest
from fastevals.metrics import Metric

AUTO = "auto"
MANY_UNDEFINED = 0.05  # of the resamples

# Those that only `auto` gives, by the name that a metric's `interval` has for them.
_AUTOMATIC: Mapping[str, Method[ComputedInterval]] = {
    method.names[0]: method
    for method in (
        Smoothed(),
        Accelerated(is_expanded=True),
        HeavyTailed(),
        WorstRow(),
        CalibrationError(),
        OrderStatistics(),
    )
}


def automatic_interval(metric: Metric) -> Method[ComputedInterval]:
    return _AUTOMATIC[metric.interval or ("smoothed" if metric.statistic.prior else "expanded_bca")]


_DELONG = DeLongInterval()
INTERVALS: Mapping[str, Method[ComputedInterval]] = {
    method.names[0]: method
    for method in (Percentile(), Basic(), Accelerated(is_expanded=False), Wilson(), _DELONG)
}
TESTS: Mapping[str, Method[Significance]] = {
    method.names[0]: method
    for method in (BootstrapTest(automatic_interval), McNemar(), DeLongTest())
}
# An assessment's `method` is an index into these.
_METHODS = (*_AUTOMATIC.values(), *INTERVALS.values())
NAMES = (None, *APPROXIMATIONS, *(name for method in _METHODS for name in method.names))


def interval_of(metric: Metric, design: Design) -> Method[ComputedInterval]:
    return automatic_interval(metric) if design.interval == AUTO else INTERVALS[design.interval]


def better_intervals(estimate: Estimate) -> Iterator[tuple[Method[ComputedInterval], Bools]]:
    """Yield the methods that `auto` prefers in some slices, each with a mask of those slices."""
    design = estimate.design
    is_pair = design.interval == AUTO and estimate.sample.is_paired
    if is_pair and _DELONG.fits(estimate.metrics[0]) and not _DELONG.conflict(design):
        yield _DELONG, _DELONG.holds(estimate)


def test_of(metric: Metric, design: Design) -> Method[Significance]:
    if design.test not in (None, AUTO):
        return TESTS[str(design.test)]
    return TESTS["bootstrap" if TESTS[metric.test].conflict(design) else metric.test]


def alike(metrics: Iterable[Metric], design: Design) -> list[list[Metric]]:
    """Group the metrics that get the same interval, the same status and the same test."""
    groups: dict[object, list[Metric]] = {}
    for metric in metrics:
        interval = interval_of(metric, design)
        test = (metric.test, metric.interval) if design.test else None
        is_per_class = metric.per_class and not design.is_binary
        treatment = interval, test, is_per_class, metric.holds_from, metric.is_optimistic
        groups.setdefault(treatment, []).append(metric)
    return list(groups.values())


def replicates_needed(
    metrics: Iterable[Metric], design: Design, is_paired: bool
) -> dict[Smoothing, list[Metric]]:
    needed: dict[Smoothing, list[Metric]] = {}
    for metric in metrics if design.resamples else ():
        methods: list[Method[Any]] = [interval_of(metric, design)]
        if is_paired:
            methods.append(test_of(metric, design))
        for smoothing in dict.fromkeys(method.smoothing(metric, design) for method in methods):
            if smoothing:
                needed.setdefault(smoothing, []).append(metric)
    return needed


def check_methods(metrics: Sequence[Metric], design: Design) -> None:
    """Refuse a method by name where it does not fit. Only a comparison has a `design.test`."""
    if design.stratify and (design.is_clustered or not design.classes):
        why = "a cluster can hold several" if design.classes else "a regression has none"
        raise InputError(f"--stratify draws within classes, and {why}. Leave it out.")
    _check("--interval", design.interval, INTERVALS, metrics, design)
    _check("--test", design.test or AUTO, TESTS, metrics, design)


def _check(
    flag: str,
    name: str,
    known: Mapping[str, Method[Any]],
    metrics: Sequence[Metric],
    design: Design,
) -> None:
    if name == AUTO:
        return
    if name not in known:
        hint = suggest(name, [AUTO, *known], "choices")
        raise InputError(f"evaluate has no {flag} {name}. {hint}")
    if conflict := known[name].conflict(design):
        raise InputError(f"{flag} {name} does not fit {conflict}. Use {flag} auto.")
    if unfit := [metric for metric in metrics if not known[name].fits(metric)]:
        raise InputError(
            f"{flag} {name} does not fit {unfit[0].title}: it is for {known[name].scope}. "
            f"Use {flag} auto, or choose other metrics with --metric."
        )
