"""A batch of slices, and the values of some metrics on it: observed, resampled and jackknifed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from fastevals.arrays import Array, Floats, run_starts, tally
from fastevals.cells.accumulators import Accumulator, Entries, FewSums, Totals, unit_sums
from fastevals.cells.binning import anchors_of, binned, coarsened
from fastevals.cells.cells import Cells, cut_blocks
from fastevals.cells.curve import CurvePoints
from fastevals.cells.design import Design, EffectiveSize, effective_size
from fastevals.cells.priors import Prior, PseudoRows
from fastevals.cells.statistic import Statistic
from fastevals.cells.summary import AT_ONCE, KEPT, MOST_SUMS, Summary, most_cells
from fastevals.cells.sums import IS_SUMMARY
from fastevals.intervals.bootstrap import Bootstrap
from fastevals.intervals.jackknife import Influence, jackknife
from fastevals.intervals.replicates import measure
from fastevals.kernels.rank_bins import BINS_A_STEP
from fastevals.metrics import Metric
from fastevals.runtime.caching import cached_property

# What tables call the models of bounded size. `Sample.approximation` is an index into them.
APPROXIMATIONS = ("summarized", "binned")
EXACT = -1


def summarized(
    cells: Cells, sides: Sequence[tuple[FewSums, Floats]], metrics: Sequence[Metric], design: Design
) -> Cells:
    """Return a bounded summary of the cells, with one for each large class.

    `sides` are accumulators with their observed states.
    """
    accumulators, gradients = [each for each, _ in sides], _gradients(sides, metrics)
    classes = 0 if design.is_clustered else design.classes
    sizes = tally(cells.actual, classes) if classes else [_units(cells)]
    large = (group for group, size in enumerate(sizes) if size > most_cells(classes))
    summaries, kept = {group: Summary(gradients) for group in large}, []
    for block in cut_blocks(cells, AT_ONCE * max(len(summaries) // 2, 1)):
        if not classes and summaries:
            summaries[0].add(unit_sums(block, accumulators))
            continue
        is_kept = np.ones(len(block), np.bool_)
        for group, summary in summaries.items():
            if len(rows := np.flatnonzero(block.actual == group)):
                summary.add(unit_sums(block[rows], accumulators))
                is_kept[rows] = False
        if is_kept.any():
            kept.append(unit_sums(block[is_kept], accumulators))
    return Cells.concat(kept + [summary.cells(0, group) for group, summary in summaries.items()])


def _units(cells: Cells) -> int:
    return len(cells) if cells.cluster is None else len(run_starts(cells.cluster))


def _gradients(sides: Sequence[tuple[FewSums, Floats]], metrics: Sequence[Metric]) -> Floats:
    """Return the gradient of each metric and class by each sum.

    They only rank the units, so finite differences will do.
    """
    found = []
    for sign, (accumulator, state) in zip((1, -1), sides, strict=False):
        steps = 1e-6 * np.abs(state) + 1e-300
        moved = state[:, :, None] + np.hstack([0 * steps, np.diagflat(steps)])[:, None]
        with np.errstate(all="ignore"):
            totals = accumulator.totals(moved)
            values = np.concatenate([measure(metric, [totals])[:, 0] for metric in metrics])
            slopes = sign * (values[:, 1:] - values[:, :1]) / steps.T
        found.append(np.nan_to_num(slopes, posinf=0, neginf=0))
    return np.hstack(found)


class Linear(FewSums):
    """An accumulator that reads a summary's cells, and gives the exact accumulator's estimate."""

    def __init__(self, cells: Cells, side: int, exact: FewSums, observed: Floats) -> None:
        super().__init__(cells, side)
        self.sums = self.rows = exact.sums
        self._exact, self._observed = exact, observed[:, :, None]
        self._own = self.observed(cells)[:, None, None]

    def gradient(self, cells: Cells) -> Entries:
        side = cells.sides[self._side]
        sums = side["sums"].T if "sums" in side else self._exact.dense_gradient(cells)  # a prior's
        return np.arange(self.sums)[:, None], np.ascontiguousarray(sums)

    def totals(self, sums: Floats) -> Totals:
        change = sums - self._own
        missed = self._exact.second_order(change, self._observed)
        return self._exact.totals(self._observed + change + missed)


class Smoothing(Enum):
    """Which pseudo-rows are drawn beside the real ones."""

    NONE = auto()
    SHARED = auto()
    EACH_CLASS = auto()


@dataclass(frozen=True)
class Sample:
    """The cells of a batch of slices, with the metrics to estimate from them.

    Values have three axes: the class (one, unless per class), the slice and the resample.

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

    def copy(self) -> "Sample":
        """Return a copy that shares only the cached `size`, so what it caches ends with it."""
        fresh = replace(self)
        vars(fresh).update({name: vars(self)[name] for name in ["size"] if name in vars(self)})
        return fresh

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cells, self.accumulators, self.keys, self.design.stratify)

    @cached_property
    def states(self) -> list[Floats]:
        if sums := self._few_sums if self.is_large else []:
            return [accumulator.observed(self.cells)[:, None] for accumulator in sums]
        return self._bootstrap.observed()

    @property
    def _few_sums(self) -> list[FewSums]:
        return [each for each in self.accumulators if isinstance(each, FewSums)]

    @cached_property
    def is_large(self) -> bool:
        """Whether a model of bounded size is resampled in its place. Values stay exact."""
        cells, design = self.cells, self.design
        is_long = cells.slices == 1 and len(cells) > most_cells(1)
        if not is_long or design.interval != "auto" or not (design.resamples or self.is_paired):
            return False
        if not (sums := self._few_sums):
            return int(np.max(cells.sides[0].get("rank_bins", 0))) > BINS_A_STEP * KEPT
        values = sum(
            design.classes if m.per_class and not design.is_binary else 1 for m in self.metrics
        )
        is_few = max(values, len(sums) * sums[0].sums) <= MOST_SUMS
        return is_few and sums[0].is_nearly_linear(self.size)

    @cached_property
    def _stand_in(self) -> "Sample":
        if sides := list(zip(self._few_sums, self.states, strict=False)):
            cells = summarized(self.cells, sides, self.metrics, self.design)
            # Not our own method: the circle would keep both in memory until a collection.
            prior = partial(_prior_of, self.statistic, self.cells, self.design, self.size)
            return _Summarized(cells, self.keys, self.metrics, self.design, prior, sides)
        curves = zip(self.accumulators, self.states, strict=True)
        anchors = [
            anchors_of(each.curve(state), self.metrics)
            for each, state in curves
            if isinstance(each, CurvePoints)
        ]
        cells, _ = binned(self.cells, anchors)
        if self.design.is_weighted and not (self.is_paired or self.design.is_clustered):
            cells = coarsened(cells)
        return _Exact(cells, self.keys, self.metrics, self.design)

    @property
    def approximation(self) -> Array:
        """Which model, if any, is resampled in place of each slice's cells."""
        if self.is_large:
            return np.array(APPROXIMATIONS.index("summarized" if self._few_sums else "binned"))
        flags = self.cells.sides[0].get(IS_SUMMARY)
        return np.array(EXACT) if flags is None else np.where(self.cells.highest(flags), 0, EXACT)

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
        return {}

    def influence(self, by_class: bool) -> dict[Metric, Influence]:
        if self.is_large:
            return self._stand_in.influence(by_class)
        if by_class not in self._influence:
            sides = list(zip(self._few_sums, self.states, strict=True))
            estimates = {metric: self.estimate(metric) for metric in self.metrics}
            strata = self.design.classes if by_class else 1
            self._influence[by_class] = jackknife(self.cells, sides, estimates, strata)
        return self._influence[by_class]

    def prior(self, smoothing: Smoothing) -> Prior | None:
        return _prior_of(self.statistic, self.cells, self.design, self.size, smoothing)

    def replicates(
        self, smoothing: Smoothing, metrics: Sequence[Metric], resamples: range, threads: int
    ) -> dict[Metric, Floats]:
        if self.is_large:
            stand_in = self._stand_in
            drawn = stand_in.replicates(smoothing, metrics, resamples, threads)
            shifts = {m: self.estimate(m) - stand_in.estimate(m) for m in metrics}
            return {metric: drawn[metric] + shifts[metric][..., None] for metric in metrics}

        prior = self.prior(smoothing)

        def read(states: list[Floats]) -> list[Floats]:
            totals = self._read(states)
            return [measure(metric, totals) for metric in metrics]

        batches = self._bootstrap.resampled(resamples, read, prior, threads)
        values = (
            np.concatenate(each, axis=-1) if each[1:] else each[0]
            for each in zip(*batches, strict=True)
        )
        return dict(zip(metrics, values, strict=True))


def _prior_of(
    statistic: Statistic, cells: Cells, design: Design, size: EffectiveSize, smoothing: Smoothing
) -> Prior | None:
    if smoothing is Smoothing.NONE or not statistic.prior:
        return None
    return statistic.prior(PseudoRows(cells, design, size, smoothing is Smoothing.EACH_CLASS))


class _Exact(Sample):
    is_large = False


@dataclass(frozen=True)
class _Summarized(_Exact):
    exact_prior: Callable[[Smoothing], Prior | None]
    exact_sides: Sequence[tuple[FewSums, Floats]]

    @cached_property
    def accumulators(self) -> list[Accumulator]:
        return [Linear(self.cells, n, *side) for n, side in enumerate(self.exact_sides)]

    def prior(self, smoothing: Smoothing) -> Prior | None:
        return self.exact_prior(smoothing)
