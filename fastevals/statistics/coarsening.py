"""Fewer cells in each rank bin, where weights or money make nearly every row a cell of its own.

Cells that add about the same merge at their mean. Every sum stays as it was, and about 2% of each
bin's variance is lost. A row that stands out stays by itself.
"""

from dataclasses import replace

import numpy as np

from fastevals.arrays import Array, Floats, run_starts, summed
from fastevals.cells import Cells, cut_blocks

_CLASSES_A_DEVIATION = 2


def coarsened(cells: Cells) -> Cells:
    """Of one slice and model, without clusters. The columns beside the rank bins must be sums."""
    return Cells.concat([_coarsened(block) for block in cut_blocks(cells, 1 << 17)])


def _coarsened(cells: Cells) -> Cells:
    money = dict(cells.sides[0])
    rank_bins, count = money.pop("rank_bins"), cells.count.astype(np.float64)
    starts = run_starts(rank_bins)
    bins = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(cells)))
    groups = bins
    for addend in (cells.weight, *(cells.weight * each for each in money.values())):
        if (classes := _classes(addend, bins, count)).any():
            groups = np.unique(groups * (classes.max() + 1) + classes, return_inverse=True)[1]

    examples = np.empty(groups.max() + 1, np.int64)
    examples[groups] = np.arange(len(cells))
    rows, mass = summed(groups, count), summed(groups, cells.mass)
    means = {
        name: summed(groups, cells.mass * each) / np.maximum(mass, 1e-300)
        for name, each in money.items()
    }
    side = {"rank_bins": rank_bins[examples], **means}
    return replace(cells[examples], count=rows.astype(np.int64), weight=mass / rows, sides=(side,))


def _classes(values: Floats, bins: Array, count: Floats) -> Array:
    """From 0, by the distance from the bin's mean in its standard deviations."""
    rows = summed(bins, count)
    apart = values - (summed(bins, count * values) / rows)[bins]
    apart /= np.abs(apart).max() or 1  # so that no square overflows
    deviation = np.sqrt(summed(bins, count * apart**2) / rows)[bins]
    classes = np.rint(_CLASSES_A_DEVIATION * apart / np.maximum(deviation, 1e-300))
    return np.asarray(classes - classes.min(), np.int64)
