"""A batch of used rows as arrays: classes as numbers, and what each model said."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats
from fastevals.count.audit import MEND, Audit, Fault
from fastevals.count.models import Model
from fastevals.count.payoffs import by_outcome
from fastevals.count.plan import Plan
from fastevals.count.seen_classes import distinct_classes
from fastevals.count.task import Task, grade_of
from fastevals.runtime.caching import cached_property

LARGEST = 1e150  # of a value whose square is summed
ROUNDING = 1e-3  # by which a probability may lie outside [0, 1]: one step of a Float16
_FEW = 200
_MINUS_ZERO = -(2**63)  # its bits, read as a whole number


def recode(values: pl.Series, column: str, code: Callable[[Any], Any], dtype: Any) -> pl.Series:
    """Apply a Python function to a column of classes, calling it once for each distinct value."""
    if len(values) <= _FEW:  # as after a grouping, where this is quicker than a query
        return pl.Series(values.name, list(map(cache(code), values.to_list())), dtype)
    distinct = distinct_classes(values, column)
    codes = pl.Series([code(value) for value in distinct], dtype=dtype)
    return values.replace_strict(distinct, codes, return_dtype=dtype)


def decision(batch: pl.DataFrame, model: Model) -> pl.Series:
    """Return each row's decision: an alert or none, a predicted value, or the top-scoring class."""
    if model.kind == "class_scores":
        return pl.Series(model.key, _highest(batch, model))
    said = batch[model.columns[0]]
    if not model.has_scores:
        return said.alias(model.key)
    return pl.Series(model.key, (said.to_numpy() >= threshold_of(batch, model)).view(np.uint8))


@np.errstate(over="ignore")
def threshold_of(batch: pl.DataFrame, model: Model) -> Array:
    """Return one threshold for all rows, or one for each, rounded to the scores' own type."""
    thresholds = model.by_slice.of_rows(batch) if model.by_slice else model.alerts_from
    return np.asarray(thresholds).astype(batch[model.columns[0]].head(0).to_numpy().dtype)


def _highest(batch: pl.DataFrame, model: Model) -> Array:
    """Return the first of each row's highest class scores, found without a matrix of them all."""
    winner, top = np.zeros(batch.height, np.uint16), np.full(batch.height, -np.inf)
    for number, name in enumerate(model.columns):
        scores = batch[name].to_numpy()
        np.maximum(winner, (scores > top) * np.uint16(number), out=winner)
        np.maximum(top, scores, out=top)
    return winner


def _matrix(batch: pl.DataFrame, model: Model) -> Floats:
    return batch.select(model.columns).cast(pl.Float64).to_numpy()


class Rows:
    def __init__(self, batch: pl.DataFrame, plan: Plan, task: Task, audit: Audit) -> None:
        self.batch, self._plan, self.task, self._audit = batch, plan, task, audit

    def numbers(self, name: str) -> Floats:
        """Return a column as floats, with -0 as 0."""
        values = self.batch[name].to_numpy()
        if values.dtype == np.float64 and values.view(np.int64).min(initial=0) != _MINUS_ZERO:
            return values
        return np.asarray(np.add(values, 0.0, dtype=np.float64))

    @cached_property
    def actual(self) -> Array:
        if "label" not in self._plan.columns:
            return np.zeros(self.batch.height, np.uint8)
        return self.classes_or_numbers(self.batch["label"], self._plan.source("label"))

    @property
    def gains(self) -> Floats:
        """Each row's grade, or where the labels are no grades, 1 for a positive."""
        if not self.task.is_graded:
            return self.actual.astype(np.float64)
        label = self._plan.source("label")
        return recode(self.batch["label"], label, grade_of, pl.Float64).to_numpy()

    def classes_or_numbers(self, values: pl.Series, column: str) -> Array:
        if not self.task.has_classes:
            return values.cast(pl.Float64).to_numpy()
        if (small := _small_numbers(values)) is not None:
            table = [self.task.number(value) for value in range(small.max() + 1)]
            is_unchanged = table == list(range(len(table)))
            return small if is_unchanged else np.array(table, np.uint16).take(small)
        return recode(values, column, self.task.number, pl.UInt16).to_numpy()

    def profit(self, predicted: Array | int) -> Floats:
        profit = np.zeros(self.batch.height)
        for (actual, said), payoff in by_outcome(self._plan.payoffs, self.task).items():
            applies = np.flatnonzero((self.actual == actual) & (predicted == said))
            values = self.batch[payoff.column].gather(applies)
            fault = Fault(
                payoff.expression, f"(--profit {payoff.cell}) is missing or infinite", MEND
            )
            self._audit.report(fault, values.filter(~(values.abs() <= LARGEST).fill_null(False)))
            profit[applies] = values.to_numpy()
        return profit

    @cached_property
    def payoffs(self) -> tuple[Floats, Floats]:
        return self.profit(1), self.profit(0)

    @cached_property
    def amount(self) -> Floats:
        """The amounts of the positives. The negatives have none, so that they pool."""
        amount = np.where(self.actual, self.numbers("amount"), 0)
        is_bad = ~((amount >= 0) & (amount <= LARGEST))
        problem = "is missing, negative or infinite for a positive"
        fault = Fault(self._plan.source("amount"), problem, MEND)
        self._audit.report(fault, self.batch["amount"].filter(is_bad))
        return amount


@dataclass(frozen=True)
class Predictions:
    """What one model said of a batch of rows."""

    rows: Rows
    model: Model

    @cached_property
    def predicted(self) -> Array:
        batch, model = self.rows.batch, self.model
        said = batch[model.key] if model.key in batch.columns else decision(batch, model)
        if model.kind == "score":
            return said.to_numpy()
        if not model.has_scores:
            return self.rows.classes_or_numbers(said, model.name)
        return self._class_numbers.take(said.to_numpy())

    @property
    def _class_numbers(self) -> Array:
        return np.array([self.rows.task.number(name) for name in self.model.classes], np.uint16)

    @cached_property
    def scores(self) -> Floats:
        """The positive class's score, or in a multiclass task each class's, on a second axis."""
        if self.model.kind == "score":
            return self.rows.numbers(self.model.columns[0])
        each = _matrix(self.rows.batch, self.model) + 0.0  # -0 becomes 0
        return each[:, self._class_numbers == 1].sum(axis=1) if self.rows.task.is_binary else each

    @cached_property
    def profit(self) -> Floats:
        return self.rows.profit(self.predicted)


def _small_numbers(values: pl.Series) -> Array | None:
    """Return the values as bytes, if they are whole numbers that fit. This spares hashing them."""
    if values.has_nulls() or values.is_empty():
        return None
    if values.dtype == pl.Boolean:
        return values.to_numpy().view(np.uint8)
    if values.dtype.is_integer() and values.dtype not in (pl.Int128, pl.UInt128):
        numbers = values.to_numpy()
        if numbers.min() >= 0 and numbers.max() < 255:
            return numbers.astype(np.uint8, copy=False)
    return None
