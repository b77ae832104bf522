"""The rest of a slice, which is all other rows, by subtracting its sums from the whole log's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from fastevals.arrays import Floats, Ints
from fastevals.cells.accumulators import Accumulator, Adder, FewSums, Formula, Totals, scatterer
from fastevals.cells.cells import Cells
from fastevals.cells.design import Design
from fastevals.cells.statistic import Statistic


def subtracts(statistic: Statistic) -> bool:
    """A rank holds only within its own slice."""
    return statistic.needs != "ranks"


class Rest(Accumulator):
    """Slice 0 is the whole log, and reads as itself. Every other slice reads as its rest."""

    def __init__(
        self, cells: Cells, statistic: Statistic, design: Design, metrics: Sequence[Formula]
    ) -> None:
        super().__init__(cells, 0)
        whole = cells[: cells.bounds[1]]
        self._whole = cast(FewSums, statistic.accumulator(whole, 0, design, metrics))
        self.rows = self._whole.sums * self.slices

    def adder(self, block: Cells, unit_of_cell: Ints, mass: Floats) -> Adder:
        # As rows of the whole log, so that terms about a mean all have the same one.
        slots, values = self._whole.gradient(replace(block, slice=np.zeros_like(block.slice)))
        return scatterer(unit_of_cell, slots * self.slices + block.slice, values * mass)

    def read(self, state: Floats) -> Totals:
        own = state.reshape(self._whole.sums, self.slices, -1)
        whole = own[:, :1]
        rest = np.where(np.abs(whole - own) > 1e-13 * np.abs(whole), whole - own, 0)
        rest[:, :1] = whole
        return self._whole.totals(rest)

    def shares(self, state: Floats) -> Floats:
        """Each slice's largest share of any observed sum. Sums of both signs have no shares."""
        own = state.reshape(self._whole.sums, self.slices)
        own = own[(own >= 0).all(axis=1) & (own[:, 0] > 0)]
        return np.asarray((own / own[:, :1]).max(axis=0, initial=0))
