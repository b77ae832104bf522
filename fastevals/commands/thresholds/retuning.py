"""Resampling a search for thresholds: its optimism, and an interval at each candidate."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints, run_starts, summed
from fastevals.cells.cells import Cells
from fastevals.cells.design import Design, effective_size
from fastevals.commands.thresholds.candidates import (
    AT_ONCE,
    NONE,
    AlertSums,
    CandidateThresholds,
    Goal,
    Margins,
)
from fastevals.intervals.bootstrap import Bootstrap
from fastevals.intervals.days import DayVariance, DesignEffect, widened
from fastevals.intervals.replicates import Replicates
from fastevals.intervals.tails import Ends
from fastevals.metrics import Metric
from fastevals.metrics.rules import Rule
from fastevals.runtime.caching import cached_property

MOST_KEPT = 10_000  # resamples that an interval reads; the optimism reads all


def resamples_for_rules(risks: int, design: Design) -> int:
    """Return how many resamples put ten beyond the end of each rule's interval."""
    return math.ceil(10 * risks / design.tail - 1e-6)


class Retuned(NamedTuple):
    # By slice and resample: how much better the resample's own best does there than on the log.
    optimism: Floats
    kept: AlertSums


@dataclass(frozen=True)
class Retuning:
    """The search repeated in every resample, for slices with few or binned candidates."""

    cells: Cells
    keys: Array
    goal: Goal
    design: Design
    threads: int
    days: Mapping[Metric, DayVariance]  # at each candidate; empty for a log without times

    @cached_property
    def candidates(self) -> CandidateThresholds:
        return CandidateThresholds(self.cells, self.goal)

    @cached_property
    def _observed(self) -> AlertSums:
        return self.candidates.parted(self.candidates.observed(self.cells))

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cells, [self.candidates], self.keys, self.design.stratify)

    def retune(self, is_threshold: Bools, margins: Margins, kept: Ints) -> Retuned:
        """Choose anew in each resample, and keep the sums at some candidates."""
        goal, candidates = self.goal, self.candidates
        on_log = goal.sign * self._observed.value(goal.objective)[:, 0]

        def run(resamples: range, kept: Ints) -> list[Floats]:
            def read(states: list[Floats]) -> tuple[Floats, ...]:
                parted = candidates.parted(np.array(candidates.running(*states)))
                values = {metric: parted.value(metric) for metric in goal.metrics}
                merit = goal.sign * values[goal.objective]
                is_allowed = is_threshold[:, None] & goal.is_met(values.__getitem__, margins)
                best = candidates.best(merit, is_allowed)
                gaps = np.take_along_axis(merit, best, axis=0) - on_log[best]
                optimism = np.where(best == NONE, np.nan, gaps)
                return optimism, parted.above[:, kept], parted.below[:, kept]

            batches = self._bootstrap.resampled(resamples, read, threads=self.threads)
            return [np.concatenate(each, axis=-1) for each in zip(*batches, strict=True)]

        resamples = range(self.design.resamples)
        optimism, above, below = run(resamples[:MOST_KEPT], kept)
        if rest := resamples[MOST_KEPT:]:
            optimism = np.hstack([optimism, run(rest, kept[:0])[0]])
        return Retuned(optimism, AlertSums(above, below, candidates.terms))

    def margins(self) -> Margins:
        """Return how far each rule's metric lies from the worse end of its interval."""
        needed = min(resamples_for_rules(self.goal.risks, self.design), MOST_KEPT)
        design = replace(self.design, resamples=max(self.design.resamples, needed))
        every = np.arange(len(self.candidates))
        drawn = replace(self, design=design).retune(np.zeros(len(every), np.bool_), {}, every).kept
        margins = {}
        for rule in self.goal.rules:
            ends = self.interval(rule.metric, drawn, every, self._tails(rule, drawn))
            margins[rule] = ends[int(not rule.is_floor), :, None] - self._observed.value(
                rule.metric
            )
        return margins

    def _tails(self, rule: Rule, drawn: AlertSums) -> Floats:
        """Return, for each candidate, the chance with which it may pass the rule by luck.

        The rules share the risk, and a candidate gets half of its rule's share at most. Every
        candidate near the bound is a further try, so the resamples show how lucky the luckiest of
        those is, and the chance falls until they all together keep within the share.
        """
        from scipy.special import ndtr, ndtri

        tail, candidates = self.design.tail / self.goal.risks, self.candidates
        observed = self._observed.value(rule.metric)
        luckiest = np.zeros((candidates.slices, drawn.above.shape[2]))
        for span, some in _in_pieces(drawn):
            luck = np.nan_to_num(some.value(rule.metric) - observed[span])
            spread = np.sqrt((luck**2).mean(axis=1, keepdims=True))
            is_near = np.abs(observed[span] - rule.bound) < -ndtri(tail) * spread
            z = is_near * luck / np.maximum(spread, 1e-300) * (1 if rule.is_floor else -1)
            slices = candidates.slice_of(np.arange(span.start, span.start + len(z)))
            starts = run_starts(slices)
            own = slices[starts]
            luckiest[own] = np.maximum(luckiest[own], np.maximum.reduceat(z, starts))
        tails = np.minimum(ndtr(-np.quantile(luckiest, 1 - 2 * tail, axis=1)), tail)
        return np.repeat(tails, np.diff(candidates.bounds))

    def interval(
        self, metric: Metric, drawn: AlertSums, candidates: Ints, tail: Floats | float
    ) -> Floats:
        """Return the lower and the upper ends, from the resampled sums at some candidates.

        A resample cannot hold an outcome that the log lacks. So each is read twice, with one more
        row of each class that is judged wrongly, and then rightly. The worse reading serves the
        lower end, and the better the upper. For a proportion this is close to Clopper and Pearson.
        """
        ends, value = np.empty((2, len(candidates))), self._observed.value(metric)[candidates, 0]
        tails = np.broadcast_to(tail, len(candidates))
        draws = np.random.default_rng(self.design.seed).exponential(size=(drawn.above.shape[2], 2))
        for span, some in _in_pieces(drawn):
            slices = self.candidates.slice_of(candidates[span])
            can_alert = (candidates[span] > self.candidates.starts[slices])[:, None]
            negative, positive = self._pseudo_rows[:, :, slices, None] * draws.T[:, None, None]
            readings = [
                AlertSums(some.above + can_alert * alert, some.below + quiet, some.terms).value(
                    metric
                )
                for alert, quiet in ((negative, positive), (positive, negative))
            ]
            ends[0, span] = Replicates([np.fmin(*readings)]).quantile(tails[span])[0]
            ends[1, span] = Replicates([np.fmax(*readings)]).quantile(1 - tails[span])[0]
        found = Ends(value, np.minimum(ends[0], value), np.maximum(ends[1], value))
        if self.design.is_clustered:  # resamples of a few clusters understate their spread
            freedom = np.maximum(self._clusters[self.candidates.slice_of(candidates)] - 1, 1)
            effect = DesignEffect(1 + 1 / freedom, freedom)
            found = widened(found, effect.widening(tails), metric.bounds)
        if self.days:
            days = DayVariance(*(each[candidates] for each in self.days[metric]))
            effect = DesignEffect.of_interval(days, found, tails)
            found = widened(found, effect.widening(tails), metric.bounds)
        return np.array(found[1:])

    @cached_property
    def _clusters(self) -> Floats:
        return effective_size(self.cells, 1, lambda block: np.zeros(len(block))).units

    @cached_property
    def _pseudo_rows(self) -> Floats:
        """The pseudo-rows by class, sum and slice.

        Each is as large as the row that a random part of that sum lies in.
        """
        cells = self.cells
        groups = cells.actual.astype(np.int64) * cells.slices + cells.slice
        rows = []
        for addend in self.candidates.addends(cells):
            each = cells.weight * addend
            size = cells.count * np.abs(each)
            top, bottom = (summed(groups, x, 2 * cells.slices) for x in (size * each, size))
            rows.append((top / np.maximum(bottom, 1e-300)).reshape(2, -1))
        pseudo_rows = np.stack(rows, axis=1)
        # A class that the slice lacks weighs as the other does.
        negative, positive = pseudo_rows[0, 1], pseudo_rows[1, 0]
        negative[:], positive[:] = np.where(
            [negative, positive], [negative, positive], [positive, negative]
        )
        return pseudo_rows

    def reach(self, retuned: Retuned, candidates: Ints) -> Floats:
        """Return how far chance alone could put each kept candidate behind the best of the log."""
        objective, reach = self.goal.objective, np.empty(len(candidates))
        on_log = self._observed.value(objective)[candidates]
        for span, some in _in_pieces(retuned.kept):
            luck = self.goal.sign * (some.value(objective) - on_log[span])
            of_best = retuned.optimism[self.candidates.slice_of(candidates[span]), :MOST_KEPT]
            reach[span] = Replicates([of_best - luck]).quantile(self.design.confidence)[0]
        return reach


def _in_pieces(drawn: AlertSums) -> Iterator[tuple[slice, AlertSums]]:
    _, candidates, resamples = drawn.above.shape
    step = max(1, AT_ONCE // resamples)
    for start in range(0, candidates, step):
        span = slice(start, start + step)
        yield span, AlertSums(drawn.above[:, span], drawn.below[:, span], drawn.terms)
