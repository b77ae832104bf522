"""The pseudo-rows of the automatic interval.

A bootstrap can only repeat what it saw: three frauds caught of three give three of three in every
resample. So each class gets a fraction of a row that the model gets right, and of one that it gets
wrong. For a pair of models, these are rows that one gets right and the other wrong.
docs/methods/intervals.md has the coverage that these sizes give.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastevals.arrays import Array, Bools, Floats, summed
from fastevals.cells.cells import Cells, Side
from fastevals.cells.design import Design, EffectiveSize, effective_size

DIRICHLET_UP_TO = 256  # units; with more, whole counts are as smooth and ten times as fast
HALF = 0.5  # Jeffreys' prior for a proportion
_SURE = 0.95  # that a design effect is no larger than is assumed


@dataclass(frozen=True)
class Prior:
    """Pseudo-rows, which stand for what a small sample may have missed. Counts are fractions."""

    cells: Cells
    is_last: Bools  # for each: whether it ranks below every row, and so joins the last block
    is_dirichlet: Bools  # for each slice: whether its real rows are drawn smoothly too


class PseudoRows:
    """Two pseudo-rows for each class of each slice. A statistic says what they hold.

    With `each_class`, every class is judged alone. Otherwise they share two classes' worth.
    """

    def __init__(self, real: Cells, design: Design, size: EffectiveSize, each_class: bool) -> None:
        self.real, self.design, self.size = real, design, size
        is_present = (size.mass > 0) | design.is_binary | each_class
        is_present[0] |= ~is_present.any(axis=0)
        self.slices, self.classes = (np.repeat(index, 2) for index in np.nonzero(is_present.T))
        # By the first model. The second says the opposite.
        self.is_right = np.arange(len(self.slices)) % 2 == 0
        self.is_paired = len(real.sides) == 2
        self._share = 1 if each_class else np.minimum(1, 2 / is_present.sum(axis=0))[self.slices]

    def masses(self, outcome: Callable[[Cells, int], Array]) -> Floats:
        """Return, by class and slice, the weight that fares alike: a row, or a part of a cluster.

        `outcome` says how a side did on each cell. A day's rows are nearly independent, and one
        card's may be copies. This is an upper bound on the design effect, so it grows to a whole
        cluster where few clusters hold an error.
        """
        whole, real = self.size.unit_mass(), self.real
        if real.cluster is None:
            return whole
        from scipy.special import chdtri

        def sums(cells: Cells, values: Array) -> EffectiveSize:
            weighted = replace(cells, weight=cells.weight * values)
            return effective_size(weighted, len(whole), lambda block: block.actual)

        values = outcome(real, 0).astype(np.float64) - (outcome(real, 1) if self.is_paired else 0)
        groups = real.actual.astype(np.int64) * real.slices + real.slice
        means = summed(groups, real.mass * values, whole.size) / self.size.mass.ravel().clip(1e-300)
        deviations = np.round(values - means[groups], 12)
        between, within = sums(real, deviations).squares, sums(real, deviations**2)
        row = summed(groups, real.mass * real.weight, whole.size).reshape(whole.shape)
        row = np.where(row > 0, row / self.size.mass.clip(1e-300), whole)
        alike = np.maximum(between / within.mass.clip(1e-300), row)
        clusters = np.maximum(within.effective, 0.1)
        return np.asarray(np.minimum(alike * clusters / chdtri(clusters, _SURE), whole))

    def prior(
        self,
        said: Callable[["PseudoRows", int, Bools], Side],
        counts: Floats | float = HALF,
        weights: Floats | None = None,
        is_last: Bools | bool = False,
    ) -> Prior:
        """Return the pseudo-rows as cells.

        `said` gives a side's columns, from whether that side is right about each row.
        """
        counts = np.full(len(self.slices), counts) * self._share
        if weights is None:
            weights = self.size.unit_mass()[self.classes, self.slices]
        sides = tuple(said(self, n, self.is_right ^ bool(n)) for n in range(len(self.real.sides)))
        cells, kept = Cells(self.slices, counts, self.classes, weights, None, sides), counts > 0
        return Prior(cells[kept], (is_last & kept)[kept], self.size.units <= DIRICHLET_UP_TO)
