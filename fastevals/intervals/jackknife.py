"""The jackknife, with one value for each unit and not for each row."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats, run_starts
from fastevals.cells.accumulators import FewSums, Totals
from fastevals.cells.cells import Cells, Units, cut_blocks, units_of
from fastevals.intervals.replicates import measure
from fastevals.metrics import Metric

_FLOATS = 1 << 17  # of left-out sums at a time


class Influence(NamedTuple):
    """What the left-out values say of an estimate, for each class and slice."""

    variance: Floats
    acceleration: Floats  # Efron's: a sixth of the estimate's skewness
    freedom: Floats  # the degrees of freedom of the variance, which heavy tails lower
    size: Floats
    lowest: Floats  # the most that one unit lowers the estimate, as a negative number
    highest: Floats


def jackknife(
    cells: Cells,
    sides: Sequence[tuple[FewSums, Floats]],
    estimates: Mapping[Metric, Floats],
    strata: int,
) -> dict[Metric, Influence]:
    """Return each metric's influence, from leaving out one unit at a time.

    `sides` are accumulators with their observed states. Several `strata` are the classes.

    Exact for sums and for the AUC of single rows; to first order for other ranking sums.
    """
    slices, by_class = cells.slices, strata > 1
    powers = {
        metric: np.zeros((5, len(each), slices * strata)) for metric, each in estimates.items()
    }
    extremes = {metric: np.zeros((2, *sums.shape[1:])) for metric, sums in powers.items()}
    for block in cut_blocks(cells, max(1, _FLOATS // sides[0][0].sums)):
        units = units_of(block)
        left_out = [_left_out(*side, block, units) for side in sides]
        groups = units.slice.astype(np.int64) * strata + (units.actual if by_class else 0)
        order = np.argsort(groups, kind="stable") if by_class else slice(None)
        starts = run_starts(groups[order])
        found = groups[order][starts]
        for metric, estimate in estimates.items():
            drop = _for_units(estimate, units) - measure(metric, left_out)[..., 0]
            drop = drop[:, order]
            is_defined = ~np.isnan(drop)
            drop, term = np.where(is_defined, drop, 0), units.sizes[order] * is_defined
            for extreme, how in zip(extremes[metric], (np.minimum, np.maximum), strict=True):
                extreme[:, found] = how(extreme[:, found], how.reduceat(drop, starts, axis=1))
            for power in powers[metric]:
                power[:, found] += np.add.reduceat(term, starts, axis=1)
                term *= drop
    shape = -1, slices, strata
    return {
        metric: _influence(sums.reshape(5, *shape), *extremes[metric].reshape(2, *shape))
        for metric, sums in powers.items()
    }


def _left_out(accumulator: FewSums, state: Floats, block: Cells, units: Units) -> Totals:
    slots, values = accumulator.gradient(block)
    count = len(units.sizes)
    targets = (slots * count + units.of_cell).ravel()
    parts = np.bincount(targets, (values * units.mass).ravel(), accumulator.sums * count)
    totals = _for_units(state.reshape(accumulator.sums, -1), units)
    return accumulator.totals((totals - parts.reshape(accumulator.sums, count))[..., None])


def _for_units(by_slice: Floats, units: Units) -> Floats:
    return by_slice if by_slice.shape[1] == 1 else by_slice[:, units.slice]


def _influence(powers: Floats, lowest: Floats, highest: Floats) -> Influence:
    """Return the influence from the sums of the drops' powers 0 to 4.

    Strata are on the last axis.
    """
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
    acceleration = np.nan_to_num(skewness / 6, posinf=0, neginf=0)
    return Influence(variance, acceleration, freedom, size, lowest.min(-1), highest.max(-1))
