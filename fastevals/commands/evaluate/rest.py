"""Each slice's rest, assessed without resampling the whole log once for every slice.

The values are exact. A slice that holds much of the log has its rest resampled. Any other rest is
most of the log, and borrows the whole log's interval, widened for the rows that it lacks.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints, zeros
from fastevals.cells.accumulators import Accumulator, Adder, FewSums, Formula, Totals, scatterer
from fastevals.cells.cells import Cells, cut_blocks
from fastevals.cells.confusion import CONFUSION
from fastevals.cells.design import Design
from fastevals.cells.priors import DIRICHLET_UP_TO
from fastevals.cells.statistic import Statistic
from fastevals.count.slices import Slices
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.intervals.sampler import Sampler
from fastevals.intervals.scheduling import Assessed, assess_all
from fastevals.intervals.status import Status
from fastevals.metrics import Metric
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner

_RESAMPLES, _A_TASK = 512, 256  # which settle a correlation to 2% of an interval's width
_FLOATS = 1 << 21  # of draws and states at a time

_MUCH = 0.3  # of any sum; below it, borrowing widens a difference's interval by at most 6%
_SALT = np.uint64(0x589965CC75374CC3)  # so that a rest is not drawn as its slice is


class RestOfLog(Accumulator):
    """An accumulator that reads each slice as the rest of the log. Slice 0 stays the whole log."""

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
        """Return each slice's largest share of any observed sum.

        Sums of both signs have no shares.
        """
        own = state.reshape(self._whole.sums, self.slices)
        own = own[(own >= 0).all(axis=1) & (own[:, 0] > 0)]
        return np.asarray((own / own[:, :1]).max(axis=0, initial=0))


class Covariation(NamedTuple):
    """How each slice's value and its reference's vary together, by class and slice."""

    correlation: Floats
    reference_spread: Floats  # its standard deviation


def covariation(
    sample: Sample, references: Ints | None, runner: Runner
) -> dict[Metric, Covariation]:
    """Return how each slice's value varies with its reference's, from joint resamples.

    `references` holds the slice that each is compared with, or is None for their rests.
    """
    runs = [range(start, start + _A_TASK) for start in range(0, _RESAMPLES, _A_TASK)]
    found = list(runner.map("Pairing clusters", _moments, [(sample, references, r) for r in runs]))
    return {
        metric: _covariation(np.sum([each[metric] for each in found], 0))
        for metric in sample.metrics
    }


@np.errstate(all="ignore")
def _moments(task: tuple[Sample, Ints | None, range]) -> dict[Metric, Array]:
    """Return the count, sums, squares and product of both sides' resampled deviations."""
    sample, references, resamples = replace(task[0]), *task[1:]
    cells, accumulators = sample.cells, sample.accumulators[:1]
    if references is None:
        accumulators.append(RestOfLog(cells, sample.statistic, sample.design, sample.metrics))
    assert cells.cluster is not None
    unit_of_cell = cells.cluster.astype(np.int64)
    adders = [each.adder(cells, unit_of_cell, cells.mass) for each in accumulators]

    def values(counts: Array) -> dict[Metric, Floats]:
        totals = []
        for accumulator, add in zip(accumulators, adders, strict=True):
            add(counts, state := zeros(accumulator.rows, counts.shape[1]))
            totals.append(accumulator.read(state))
        found = {}
        for metric in sample.metrics:
            own, *rest = (measure(metric, [each]) for each in totals)
            found[metric] = np.stack([own, rest[0] if rest else own[:, references]])
        return found

    clusters = int(unit_of_cell.max()) + 1
    is_smooth = np.array([clusters <= DIRICHLET_UP_TO])
    sampler = Sampler(
        np.ones(clusters), np.array([0, clusters]), sample.keys[:1], is_smooth, totals_vary=False
    )
    room = _FLOATS // (clusters + sum(each.rows for each in accumulators))
    width = int(np.clip(1 << room.bit_length() >> 1, 8, len(resamples)))
    estimates, moments = values(np.ones((clusters, 1))), dict.fromkeys(sample.metrics, np.zeros(1))
    for first in resamples[::width]:
        counts = sampler.draw(first, np.full((1, width), float(clusters)))
        for metric, drawn in values(counts).items():
            moved = drawn - estimates[metric]
            is_defined = np.isfinite(moved).all(axis=0)
            x, y = np.where(is_defined, moved, 0)
            terms = is_defined, x, y, x * x, y * y, x * y
            moments[metric] = moments[metric] + np.array([term.sum(axis=-1) for term in terms])
    return moments


