"""How cells add up to the tally that a metric reads.

A layout keeps a *state*: `rows` sums for each resample. Pages of cells are absorbed into it one
after another, and the metrics are then read from it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from fastevals import kernels
from fastevals.inference.design import Design
from fastevals.metrics import Metric, Term
from fastevals.tallies import (
    Array,
    Bools,
    Cells,
    Confusion,
    Floats,
    Ints,
    Outcomes,
    columns_named,
    zeros,
)

_WORTH_A_PRODUCT = 512  # cells

# For each term and cell: where it adds, and what a unit weight adds. The first may have one
# column, which then serves every cell.
Entries = tuple[Ints, Floats]
Tallies = Callable[[Metric], tuple[Any, ...]]  # the arguments of each metric's formula
# Adds one page to a state, given how often each of the page's units was drawn.
Absorber = Callable[[Array, Floats], None]


def scatterer(unit_of_cell: Ints, targets: Ints, values: Floats) -> Absorber:
    """For each term and cell, one draw adds its value to its target row of the state."""
    if targets.shape[1] == 1 and len(unit_of_cell) >= _WORTH_A_PRODUCT:
        return _multiplier(unit_of_cell, targets[:, 0], values)
    targets = np.ascontiguousarray(np.broadcast_to(targets, values.shape))

    def scatter(counts: Array, state: Floats) -> None:
        if counts.shape[1] == 1:  # an estimate alone need not wait for numba to load
            added = values * counts[unit_of_cell, 0]
            state[:, 0] += np.bincount(targets.ravel(), added.ravel(), len(state))
        else:
            kernels.scatter(counts, unit_of_cell, targets, values, state)

    return scatter


def _multiplier(unit_of_cell: Ints, targets: Ints, values: Floats) -> Absorber:
    """The same as a matrix product, where each term has a target of its own."""

    @cache
    def tiled() -> tuple[Ints, Floats]:
        terms, cells = -np.array(values.shape) % kernels.TILE
        if not terms and not cells:
            return unit_of_cell, values
        return np.pad(unit_of_cell, (0, cells)), np.pad(values, ((0, terms), (0, cells)))

    def multiply(counts: Array, state: Floats) -> None:
        if counts.shape[1] == 1:
            state[targets, 0] += (values * counts[unit_of_cell, 0]).sum(axis=1)
        else:
            sums = zeros(len(tiled()[1]), counts.shape[1])
            kernels.multiply(counts, *tiled(), sums)
            state[targets] += sums[: len(targets)]

    return multiply


class Layout(ABC):
    """For one side of a batch of cells, whose slices count from 0."""

    rows: int

    def __init__(self, cells: Cells, side: int) -> None:
        self.slices, self._side = cells.slices, side

    @abstractmethod
    def absorber(self, page: Cells, unit_of_cell: Ints, mass: Floats) -> Absorber:
        """`mass` is the weight that one draw of a cell's unit gives the cell."""

    @abstractmethod
    def read(self, state: Floats) -> Tallies: ...

    def may_begin_page(self, cells: Cells) -> Bools:
        """For each cell but the first, whether a new page may begin with it."""
        return np.ones(len(cells) - 1, np.bool_)

    @property
    def is_paged(self) -> bool:
        return True


class FewSums(Layout):
    """A state of a fixed number of sums for each slice. One row's part in them can be taken out."""

    sums: int

    @abstractmethod
    def gradient(self, cells: Cells) -> Entries:
        """What a little more of each cell would add to its slice's sums."""

    @abstractmethod
    def tallies(self, sums: Floats) -> Tallies:
        """The sums are on the first axis, and the others are free."""

    def read(self, state: Floats) -> Tallies:
        return self.tallies(state.reshape(self.sums, self.slices, -1))

    def absorber(self, page: Cells, unit_of_cell: Ints, mass: Floats) -> Absorber:
        slots, values = self.gradient(page)
        targets = slots * self.slices + page.slice if self.slices > 1 else slots
        return scatterer(unit_of_cell, targets, values * mass)


class Matrix(FewSums):
    """The four outcomes, or each class's tp, fn and fp: never the classes' whole square."""

    def __init__(self, cells: Cells, side: int, design: Design) -> None:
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

    def tallies(self, sums: Floats) -> Tallies:
        if self._is_binary:
            tn, fp, fn, tp = sums
            return binary_tallies(Outcomes(tp, fp, fn, tn))
        tp, fn, fp = sums.reshape(3, self._classes, *sums.shape[1:])
        tn = (tp + fn).sum(axis=0) - (tp + fn) - fp
        each = Outcomes(tp, fp, fn, np.where(tn > 1e-13 * fp, tn, 0))  # less is only rounding
        return lambda metric: (each if metric.per_class else Confusion(each, False),)


def binary_tallies(positive: Outcomes) -> Tallies:
    both = Confusion(Outcomes(*map(np.array, zip(positive[::-1], positive, strict=True))), True)
    return lambda metric: (positive if metric.per_class else both,)


class Terms(FewSums):
    """Weighted sums of values that each row has by itself."""

    def __init__(self, cells: Cells, side: int, design: Design, metrics: Sequence[Metric]) -> None:
        super().__init__(cells, side)
        self._offsets: dict[Term, int] = {}
        self.sums = 0
        for term in dict.fromkeys(term for metric in metrics for term in metric.terms):
            self._offsets[term] = self.sums
            self.sums += term.slots or 1
        self.rows = self.sums * self.slices
        self._mean_actual = None if design.classes else _mean_actual(cells)

    def gradient(self, cells: Cells) -> Entries:
        rows = {"actual": cells.actual, **cells.sides[self._side]}
        if len(scores := columns_named("score", rows)) > 1:
            rows["scores"] = np.stack(scores, axis=1)
        if self._mean_actual is not None:
            rows["mean_actual"] = self._mean_actual[cells.slice]
        width = len(cells) if any(term.slots for term in self._offsets) else 1
        slots = np.empty((len(self._offsets), width), np.int64)
        values = np.empty((len(self._offsets), len(cells)))
        for number, (term, offset) in enumerate(self._offsets.items()):
            found = term.value(rows, *term.arguments)
            values[number], slot = found if term.slots else (found, 0)
            slots[number] = offset + slot
        return slots, values

    def tallies(self, sums: Floats) -> Tallies:
        def sum_of(term: Term) -> Array:
            first = self._offsets[term]
            return sums[first : first + term.slots] if term.slots else sums[first]

        return lambda metric: tuple(map(sum_of, metric.terms))


def _mean_actual(cells: Cells) -> Floats:
    totals = cells.total(lambda page: page.mass * page.actual)
    return totals / np.maximum(cells.total(lambda page: page.mass), 1e-300)
