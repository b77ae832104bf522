"""Sums of a user's own SQL: a cell is the values that a row adds to them."""

from dataclasses import dataclass

from fastevals.arrays import Array
from fastevals.cells import Side
from fastevals.statistics.accumulators import Term
from fastevals.statistics.statistic import ModelRows
from fastevals.statistics.sums import Values


@dataclass(frozen=True)
class Summands:
    """A grouping key. The plan has a column for each of these expressions and each model."""

    metric: str
    expressions: tuple[str, ...]

    def __call__(self, rows: ModelRows) -> Side:
        names = self.columns(rows.model_key)
        return {f"summand{number}": rows.numbers(name) for number, name in enumerate(names)}

    def columns(self, model_key: str) -> list[str]:
        return [f"summand{n}_{model_key}_{self.metric}" for n in range(len(self.expressions))]

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(Term(_summand, (number,)) for number in range(len(self.expressions)))


def _summand(rows: Values, number: int) -> Array:
    return rows[f"summand{number}"]
