"""Counting a log: all that the later steps know of it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import combinations

import numpy as np

from fastevals.arrays import Array
from fastevals.cells.cells import Cells
from fastevals.cells.confusion import predictions
from fastevals.cells.pooling import concat
from fastevals.count.audit import Audit
from fastevals.count.cells import Aggregation, CellScan, Counted, summarizer_of
from fastevals.count.encoding import Encoding, encode
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.metrics import Metric
from fastevals.read import Log
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property
from fastevals.runtime.runner import Runner

Subject = tuple[Model, ...]  # a model, or a model and its baseline
_BYTES_A_ROW = 300  # of a table, while it is built


@dataclass(frozen=True)
class Counts(Encoding):
    cells: dict[Aggregation, Cells]

    @property
    def encoding(self) -> Encoding:
        """Without the cells, to be sent to the workers of a further scan."""
        return Encoding(**{field.name: getattr(self, field.name) for field in fields(Encoding)})

    @property
    def metrics(self) -> list[Metric]:
        return self.plan.metrics(self.task)

    def cells_for(self, metric: Metric, subject: Subject) -> Cells:
        return self.cells[Aggregation(metric.statistic.columns, subject)]

    def decisions(self, model: Model) -> Cells:
        """The cells of labels and predictions, which every run of `count` has."""
        return self.cells[Aggregation(predictions, (model,))]

    def sizes(self, metric: Metric) -> dict[str, Array]:
        """`rows` and `positives`, by class and slice. With no positive class, those are NaN."""
        has_positives = "label" in self.plan.columns and (self.task.is_binary or metric.per_class)
        return {
            "rows": self._rows,
            "positives": self._members if has_positives else np.array(np.nan),
        }

    @cached_property
    def _rows(self) -> Array:
        return self.decisions(self.plan.models[0]).total(lambda block: block.count)[None]

    @cached_property
    def _members(self) -> Array:
        task, cells = self.task, self.decisions(self.plan.models[0])
        groups = cells.actual.astype(np.int64) * cells.slices + cells.slice
        members = np.bincount(groups, cells.count, len(task.names) * cells.slices)
        return members.reshape(-1, cells.slices)[task.is_binary :]


def subjects_of(plan: Plan, *, paired: bool) -> list[Subject]:
    """Each model, and if `paired`, each with the baseline."""
    if plan.pairs_all:
        return [*((model,) for model in plan.models), *combinations(plan.models, 2)]
    baseline = plan.baseline if paired else None
    pairs = [(model, baseline) for model in plan.models if baseline and model != baseline]
    return [*((model,) for model in plan.models), *pairs]


def count(
    log: Log, plan: Plan, runner: Runner, *, paired: bool = False, one_centre: bool = False
) -> Counts:
    """The cells that the plan's metrics need. With `one_centre`, squares add over slices."""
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
        cells |= scan.cells(encoding.rescan(scan, log, runner))
    return Counts(**vars(encoding), cells=cells)


def _from_profile(encoding: Encoding, aggregations: list[Aggregation]) -> dict[Aggregation, Cells]:
    """The profile's groups are a small log that holds every label and prediction."""
    scan, tables = CellScan(encoding.plan, encoding, dict.fromkeys(aggregations)), encoding.groups
    pieces = [scan.count(table, [n], Audit()) for n, table in enumerate(tables) if aggregations]
    return scan.cells(
        [Counted(concat([p.columns for p in each]), {}) for each in zip(*pieces, strict=True)]
    )


def _check_size(encoding: Encoding, subjects: int, metrics: list[Metric]) -> None:
    lines = sum(len(encoding.task.class_labels_of(metric)) for metric in metrics)
    rows = len(encoding.slices) * subjects * lines
    way_out = "Use fewer slices, or name fewer metrics with --metric."
    memory.require(_BYTES_A_ROW * rows, f"A table of {rows:,} rows", way_out)
