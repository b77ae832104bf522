"""Evening out sets of whole clusters.

The best partition is NP-hard to find, and placing the largest cluster first would give the same
one in every repeat. So a random deal is improved: two sets pass or swap clusters while that brings
them nearer their shares. Clusters with equal counts are one *kind*, and the work follows the kinds.
It is done in integers, so that no machine rounds it differently.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.random import RandomState

from fastevals.splitting.dealing import hand_out, places
from fastevals.splitting.population import Integers, ranks

_PARTNERS = 10  # the sets that each set tries to trade with
_OFFERS = 100  # the kinds that a set offers in one trade
_NOTHING = -1  # the last kind is the empty cluster: to swap for it is to give one away


def balance(
    dealt: Integers, composition: Integers, shares: Sequence[float], random: RandomState
) -> Integers:
    """Each cluster's set, given a first deal and the rows of each class in each cluster."""
    kind = ranks(pl.DataFrame(composition, orient="row").to_struct()).to_numpy()
    sets = _Sets(dealt, kind, composition, shares)
    while sum(sets.improve(number, random) for number in range(len(shares))):
        pass
    return hand_out(places(sets.held[:, :_NOTHING].T), kind, random)


class _Sets:
    """The cost is chi-squared: each set's squared excess, in all and per class, over that total."""

    def __init__(
        self, dealt: Integers, kind: Integers, composition: Integers, shares: Sequence[float]
    ) -> None:
        by_class = np.zeros((kind.max() + 2, composition.shape[1]), np.int64)
        by_class[kind] = composition
        self.rows = np.column_stack([by_class, by_class.sum(axis=1)])  # [kind, class or all]
        self.held = np.zeros((len(shares), len(by_class)), np.int64)  # [set, kind]
        np.add.at(self.held, (dealt, kind), 1)

        sizes = self.held @ self.rows
        totals = sizes.sum(axis=0)
        self.excess = sizes - np.rint(np.outer(shares, totals)).astype(np.int64)
        self.weights = totals[-1] // totals
        self.held[:, _NOTHING] = len(dealt)

    def improve(self, one: int, random: RandomState) -> bool:
        """Trade with the sets that differ most from this one. Whether anything was gained."""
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
