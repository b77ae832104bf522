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
        """Kish's size: the number of independent rows of equal weight that would tell as much."""
        return np.round(self.mass**2 / np.maximum(self.squares, 1e-300), 6)

    @cached_property
    def rarest(self) -> Floats:
        """The effective size of each slice's smallest group, of those that it has."""
        return np.asarray(np.where(self.mass > 0, self.effective, np.inf).min(axis=0))

    def unit_mass(self, otherwise: Floats | None = None) -> Floats:
        """Return the weight of one effective row.

        An empty group gets `otherwise`, or its slice's.
        """
        if otherwise is None:
            otherwise = _ratio(self.squares.sum(axis=0), self.mass.sum(axis=0), np.ones(1))
        return _ratio(self.squares, self.mass, otherwise)


def _ratio(top: Floats, bottom: Floats, otherwise: Floats) -> Floats:
    return np.where(bottom > 0, top / np.maximum(bottom, 1e-300), otherwise)


def effective_size(cells: Cells, groups: int, group_of: Callable[[Cells], Array]) -> EffectiveSize:
    slices = cells.slices
    mass, squares = np.zeros((2, groups * slices))
    counts = np.diff(cells.bounds) * 1.0 if cells.cluster is None else np.zeros(slices)
    for block in cut_blocks(cells, 1 << 15):
        group, slice_of = group_of(block).astype(np.int64), block.slice
        total, each = block.mass, block.weight
        if block.cluster is not None:  # a cluster's cells in one group move as one
            units = units_of(block)
            counts += np.bincount(units.slice, minlength=slices)
            pairs, total = _pooled(units.of_cell * groups + group, total)
            unit, each = pairs // groups, total
            group, slice_of = pairs - unit * groups, units.slice[unit]
        targets = group * slices + slice_of if slices > 1 else group
        mass += np.bincount(targets, total, len(mass))
        squares += np.bincount(targets, total * each, len(mass))
    return EffectiveSize(mass.reshape(groups, slices), squares.reshape(groups, slices), counts)


def _pooled(keys: Array, values: Floats) -> tuple[Array, Floats]:
    """Return the distinct keys, perhaps with unused ones between them, and the sum of each."""
    if (span := int(keys.max()) + 1) <= 4 * len(keys):
        return np.arange(span), summed(keys, values)
    distinct, numbers = np.unique(keys, return_inverse=True)
    return distinct, summed(numbers, values)
