"""How the rows were drawn, and how many independent ones they are worth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastevals.arrays import Array, Floats, summed
from fastevals.cells.cells import Cells, cut_blocks, units_of
from fastevals.runtime.caching import cached_property


@dataclass(frozen=True)
class Design:
    classes: int  # 0 in a regression
    is_binary: bool
    is_weighted: bool = False
    is_clustered: bool = False
    stratify: bool = False
    resamples: int = 0
    confidence: float = 0.95
    interval: str = "auto"
    test: str | None = None
    seed: int = 0

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and alike, as the textbook formulas assume."""
        return not (self.is_weighted or self.is_clustered)

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2


@dataclass(frozen=True)
class EffectiveSize:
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


def effective_size(cells: Cells, groups: int, group_of: Callable[[Cells], Array]) -> EffectiveSize:
    slices = cells.slices
    (mass, squares), counts = np.zeros((2, groups * slices)), np.zeros(slices)
    for block in cut_blocks(cells, 1 << 16):
        units, group = units_of(block), group_of(block).astype(np.int64)
        counts += np.bincount(units.slice, minlength=slices)
        slice_of, sizes, each = units.slice, units.sizes, units.mass
        if block.cluster is not None:  # a cluster's cells in one group move as one
            pairs, pair_of_cell = np.unique(units.of_cell * groups + group, return_inverse=True)
            (unit, group), each = np.divmod(pairs, groups), summed(pair_of_cell, each)
            slice_of, sizes = slice_of[unit], sizes[unit]
        targets, total = group * slices + slice_of, sizes * each
        mass += np.bincount(targets, total, len(mass))
        squares += np.bincount(targets, total * each, len(mass))
    return EffectiveSize(mass.reshape(groups, slices), squares.reshape(groups, slices), counts)
