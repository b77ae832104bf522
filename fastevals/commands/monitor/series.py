"""From the counts of each slice and period to series: values, and how exact each one is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastevals.arrays import Array, Bools, Floats
from fastevals.cells.design import Design
from fastevals.commands.monitor.expectation import Series
from fastevals.commands.monitor.signals import WORSE, Grid, Signal
from fastevals.count.counts import Counts
from fastevals.intervals.families import family_of
from fastevals.intervals.sample import Sample, Smoothing
from fastevals.intervals.scheduling import batched
from fastevals.metrics import Metric
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import samples_of
from fastevals.steps.labels import lacks_labels

_RESAMPLES = 50  # for a variance with no jackknife. The reference's are pooled
_BYTES_A_ROW = 500  # of the series table, with the arrays behind it


_SIDES = {"higher": (-1,), "lower": (1,), None: (-1, 1)}


def metric_signals(
    counts: Counts, grid: Grid, is_mature: Bools, min_change: float, design: Design, runner: Runner
) -> Iterator[Signal]:
    """Yield each model's metrics. The grid may come from a count of more rows."""
    table, timeline = counts.slices.table, grid.timeline
    classes = {metric: counts.task.class_labels_of(metric) for metric in counts.metrics}
    rows = len(grid.slices) * len(timeline) * len(counts.plan.models)
    rows *= sum(map(len, classes.values()))
    way_out = "Use fewer slices or metrics, a date for --since or a longer --every."
    memory.require(_BYTES_A_ROW * rows, f"A table of {rows:,} rows", way_out)

    def by_period(values: Array, metric: Metric, empty: float) -> Floats:
        return grid.filled(
            table, np.broadcast_to(values, (len(classes[metric]), len(table))), empty
        )

    have_jackknife = all(metric.statistic.has_jackknife for metric in counts.metrics)
    design = replace(design, resamples=0 if have_jackknife else _RESAMPLES)
    for (model,), sample in samples_of(counts, design):
        pieces = list(runner.map("Measuring", _measure, list(batched(sample))))
        for metric in sample.metrics:
            value, size, variance = np.concatenate([piece[metric] for piece in pieces], axis=-1)
            value = np.where(lacks_labels(counts, (model,), metric), np.nan, value)
            sizes = counts.sizes(metric)
            series = Series(
                by_period(value, metric, np.nan),
                by_period(np.nan_to_num(size), metric, 0.0),
                by_period(variance, metric, np.nan),
            )
            yield Signal(
                WORSE,
                metric.title,
                model.name,
                family_of(metric.bounds),
                series,
                by_period(sizes["rows"], metric, 0.0),
                is_mature if metric.needs_labels else timeline.is_whole,
                min_change,
                _SIDES[metric.better],
                metric,
                classes[metric],
                by_period(sizes["positives"], metric, 0 * float(sizes["positives"].max())),
            )


@np.errstate(all="ignore")
def _measure(sample: Sample) -> dict[Metric, Floats]:
    """Return each metric's value, size and variance, by class and slice."""
    sample = replace(sample)  # so that what it caches ends with this task
    variances = _variances(sample)
    return {
        metric: np.array(
            np.broadcast_arrays(
                sample.estimate(metric), _size(sample, metric), variances.get(metric, np.nan)
            )
        )
        for metric in sample.metrics
    }


def _size(sample: Sample, metric: Metric) -> Floats:
    """Return each series' size: the number to which its sampling variance is inverse."""
    if metric.proportion:
        trials = metric.proportion(*sample.totals[0](metric))[1][..., 0]
        if not sample.design.is_weighted:
            return trials
        squared = replace(sample, cells=replace(sample.cells, weight=sample.cells.weight**2))
        return trials**2 / metric.proportion(*squared.totals[0](metric))[1][..., 0]  # Kish's size
    size = sample.size
    if sample.design.is_binary and not metric.terms:  # the rarer class decides
        return np.asarray(1 / (1 / np.maximum(size.effective, 0.5)).sum(axis=0))
    if metric.per_class:
        return np.maximum(size.effective, 0.5)
    return np.asarray(size.mass.sum(axis=0) ** 2 / size.squares.sum(axis=0))


def _variances(sample: Sample) -> dict[Metric, Floats]:
    """Return each metric's sampling variance, but for plain proportions, which are binomial."""
    metrics = [m for m in sample.metrics if not (m.proportion and sample.design.is_plain)]
    if not metrics:
        return {}
    if sample.statistic.has_jackknife:
        found = sample.influence(by_class=False)
        return {m: np.where(found[m].size > 1, found[m].variance, np.nan) for m in metrics}
    drawn = sample.replicates(Smoothing.NONE, metrics, range(_RESAMPLES), 1)
    return {
        metric: np.ma.masked_invalid(values).var(axis=-1, ddof=1).filled(np.nan)
        for metric, values in drawn.items()
    }