@np.errstate(all="ignore")
def _covariation(moments: Array) -> Covariation:
    x, y, xx, yy, xy = moments[1:] / moments[0]
    own, other = np.sqrt(xx - x * x), np.sqrt(yy - y * y)
    correlation = np.nan_to_num((xy - x * y) / (own * other), posinf=0, neginf=0)
    return Covariation(correlation.clip(-1, 1), other)


def assess_rests(
    sample: Sample,
    own: Assessed,
    slices: Slices,
    has_rest: Bools,
    shared: dict[Metric, Covariation] | None,
    runner: Runner,
) -> Assessed:
    accumulator = RestOfLog(sample.cells, sample.statistic, sample.design, sample.metrics)
    state = np.zeros((accumulator.rows, 1))
    for block in cut_blocks(sample.cells, 1 << 16):
        accumulator.adder(block, np.arange(len(block)), block.mass)(np.ones((len(block), 1)), state)
    mass, totals = sample.cells.total(lambda block: block.mass), accumulator.read(state)
    shares = np.maximum(accumulator.shares(state), mass / max(mass[0], 1e-300))

    rests = {}
    for metric in sample.metrics:
        with np.errstate(all="ignore"):
            # The whole's variance is at least the rest's times the square of the rest's share.
            widening = 1 / (1 - np.minimum(shares, _MUCH))
            if shared:
                spread = shared[metric].reference_spread
                widening = np.where(spread[:, :1] > 0, spread / spread[:, :1], widening)
        value = measure(metric, [totals])[..., 0]
        rests[metric] = _borrowed(own[metric], value, widening, metric)

    for number in np.flatnonzero(has_rest & (shares > _MUCH)).tolist():
        cells = _cells_of_rest(sample, slices.bounds, number)
        (found,) = assess_all(
            [Held(replace(sample, cells=cells, keys=sample.keys[[number]] ^ _SALT))], runner
        )
        for metric, assessment in found.items():
            for name, values in vars(rests[metric]).items():
                values[:, number] = getattr(assessment, name)[:, 0]
    return rests


def _borrowed(own: Assessment, value: Floats, widening: Floats, metric: Metric) -> Assessment:
    whole = Assessment(*(np.repeat(x[:, :1], value.shape[1], axis=1) for x in vars(own).values()))
    lower, upper = (
        np.clip(value + widening * (end - whole.value), *metric.bounds)
        for end in (whole.lower, whole.upper)
    )
    status = whole.status | Status.UNDEFINED.where(np.isnan(value))
    return replace(whole, value=value, lower=lower, upper=upper, status=status)


def _cells_of_rest(sample: Sample, slicings: Ints, number: int) -> Cells:
    """Return the cells of the other slices in a slice's slicing, as one slice."""
    after, bounds = np.searchsorted(slicings, number, side="right"), sample.cells.bounds
    first, begin, end, last = bounds[[slicings[after - 1], number, number + 1, slicings[after]]]
    cells = Cells.concat([sample.cells[first:begin], sample.cells[end:last]])
    cells = replace(cells, slice=np.zeros_like(cells.slice))
    if cells.cluster is not None:
        return cells[np.argsort(cells.cluster, kind="stable")]
    # A confusion matrix has the same few cells in every slice.
    return cells.condensed() if sample.statistic is CONFUSION else cells
