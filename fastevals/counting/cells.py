"""The second pass: from rows to cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.cells import Cells, cells_of, columns_of
from fastevals.columns import Columns, concat, condense, height, merge
from fastevals.counting.audit import Audit, Fault
from fastevals.counting.encoding import Encoding
from fastevals.counting.models import Model
from fastevals.counting.plan import Plan
from fastevals.counting.rows import LARGEST, Rows, Said
from fastevals.counting.scan import Scan
from fastevals.counting.summaries import Summaries, Summarizer, merged
from fastevals.statistics.statistic import GroupingKey
from fastevals.statistics.summary import KEPT


class Aggregation(NamedTuple):
    """Cells to be counted: of one model, or of it crossed with its baseline."""

    key: GroupingKey
    models: tuple[Model, ...]


class Counted(NamedTuple):
    """One aggregation so far."""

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
        return self.count(rows, range(len(self.plan.slicings)), audit)

    def merge(self, states: Sequence[list[Counted]]) -> list[Counted]:
        found = []
        for summarizer, *pieces in zip(self.aggregations.values(), *states, strict=True):
            summaries = merged([piece.summaries for piece in pieces])
            columns = merge([piece.columns for piece in pieces])
            found.append(
                Counted(summarizer.moved(columns, summaries) if summarizer else columns, summaries)
            )
        return found

    def size(self, state: list[Counted]) -> int:
        return sum(height(columns) + KEPT * len(summaries) for columns, summaries in state)

    def cells(self, state: list[Counted]) -> dict[Aggregation, Cells]:
        return {
            each: summarizer.cells(*counted)
            if summarizer
            else cells_of(counted.columns, len(each.models))
            for (each, summarizer), counted in zip(self.aggregations.items(), state, strict=True)
        }

    def count(self, batch: pl.DataFrame, slicings: Iterable[int], audit: Audit) -> list[Counted]:
        encoding, rows = self.encoding, Rows(batch, self.plan, self.encoding.task, audit)
        clusters = {} if encoding.clusters is None else {"cluster": encoding.clusters.find(batch)}
        rest: Columns = {"actual": rows.actual}
        if "weight" in batch.columns:
            rest["weight"] = rows.numbers("weight")
        if "count" in batch.columns:
            rest["count"] = batch["count"].to_numpy()
        said = [Said(rows, model) for model in self.plan.models]
        pieces: list[tuple[list[Columns], Summaries]] = [([], {}) for _ in self.aggregations]
        for slicing in slicings:
            slices = encoding.slices.find(slicing, batch)
            first = {"slice": slices.astype(np.min_scalar_type(len(encoding.slices))), **clusters}
            views = {each.model: InSlices(each, slices, encoding) for each in said}
            for (key, models), summarizer, (found, summaries) in zip(
                self.aggregations, self.aggregations.values(), pieces, strict=True
            ):
                columns = columns_of(first, [key(views[model]) for model in models], rest)
                found.append(
                    summarizer.condensed(columns, summaries) if summarizer else condense(columns)
                )
        return [Counted(concat(found), summaries) for found, summaries in pieces]


class InSlices:
    """A statistic's `ModelRows`. Only the rank bins differ between slicings."""

    def __init__(self, said: Said, slices: Array, encoding: Encoding) -> None:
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
            thresholds = self._encoding.thresholds[self._said.model.name]
            self._rank_bins = thresholds.rank_bins(
                self._slices, self.scores, self._said.rows.actual
            )
        return self._rank_bins
