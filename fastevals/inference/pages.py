"""Cutting a large slice into pages that stay in the processor's cache, and a page into units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastevals.tallies import Array, Bools, Cells, Floats, Ints

PAGE = 8192  # cells; random streams depend on it


def cut_pages(
    cells: Cells, size: int = PAGE, may_begin: Callable[[Cells], Bools] | None = None
) -> list[Cells]:
    """Pages of about `size` cells, each with whole clusters."""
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
    slices = cells.slice[begins]
    return Units(
        np.cumsum(begins) - 1, cells.mass, np.ones(len(slices)), slices, cells.actual[begins]
    )
