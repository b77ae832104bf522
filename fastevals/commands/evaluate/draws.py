"""The `draws` table: each resample's value, from the exact bootstrap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.cells.statistic import Statistic
from fastevals.cells.sums import IS_SUMMARY
from fastevals.count.cells import Aggregation
from fastevals.count.counts import Counts, Subject, count_cells
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.task import Task
from fastevals.errors import InputError
from fastevals.intervals.bootstrap import Bootstrap, divided
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.intervals.scheduling import slice_batches
from fastevals.metrics import Metric
from fastevals.read import Log
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner

MAX_DRAWS = 50_000_000
_BYTES_A_ROW = 80  # once the table is written or copied
_CHUNK = 1 << 16

Drawn = dict[tuple[Model, Metric], Floats]  # by class, slice and resample


def check_draws(plan: Plan, task: Task, slices: int, resamples: int) -> None:
    """Refuse a table of draws that would be too large.

    Before the log is read, one slice and the presumed task give a lower bound.
    """
    if not resamples:
        raise InputError("--draws writes the resamples, so it needs --resamples above 0.")
    lines = sum(
        len(task.class_labels_of(metric))
        for metric in plan.metrics(task)
        for model in plan.models
        if model.can_give(metric)
    )
    values, way_out = slices * lines * resamples, "Lower --resamples, or use fewer --by or metrics."
    if values > MAX_DRAWS:
        raise InputError(
            f"--draws would write at least {values:,} values, over the limit of {MAX_DRAWS:,}. "
            + way_out
        )
    memory.require(_BYTES_A_ROW * values, f"A table of {values:,} draws", way_out)


def draws_table(log: Log, counts: Counts, design: Design, runner: Runner) -> pl.DataFrame:
    """Return the table `draws`, in parts that share the columns that they repeat."""
    drawn, slices, resamples = _drawn(log, counts, design, runner), counts.slices, design.resamples
    shared = [_repeated(each, resamples) for each in slices.table]
    shared.append(pl.Series("resample", np.tile(np.arange(resamples), len(slices))))

    def part(values: Floats, **names: str | None) -> pl.DataFrame:
        texts = (pl.Series(column, [name], pl.String) for column, name in names.items())
        constants = (_repeated(each, values.size) for each in texts)
        return pl.DataFrame(
            [*shared, *constants, pl.Series("value", values.ravel(), nan_to_null=True)]
        )

    parts = [
        part(values, model=model.name, metric=metric.title, class_label=name)
        for model in counts.plan.models
        for metric in counts.metrics
        if (model, metric) in drawn
        for name, values in zip(
            counts.task.class_labels_of(metric), drawn[model, metric], strict=True
        )
    ]
    return pl.concat(parts, rechunk=False)


def _repeated(values: pl.Series, times: int) -> pl.Series:
    """Repeat each value so many times. A long run of one value reuses one chunk of memory."""
    if len(values) > 1:
        return values.gather(np.arange(len(values), dtype=np.uint32).repeat(times))
    chunk = values.new_from_index(0, min(times, _CHUNK))
    return pl.concat([chunk] * -(-times // _CHUNK), rechunk=False).head(times)


def _drawn(log: Log, counts: Counts, design: Design, runner: Runner) -> Drawn:
    keys, tasks, targets = counts.slices.streams(design.seed), [], []
    drawn: Drawn = {}
    for subject, sample in _samples(log, counts, design, runner):
        classes = [len(counts.task.class_labels_of(metric)) for metric in sample.metrics]
        for metric, size in zip(sample.metrics, classes, strict=True):
            for model in subject:
                drawn[model, metric] = np.empty((size, len(keys), design.resamples))
        batches = list(slice_batches(sample.cells, max(classes) * design.resamples))
        for cells, span in batches:
            for run in divided(design.resamples, -(-runner.workers // len(batches))):
                tasks.append((replace(sample, cells=cells, keys=keys[span]), run))
                targets.append(([(m, each) for m in subject for each in sample.metrics], span, run))
    for (lines, span, run), found in zip(targets, runner.map("Drawing", _draw, tasks), strict=True):
        for line, pieces in zip(lines, found, strict=True):
            np.concatenate(pieces, axis=-1, out=drawn[line][:, span, run.start : run.stop])
    return drawn


def _samples(
    log: Log, counts: Counts, design: Design, runner: Runner
) -> Iterator[tuple[Subject, Sample]]:
    """Yield the samples to draw from, each with its models.

    With a baseline, all models share one, so that each resample draws the same rows for all.
    """
    plan, groups = counts.plan, dict[tuple[Subject, Statistic], list[Metric]]()
    for metric in counts.metrics:
        able = [model for model in plan.models if model.can_give(metric)]
        # The baseline goes last, as it does in a comparison's cells.
        together = tuple(sorted(able, key=lambda model: model == plan.baseline))
        for subject in [together] if plan.baseline else [(model,) for model in able]:
            groups.setdefault((subject, metric.statistic), []).append(metric)
    wanted = [Aggregation(statistic.columns, subject) for subject, statistic in groups]
    # A large slice of sums was summarized while it was read, so its rows are counted anew.
    cells = {
        key: each for key, each in counts.cells.items() if IS_SUMMARY not in each.get().sides[0]
    }
    if missing := [each for each in wanted if each not in cells]:
        exact = replace(counts.encoding, plan=replace(plan, keeps_cells=True))
        cells |= count_cells(log, exact, missing, runner).cells
    for each, metrics in zip(wanted, groups.values(), strict=True):
        yield each.models, Sample(cells[each].get(), np.zeros(0), tuple(metrics), design)


def _draw(task: tuple[Sample, range]) -> list[Sequence[Floats]]:
    """Resample one sample, and return each side's values of each metric, batch by batch."""
    sample = replace(task[0])  # so that what it caches ends with the task
    accumulators = sample.accumulators

    def read(states: list[Floats]) -> list[Floats]:
        sides = (each.read(state) for each, state in zip(accumulators, states, strict=True))
        return [measure(metric, [totals]) for totals in sides for metric in sample.metrics]

    bootstrap = Bootstrap(sample.cells, accumulators, sample.keys, sample.design.stratify)
    return list(zip(*bootstrap.resampled(task[1], read), strict=True))
