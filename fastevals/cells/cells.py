"""Cells: what counting gives, and all that the later steps know of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells.pooling import Columns, condense, height

Side = dict[Any, Array]  # what one model said; a column may have a second axis, for the classes

BLOCK = 8192  # cells that stay in the processor's cache; random streams depend on it

PSEUDO_STEPS = 2  # room below the last step, for the pseudo-rows of a prior


@dataclass(frozen=True)
class Cells:
    """Groups of rows that the metrics cannot tell apart, in an order that the rows alone fix."""

    slice: Array  # ascending
    count: Array
    actual: Array  # the class's number (in a binary task, 1 is positive), or a regression's label
    weight: Array  # of each one row
    cluster: Array | None  # ascending within a slice
    sides: tuple[Side, ...]  # of one model, or of it and its baseline

    def __len__(self) -> int:
        return len(self.slice)

    def __getitem__(self, index: Any) -> "Cells":
        return _combine([self], lambda columns: columns[0][index])

    @property
    def slices(self) -> int:
        return int(self.slice[-1]) + 1

    @property
    def mass(self) -> Floats:
        """The weight of all of a cell's rows."""
        return np.asarray(self.count * self.weight, np.float64)

    def from_slice_zero(self) -> "Cells":
        return replace(self, slice=self.slice - self.slice[0]) if self.slice[0] else self

    def renumbered(self) -> "Cells":
        """Return the cells with their remaining slices numbered from 0."""
        return replace(self, slice=np.unique(self.slice, return_inverse=True)[1])

    def total(self, values: Callable[["Cells"], Array], at_once: int = 1 << 16) -> Floats:
        """Sum some values of the cells for each slice, without holding all the values at once."""
        totals = np.zeros(self.slices)
        for start in range(0, len(self), at_once):
            some = self[start : start + at_once]
            first = int(some.slice[0])
            totals[first : some.slices] += np.bincount(some.slice - first, values(some))
        return totals

    def highest(self, column: Array) -> Ints:
        """Return each slice's largest value in a column of whole numbers."""
        return np.maximum.reduceat(column, self.bounds[:-1]).astype(np.int64)

    @property
    def bounds(self) -> Ints:
        """Where each slice's cells begin, and where the last end."""
        starts = np.searchsorted(self.slice, np.arange(self.slices, dtype=self.slice.dtype))
        return np.append(starts, len(self))

    def condensed(self) -> "Cells":
        """Return the cells in order, with equal cells merged."""
        clusters = {} if self.cluster is None else {"cluster": self.cluster}
        rest = {"actual": self.actual, "weight": self.weight, "count": self.count}
        columns = columns_of({"slice": self.slice, **clusters}, self.sides, rest)
        return cells_of(condense(columns), len(self.sides))

    @staticmethod
    def concat(pieces: Sequence["Cells"]) -> "Cells":
        return _combine(pieces, np.concatenate) if len(pieces) > 1 else pieces[0]


def _combine(pieces: Sequence[Cells], how: Callable[[list[Array]], Array]) -> Cells:
    clusters = [piece.cluster for piece in pieces if piece.cluster is not None]
    return Cells(
        slice=how([piece.slice for piece in pieces]),
        count=how([piece.count for piece in pieces]),
        actual=how([piece.actual for piece in pieces]),
        weight=how([piece.weight for piece in pieces]),
        cluster=how(clusters) if clusters else None,
        sides=tuple(
            {name: how([piece.sides[number][name] for piece in pieces]) for name in side}
            for number, side in enumerate(pieces[0].sides)
        ),
    )


class _SideColumn(NamedTuple):
    side: int
    name: Any
    position: int | None  # where the side's column has a second axis


def columns_of(first: Side, sides: Sequence[Side], rest: Side) -> Columns:
    """Return the cells' columns in sort order: slice and cluster, the models' own, the rest."""
    said = {
        _SideColumn(side, name, position if values.ndim > 1 else None): column
        for side, columns in enumerate(sides)
        for name, values in columns.items()
        for position, column in enumerate(np.atleast_2d(values.T))
    }
    return first | said | rest


def cells_of(columns: Columns, models: int) -> Cells:
    sides: tuple[Side, ...] = tuple({} for _ in range(models))
    own = [key for key in columns if isinstance(key, _SideColumn)]
    for key in own:
        if key.position is None:
            sides[key.side][key.name] = columns[key]
        elif key.position == 0:
            sides[key.side][key.name] = np.array([columns[k] for k in own if k[:2] == key[:2]]).T
    weight = columns.get("weight", np.broadcast_to(1.0, height(columns)))
    count = columns.get("count", np.broadcast_to(np.uint8(1), height(columns)))
    return Cells(columns["slice"], count, columns["actual"], weight, columns.get("cluster"), sides)


def cut_blocks(
    cells: Cells, size: int = BLOCK, may_begin: Callable[[Cells], Bools] | None = None
) -> list[Cells]:
    """Cut the cells into blocks of about `size`, each with whole clusters."""
    starts, candidate = [0], size
    while candidate < len(cells):
        ahead = cells[candidate - 1 : candidate + 64]
        allowed = _begins_unit(ahead)[1:] & (True if may_begin is None else may_begin(ahead))
        if allowed.any():
            starts.append(candidate + int(allowed.argmax()))
        candidate = starts[-1] + size if allowed.any() else candidate + len(allowed)
    return [cells[a:b] for a, b in zip(starts, [*starts[1:], len(cells)], strict=True)]


def _begins_unit(cells: Cells) -> Bools:
    begins = np.ones(len(cells), np.bool_)
    if cells.cluster is not None:
        begins[1:] = (cells.cluster[1:] != cells.cluster[:-1]) | (
            cells.slice[1:] != cells.slice[:-1]
        )
    return begins


class Units(NamedTuple):
    """What the bootstrap draws: a cell's like rows, or a whole cluster."""

    of_cell: Ints
    mass: Floats  # what one draw of its unit gives each cell
    sizes: Floats  # how many rows or clusters each unit stands for
    slice: Array
    actual: Array


def units_of(cells: Cells) -> Units:
    if cells.cluster is None:
        mass, sizes = np.ascontiguousarray(cells.weight), cells.count.astype(np.float64)
        return Units(np.arange(len(cells)), mass, sizes, cells.slice, cells.actual)
    begins = _begins_unit(cells)
    starts, of_cell = np.flatnonzero(begins), begins.astype(np.int64)
    of_cell[:1] = 0
    slices, actual = cells.slice.take(starts), cells.actual.take(starts)
    return Units(of_cell.cumsum(out=of_cell), cells.mass, np.ones(len(starts)), slices, actual)
