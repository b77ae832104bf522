"""A batch of slices, and the values of some metrics on it: observed, resampled and jackknifed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells import Cells
from fastevals.metrics import Metric
from fastevals.resampling.bootstrap import Bootstrap
from fastevals.resampling.jackknife import Influence, jackknife
from fastevals.resampling.replicates import measure
from fastevals.statistics.accumulators import Accumulator, FewSums, Totals
from fastevals.statistics.design import Design, EffectiveSize, effective_size
from fastevals.statistics.priors import PseudoRows
from fastevals.statistics.statistic import Statistic


class Smoothing(Enum):
    """Which pseudo-rows are drawn beside the real ones."""

    NONE = auto()
    SHARED = auto()
    EACH_CLASS = auto()


@dataclass(frozen=True)
class Sample:
    """Values have three axes: the class (one, unless per class), the slice and the resample.

    With two sides in the cells, a value is the first model's less the second's.
    """

    cells: Cells
    keys: Array  # of each slice's random streams
    metrics: tuple[Metric, ...]  # of one statistic
    design: Design

    @property
    def statistic(self) -> Statistic:
        return self.metrics[0].statistic

    @property
    def is_paired(self) -> bool:
        return len(self.cells.sides) == 2

    @cached_property
    def accumulators(self) -> list[Accumulator]:
        make, sides = self.statistic.accumulator, range(len(self.cells.sides))
        return [make(self.cells, side, self.design, self.metrics) for side in sides]

    @cached_property
    def size(self) -> EffectiveSize:
        if self.design.classes:
            return effective_size(self.cells, self.design.classes, lambda block: block.actual)
        return effective_size(self.cells, 1, lambda block: np.zeros(len(block)))

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cells, self.accumulators, self.keys, self.design.stratify)

    @cached_property
    def states(self) -> list[Floats]:
        return self._bootstrap.observed()

    @cached_property
    def totals(self) -> list[Totals]:
        return self._read(self.states)

    def _read(self, states: Sequence[Floats]) -> list[Totals]:
        return [
            accumulator.read(state)
            for accumulator, state in zip(self.accumulators, states, strict=True)
        ]

    def estimate(self, metric: Metric) -> Floats:
        return measure(metric, self.totals)[..., 0]

    @cached_property
    def _influence(self) -> dict[bool, dict[Metric, Influence]]:
        return {}  # filled outside the property, whose lock in Python 3.11 would stop other threads

    def influence(self, by_class: bool) -> dict[Metric, Influence]:
        if by_class not in self._influence:
            pairs = zip(self.accumulators, self.states, strict=True)
            sides = [(each, state) for each, state in pairs if isinstance(each, FewSums)]
            estimates = {metric: self.estimate(metric) for metric in self.metrics}
            strata = self.design.classes if by_class else 1
            self._influence[by_class] = jackknife(self.cells, sides, estimates, strata)
        return self._influence[by_class]

    def replicates(
        self, smoothing: Smoothing, metrics: Sequence[Metric], resamples: range, threads: int
    ) -> dict[Metric, Floats]:
        prior = None
        if smoothing is not Smoothing.NONE and self.statistic.prior:
            each_class = smoothing is Smoothing.EACH_CLASS
            prior = self.statistic.prior(PseudoRows(self.cells, self.design, self.size, each_class))

        def read(states: list[Floats]) -> list[Floats]:
            totals = self._read(states)
            return [measure(metric, totals) for metric in metrics]

        batches = self._bootstrap.resampled(resamples, read, prior, threads)
        values = (np.concatenate(pieces, axis=-1) for pieces in zip(*batches, strict=True))
        return dict(zip(metrics, values, strict=True))
