"""A metric's sums on each side of the change, in each slice of each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, Ints
from fastevals.cells.accumulators import FewSums
from fastevals.cells.cells import Cells
from fastevals.cells.confusion import Matrix
from fastevals.cells.design import Design
from fastevals.cells.sums import Terms
from fastevals.count.audit import Audit
from fastevals.count.cells import InSlices
from fastevals.count.encoding import Encoding
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan
from fastevals.features.binning import Binning
from fastevals.intervals.replicates import measure
from fastevals.metrics import Metric

SIDE, DAY = "side", "day"
GROUPS = 64  # into which days, or clusters, fall for the jackknife


def _cells(actual: Array, side: dict[str, Array]) -> Cells:
    ones = np.ones(len(actual))
    return Cells(np.zeros(len(actual), np.uint8), ones, actual, ones, None, (side,))


@dataclass(frozen=True)
class Measure:
    """One model's metric, as `explain` splits it.

    Rows are of a few *kinds*, each within one class, and have *values*.

    For a confusion metric a kind is an outcome, and the one value is 1. Any other has its terms.
    """

    encoding: Encoding
    model: Model
    metric: Metric

    @property
    def _is_confusion(self) -> bool:
        return self.metric.statistic.accumulator is Matrix

    @cached_property
    def _design(self) -> Design:
        task = self.encoding.task
        # The accuracy of many classes is that of two: right and wrong.
        is_binary = task.is_binary or (self._is_confusion and self.metric.proportion is not None)
        return Design(2 if is_binary else len(task.names), is_binary)

    @property
    def classes(self) -> int:
        """The classes whose shares are the prevalence. A mean has no such part, and so one."""
        is_split = self._is_confusion or self.metric.family == "money"
        is_own = (
            self._design.classes == len(self.encoding.task.names) and self.encoding.plan.has_labels
        )
        return self._design.classes if is_split and is_own else 1

    @property
    def kinds(self) -> int:
        return self._design.classes**2 if self._is_confusion else self.classes

    @cached_property
    def _accumulator(self) -> FewSums:
        cells = _cells(np.zeros(1), {})
        if self._is_confusion:
            return Matrix(cells, 0, self._design, [self.metric])
        return Terms(cells, 0, self._design, [self.metric], self.encoding.centres)

    def of_rows(self, rows: Rows) -> tuple[Ints, Floats]:
        """Return each row's kind, and its values, of which the first is 1."""
        ones, said = np.ones((1, rows.batch.height)), Predictions(rows, self.model)
        if self._is_confusion:
            if self._design.classes < len(rows.task.names):
                return 2 + (said.predicted == rows.actual), ones
            return self._design.classes * rows.actual.astype(int) + said.predicted, ones
        side = self.metric.statistic.columns(InSlices(said, ones[0], self.encoding))
        terms = self._accumulator.dense_gradient(_cells(rows.actual, side))
        return rows.actual.astype(int) if self.classes > 1 else 0 * ones[0].astype(int), np.vstack(
            [ones, terms]
        )

    def by_class(self, totals: Floats) -> Floats:
        """Turn totals by value and kind into the weight and then the metric's sums, by class."""
        if not self._is_confusion:
            return totals
        actual, predicted = np.divmod(np.arange(self.kinds), self._design.classes)
        sums = self._accumulator.dense_gradient(_cells(actual, {"predicted": predicted}))
        basis = np.vstack([np.ones(self.kinds), sums]).reshape(
            -1, self.classes, self.kinds // self.classes
        )
        return np.asarray(
            np.einsum(
                "sck,ck...->sc...", basis, totals[0].reshape(*basis.shape[1:], *totals.shape[2:])
            )
        )

    def value(self, sums: Floats) -> Floats:
        """Return the metric of sums on the first axis."""
        flat = sums.reshape(len(sums), 1, -1)
        return measure(self.metric, [self._accumulator.totals(flat)]).reshape(sums.shape[1:])

    def trials(self, sums: Floats) -> Floats | None:
        """Return the denominator of a proportion."""
        proportion = self.metric.proportion if self._is_confusion else None
        return proportion(*self._accumulator.totals(sums)(self.metric))[1] if proportion else None


class Sums(NamedTuple):
    """The sums of one column. The last three axes are the kind, the side and the bin."""

    rows: Floats
    totals: Floats  # by value
    squares: Floats  # by two values: of their product, with the weight squared
    groups: Floats  # the totals, by grouping and group


@dataclass(frozen=True)
class SumScan(Scan[list[Sums]]):
    """A scan that gives the sums of the whole log as one bin, and then those of each column."""

    plan: Plan
    measure: Measure
    binnings: Sequence[Binning]
    stage = "Counting"

    @property
    def columns(self) -> list[str]:
        return [*self.plan.counted_columns, *(each.feature.key for each in self.binnings)]

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Sums]:
        encoding = self.measure.encoding
        arrays = Rows(rows, self.plan, encoding.task, audit)
        kinds, values = self.measure.of_rows(arrays)
        count, weight = (arrays.numbers(n) if n in rows else None for n in ("count", "weight"))
        mass = weight if count is None else count if weight is None else count * weight
        groupings = [rows[DAY].cast(pl.Int32).fill_null(0).to_numpy()] if DAY in rows else []
        groupings += [encoding.clusters.find(rows)] if encoding.clusters else []
        groupings = [(each % GROUPS).astype(int) for each in groupings]
        first = 2 * kinds + rows[SIDE].fill_null(1).cast(pl.UInt8).to_numpy()
        weighed = [mass, *(each if mass is None else each * mass for each in values[1:])]

        def sums(bins: Array | int, size: int) -> Sums:
            cells, shape = first * size + bins, (self.measure.kinds, 2, size)
            length = int(np.prod(shape))

            def total(of: Floats | None, places: Ints = cells, groups: int = 1) -> Floats:
                return np.bincount(places, of, groups * length).astype(float).reshape(-1, *shape)

            totals = np.vstack([total(each) for each in weighed])
            squares = np.empty((len(values), *totals.shape))
            for i, j in combinations_with_replacement(range(len(values)), 2):
                if weight is None and i == 0:
                    squares[i, j] = squares[j, i] = totals[j]
                else:
                    times = (1 if mass is None else mass) * (1 if weight is None else weight)
                    squares[i, j] = squares[j, i] = total(values[i] * values[j] * times)[0]
            by_group = [
                [total(each, groups * length + cells, GROUPS) for each in weighed]
                for groups in groupings
            ]
            groups = np.reshape(by_group, (len(groupings), len(values), GROUPS, *shape)).swapaxes(
                1, 2
            )
            return Sums(totals[0] if weight is None else total(count)[0], totals, squares, groups)

        return [sums(0, 1), *(sums(each.bins(rows), each.size) for each in self.binnings)]

    def merge(self, states: Sequence[list[Sums]]) -> list[Sums]:
        return [
            Sums(*(np.asarray(sum(each)) for each in zip(*column, strict=True)))
            for column in zip(*states, strict=True)
        ]

    def size(self, state: list[Sums]) -> int:
        return sum(each.squares.size + each.groups.size for each in state)
