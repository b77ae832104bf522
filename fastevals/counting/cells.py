"""The second pass: from rows to cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.cells import Cells
from fastevals.columns import Columns, concat, condense, height, merge
from fastevals.counting.audit import Audit, Fault
from fastevals.counting.encoding import Encoding
from fastevals.counting.models import Model
from fastevals.counting.plan import Plan
from fastevals.counting.rows import LARGEST, Rows, Said
from fastevals.counting.scan import Scan
from fastevals.statistics.statistic import GroupingKey


class Aggregation(NamedTuple):
    """Cells to be counted: of one model, or of it crossed with its baseline."""

    key: GroupingKey
    models: tuple[Model, ...]


class _SideColumn(NamedTuple):
    side: int
    name: str
    of_class: int | None  # where the side's column has a second axis


Counted = dict[Aggregation, Columns]


@dataclass(frozen=True)
class CellScan(Scan[Counted]):
    plan: Plan
    encoding: Encoding
    aggregations: Sequence[Aggregation]
    stage = "Counting"

    def update(self, rows: pl.DataFrame, audit: Audit) -> Counted:
        for name in self.plan.summands:
            way_out = "Give each row a value, as with COALESCE(x, 0), or use --where."
            fault = Fault(self.plan.source(name), "is missing or infinite", way_out)
            audit.report(fault, rows[name].filter(~(rows[name].abs() <= LARGEST).fill_null(False)))
        return self.count(rows, range(len(self.plan.slicings)), audit)

    def merge(self, states: Sequence[Counted]) -> Counted:
        return {each: merge([state[each] for state in states]) for each in self.aggregations}

    def size(self, state: Counted) -> int:
        return sum(map(height, state.values()))

    def count(self, batch: pl.DataFrame, slicings: Iterable[int], audit: Audit) -> Counted:
        encoding, rows = self.encoding, Rows(batch, self.plan, self.encoding.task, audit)
        # Cells sort by slice and cluster, then by what the models said, then by the rest.
        clusters = {} if encoding.clusters is None else {"cluster": encoding.clusters.find(batch)}
        rest: Columns = {"actual": rows.actual}
        if "weight" in batch.columns:
            rest["weight"] = rows.numbers("weight")
        if "count" in batch.columns:
            rest["count"] = batch["count"].to_numpy()
        said = [Said(rows, model) for model in self.plan.models]
        pieces: dict[Aggregation, list[Columns]] = {each: [] for each in self.aggregations}
        for slicing in slicings:
            slices = encoding.slices.find(slicing, batch)
            first = {"slice": slices.astype(np.min_scalar_type(len(encoding.slices))), **clusters}
            views = {each.model: _InSlices(each, slices, encoding) for each in said}
            for (key, models), found in pieces.items():
                columns: Columns = dict(first.items())
                for side, model in enumerate(models):
                    columns |= _flattened(side, key(views[model]))
                found.append(condense(columns | rest))
        return {each: concat(found) for each, found in pieces.items()}


class _InSlices:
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


def _flattened(side: int, columns: dict[str, Array]) -> Columns:
    return {
        _SideColumn(side, name, number if values.ndim > 1 else None): column
        for name, values in columns.items()
        for number, column in enumerate(np.atleast_2d(values.T))
    }


def cells_of(columns: Columns, models: int) -> Cells:
    sides: tuple[dict[str, Array], ...] = tuple({} for _ in range(models))
    own = [key for key in columns if isinstance(key, _SideColumn)]
    for key in own:
        if key.of_class is None:
            sides[key.side][key.name] = columns[key]
        elif key.of_class == 0:
            sides[key.side][key.name] = np.array([columns[k] for k in own if k[:2] == key[:2]]).T
    weight = columns.get("weight", np.broadcast_to(1.0, height(columns)))
    return Cells(
        columns["slice"], columns["count"], columns["actual"], weight, columns.get("cluster"), sides
    )
