"""From the counts of each slice and period to series: values, and how exact each one is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats
from fastevals.cells.design import Design
from fastevals.commands.monitor.expectation import Series
from fastevals.commands.monitor.timeline import PERIOD, Timeline
from fastevals.count.counts import Counts
from fastevals.intervals.sample import Sample, Smoothing
from fastevals.intervals.scheduling import batched
from fastevals.metrics import Metric
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import samples_of

_RESAMPLES = 50  # for a variance with no jackknife. The reference's are pooled
_BYTES_A_ROW = 500  # of the series table, with the arrays behind it


@dataclass(frozen=True)
class Measured:
    """One model's metric. Arrays are by series and period, and the series by class and slice."""

    model: str
    metric: Metric
    classes: tuple[str | None, ...]
    series: Series
    rows: Floats
    positives: Floats

    @property
    def last(self) -> int:
        """The last period in which any slice has rows for it."""
        return int(np.flatnonzero(self.rows.any(axis=0))[-1])


def slices_of(counts: Counts) -> pl.DataFrame:
    return counts.slices.table.drop(PERIOD).unique(maintain_order=True)


def series_of(
    counts: Counts, slices: pl.DataFrame, timeline: Timeline, design: Design, runner: Runner
) -> Iterator[Measured]:
    """For the slices and periods given, which may come from a count of more rows."""
    table, task = counts.slices.table, counts.task
    numbered = slices.with_row_index("number")
    slice_of = table.join(numbered, slices.columns, "left", nulls_equal=True, maintain_order="left")
    where = slice_of["number"].to_numpy(), timeline.periods.search_sorted(table[PERIOD]).to_numpy()
    classes = {metric: task.class_labels_of(metric) for metric in counts.metrics}
    rows = len(slices) * len(timeline) * len(counts.plan.models) * sum(map(len, classes.values()))
    way_out = "Use fewer slices or metrics, a later --since or a longer --every."
    memory.require(_BYTES_A_ROW * rows, f"A table of {rows:,} rows", way_out)

    def by_period(values: Array, metric: Metric, empty: float) -> Floats:
        grid = np.full((len(classes[metric]), len(slices), len(timeline)), empty)
        grid[:, where[0], where[1]] = values
        return grid.reshape(-1, len(timeline))

    have_jackknife = all(metric.statistic.has_jackknife for metric in counts.metrics)
    design = replace(design, resamples=0 if have_jackknife else _RESAMPLES)
    for (model,), sample in samples_of(counts, design):
        pieces = list(runner.map("Measuring", _measure, list(batched(sample))))
        for metric in sample.metrics:
            value, size, variance = np.concatenate([piece[metric] for piece in pieces], axis=-1)
            sizes = counts.sizes(metric)
            yield Measured(
                model.name,
                metric,
                classes[metric],
                Series(
                    by_period(value, metric, np.nan),
                    by_period(np.nan_to_num(size), metric, 0.0),
                    by_period(variance, metric, np.nan),
                ),
                by_period(sizes["rows"], metric, 0.0),
                by_period(sizes["positives"], metric, 0 * float(sizes["positives"].max())),
            )


@np.errstate(all="ignore")
def _measure(sample: Sample) -> dict[Metric, Floats]:
    """Each metric's value, size and variance, by class and slice."""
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
    """What the sampling variance is inverse to, from one period to the next."""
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
    """Of all but the proportions of independent rows, which are binomial."""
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
