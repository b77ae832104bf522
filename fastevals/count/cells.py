"""The second pass: from rows to cells.

A large slice of sums is summarized as it is read. Whether it is depends on its distinct rows
alone, and never on how the log is cut into batches.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, run_starts
from fastevals.cells.accumulators import unit_sums
from fastevals.cells.cells import Cells, cells_of, columns_of
from fastevals.cells.confusion import predictions
from fastevals.cells.design import Design
from fastevals.cells.pooling import Columns, concat, condense, height, merge, take
from fastevals.cells.statistic import GroupingKey
from fastevals.cells.summary import AT_ONCE, KEPT, MOST_SUMS, Summary, most_cells
from fastevals.cells.sums import IS_SUMMARY, Terms, spans_of
from fastevals.count.audit import Audit, Fault
from fastevals.count.encoding import Encoding
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import LARGEST, Predictions, Rows
from fastevals.count.scan import Scan
from fastevals.metrics import Metric
from fastevals.runtime.runner import on_free_threads

Summaries = dict[tuple[int, int], Summary]  # by slice and class


@dataclass(frozen=True)
class Summarizer:
    metrics: Sequence[Metric]
    design: Design
    sides: int
    centres: Floats | None  # in a regression, a number among each slice's labels

    def condensed(self, rows: Columns, summaries: Summaries) -> Columns:
        """Return the rows as cells, but for those that go into the summaries.

        Most of those are never sorted.
        """
        return self.moved(condense(self.moved(rows, summaries)), summaries)

    def moved(self, columns: Columns, summaries: Summaries) -> Columns:
        """Move each group that has a summary, or needs one, into it, and return the other cells."""
        limit, classes = most_cells(self.design.classes), max(self.design.classes, 1)
        if not height(columns) or (not summaries and np.bincount(columns["slice"]).max() <= limit):
            return columns
        groups = columns["slice"] * np.int64(classes)
        groups += columns["actual"] if self.design.classes else 0
        groups = groups.astype(np.min_scalar_type(groups.max()))
        order = np.argsort(groups, kind="stable")
        starts = run_starts(groups[order])
        ends, is_left = np.append(starts[1:], len(order)), np.ones(len(order), np.bool_)
        known = [slice_ * classes + actual for slice_, actual in summaries]
        chosen = (ends - starts > limit) | np.isin(groups[order[starts]], known)
        for start, end in zip(starts[chosen], ends[chosen], strict=True):
            rows, group = order[start:end], divmod(int(groups[order[start]]), classes)
            # Cells differ, and most rows do, so the first ones tell.
            if group in summaries or height(condense(take(columns, rows[: 2 * limit]))) > limit:
                summary = summaries.setdefault(group, Summary())
                for first in range(0, len(rows), AT_ONCE):
                    some = cells_of(take(columns, rows[first : first + AT_ONCE]), self.sides)
                    summary.add(self._as_sums(some))
                is_left[rows] = False
        return take(columns, is_left)

    def cells(self, columns: Columns, summaries: Summaries) -> Cells:
        """Return the final cells.

        With any summary, all hold their terms in place of their columns.
        """
        cells = cells_of(columns, self.sides)
        if not summaries:
            return cells
        pieces = [summaries[group].cells(*group, is_rounded=True) for group in sorted(summaries)]
        flags = np.ones(sum(map(len, pieces)) + len(cells), np.bool_)
        flags[len(flags) - len(cells) :] = False
        cells = Cells.concat(pieces + ([self._as_sums(cells)] if len(cells) else []))
        spans = spans_of(self.metrics).items()
        sides = [{term: side["sums"][:, span] for term, span in spans} for side in cells.sides]
        cells = replace(cells, sides=tuple(side | {IS_SUMMARY: flags} for side in sides))
        return cells[np.argsort(cells.slice, kind="stable")]

    def _as_sums(self, cells: Cells) -> Cells:
        sides = [
            Terms(cells, n, self.design, self.metrics, self.centres) for n in range(self.sides)
        ]
        return unit_sums(cells, sides)


def summarizer_of(encoding: Encoding, key: GroupingKey, sides: int) -> Summarizer | None:
    """Return a `Summarizer`, or None if a metric that reads these cells is more than a few sums."""
    plan, task = encoding.plan, encoding.task
    metrics = [metric for metric in plan.metrics(task) if metric.statistic.columns == key]
    are_sums = all(metric.statistic.accumulator is Terms for metric in metrics)
    if not are_sums or (task.has_classes and not metrics):
        return None
    sums = sides * max(span.stop for span in spans_of(metrics).values())
    # A cluster's rows may lie in any batch. Amounts are few, and their prior reads them.
    needs_rows = "cluster" in plan.columns or any(m.statistic.needs == "amount" for m in metrics)
    if plan.keeps_cells or needs_rows or sums > MOST_SUMS:
        return None
    return Summarizer(metrics, Design(len(task.names), task.is_binary), sides, encoding.centres)


def merged(pieces: Sequence[Summaries]) -> Summaries:
    found: Summaries = {}
    for group, summary in (item for piece in pieces for item in piece.items()):
        found.setdefault(group, Summary()).merge(summary)
    return found


class Aggregation(NamedTuple):
    """Cells to be counted: of one model, or of it crossed with its baseline."""

    key: GroupingKey
    models: tuple[Model, ...]


class Counted(NamedTuple):
    """The cells and summaries of one aggregation that have been counted so far."""

    columns: Columns
    summaries: Summaries  # of the groups with too many cells to keep


@dataclass(frozen=True)
class CellScan(Scan[list[Counted]]):
    plan: Plan
    encoding: Encoding
    aggregations: Mapping[Aggregation, Summarizer | None]
    stage = "Counting"

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Counted]:
        for name in self.plan.summands:
            way_out = "Give each row a value, as with COALESCE(x, 0), or use --where."
            fault = Fault(self.plan.source(name), "is missing or infinite", way_out)
            audit.report(fault, rows[name].filter(~(rows[name].abs() <= LARGEST).fill_null(False)))
        return self.count(rows, self.plan.slicings_of(rows), audit)

    def merge(self, states: Sequence[list[Counted]]) -> list[Counted]:
        jobs = list(zip(self.aggregations.values(), zip(*states, strict=True), strict=True))
        return on_free_threads(_merged_counts, jobs, sum(map(self.size, states)))

    def size(self, state: list[Counted]) -> int:
        return sum(height(columns) + KEPT * len(summaries) for columns, summaries in state)

    def cells(self, state: list[Counted]) -> list[Cells]:
        """Return the cells of each aggregation."""
        return [
            summarizer.cells(*counted)
            if summarizer
            else cells_of(counted.columns, len(each.models))
            for (each, summarizer), counted in zip(self.aggregations.items(), state, strict=True)
        ]

    def count(self, batch: pl.DataFrame, slicings: Iterable[int], audit: Audit) -> list[Counted]:
        encoding, rows = self.encoding, Rows(batch, self.plan, self.encoding.task, audit)
        clusters = {} if encoding.clusters is None else {"cluster": encoding.clusters.find(batch)}
        rest: Columns = {"actual": rows.actual}
        if "weight" in batch.columns:
            rest["weight"] = rows.numbers("weight")
        if "count" in batch.columns:
            rest["count"] = batch["count"].to_numpy()
        said = [Predictions(rows, model) for model in self.plan.models]
        pieces: list[tuple[list[Columns], Summaries]] = [([], {}) for _ in self.aggregations]
        for slicing in slicings:
            slices = encoding.slices.find(slicing, batch)
            first = {"slice": slices.astype(np.min_scalar_type(len(encoding.slices))), **clusters}
            views = {each.model: InSlices(each, slices, encoding) for each in said}
            if any(each.key is not predictions for each in self.aggregations):
                ranked = [views[m] for m in self.plan.models if m.name in encoding.thresholds]
                on_free_threads(attrgetter("rank_bins"), ranked, batch.height)
            keys = ([key(views[model]) for model in models] for key, models in self.aggregations)
            tables = (columns_of(first, each, rest) for each in keys)
            jobs = zip(tables, self.aggregations.values(), pieces, strict=True)
            on_free_threads(_add, list(jobs), batch.height)
        return [Counted(concat(found), summaries) for found, summaries in pieces]


def _add(job: tuple[Columns, Summarizer | None, tuple[list[Columns], Summaries]]) -> None:
    rows, summarizer, (found, summaries) = job
    found.append(summarizer.condensed(rows, summaries) if summarizer else condense(rows))


def _merged_counts(job: tuple[Summarizer | None, Sequence[Counted]]) -> Counted:
    summarizer, pieces = job
    summaries = merged([piece.summaries for piece in pieces])
    columns = merge([piece.columns for piece in pieces])
    return Counted(summarizer.moved(columns, summaries) if summarizer else columns, summaries)


class InSlices:
    """A model's rows in one slicing. Only the rank bins differ between slicings."""

    def __init__(self, said: Predictions, slices: Array, encoding: Encoding) -> None:
        self._said, self._slices, self._encoding = said, slices, encoding
        self._rank_bins: Array | None = None
        self.numbers, self.model_key = said.rows.numbers, said.model.key

    predicted = property(lambda self: self._said.predicted)
    scores = property(lambda self: self._said.scores)
    profit = property(lambda self: self._said.profit)
    payoffs = property(lambda self: self._said.rows.payoffs)
    amount = property(lambda self: self._said.rows.amount)

    @property
    def rank_bins(self) -> Array:
        if self._rank_bins is None:
            thresholds = self._encoding.thresholds[self._said.model.name].get()
            self._rank_bins = thresholds.rank_bins(
                self._slices, self.scores, self._said.rows.actual
            )
        return self._rank_bins
