"""The confusion matrix: a cell is a label and a predicted class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Bools, Floats
from fastevals.cells.accumulators import Entries, FewSums, Formula, Totals
from fastevals.cells.cells import Cells, Side
from fastevals.cells.design import Design, effective_size
from fastevals.cells.priors import HALF, Prior, PseudoRows
from fastevals.cells.statistic import ModelRows, Statistic
from fastevals.runtime import memory

_SMALL_CLASS = 10  # rows


class Outcomes(NamedTuple):
    """The weight of true and false positives and negatives."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


class Confusion(NamedTuple):
    """Each class's outcomes against the rest, with the class on the first axis."""

    classes: Outcomes
    is_binary: bool


def predictions(rows: ModelRows) -> Side:
    return {"predicted": rows.predicted}


class Matrix(FewSums):
    """An accumulator of each class's outcomes, which never holds the whole square of classes."""

    def __init__(self, cells: Cells, side: int, design: Design, metrics: Sequence[Formula]) -> None:
        super().__init__(cells, side)
        self._is_binary, self._classes = design.is_binary, design.classes
        self.sums = 4 if design.is_binary else 3 * design.classes
        self.rows = self.sums * self.slices

    def gradient(self, cells: Cells) -> Entries:
        actual = cells.actual.astype(np.int64)
        predicted = cells.sides[self._side]["predicted"].astype(np.int64)
        if self._is_binary:
            return (2 * actual + predicted)[None], np.ones((1, len(cells)))
        is_wrong = actual != predicted
        slots = np.stack([actual + self._classes * is_wrong, predicted + 2 * self._classes])
        return slots, np.stack([np.ones(len(cells)), is_wrong])

    def totals(self, sums: Floats) -> Totals:
        if self._is_binary:
            tn, fp, fn, tp = sums
            return binary_totals(Outcomes(tp, fp, fn, tn))
        tp, fn, fp = sums.reshape(3, self._classes, *sums.shape[1:])
        tn = (tp + fn).sum(axis=0) - (tp + fn) - fp
        each = Outcomes(tp, fp, fn, np.where(tn > 1e-13 * fp, tn, 0))  # less is only rounding
        return lambda metric: (each if metric.per_class else Confusion(each, False),)


def binary_totals(positive: Outcomes) -> Totals:
    both = Confusion(Outcomes(*map(np.array, zip(positive[::-1], positive, strict=True))), True)
    return lambda metric: (positive if metric.per_class else both,)


def _prior(rows: PseudoRows) -> Prior:
    masses = rows.masses(lambda cells, side: cells.actual == cells.sides[side]["predicted"])
    own = rows.classes, rows.slices
    if rows.is_paired:
        return rows.prior(_predictions, HALF, masses[own])
    if rows.design.is_binary:
        return rows.prior(_predictions, *_of_outcomes(rows.real, masses))
    # A class of a few rows mostly has an empty cell.
    counts = np.maximum(HALF, 1 - HALF * rows.size.effective[own] / _SMALL_CLASS)
    return rows.prior(_predictions, counts, masses[own])


def _predictions(rows: PseudoRows, side: int, is_right: Bools) -> Side:
    """Return the pseudo-rows' predicted classes.

    A wrong prediction says the slice's next class, or any other where it has but one.
    """
    slices, classes, count = rows.slices, rows.classes, rows.design.classes
    following = np.roll(classes, -2)
    is_last = (np.roll(slices, -2) != slices) | (following <= classes)
    rivals = np.where(is_last, classes[np.searchsorted(slices, slices)], following)
    rivals = np.where(rivals == classes, (classes + 1) % count, rivals)
    return {"predicted": np.where(is_right, classes, rivals)}


def _of_outcomes(cells: Cells, masses: Floats) -> tuple[Floats, Floats]:
    """Return the sizes and weights of the pseudo-rows for tn, fp, tp and fn, slice by slice.

    An empty cell gets a whole row.
    """
    outcomes = effective_size(
        cells, 4, lambda block: 2 * block.actual + (block.actual != block.sides[0]["predicted"])
    )
    weights = np.repeat(masses, 2, axis=0)
    if cells.cluster is None:
        weights = outcomes.unit_mass(weights)
    sizes = np.maximum(HALF, 1 - HALF * outcomes.mass / weights)
    return sizes.T.ravel(), weights.T.ravel()


def with_every_class(cells: Cells, design: Design, metric: Formula) -> Cells:
    """Return cells that pair every label with every prediction."""
    classes = design.classes
    size = 8 * classes * len(cells) * (4 + classes)
    memory.require(size, "The .632+ estimate", "Leave out the probability metrics.")
    mass = effective_size(cells, classes, lambda block: block.actual).mass
    shares = mass / np.maximum(mass.sum(axis=0), 1e-300)
    crossed = cells[np.repeat(np.arange(len(cells)), classes)]
    actual = np.tile(np.arange(classes), len(cells))
    return replace(crossed, actual=actual, weight=crossed.weight * shares[actual, crossed.slice])


CONFUSION = Statistic(predictions, Matrix, _prior, with_every_class)
