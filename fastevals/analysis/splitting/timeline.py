"""Cutting rows into blocks that follow one another in time."""

import numpy as np

from fastevals.analysis.splitting.population import Integers, Population
from fastevals.errors import InputError, counted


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
    cuts = edges[_even_cuts(edges, blocks)]
    return np.searchsorted(cuts, rows_before[population.moment], side="right") - 1


def _can_cut_before(population: Population) -> Integers:
    """The moments at which no unit is under way, and the one after the last."""
    last_of_unit = np.zeros(population.units, np.int64)
    np.maximum.at(last_of_unit, population.unit, population.moment)
    busy_until = np.zeros(population.moment.max() + 1, np.int64)
    np.maximum.at(busy_until, population.moment, last_of_unit[population.unit])
    ends_all = np.maximum.accumulate(busy_until) == np.arange(len(busy_until))
    return np.flatnonzero(np.concatenate([[True], ends_all]))


def _even_cuts(edges: Integers, blocks: int) -> list[int]:
    """Indices into `edges`, both ends included, that part them into blocks of like size."""
    end = len(edges) - 1
    cuts = [0]
    for left in range(blocks, 0, -1):
        start = edges[cuts[-1]]
        cuts.append(_nearest(edges, start + (edges[end] - start) / left, cuts[-1], end - left + 2))

    # A large tie can spoil an early choice, so centre each cut between its neighbours.
    previous = None
    while cuts != previous:
        previous = cuts.copy()
        for i in range(1, blocks):
            before, after = cuts[i - 1], cuts[i + 1]
            middle = (edges[before] + edges[after]) / 2
            centred = _nearest(edges, middle, before, after)
            if abs(edges[centred] - middle) < abs(edges[cuts[i]] - middle):
                cuts[i] = centred
    return cuts


def _nearest(edges: Integers, goal: float, after: int, before: int) -> int:
    """The index of the edge nearest the goal, strictly between two indices."""
    above = int(np.searchsorted(edges, int(np.ceil(goal))))
    nearest = min(above, above - 1, key=lambda index: abs(edges[index] - goal))
    return min(max(nearest, after + 1), before - 1)
