"""Each slice's rest, assessed without resampling the whole log once for every slice.

The values are exact. A slice that holds much of the log has its rest resampled. Any other rest is
most of the log, and borrows the whole log's interval, widened for the rows that it lacks.
"""

from dataclasses import replace

import numpy as np

from fastevals.arrays import Bools, Floats, Ints
from fastevals.cells.cells import Cells, cut_blocks
from fastevals.cells.confusion import CONFUSION
from fastevals.cells.rest import Rest
from fastevals.count.slices import Slices
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.intervals.scheduling import Assessed, assess_all
from fastevals.intervals.shared import Covariation
from fastevals.intervals.status import Status
from fastevals.metrics import Metric
from fastevals.runtime.runner import Runner

_MUCH = 0.3  # of any sum; below it, borrowing widens a difference's interval by at most 6%
_SALT = np.uint64(0x589965CC75374CC3)  # so that a rest is not drawn as its slice is


def assess_rests(
    sample: Sample,
    own: Assessed,
    slices: Slices,
    has_rest: Bools,
    shared: dict[Metric, Covariation] | None,
    runner: Runner,
) -> Assessed:
    accumulator = Rest(sample.cells, sample.statistic, sample.design, sample.metrics)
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
            [replace(sample, cells=cells, keys=sample.keys[[number]] ^ _SALT)], runner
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
    """Those of the other slices of its slicing, as one slice."""
    after, bounds = np.searchsorted(slicings, number, side="right"), sample.cells.bounds
    first, begin, end, last = bounds[[slicings[after - 1], number, number + 1, slicings[after]]]
    cells = Cells.concat([sample.cells[first:begin], sample.cells[end:last]])
    cells = replace(cells, slice=np.zeros_like(cells.slice))
    if cells.cluster is not None:
        return cells[np.argsort(cells.cluster, kind="stable")]
    # A confusion matrix has the same few cells in every slice.
    return cells.condensed() if sample.statistic is CONFUSION else cells
