"""From a log to assessed metrics: the steps that `evaluate` and `folds` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastevals import memory
from fastevals.analysis.choosing import can_give
from fastevals.counting import Codebook, Model, Order, count_cells, order_for
from fastevals.inference.assessment import Assessment
from fastevals.inference.design import Design
from fastevals.inference.sample import Sample
from fastevals.inference.scheduling import assess_all
from fastevals.logs import Log
from fastevals.metrics import Metric, Source
from fastevals.runner import Runner
from fastevals.tallies import Array, Cells

Subject = tuple[Model, ...]  # a model, or a model and its baseline
_BYTES_A_ROW = 300  # of a table, while it is built


@dataclass(frozen=True)
class Measured:
    book: Codebook
    cells: dict[Order, Cells]
    assessed: dict[Subject, dict[Metric, Assessment]]

    def decisions(self, model: Model) -> Cells:
        """The cells of labels and predictions, which every run has."""
        return self.cells[order_for(Source.CONFUSION, model)]

    def sizes(self, metric: Metric) -> dict[str, Array]:
        """`rows` and `positives`, by class and slice. With no positive class, those are NaN."""
        has_positives = self.book.task.is_binary or metric.per_class
        return {
            "rows": self._rows,
            "positives": self._members if has_positives else np.array(np.nan),
        }

    @cached_property
    def _rows(self) -> Array:
        return self.decisions(self.book.plan.models[0]).total(lambda page: page.count)[None]

    @cached_property
    def _members(self) -> Array:
        task, cells = self.book.task, self.decisions(self.book.plan.models[0])
        groups = cells.actual.astype(np.int64) * cells.slices + cells.slice
        members = np.bincount(groups, cells.count, len(task.names) * cells.slices)
        return members.reshape(-1, cells.slices)[task.is_binary :]


def measure(
    log: Log,
    book: Codebook,
    subjects: Sequence[Subject],
    metrics: Sequence[Metric],
    design: Design,
    runner: Runner,
) -> Measured:
    _check_size(book, len(subjects), metrics)
    studies: dict[tuple[Subject, Source], list[Metric]] = {}
    for subject in subjects:
        for metric in metrics:
            if all(can_give(model, metric) for model in subject):
                studies.setdefault((subject, metric.source), []).append(metric)

    orders = [order_for(source, *subject) for subject, source in studies]
    decisions = [order_for(Source.CONFUSION, model) for model in book.plan.models]
    cells = count_cells(log, book, orders + decisions, runner)
    seed = book.plan.options.seed
    keys = book.slices.streams(seed) if design.resamples else np.zeros(len(book.slices), np.uint64)
    samples = [
        Sample(cells[order], keys, tuple(wanted), design)
        for order, wanted in zip(orders, studies.values(), strict=True)
    ]
    found: dict[Subject, dict[Metric, Assessment]] = {subject: {} for subject in subjects}
    for (subject, _), assessments in zip(studies, assess_all(samples, runner), strict=True):
        found[subject] |= assessments
    in_order = {s: {r: each[r] for r in metrics if r in each} for s, each in found.items()}
    return Measured(book, cells, in_order)


def _check_size(book: Codebook, subjects: int, metrics: Sequence[Metric]) -> None:
    classes = 1 if book.task.is_binary else len(book.task.names)
    rows = len(book.slices) * subjects * sum(classes if r.per_class else 1 for r in metrics)
    way_out = "Use fewer slices, or name fewer metrics with --metric."
    memory.require(_BYTES_A_ROW * rows, f"A table of {rows:,} rows", way_out)
