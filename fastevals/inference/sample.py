"""A batch of slices, and the values of some metrics on it: observed, resampled and jackknifed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from fastevals.inference.bootstrap import Bootstrap
from fastevals.inference.design import Design
from fastevals.inference.evidence import Evidence, evidence_of
from fastevals.inference.layouts import Layout, Matrix, Tallies, Terms
from fastevals.inference.priors import prior_of
from fastevals.inference.rankings import Areas, Corners
from fastevals.metrics import Metric, Source
from fastevals.tallies import Array, Cells, Floats


class Draw(Enum):
    PLAIN = auto()
    SMOOTHED = auto()
    SMOOTHED_EACH_CLASS = auto()


@dataclass(frozen=True)
class Sample:
    """Values have three axes: the class (one, unless per class), the slice and the resample.

    With two sides in the cells, a value is the first model's less the second's.
    """

    cells: Cells
    keys: Array  # of each slice's random streams
    metrics: tuple[Metric, ...]  # of one source
    design: Design

    @property
    def is_paired(self) -> bool:
        return len(self.cells.sides) == 2

    @cached_property
    def layouts(self) -> list[Layout]:
        return [self._layout(side) for side in range(len(self.cells.sides))]

    def _layout(self, side: int) -> Layout:
        match source := self.metrics[0].source:
            case Source.CONFUSION:
                return Matrix(self.cells, side, self.design)
            case Source.RANKING | Source.ONE_VS_REST | Source.ONE_VS_ONE:
                return Areas(self.cells, side, pairwise=source is Source.ONE_VS_ONE)
            case Source.CURVE:
                return Corners(self.cells, side)
            case _:
                return Terms(self.cells, side, self.design, self.metrics)

    @cached_property
    def evidence(self) -> Evidence:
        if self.design.classes:
            return evidence_of(self.cells, self.design.classes, lambda page: page.actual)
        return evidence_of(self.cells, 1, lambda page: np.zeros(len(page)))

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cells, self.layouts, self.keys, self.design.stratify)

    @cached_property
    def states(self) -> list[Floats]:
        return self._bootstrap.observed()

    @cached_property
    def tallies(self) -> list[Tallies]:
        return self._read(self.states)

    def _read(self, states: Sequence[Floats]) -> list[Tallies]:
        return [layout.read(state) for layout, state in zip(self.layouts, states, strict=True)]

    def estimate(self, metric: Metric) -> Floats:
        return measure(metric, self.tallies)[..., 0]

    def replicates(
        self, draw: Draw, metrics: Sequence[Metric], resamples: range, threads: int
    ) -> dict[Metric, Floats]:
        prior = None
        if draw is not Draw.PLAIN:
            each_class = draw is Draw.SMOOTHED_EACH_CLASS
            prior = prior_of(self.cells, self.design, self.evidence, each_class=each_class)

        def read(states: list[Floats]) -> list[Floats]:
            tallies = self._read(states)
            return [measure(metric, tallies) for metric in metrics]

        stretches = self._bootstrap.resampled(resamples, read, prior, threads)
        values = (np.concatenate(pieces, axis=-1) for pieces in zip(*stretches, strict=True))
        return dict(zip(metrics, values, strict=True))


def measure(metric: Metric, sides: Sequence[Tallies]) -> Floats:
    values = [metric(*tallies(metric)) for tallies in sides]
    value = values[0] if len(values) == 1 else difference(*values)
    return value if value.ndim == 3 else value[None]


def difference(model: Floats, baseline: Floats) -> Floats:
    """Equal models' sums can round apart, and that must not read as a lead."""
    gap = model - baseline
    return np.where(np.abs(gap) <= 1e-14 * np.abs(baseline), 0, gap)
