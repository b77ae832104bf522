"""Random partitions of units into sets of given sizes, each stratum in proportion."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.random import RandomState

from fastevals.commands.split.population import Integers, ranks

_PARTNERS = 10  # the sets that each set tries to trade with
_OFFERS = 100  # the kinds that a set offers in one trade
_NOTHING = -1  # the last kind is the empty cluster: to swap for it is to give one away


def equal_sets(strata: Integers, sets: int, random: RandomState) -> Integers:
    """Return the set of each unit.

    The sets differ by one at most, in all and within each stratum.
    """
    return _shuffled_within(np.arange(len(strata)) % sets, strata, random)


def proportional_sets(strata: Integers, shares: Sequence[float], random: RandomState) -> Integers:
    """Return the set of each unit. Each set holds its part of each stratum, rounded up or down."""
    quotas = _quotas(np.bincount(strata), _apportion(len(strata), shares), random)
    return _shuffled_within(_set_numbers(quotas), strata, random)


def _shuffled_within(sets: Integers, strata: Integers, random: RandomState) -> Integers:
    """Give out `sets` in turn: to the first stratum's units in random order, then the next's."""
    shuffled = random.permutation(len(strata))
    set_of = np.empty_like(sets)
    set_of[shuffled[np.argsort(strata[shuffled], kind="stable")]] = sets
    return set_of


def _set_numbers(quotas: Integers) -> Integers:
    """Repeat each set's number as often as `quotas[stratum, set]` says, stratum by stratum."""
    strata, sets = quotas.shape
    return np.repeat(np.tile(np.arange(sets), strata), quotas.ravel())


def _apportion(total: int, shares: Sequence[float]) -> Integers:
    """Return the whole sizes nearest to the shares, none of them 0."""
    ideal = total * np.array(shares) / sum(shares)
    sizes: Integers = np.maximum(ideal.astype(np.int64), 1)
    while surplus := np.sign(sizes.sum() - total):
        can_change = sizes - surplus > 0
        sizes[np.argmax(np.where(can_change, surplus * (sizes - ideal), -np.inf))] -= surplus
    return sizes


def _quotas(strata: Integers, sets: Integers, random: RandomState) -> Integers:
    """Return the whole table nearest to the proportional one that has these row and column sums.

    Rounding each entry alone would miss the sums. Which entries to round up is a transportation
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


def balance(
    set_of: Integers, composition: Integers, shares: Sequence[float], random: RandomState
) -> Integers:
    """Even out a partition of clusters, given the rows of each class in each cluster.

    The best partition is NP-hard to find, and placing the largest cluster first would give the
    same one in every repeat. So two sets pass or swap clusters while that brings them nearer their
    shares. Clusters with equal counts are one *kind*, and the work follows the kinds. It is done
    in integers, so that no machine rounds it differently.
    """
    kind = ranks(pl.DataFrame(composition, orient="row").to_struct()).to_numpy()
    sets = _Sets(set_of, kind, composition, shares)
    while sum(sets.improve(number, random) for number in range(len(shares))):
        pass
    return _shuffled_within(_set_numbers(sets.held[:, :_NOTHING].T), kind, random)


class _Sets:
    """The sets of a partition while it is evened out.

    The cost is chi-squared: each set's squared excess, in all and per class, over that total.
    """

    def __init__(
        self, set_of: Integers, kind: Integers, composition: Integers, shares: Sequence[float]
    ) -> None:
        by_class = np.zeros((kind.max() + 2, composition.shape[1]), np.int64)
        by_class[kind] = composition
        self.rows = np.column_stack([by_class, by_class.sum(axis=1)])  # [kind, class or all]
        self.held = np.zeros((len(shares), len(by_class)), np.int64)  # [set, kind]
        np.add.at(self.held, (set_of, kind), 1)

        sizes = self.held @ self.rows
        totals = sizes.sum(axis=0)
        self.excess = sizes - np.rint(np.outer(shares, totals)).astype(np.int64)
        self.weights = totals[-1] // totals
        self.held[:, _NOTHING] = len(set_of)

    def improve(self, one: int, random: RandomState) -> bool:
        """Trade with the sets that differ most from this one, and tell if that helped."""
        distance = (self.excess - self.excess[one]) ** 2 @ self.weights
        partners = np.argsort(-distance, kind="stable")[:_PARTNERS]
        return sum(self._trade(one, other, random) for other in partners if distance[other]) > 0

    def _trade(self, one: int, other: int, random: RandomState) -> bool:
        """Make the best swap of kinds between two sets, as often as it pays."""
        ours, theirs = self._offers(one, other, random), self._offers(other, one, random)
        given, taken = self.rows[ours], self.rows[theirs]
        # Passing d rows lowers the cost by twice pull - drag = d . (gap - d), d = given - taken.
        gap = (self.excess[one] - self.excess[other]) * self.weights
        pull = np.subtract.outer(given @ gap, taken @ gap)
        drag = np.add.outer(given**2 @ self.weights, taken**2 @ self.weights)
        drag -= 2 * (given * self.weights) @ taken.T
        best = np.unravel_index(np.argmax(pull - drag), pull.shape)
        if pull[best] <= drag[best]:
            return False

        give, take = ours[best[0]], theirs[best[1]]
        wanted = max(1, pull[best] // (2 * drag[best]))
        times = min(wanted, self.held[one, give], self.held[other, take])
        if times > 1 and times in (self._clusters(one), self._clusters(other)):
            times -= 1  # never empty a set
        for kind, source, target in ((give, one, other), (take, other, one)):
            self.held[source, kind] -= times
            self.held[target, kind] += times
            self.excess[source] -= times * self.rows[kind]
            self.excess[target] += times * self.rows[kind]
        return True

    def _offers(self, giver: int, taker: int, random: RandomState) -> Integers:
        kinds = random.permutation(np.flatnonzero(self.held[giver, :_NOTHING]))[:_OFFERS]
        return np.append(kinds, _NOTHING) if self._clusters(taker) > 1 else kinds

    def _clusters(self, number: int) -> int:
        return int(self.held[number, :_NOTHING].sum())
