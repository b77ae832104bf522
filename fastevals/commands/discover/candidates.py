"""The slices that a search tries: each condition, and each pair of conditions on two columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Bools, Floats, bounds_of, summed
from fastevals.commands.discover.trials import Trials, ones_or
from fastevals.count.audit import Audit
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan
from fastevals.features.binning import Binning, Condition

_PACKED_BINS = 400  # at most, so that a table stays in the cache


_MANY_VALUES = 300
_ANY, _NARROW_ONLY, _NONE = range(3)


def pairing_of(binning: Binning) -> int:
    """Return which other columns this one is paired with. Two of many values have too few rows."""
    return (
        _NONE
        if binning.is_alone
        else _NARROW_ONLY
        if len(binning.conditions) > _MANY_VALUES
        else _ANY
    )


class Candidate(NamedTuple):
    """A slice to try: the rows that meet all its conditions. With none, it is the whole log."""

    binnings: tuple[Binning, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @property
    def sql(self) -> str:
        return " AND ".join(condition.sql for condition in self.conditions) or "TRUE"

    def holds(self, batch: pl.DataFrame) -> Bools:
        holds = np.ones(batch.height, np.bool_)
        for binning, condition in zip(*self, strict=True):
            bins = binning.bins(batch)
            holds &= (bins >= condition.start) & (bins < condition.stop)
        return holds

    def adjoins(self, other: "Candidate") -> bool:
        """Tell whether two candidates differ only in ranges that touch or overlap."""
        features = [[binning.feature for binning in each.binnings] for each in (self, other)]
        return features[0] == features[1] and all(
            map(Condition.adjoins, self.conditions, other.conditions)
        )


@dataclass(frozen=True)
class Candidates:
    """The slices to try: the whole log as 0, then the single conditions, then the pairs."""

    binnings: Sequence[Binning]  # in the order of `pairing_of`

    @cached_property
    def _pairing(self) -> tuple[int, int]:
        """How many features may come first in a pair, and how many may be in one."""
        pairings = list(map(pairing_of, self.binnings))
        return pairings.count(_ANY), len(pairings) - pairings.count(_NONE)

    @cached_property
    def _bounds(self) -> Array:
        """Where each feature's single conditions begin and end among the candidates."""
        return 1 + bounds_of(np.array([len(each.conditions) for each in self.binnings], int))

    def __len__(self) -> int:
        bounds, (firsts, paired) = self._bounds, self._pairing
        return int(
            bounds[-1] + np.diff(bounds)[:firsts] @ (bounds[paired] - bounds[1 : firsts + 1])
        )

    def parents(self) -> Array:
        """Return, on the first axis, each candidate without one or the other of its conditions."""
        bounds, (firsts, paired) = self._bounds, self._pairing
        pairs = [
            np.mgrid[start:stop, stop : bounds[paired]].reshape(2, -1).astype(np.int32)
            for start, stop in pairwise(bounds[: firsts + 1])
        ]
        return np.hstack([np.zeros((2, bounds[-1]), np.int32), *pairs])

    def of(self, number: int, parents: Array) -> Candidate:
        singles = parents[:, number] if parents[0, number] else ([number] if number > 0 else [])
        features = self._bounds.searchsorted(singles, "right") - 1
        binnings = tuple(self.binnings[feature] for feature in features)
        places = zip(binnings, singles - self._bounds[features], strict=True)
        return Candidate(binnings, tuple(binning.conditions[at] for binning, at in places))

    def count(
        self, batch: pl.DataFrame, results: Array, layers: int, shares: Floats | None
    ) -> Floats:
        """Count the trials of each result, on the first axis, in each candidate."""
        bins = [binning.bins(batch) for binning in self.binnings]
        sizes = [binning.size for binning in self.binnings]
        firsts, paired = self._pairing
        starts, packs = bounds_of(np.array(sizes, int)), _packs(bins, sizes[:paired])
        spans = [np.array([c[1:3] for c in each.conditions]).T for each in self.binnings]
        all_spans = np.hstack([np.zeros((2, 0), int), *map(np.add, spans, starts)])
        singles, pairs = [np.bincount(results, shares, layers)[:, None]], []
        for first, size in enumerate(sizes):
            own = np.multiply(results, size, dtype=np.int32) + bins[first]
            tables = [np.bincount(own, shares, layers * size)[None]]
            for pack in (pack for pack in packs if first < min(firsts, pack.features[-1])):
                tables += pack.crossed(own, layers * size, shares, after=first)
            by_bin = np.concatenate(tables).reshape(-1, layers, size)
            by_condition = _in_spans(by_bin.T, spans[first]).T
            singles.append(by_condition[0])
            stop = self._bounds[paired] - 1 if first < firsts else 0
            others = all_spans[:, self._bounds[first + 1] - 1 : stop] - starts[first + 1]
            pairs.append(_in_spans(by_condition[1:], others).transpose(1, 2, 0).reshape(layers, -1))
        return np.hstack(singles + pairs, dtype=np.float64)


