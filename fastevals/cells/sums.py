"""Sums of values that each row has by itself: a cell is what those values follow from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, cast

import numpy as np

from fastevals.arrays import Array, Bools, Floats, summed
from fastevals.cells.accumulators import Entries, FewSums, Formula, Term, Totals, running_sums
from fastevals.cells.cells import Cells, Side
from fastevals.cells.confusion import predictions, with_every_class
from fastevals.cells.design import Design
from fastevals.cells.priors import Prior, PseudoRows
from fastevals.cells.statistic import ModelRows, Statistic

IS_SUMMARY = "is_summary"  # a side's column: whether the cell is part of a `Summary`
Values = Mapping[str, Array]  # what a term sees: `actual`, and its statistic's columns


def _one(rows: Values) -> float:
    return 1.0


def error(rows: Values, power: int = 1) -> Array:
    return np.asarray((rows["predicted"] - rows["actual"]) ** power)


WEIGHT, SQUARED_ERROR = Term(_one), Term(error, (2,))


def spans_of(metrics: Sequence[Formula]) -> dict[Term, slice]:
    """Return where each term's sums lie among all."""
    terms = dict.fromkeys(term for metric in metrics for term in metric.terms) or [WEIGHT]
    ends = pairwise(accumulate((term.slots or 1 for term in terms), initial=0))
    return {term: slice(*each) for term, each in zip(terms, ends, strict=True)}


class Terms(FewSums):
    """Weighted sums of values that each row has by itself.

    A side holds the statistic's columns, or each term's values, or all of those as `sums`.
    """

    def __init__(
        self,
        cells: Cells,
        side: int,
        design: Design,
        metrics: Sequence[Formula],
        centres: Floats | None = None,
    ) -> None:
        super().__init__(cells, side)
        self._spans = spans_of(metrics)
        self.sums = max(span.stop for span in self._spans.values())
        self.rows = self.sums * self.slices
        self._centres = _mean_actual(cells) if centres is None and not design.classes else centres

    def gradient(self, cells: Cells) -> Entries:
        side, terms = cells.sides[self._side], self._spans
        if "sums" in side or IS_SUMMARY in side:
            found = [side["sums"]] if "sums" in side else [side[term] for term in terms]
            return np.arange(self.sums)[:, None], np.ascontiguousarray(
                np.vstack([each.T for each in found])
            )
        # In one order in memory, as a row's sum over the classes rounds by it.
        rows = {"actual": cells.actual} | {k: np.ascontiguousarray(v) for k, v in side.items()}
        if self._centres is not None:
            rows["mean_actual"] = self._centres[cells.slice]
        width = len(cells) if any(term.slots for term in terms) else 1
        slots, values = np.empty((len(terms), width), np.int64), np.empty((len(terms), len(cells)))
        for number, (term, span) in enumerate(terms.items()):
            value = term.value(rows, *term.arguments)
            values[number], slot = value if term.slots else (value, 0)
            slots[number] = span.start + slot
        return slots, values

    def totals(self, sums: Floats) -> Totals:
        def sum_of(term: Term) -> Array:
            return sums[self._spans[term] if term.slots else self._spans[term].start]

        return lambda metric: tuple(map(sum_of, metric.terms))


class _Summed(NamedTuple):
    terms: tuple[Term, ...]


def row_sums(cells: Cells, side: int, terms: tuple[Term, ...]) -> Floats:
    """Return what one row of each cell adds to each term."""
    formulas = [cast(Formula, _Summed(terms))]
    return Terms(cells, side, Design(0, False), formulas).dense_gradient(cells)


def _mean_actual(cells: Cells) -> Floats:
    totals = cells.total(lambda block: block.mass * block.actual)
    return totals / np.maximum(cells.total(lambda block: block.mass), 1e-300)


def _scores(rows: ModelRows) -> Side:
    return {"score" if rows.scores.ndim == 1 else "scores": rows.scores}


def _profits(rows: ModelRows) -> Side:
    return {"profit": rows.profit}


def _amounts(rows: ModelRows) -> Side:
    return {"amount": rows.amount, "caught": rows.amount * rows.predicted}


def _prior_of_amounts(rows: PseudoRows) -> Prior:
    masses = rows.masses(lambda cells, side: cells.sides[side]["caught"] > 0)
    return rows.prior(_typical_amounts, weights=masses[rows.classes, rows.slices])


def _typical_amounts(rows: PseudoRows, side: int, is_right: Bools) -> Side:
    """Give each pseudo-positive the amount of the row that a random unit of money lies in."""
    total = rows.real.total(lambda block: block.mass * block.sides[side]["amount"])
    squares = rows.real.total(lambda block: block.mass * block.sides[side]["amount"] ** 2)
    amount = rows.classes * (squares / np.maximum(total, 1e-300))[rows.slices]
    return {"amount": amount, "caught": amount * is_right}


def _with_two_predictions(cells: Cells, design: Design, metric: Formula) -> Cells:
    """Return cells with two predictions for each label, which stand in exactly for its slice's.

    A squared error sees only their mean and variance. An absolute one sees only the mean of those
    below the label and the mean of those above.
    """
    predicted = cells.sides[0]["predicted"]  # ascending within a slice
    total = np.maximum(cells.total(lambda block: block.mass), 1e-300)[cells.slice]
    shares = cells.mass / total

    def mean_of(values: Floats) -> Floats:
        return summed(cells.slice, shares * values)[cells.slice]

    mean = mean_of(predicted)
    if SQUARED_ERROR in metric.terms:
        low_share, pull = np.full(len(cells), 0.5), -np.sqrt(mean_of((predicted - mean) ** 2)) / 2
    else:
        below = np.searchsorted(cells.slice + 1j * predicted, cells.slice + 1j * cells.actual) - 1
        sums = running_sums(np.stack([shares, shares * (predicted - mean)], axis=1), cells.bounds)
        low_share, pull = np.where(below >= cells.bounds[cells.slice], sums[below].T, 0)
    weights = np.stack([low_share, np.maximum(1 - low_share, 0)], axis=1)
    offsets = np.where(
        weights > 1e-12, np.stack([pull, -pull], axis=1) / np.maximum(weights, 1e-12), 0
    )
    crossed = cells[np.repeat(np.arange(len(cells)), 2)]
    sides = ({"predicted": (mean[:, None] + offsets).ravel()},)
    return replace(crossed, weight=crossed.weight * weights.ravel(), sides=sides)


PROBABILITY = Statistic(_scores, Terms, chance=with_every_class, needs="scores")
REGRESSION = Statistic(predictions, Terms, chance=_with_two_predictions)
# Money has no chance level: a cell holds what its own outcome earned, and not what others would.
PROFIT = Statistic(_profits, Terms, needs="profit")
AMOUNT = Statistic(_amounts, Terms, _prior_of_amounts, needs="amount")


@dataclass(frozen=True)
class Summands:
    """The grouping key of the user's own sums.

    The plan has a column for each expression and model.
    """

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
