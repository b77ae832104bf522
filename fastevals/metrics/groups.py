"""Metrics of the ranking within one group, such as a query, by trec_eval's conventions.

Tied scores earn their average over all orders, and a group with no positive scores 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastevals.arrays import Array, Floats, Ints, run_starts
from fastevals.cells.values import mean_within
from fastevals.metrics.registry import BINARY, RANK, REGISTRY, Metric, family


@dataclass(frozen=True)
class Rankings:
    """Rows in the order of their group, and within it from the highest score down."""

    group: Ints  # numbered from 0, with none skipped
    score: Floats
    is_positive: Array
    gain: Floats

    @cached_property
    def _starts(self) -> Ints:
        return run_starts(self.group)

    @cached_property
    def rank(self) -> Ints:
        """Each row's place in its group, from 1."""
        return np.arange(1, len(self.group) + 1) - self._starts[self.group]

    @cached_property
    def _ties(self) -> tuple[Ints, Ints]:
        """The first row and the size of each run of equal scores."""
        is_first = self.rank == 1
        is_first[1:] |= self.score[1:] != self.score[:-1]
        (firsts,) = np.nonzero(is_first)
        return firsts, np.diff(firsts, append=len(is_first))

    @cached_property
    def tied(self) -> Ints:
        """For each row, how many share its score."""
        return np.repeat(self._ties[1], self._ties[1])

    @cached_property
    def place_in_tie(self) -> Ints:
        """For each row, how many rows of the same score lie before it."""
        return np.arange(len(self.group)) - np.repeat(*self._ties)

    def expected(self, values: Array) -> Floats:
        """Return the mean value at each place, over all orders of the ties."""
        firsts, sizes = self._ties
        return np.repeat(np.add.reduceat(values, firsts, dtype=np.float64) / sizes, sizes)

    def before(self, values: Array) -> Floats:
        """Return, for each row, the sum over the earlier rows of its group."""
        running = np.cumsum(values) - values
        return np.asarray(running - running[self._starts][self.group])

    def total(self, values: Array) -> Floats:
        return np.add.reduceat(values, self._starts, dtype=np.float64)

    @cached_property
    def first_hit(self) -> Floats:
        """For each place, the chance that the group's first positive lies there."""
        positives = np.rint(self.expected(self.is_positive) * self.tied)
        hit = np.minimum(positives / (self.tied - self.place_in_tie), 1)
        is_past = self.before(hit == 1) > 0
        return np.where(is_past, 0, hit * np.exp(self.before(np.log1p(-hit * (hit < 1)))))


_STATISTIC = replace(mean_within((0, 1)), needs="per")
metric = family("within groups", statistic=_STATISTIC, tasks=BINARY)


@metric()
@metric(parameter=RANK)
def ndcg(rankings: Rankings, k: float = np.inf) -> Floats:
    """The sum of gain / log2(1 + rank), down to rank k if given, over that of the best order.
    The label is the gain."""
    discounts = (rankings.rank <= k) / np.log2(1 + rankings.rank)
    (gaining,) = np.nonzero(rankings.gain)
    groups, gains = rankings.group[gaining], rankings.gain[gaining]
    ranks = np.arange(1, len(groups) + 1) - groups.searchsorted(groups)
    best = gains[np.lexsort((-gains, groups))] * (ranks <= k) / np.log2(1 + ranks)
    earned = rankings.total(rankings.expected(rankings.gain) * discounts)
    return np.asarray(np.nan_to_num(earned / np.bincount(groups, best, len(earned))))


@metric()
def mrr(rankings: Rankings) -> Floats:
    """1 / the rank of the first positive."""
    return rankings.total(rankings.first_hit / rankings.rank)


@metric(parameter=RANK)
def hit_rate(rankings: Rankings, k: int) -> Floats:
    """Whether a positive is among the k highest rows."""
    return rankings.total(rankings.first_hit * (rankings.rank <= k))


def _precision_at(rankings: Rankings, k: int) -> Floats:
    return rankings.total(rankings.expected(rankings.is_positive) * (rankings.rank <= k)) / k


def _average_precision(rankings: Rankings) -> Floats:
    chance, place = rankings.expected(rankings.is_positive), rankings.place_in_tie
    above = rankings.before(rankings.is_positive)[np.arange(len(place)) - place]
    # If this place holds a positive, the tie's other positives share its other places.
    beside = place * (chance * rankings.tied - 1) / np.maximum(rankings.tied - 1, 1)
    precisions = rankings.total(chance * (above + beside + 1) / rankings.rank)
    return np.asarray(np.nan_to_num(precisions / rankings.total(rankings.is_positive)))


_CONVENTIONS: dict[str, Callable[..., Floats]] = {
    "precision@k": _precision_at,
    "average_precision": _average_precision,
}


def of_rankings(metric: Metric) -> Metric | None:
    """Return the metric as a function of `Rankings`, if it has a convention within groups."""
    if metric.statistic.needs == "per":
        return metric
    is_built_in = metric.key in _CONVENTIONS and metric.formula is REGISTRY[metric.key].formula
    return replace(metric, formula=_CONVENTIONS[metric.key]) if is_built_in else None
