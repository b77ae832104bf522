"""What an interval method or a test is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells.design import Design, EffectiveSize
from fastevals.intervals.jackknife import Influence
from fastevals.intervals.replicates import Replicates
from fastevals.intervals.sample import Sample, Smoothing
from fastevals.metrics import Metric
from fastevals.runtime.caching import cached_property

Output = TypeVar("Output")
Drawn = Mapping[Smoothing, Mapping[Metric, Floats]]

FEW = 30  # rows of the rarer class, or clusters, below which large-sample methods fail


class ComputedInterval(NamedTuple):
    lower: Floats
    upper: Floats
    std_error: Floats
    variant: Array | int = 0  # an index into its method's `names`


class Significance(NamedTuple):
    statistic: Floats
    p_value: Floats


@dataclass(frozen=True)
class Estimate:
    """The estimates of metrics that share a method, stacked so as to spare NumPy calls."""

    sample: Sample
    metrics: Sequence[Metric]
    drawn: Drawn

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def value(self) -> Floats:
        return np.array([self.sample.estimate(metric) for metric in self.metrics])

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        is_paired = self.sample.is_paired
        ends = np.array([m.difference_bounds if is_paired else m.bounds for m in self.metrics])
        return ends[:, 0, None, None], ends[:, 1, None, None]

    @cached_property
    def replicates(self) -> dict[Smoothing, Replicates]:
        return {
            smoothing: Replicates([values[metric] for metric in self.metrics])
            for smoothing, values in self.drawn.items()
            if self.metrics[0] in values
        }

    @cached_property
    def rows(self) -> EffectiveSize:
        """The size of each class, were the rows not clustered."""
        if not self.design.is_clustered:
            return self.sample.size
        return replace(self.sample, cells=replace(self.sample.cells, cluster=None)).size

    @cached_property
    def freedom(self) -> Floats:
        """One less than the effective number of clusters, and infinite without clusters."""
        if not self.design.is_clustered:
            return np.array(np.inf)
        return np.asarray(self.sample.size.effective.max(axis=0) - 1)

    def influence(self, by_class: bool) -> Influence:
        each = self.sample.influence(by_class)
        return Influence(*np.stack([each[metric] for metric in self.metrics], axis=1))


class Method(ABC, Generic[Output]):
    """An interval or a test. intervals/policy.py lists them, and picks one for `auto`."""

    names: tuple[str, ...]  # what tables call it; the first is its option's value
    scope = ""  # what it is for, if `fits` can be false
    needs_jackknife = False

    def fits(self, metric: Metric) -> bool:
        return True

    def conflict(self, design: Design) -> str | None:
        """Return the option that this method cannot serve, if the design has one."""
        return None

    def smoothing(self, metric: Metric, design: Design) -> Smoothing | None:
        """Return which replicates this method reads, if any."""
        return None

    def doubts(self, estimate: Estimate) -> Array:
        """Return the flags of `Status` that only this method can tell."""
        return np.zeros((), np.uint32)

    @abstractmethod
    def apply(self, estimate: Estimate) -> Output: ...


def conflict_of_formulas(design: Design) -> str | None:
    """Return the option, if any, that breaks a formula's need for independent and equal rows."""
    return "--weight" if design.is_weighted else "--cluster" if design.is_clustered else None
