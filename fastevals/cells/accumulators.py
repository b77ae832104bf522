"""How cells add up to the totals that a metric's formula reads.

An accumulator keeps a *state*: `rows` sums for each replicate. Blocks of cells are added to it one
after another, and the totals are then read from it. Their last axes are free (slices, then
replicates), so one formula serves an estimate and its resamples alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastevals import kernels
from fastevals.arrays import Array, Bools, Floats, Ints, summed, zeros
from fastevals.cells.cells import Cells, cut_blocks, units_of
from fastevals.cells.design import EffectiveSize

_WORTH_A_PRODUCT = 512  # cells

# For each term and cell: where it adds, and what a unit weight adds. The first may have one
# column, which then serves every cell.
Entries = tuple[Ints, Floats]


class Term(NamedTuple):
    """A value per row, to be summed with the rows' weights.

    `value` takes the statistic's columns and the term's `arguments`. A term with `slots` keeps
    that many sums, and its `value` also says which one each row goes to.
    """

    value: Callable[..., Any]
    arguments: tuple[float, ...] = ()
    slots: int = 0


class Formula(Protocol):
    """What an accumulator knows of a metric."""

    @property
    def terms(self) -> tuple[Term, ...]: ...

    @property
    def per_class(self) -> bool: ...

    def __call__(self, *totals: Any) -> Floats: ...


Totals = Callable[[Formula], tuple[Any, ...]]  # the arguments of each metric's formula
# Adds one block to a state, given how often each of the block's units was drawn.
Adder = Callable[[Array, Floats], None]


class RowSums(Protocol):
    """A fixed number of sums, and what each row adds to them."""

    sums: int

    def gradient(self, cells: Cells) -> Entries: ...


def scatterer(unit_of_cell: Ints, targets: Ints, values: Floats) -> Adder:
    """Return a function that adds each drawn cell's values to their target rows of the state."""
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


def _multiplier(unit_of_cell: Ints, targets: Ints, values: Floats) -> Adder:
    """Return `scatterer`'s function as a matrix product, for terms that have one target each."""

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


class Accumulator(ABC):
    """How resampled cells add up to a state, for one model in a batch of slices numbered from 0."""

    rows: int

    def __init__(self, cells: Cells, side: int) -> None:
        self.slices, self._side = cells.slices, side

    @abstractmethod
    def adder(self, block: Cells, unit_of_cell: Ints, mass: Floats) -> Adder:
        """Return a function that adds a block's drawn cells to the state.

        `mass` is the weight that one draw of a cell's unit gives the cell.
        """

    @abstractmethod
    def read(self, state: Floats) -> Totals: ...

    def may_begin_block(self, cells: Cells) -> Bools:
        """Tell, for each cell but the first, whether a new block may begin with it."""
        return np.ones(len(cells) - 1, np.bool_)

    @property
    def is_blockwise(self) -> bool:
        return True


class FewSums(Accumulator):
    """A state of a fixed number of sums for each slice. One row's part in them can be taken out."""

    sums: int

    @abstractmethod
    def gradient(self, cells: Cells) -> Entries:
        """Return what a little more of each cell would add to its slice's sums."""

    @abstractmethod
    def totals(self, sums: Floats) -> Totals:
        """Return what the metrics' formulas read, from sums that lie on the first axis."""

    def dense_gradient(self, cells: Cells) -> Floats:
        """Return `gradient` as a matrix of sums by cells."""
        slots, values = self.gradient(cells)
        if slots.shape[1] == 1 and len(slots) == self.sums:  # a term for each sum, in order
            return values
        targets = (slots * len(cells) + np.arange(len(cells))).ravel()
        return summed(targets, values.ravel(), self.sums * len(cells)).reshape(self.sums, -1)

    def observed(self, cells: Cells) -> Floats:
        """Return the sums of a single slice, using little memory."""
        sums = np.zeros(self.sums)
        for block in cut_blocks(cells):
            sums += (self.dense_gradient(block) * block.mass).sum(axis=1)
        return sums

    def is_nearly_linear(self, size: EffectiveSize) -> bool:
        """Tell whether the gradient at the observed cells holds for their resamples too."""
        return True

    def second_order(self, change: Floats, observed: Floats) -> Floats | float:
        """Return what the gradient misses of a change in the sums, as far as that matters."""
        return 0.0

    def read(self, state: Floats) -> Totals:
        return self.totals(state.reshape(self.sums, self.slices, -1))

    def adder(self, block: Cells, unit_of_cell: Ints, mass: Floats) -> Adder:
        slots, values = self.gradient(block)
        targets = slots * self.slices + block.slice if self.slices > 1 else slots
        return scatterer(unit_of_cell, targets, values * mass)


def unit_sums(cells: Cells, accumulators: Sequence[FewSums]) -> Cells:
    """Return a cell for each unit.

    Its sides hold `sums`: what a unit of its weight adds to each.
    """
    sums = [accumulator.dense_gradient(cells) for accumulator in accumulators]
    if cells.cluster is None:
        return replace(cells, sides=tuple({"sums": each.T} for each in sums))
    units = units_of(cells)
    ones = np.ones(len(units.sizes), np.uint8)
    totals = ([summed(units.of_cell, each * units.mass) for each in side] for side in sums)
    sides = tuple({"sums": np.array(each).T} for each in totals)
    return Cells(units.slice, ones, 0 * ones, units.sizes, None, sides)


def running_sums(values: Floats, bounds: Ints, in_place: bool = False) -> Floats:
    """Return cumulative sums down the first axis, begun anew at each bound."""
    sums = np.array(values.reshape(len(values), -1), order="C", copy=None if in_place else True)
    kernels.running_sums(sums, bounds)
    return sums.reshape(values.shape)
