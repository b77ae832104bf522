"""Cutting rows into blocks that follow one another in time."""

import numpy as np

from fastevals.errors import InputError, counted
from fastevals.splitting.population import Integers, Population


def blocks_in_time(population: Population, blocks: int) -> Integers:
    """The block of each row. Every row of a block is strictly earlier than all of the next."""
    rows_before = np.concatenate([[0], np.cumsum(np.bincount(population.moment))])
    edges = rows_before[_can_cut_before(population)]
    if (periods := len(edges) - 1) < blocks:
        found = (
            f"the clusters overlap, leaving {counted(periods, 'separate period')}"
            if population.is_clustered
            else f"the data has {counted(periods, 'distinct time')}"
        )
        raise InputError(
            f"{counted(blocks - 1, 'fold')} forward in time need {blocks:,} periods, but {found}. "
            f"Lower --k{', or do not cluster' if population.is_clustered else ''}."
        )
    cuts = edges[_even_cuts(np.diff(edges), blocks)]
    return np.searchsorted(cuts, rows_before[population.moment], side="right") - 1


def _can_cut_before(population: Population) -> Integers:
    """The moments at which no unit is under way, and the one after the last."""
    last_of_unit = np.zeros(population.units, np.int64)
    np.maximum.at(last_of_unit, population.unit, population.moment)
    busy_until = np.zeros(population.moment.max() + 1, np.int64)
    np.maximum.at(busy_until, population.moment, last_of_unit[population.unit])
    ends_all = np.maximum.accumulate(busy_until) == np.arange(len(busy_until))
    return np.flatnonzero(np.concatenate([[True], ends_all]))


def _even_cuts(sizes: Integers, blocks: int) -> list[int]:
    """The period with which each block starts, for blocks of like size and none of them empty."""
    # A period larger than a block's share counts as one share, and the others divide the rest.
    largest = np.sort(sizes)[::-1][:blocks]
    rest = sizes.sum() - np.cumsum(largest) + largest
    share = np.min(rest / np.arange(blocks, 0, -1))
    capped = np.minimum(sizes, share)
    middles = np.cumsum(capped) - capped / 2

    cuts = [0]
    for block in range(1, blocks):
        nearest = int(np.searchsorted(middles, block * share))
        cuts.append(min(max(nearest, cuts[-1] + 1), len(sizes) - blocks + block))
    return cuts
