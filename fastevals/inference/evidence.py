"""How much a slice has to go on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastevals.inference.pages import cut_pages, units_of
from fastevals.tallies import Array, Cells, Floats, summed


@dataclass(frozen=True)
class Evidence:
    """Sums over the units of each group and slice, with the groups on the first axis."""

    mass: Floats
    squares: Floats
    units: Floats  # in each slice: its cells, or its clusters

    @cached_property
    def effective(self) -> Floats:
        """Kish's size: so many independent rows of equal weight would tell as much."""
        return np.round(self.mass**2 / np.maximum(self.squares, 1e-300), 6)

    @cached_property
    def rarest(self) -> Floats:
        """The effective size of each slice's smallest group, of those that it has."""
        return np.asarray(np.where(self.mass > 0, self.effective, np.inf).min(axis=0))

    def unit_mass(self, otherwise: Floats | None = None) -> Floats:
        """What one of those rows would weigh. An empty group gets `otherwise`, or its slice's."""
        if otherwise is None:
            otherwise = _ratio(self.squares.sum(axis=0), self.mass.sum(axis=0), np.ones(1))
        return _ratio(self.squares, self.mass, otherwise)


def _ratio(top: Floats, bottom: Floats, otherwise: Floats) -> Floats:
    return np.where(bottom > 0, top / np.maximum(bottom, 1e-300), otherwise)


def evidence_of(cells: Cells, groups: int, group_of: Callable[[Cells], Array]) -> Evidence:
    slices = cells.slices
    (mass, squares), counts = np.zeros((2, groups * slices)), np.zeros(slices)
    for page in cut_pages(cells, 1 << 16):
        units, group = units_of(page), group_of(page).astype(np.int64)
        counts += np.bincount(units.slice, minlength=slices)
        slice_of, sizes, each = units.slice, units.sizes, units.mass
        if page.cluster is not None:  # a cluster's cells in one group move as one
            pairs, pair_of_cell = np.unique(units.of_cell * groups + group, return_inverse=True)
            (unit, group), each = np.divmod(pairs, groups), summed(pair_of_cell, each)
            slice_of, sizes = slice_of[unit], sizes[unit]
        targets, total = group * slices + slice_of, sizes * each
        mass += np.bincount(targets, total, len(mass))
        squares += np.bincount(targets, total * each, len(mass))
    return Evidence(mass.reshape(groups, slices), squares.reshape(groups, slices), counts)
