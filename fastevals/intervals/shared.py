"""Clusters with rows in several slices. Each is drawn once for all, so the slices move together."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Floats, Ints, zeros
from fastevals.cells.priors import DIRICHLET_UP_TO
from fastevals.cells.rest import Rest
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.intervals.sampler import Sampler
from fastevals.metrics import Metric
from fastevals.runtime.runner import Runner

_RESAMPLES, _A_TASK = 512, 256  # which settle a correlation to 2% of an interval's width
_FLOATS = 1 << 21  # of draws and states at a time


class Covariation(NamedTuple):
    """Of each slice's value and its reference's, by class and slice."""

    correlation: Floats
    reference_spread: Floats  # its standard deviation


def covariation(
    sample: Sample, references: Ints | None, runner: Runner
) -> dict[Metric, Covariation]:
    """`references` holds the slice that each is compared with, or is None for their rests."""
    runs = [range(start, start + _A_TASK) for start in range(0, _RESAMPLES, _A_TASK)]
    found = list(runner.map("Pairing clusters", _moments, [(sample, references, r) for r in runs]))
    return {
        metric: _covariation(np.sum([each[metric] for each in found], 0))
        for metric in sample.metrics
    }


@np.errstate(all="ignore")
def _moments(task: tuple[Sample, Ints | None, range]) -> dict[Metric, Array]:
    """The count, sums, squares and product of both sides' deviations from their estimates."""
    sample, references, resamples = replace(task[0]), *task[1:]
    cells, accumulators = sample.cells, sample.accumulators[:1]
    if references is None:
        accumulators.append(Rest(cells, sample.statistic, sample.design, sample.metrics))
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