class _PackedFeatures(NamedTuple):
    """The bins of a few features as the digits of one number, so that one count serves them all."""

    features: tuple[int, ...]
    sizes: tuple[int, ...]
    numbers: Array

    def crossed(self, own: Array, size: int, shares: Floats | None, after: int) -> list[Array]:
        """Count the trials by one feature's bins, crossed with each later feature's."""
        numbers = self.numbers * np.int32(size) + own
        table = np.bincount(numbers, shares, size * math.prod(self.sizes))
        table, axes = table.reshape(*self.sizes, size), set(range(len(self.sizes)))
        later = (axis for axis, feature in enumerate(self.features) if feature > after)
        return [table.sum(axis=tuple(axes - {axis})) for axis in later]


def _packs(bins: Sequence[Array], sizes: Sequence[int]) -> list[_PackedFeatures]:
    packs: list[_PackedFeatures] = []
    for feature, size in enumerate(sizes):
        has_room = packs and math.prod(packs[-1].sizes) * size <= _PACKED_BINS
        last = packs.pop() if has_room else _PackedFeatures((), (), np.zeros(1, np.uint16))
        numbers = last.numbers * np.uint16(size) + bins[feature]
        packs.append(_PackedFeatures((*last.features, feature), (*last.sizes, size), numbers))
    return packs


def _in_spans(counts: Array, spans: Array) -> Floats:
    """Sum over the first axis, from each start to its stop."""
    below = np.concatenate([np.zeros((1, *counts.shape[1:])), counts]).cumsum(axis=0)
    return np.asarray(below[spans[1]] - below[spans[0]])


@dataclass(frozen=True)
class CandidateScan(Scan[Floats]):
    """A scan that counts each candidate's trials that are in `within` and in none of `without`."""

    plan: Plan
    trials: Trials
    candidates: Candidates
    within: Candidate = Candidate()
    without: Sequence[Candidate] = ()
    stage = "Searching"

    @property
    def columns(self) -> list[str]:
        return _columns(self.plan, self.candidates.binnings)

    def update(self, rows: pl.DataFrame, audit: Audit) -> Floats:
        rows, results = self.trials.of(rows)
        wanted = self.within.holds(rows)
        for other in self.without:
            wanted &= ~other.holds(rows)
        if not wanted.all():
            rows, results = rows.filter(wanted), results[wanted]
        return self.candidates.count(rows, results, self.trials.layers, self.trials.shares(rows))

    def merge(self, states: Sequence[Floats]) -> Floats:
        return np.asarray(sum(states))

    def size(self, state: Floats) -> int:
        return state.size


class Sizes(NamedTuple):
    """The sizes of some slices, which are on the first axis."""

    rows: Floats
    positives: Floats
    trials: Floats
    mass: Floats  # the trials' weight, by result
    units: Floats  # each cluster's weight, or without clusters the one sum of squared weights


@dataclass(frozen=True)
class SizeScan(Scan[Sizes]):
    """A scan that measures the slices that were found, for the report."""

    plan: Plan
    trials: Trials
    slices: Sequence[Candidate]
    stage = "Measuring"

    @property
    def columns(self) -> list[str]:
        return _columns(self.plan, [binning for each in self.slices for binning in each.binnings])

    def update(self, rows: pl.DataFrame, audit: Audit) -> Sizes:
        trials, index = self.trials, self.trials.encoding.clusters
        results, clusters = trials.results(rows), trials.clusters(rows)
        count, weight = ones_or(rows, "count"), ones_or(rows, "weight")
        positives = count * (trials.rows(rows).actual == 1)

        def sizes(holds: Bools) -> tuple[float | Floats, ...]:
            tried = np.flatnonzero(holds & (results >= 0))
            mass = count[tried] * weight[tried]
            units = (
                summed(clusters[tried], mass, len(index or ()))
                if clusters is not None
                else mass @ weight[tried]
            )
            by_result = summed(results[tried], mass, trials.layers)
            return count @ holds, positives @ holds, count[tried].sum(), by_result, units

        found = (sizes(each.holds(rows)) for each in self.slices)
        return Sizes(*map(np.array, zip(*found, strict=True)))

    def merge(self, states: Sequence[Sizes]) -> Sizes:
        return Sizes(*(np.asarray(sum(each)) for each in zip(*states, strict=True)))

    def size(self, state: Sizes) -> int:
        return state.units.size


def _columns(plan: Plan, binnings: Sequence[Binning]) -> list[str]:
    return [*plan.counted_columns, *dict.fromkeys(binning.feature.key for binning in binnings)]
