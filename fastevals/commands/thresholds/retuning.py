"""Resampling a search for thresholds: its optimism, and an interval at each candidate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints, summed
from fastevals.cells.cells import Cells
from fastevals.cells.design import Design
from fastevals.commands.thresholds.candidates import (
    AT_ONCE,
    NONE,
    CandidateThresholds,
    Goal,
    Margins,
    Parted,
)
from fastevals.intervals.bootstrap import Bootstrap
from fastevals.intervals.replicates import Replicates
from fastevals.metrics import Metric
from fastevals.runtime.caching import cached_property

MOST_KEPT = 10_000  # resamples that an interval reads; the optimism reads all


class Retuned(NamedTuple):
    # By slice and resample: how much better the resample's own best does there than on the log.
    optimism: Floats
    kept: Parted


@dataclass(frozen=True)
class Retuning:
    """Of a batch of slices whose candidates are few, or have been binned until they are."""

    cells: Cells
    keys: Array
    goal: Goal
    design: Design
    threads: int

    @cached_property
    def candidates(self) -> CandidateThresholds:
        return CandidateThresholds(self.cells, self.goal)

    @cached_property
    def _observed(self) -> Parted:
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
        return Retuned(optimism, Parted(above, below, candidates.terms))

    def margins(self) -> Margins:
        """From each rule's metric to the end of its interval that is nearer to breaking the rule.

        The rules share the risk. Each takes half of its share, as many thresholds are tried.
        """
        every = np.arange(len(self.candidates))
        kept = self.retune(np.zeros(len(every), np.bool_), {}, every).kept
        tail = self.design.tail / self.goal.risks
        return {
            rule: self.interval(rule.metric, kept, every, tail)[0 if rule.is_floor else 1, :, None]
            - self._observed.value(rule.metric)
            for rule in self.goal.rules
        }

    def interval(self, metric: Metric, drawn: Parted, candidates: Ints, tail: float) -> Floats:
        """The lower and the upper ends, from the resampled sums at some candidates.

        A resample cannot hold an outcome that the log lacks. So each is read twice, with one more
        row of each class that is judged wrongly, and then rightly. The worse reading serves the
        lower end, and the better the upper. For a proportion this is close to Clopper and Pearson.
        """
        ends, value = np.empty((2, len(candidates))), self._observed.value(metric)[candidates, 0]
        draws = np.random.default_rng(self.design.seed).exponential(size=(drawn.above.shape[2], 2))
        for span, some in _in_pieces(drawn):
            slices = self.candidates.slice_of(candidates[span])
            can_alert = (candidates[span] > self.candidates.starts[slices])[:, None]
            negative, positive = self._pseudo_rows[:, :, slices, None] * draws.T[:, None, None]
            readings = [
                Parted(some.above + can_alert * alert, some.below + quiet, some.terms).value(metric)
                for alert, quiet in ((negative, positive), (positive, negative))
            ]
            ends[0, span] = Replicates([np.fmin(*readings)]).quantile(tail)[0]
            ends[1, span] = Replicates([np.fmax(*readings)]).quantile(1 - tail)[0]
        return np.array([np.minimum(ends[0], value), np.maximum(ends[1], value)])

    @cached_property
    def _pseudo_rows(self) -> Floats:
        """By class, sum and slice: as large as the row that a random part of that sum lies in."""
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
        """How far chance alone could put each kept candidate behind the best of the log."""
        objective, reach = self.goal.objective, np.empty(len(candidates))
        on_log = self._observed.value(objective)[candidates]
        for span, some in _in_pieces(retuned.kept):
            luck = self.goal.sign * (some.value(objective) - on_log[span])
            of_best = retuned.optimism[self.candidates.slice_of(candidates[span]), :MOST_KEPT]
            reach[span] = Replicates([of_best - luck]).quantile(self.design.confidence)[0]
        return reach


def _in_pieces(drawn: Parted) -> Iterator[tuple[slice, Parted]]:
    _, candidates, resamples = drawn.above.shape
    step = max(1, AT_ONCE // resamples)
    for start in range(0, candidates, step):
        span = slice(start, start + step)
        yield span, Parted(drawn.above[:, span], drawn.below[:, span], drawn.terms)
