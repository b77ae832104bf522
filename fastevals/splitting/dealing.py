"""Dealing units at random into sets of given sizes, each stratum in proportion."""

from collections.abc import Sequence

import numpy as np
from numpy.random import RandomState

from fastevals.splitting.population import Integers


def deal_evenly(strata: Integers, sets: int, random: RandomState) -> Integers:
    """The set of each unit. The sets differ by one at most, in all and within each stratum."""
    return hand_out(np.arange(len(strata)) % sets, strata, random)


def deal_shares(strata: Integers, shares: Sequence[float], random: RandomState) -> Integers:
    """The set of each unit. Each set holds its part of each stratum, rounded up or down."""
    quotas = _quotas(np.bincount(strata), apportion(len(strata), shares), random)
    return hand_out(places(quotas), strata, random)


def hand_out(sets: Integers, strata: Integers, random: RandomState) -> Integers:
    """Give out `sets` in turn: to the first stratum's units in random order, then the next's."""
    shuffled = random.permutation(len(strata))
    dealt = np.empty_like(sets)
    dealt[shuffled[np.argsort(strata[shuffled], kind="stable")]] = sets
    return dealt


def places(quotas: Integers) -> Integers:
    """Each set's number as often as `quotas[stratum, set]` says, stratum by stratum."""
    strata, sets = quotas.shape
    return np.repeat(np.tile(np.arange(sets), strata), quotas.ravel())


def apportion(total: int, shares: Sequence[float]) -> Integers:
    """The whole sizes nearest to the shares, none of them 0."""
    ideal = total * np.array(shares) / sum(shares)
    sizes: Integers = np.maximum(ideal.astype(np.int64), 1)
    while surplus := np.sign(sizes.sum() - total):
        can_change = sizes - surplus > 0
        sizes[np.argmax(np.where(can_change, surplus * (sizes - ideal), -np.inf))] -= surplus
    return sizes


def _quotas(strata: Integers, sets: Integers, random: RandomState) -> Integers:
    """The whole table nearest to the proportional one that has these row and column sums.

    Rounding each cell alone would miss the sums. Which cells to round up is a transportation
    problem, and it always has a solution.
    """
    total = strata.sum()
    floors: Integers
    floors, remainders = np.divmod(np.outer(strata, sets), total)
    if not remainders.any():
        return floors

    from scipy import optimize, sparse

    row_sums = sparse.kron(sparse.eye(len(strata)), np.ones((1, len(sets))))
    column_sums = sparse.kron(np.ones((1, len(strata))), sparse.eye(len(sets)))
    short = np.concatenate([strata - floors.sum(axis=1), sets - floors.sum(axis=0)])
    tie_breaks = random.random_sample(floors.size) / 100
    rounded_up = optimize.milp(
        -(remainders.ravel() / total + tie_breaks),
        integrality=1,
        bounds=optimize.Bounds(0, np.sign(remainders).ravel()),
        constraints=optimize.LinearConstraint(sparse.vstack([row_sums, column_sums]), short, short),
        options={"mip_rel_gap": 0},
    ).x
    floors += np.rint(rounded_up).astype(np.int64).reshape(floors.shape)
    return floors
