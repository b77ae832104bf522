"""Periods that follow one another in time, with like numbers of rows."""

import numpy as np

from fastevals.errors import InputError, counted
from fastevals.splitting.population import Integers, Population


def periods_of(population: Population, periods: int) -> Integers:
    """The period of each row. Every row of a period is strictly earlier than all of the next."""
    rows_before = np.concatenate([[0], np.cumsum(np.bincount(population.time_rank))])
    edges = rows_before[_can_cut_before(population)]
    if (most := len(edges) - 1) < periods:
        found = (
            f"the clusters overlap, leaving {counted(most, 'separate period')}"
            if population.is_clustered
            else f"the data has {counted(most, 'distinct time')}"
        )
        raise InputError(
            f"{counted(periods - 1, 'fold')} forward in time need {periods:,} periods, but "
            f"{found}. Lower --k{', or do not cluster' if population.is_clustered else ''}."
        )
    cuts = edges[_even_cuts(np.diff(edges), periods)]
    return np.searchsorted(cuts, rows_before[population.time_rank], side="right") - 1


def _can_cut_before(population: Population) -> Integers:
    """The times at which no unit is under way, and the one after the last."""
    last_of_unit = np.zeros(population.units, np.int64)
    np.maximum.at(last_of_unit, population.unit, population.time_rank)
    busy_until = np.zeros(population.time_rank.max() + 1, np.int64)
    np.maximum.at(busy_until, population.time_rank, last_of_unit[population.unit])
    ends_all = np.maximum.accumulate(busy_until) == np.arange(len(busy_until))
    return np.flatnonzero(np.concatenate([[True], ends_all]))


def _even_cuts(sizes: Integers, periods: int) -> list[int]:
    """The span that starts each period. A span cannot be cut, and no period is empty."""
    # A span larger than a period's share counts as one share, and the others divide the rest.
    largest = np.sort(sizes)[::-1][:periods]
    rest = sizes.sum() - np.cumsum(largest) + largest
    share = np.min(rest / np.arange(periods, 0, -1))
    capped = np.minimum(sizes, share)
    middles = np.cumsum(capped) - capped / 2

    cuts = [0]
    for period in range(1, periods):
        nearest = int(np.searchsorted(middles, period * share))
        cuts.append(min(max(nearest, cuts[-1] + 1), len(sizes) - periods + period))
    return cuts
