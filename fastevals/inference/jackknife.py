"""The jackknife, with one value for each unit and not for each row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastevals.inference.layouts import FewSums, Tallies
from fastevals.inference.pages import Units, cut_pages, units_of
from fastevals.inference.sample import Sample, measure
from fastevals.metrics import Metric
from fastevals.tallies import Cells, Floats, run_starts

_FLOATS = 1 << 17  # of left-out sums at a time


class Influence(NamedTuple):
    """What the left-out values say of an estimate, for each class and slice."""

    variance: Floats
    acceleration: Floats  # Efron's: a sixth of the estimate's skewness
    freedom: Floats  # the degrees of freedom of the variance, which heavy tails lower
    size: Floats


def jackknife(
    sample: Sample, metrics: Sequence[Metric], *, by_class: bool
) -> dict[Metric, Influence]:
    """Exact for sums and for the AUC of single rows; to first order for other ranking sums."""
    strata, slices = sample.design.classes if by_class else 1, sample.cells.slices
    layouts = [layout for layout in sample.layouts if isinstance(layout, FewSums)]
    estimates = {metric: sample.estimate(metric) for metric in metrics}
    powers = {r: np.zeros((5, len(estimates[r]), slices * strata)) for r in metrics}

    for page in cut_pages(sample.cells, max(1, _FLOATS // layouts[0].sums)):
        units = units_of(page)
        sides = [
            _left_out(layout, state, page, units)
            for layout, state in zip(layouts, sample.states, strict=True)
        ]
        groups = units.slice.astype(np.int64) * strata + (units.actual if by_class else 0)
        order = np.argsort(groups, kind="stable") if by_class else slice(None)
        starts = run_starts(groups[order])
        found = groups[order][starts]
        for metric in metrics:
            drop = (_for_units(estimates[metric], units) - measure(metric, sides)[..., 0])[:, order]
            is_defined = ~np.isnan(drop)
            drop, term = np.where(is_defined, drop, 0), units.sizes[order] * is_defined
            for power in powers[metric]:
                power[:, found] += np.add.reduceat(term, starts, axis=1)
                term *= drop
    return {r: _influence(sums.reshape(5, -1, slices, strata)) for r, sums in powers.items()}


def _left_out(layout: FewSums, state: Floats, page: Cells, units: Units) -> Tallies:
    slots, values = layout.gradient(page)
    count = len(units.sizes)
    targets = (slots * count + units.of_cell).ravel()
    parts = np.bincount(targets, (values * units.mass).ravel(), layout.sums * count)
    totals = _for_units(state.reshape(layout.sums, -1), units)
    return layout.tallies((totals - parts.reshape(layout.sums, count))[..., None])


def _for_units(by_slice: Floats, units: Units) -> Floats:
    return by_slice if by_slice.shape[1] == 1 else by_slice[:, units.slice]


def _influence(powers: Floats) -> Influence:
    """From the sums of the drops' powers 0 to 4, with the strata on the last axis."""
    n = np.maximum(powers[0], 1)
    mean, square, cube, fourth = powers[1:] / n
    second = np.maximum(square - mean**2, 0)
    third = cube - 3 * mean * square + 2 * mean**3
    fourth = fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
    scale = (n - 1) / n  # a drop times this is the unit's own part in the estimate
    spread, size = (n * second * scale**2).sum(axis=-1), powers[0].sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        skewness = (n * third * scale**3).sum(axis=-1) / spread**1.5
        noise = (n * scale**4 * (fourth - second**2 * (n - 3) / np.maximum(n - 1, 1))).sum(axis=-1)
        freedom = np.fmax(np.fmin(2 * spread**2 / noise, size - 1), 1)
    variance = ((n - 1) * second).sum(axis=-1)
    return Influence(variance, np.nan_to_num(skewness / 6, posinf=0, neginf=0), freedom, size)
