"""Counting a log: all that the later steps know of it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import combinations
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Floats, run_starts, summed
from fastevals.cells.cells import Cells
from fastevals.cells.confusion import predictions
from fastevals.cells.pooling import concat, numbered
from fastevals.count.audit import Audit
from fastevals.count.cells import Aggregation, CellScan, Counted, summarizer_of
from fastevals.count.encoding import Encoding, encode
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.metrics import Metric
from fastevals.read import Log
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner

Subject = tuple[Model, ...]  # a model, or a model and its baseline
_BYTES_A_ROW = 300  # of a table, while it is built


class Decisions(NamedTuple):
    """The rows and the weight of each slice's pairs of a label and a predicted class."""

    slice: Array
    actual: Array
    predicted: Array
    rows: Floats
    mass: Floats

    @staticmethod
    def of(cells: Cells) -> "Decisions":
        columns = cells.slice, cells.actual, cells.sides[0]["predicted"]
        starts = run_starts(*columns)  # adding up a run is quicker than adding cell by cell
        keys, numbers = numbered([column[starts] for column in columns])
        runs = (np.add.reduceat(each, starts, dtype=float) for each in (cells.count, cells.mass))
        return Decisions._make((*keys, *(summed(numbers, each) for each in runs)))


@dataclass(frozen=True)
class Counts(Encoding):
    cells: dict[Aggregation, Held[Cells]]

    @property
    def encoding(self) -> Encoding:
        """The counts without their cells, to be sent to the workers of a further scan."""
        return Encoding(**{field.name: getattr(self, field.name) for field in fields(Encoding)})

    @property
    def metrics(self) -> list[Metric]:
        return self.plan.metrics(self.task)

    def cells_for(self, metric: Metric, subject: Subject) -> Held[Cells]:
        return self.cells[Aggregation(metric.statistic.columns, subject)]

    def predictions(self, model: Model) -> Held[Cells]:
        """Return the cells of labels and predictions, which every run of `count` has."""
        return self.cells[Aggregation(predictions, (model,))]

    @cached_property
    def decisions(self) -> dict[Model, Decisions]:
        """Each model's confusion matrices, in a task of classes."""
        held = {model: self.predictions(model).then(Decisions.of) for model in self.plan.models}
        return {model: each.get() for model, each in held.items()}

    def sizes(self, metric: Metric) -> dict[str, Array]:
        """Return `rows` and `positives` by class and slice.

        With no positive class, positives are NaN.
        """
        has_positives = "label" in self.plan.columns and (self.task.is_binary or metric.per_class)
        return {
            "rows": self._rows,
            "positives": self._members if has_positives else np.array(np.nan),
        }

    @cached_property
    def _rows(self) -> Array:
        return self.predictions(self.plan.models[0]).then(_rows_of_slices).get()[None]

    @cached_property
    def _members(self) -> Array:
        task, found, slices = self.task, self.decisions[self.plan.models[0]], len(self.slices)
        groups = found.actual.astype(np.int64) * slices + found.slice
        members = summed(groups, found.rows, len(task.names) * slices)
        return members.reshape(-1, slices)[task.is_binary :]


def _rows_of_slices(cells: Cells) -> Floats:
    return np.add.reduceat(cells.count, cells.bounds[:-1], dtype=np.float64)


def subjects_of(plan: Plan, *, paired: bool) -> list[Subject]:
    """Return each model, and if `paired`, each model with the baseline."""
    if plan.pairs_all:
        return [*((model,) for model in plan.models), *combinations(plan.models, 2)]
    baseline = plan.baseline if paired else None
    pairs = [(model, baseline) for model in plan.models if baseline and model != baseline]
    return [*((model,) for model in plan.models), *pairs]


def count(
    log: Log, plan: Plan, runner: Runner, *, paired: bool = False, one_centre: bool = False
) -> Counts:
    """Count the cells that the plan's metrics need. With `one_centre`, squares add over slices."""
    encoding = encode(log, plan, runner)
    plan, subjects = encoding.plan, subjects_of(encoding.plan, paired=paired)
    if one_centre and encoding.centres is not None:
        encoding = replace(encoding, centres=np.full_like(encoding.centres, encoding.centres[0]))
    metrics = plan.metrics(encoding.task)  # the labels may have set the task
    encoding.task.check_metrics(metrics)
    _check_size(encoding, len(subjects), metrics)
    aggregations = [
        Aggregation(metric.statistic.columns, subject)
        for subject in subjects
        for metric in metrics
        if all(model.can_give(metric) for model in subject)
    ]
    aggregations += [Aggregation(predictions, (model,)) for model in plan.models]
    return count_cells(log, encoding, aggregations, runner)


def count_cells(
    log: Log, encoding: Encoding, aggregations: Iterable[Aggregation], runner: Runner
) -> Counts:
    plan, wanted = encoding.plan, list(dict.fromkeys(aggregations))
    is_plain = encoding.task.has_classes and not (plan.is_weighted or "cluster" in plan.columns)
    cells = _from_profile(encoding, [a for a in wanted if is_plain and a.key is predictions])
    if rest := {a: summarizer_of(encoding, a.key, len(a.models)) for a in wanted if a not in cells}:
        scan = CellScan(plan, encoding, rest)
        found = encoding.held_rescan(scan, log, runner).then(scan.cells)
        cells |= {each: found.then(itemgetter(number)) for number, each in enumerate(rest)}
    return Counts(**vars(encoding), cells=cells)


def _from_profile(
    encoding: Encoding, aggregations: list[Aggregation]
) -> dict[Aggregation, Held[Cells]]:
    """Count the cells from the profile's groups, which hold every label and prediction."""
    scan, tables = CellScan(encoding.plan, encoding, dict.fromkeys(aggregations)), encoding.groups
    pieces = [scan.count(table, [n], Audit()) for n, table in enumerate(tables) if aggregations]
    state = [Counted(concat([p.columns for p in each]), {}) for each in zip(*pieces, strict=True)]
    return dict(zip(aggregations, map(Held, scan.cells(state)), strict=True))


def _check_size(encoding: Encoding, subjects: int, metrics: list[Metric]) -> None:
    lines = sum(len(encoding.task.class_labels_of(metric)) for metric in metrics)
    rows = len(encoding.slices) * subjects * lines
    way_out = "Use fewer slices, or name fewer metrics with --metric."
    memory.require(_BYTES_A_ROW * rows, f"A table of {rows:,} rows", way_out)
