"""What a threshold is chosen for, and what each candidate threshold scores on the log.

The candidates of a batch of slices lie end to end, each slice's from its highest threshold down.
The first of a slice, step 0, raises no alert.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells.accumulators import Term, Totals
from fastevals.cells.cells import Cells, Side, cut_blocks
from fastevals.cells.confusion import Outcomes, binary_totals
from fastevals.cells.curve import RunningTotals
from fastevals.kernels.rank_bins import BINS_A_STEP
from fastevals.metrics import Metric
from fastevals.metrics.rules import Rule

NONE = -1  # in place of a candidate
AT_ONCE = 1 << 15  # values that are worked on together, and stay in the processor's cache

Margins = Mapping[Rule, Floats]  # what to add to a rule's metric at each candidate, for safety


@dataclass(frozen=True)
class Goal:
    objective: Metric
    sign: int  # 1 to maximise, -1 to minimise
    rules: tuple[Rule, ...]
    is_sure: bool = False  # whether the rules must hold with the design's confidence

    @property
    def metrics(self) -> list[Metric]:
        return [self.objective, *(rule.metric for rule in self.rules)]

    @property
    def risks(self) -> int:
        """How many rules share the chance of being broken that the confidence leaves."""
        return len(self.rules) * self.is_sure

    @property
    def spares_false_alarms(self) -> bool:
        """Whether fewer false alarms never hurt, so that the best is at a positive's score."""
        wishes = [self.sign > 0, *(rule.is_floor for rule in self.rules)]
        return all(
            metric.is_monotone and metric.better == ("higher" if wants_more else "lower")
            for metric, wants_more in zip(self.metrics, wishes, strict=True)
        )

    def is_met(self, values: Callable[[Metric], Floats], margins: Margins) -> Bools:
        is_met = ~np.isnan(values(self.objective))
        for rule in self.rules:
            is_met &= rule.is_met_by(values(rule.metric) + margins.get(rule, 0))
        return is_met


class AlertSums(NamedTuple):
    """The sums of the rows with an alert and of the rest, by sum, candidate and resample."""

    above: Floats
    below: Floats
    terms: tuple[Term, ...]

    def totals(self, metric: Any) -> tuple[Any, ...]:
        if metric.terms:
            positions = (2 + 2 * self.terms.index(term) for term in metric.terms)
            return tuple(self.above[position] + self.below[position + 1] for position in positions)
        outcomes = Outcomes(*self.above[:2], *self.below[:2])
        return (outcomes,) if metric.per_class else binary_totals(outcomes)(metric)

    def value(self, metric: Metric) -> Floats:
        return metric(*self.totals(metric))


class CandidateThresholds(RunningTotals):
    """The thresholds that a search tries in each slice.

    Their sums are the positives, the negatives, and each term with an alert and without.
    """

    def __init__(self, cells: Cells, goal: Goal) -> None:
        self.terms = tuple(dict.fromkeys(t for metric in goal.metrics for t in metric.terms))
        super().__init__(cells, side=0, spare_points=0, further=2 * len(self.terms))
        self.starts, self.lasts = self.bounds[:-1], self.bounds[1:] - 1

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def point_of(self, rank_bins: Array) -> Ints:
        return rank_bins.astype(np.int64) // BINS_A_STEP

    def of_cells(self, cells: Cells) -> Ints:
        """Return the first candidate that alerts on each cell."""
        return self.bounds[cells.slice] + self.point_of(cells.sides[0]["rank_bins"])

    def slice_of(self, candidates: Ints) -> Ints:
        return np.searchsorted(self.bounds, candidates, side="right") - 1

    def further(self, side: Side) -> list[Array]:
        amount = side.get("amount")
        alert: Any = {"profit": side.get("alert"), "amount": amount, "caught": amount}
        quiet: Any = {"profit": side.get("quiet"), "amount": amount, "caught": 0}
        return [term.value(rows) for term in self.terms for rows in (alert, quiet)]

    def addends(self, cells: Cells) -> list[Array]:
        """Return what a unit of each cell's weight adds to each sum."""
        return [cells.actual == 1, cells.actual != 1, *self.further(cells.sides[0])]

    @property
    def is_blockwise(self) -> bool:
        return True  # the candidates that are resampled are few

    def read(self, state: Floats) -> Totals:
        return self.parted(np.array(self.running(state))).totals

    def parted(self, running: Floats, candidates: Ints | None = None) -> AlertSums:
        """Return the sums with an alert and without, at some candidates or at all."""
        if candidates is None:
            above, whole = running, np.repeat(running[:, self.lasts], np.diff(self.bounds), axis=1)
        else:
            above = running.take(candidates, axis=1)
            whole = running.take(self.lasts[self.slice_of(candidates)], axis=1)
        return AlertSums(above, np.subtract(whole, above, out=whole), self.terms)

    def observed(self, cells: Cells) -> Floats:
        """Return the running sums of the log itself."""
        state = np.zeros((self.rows // len(self), len(self)))
        for block in cut_blocks(cells, AT_ONCE):
            candidates, mass = self.of_cells(block), block.mass
            for sums, addend in zip(state, self.addends(block), strict=True):
                np.add.at(sums, candidates, mass * addend)
        return np.array(self.running(state.reshape(-1, 1)))

    def values(self, running: Floats, metric: Metric) -> Floats:
        """Return the metric at every candidate, from the sums of the log itself."""
        values = np.empty((len(self), 1))
        for start in range(0, len(self), AT_ONCE):
            some = np.arange(start, min(start + AT_ONCE, len(self)))
            values[start : start + AT_ONCE] = self.parted(running, some).value(metric)
        return values

    def best(self, merit: Floats, is_allowed: Bools) -> Ints:
        """Return, by slice and resample, the highest threshold of those with the most merit."""
        merit = np.where(is_allowed, merit, np.nan)
        rounding = 1e-13 * np.fmax.reduceat(np.abs(merit), self.starts)
        least = np.fmax.reduceat(merit, self.starts) - rounding
        is_best = merit >= np.repeat(least, np.diff(self.bounds), axis=0)
        ranks = np.where(is_best, np.arange(len(self))[:, None], len(self))
        highest = np.minimum.reduceat(ranks, self.starts)
        return np.where(highest < len(self), highest, NONE)

    def outcomes(self, cells: Cells, candidates: Ints) -> Floats:
        """Count the unweighted tp, fp, fn and tn at some ascending candidates."""
        ends = np.union1d(candidates, self.lasts)
        rows = np.zeros((2, len(ends) + 1))
        for block in cut_blocks(cells, AT_ONCE):
            positions = np.searchsorted(ends, self.of_cells(block)) + 1
            is_negative = block.actual != 1
            rows += np.bincount(
                positions + is_negative * rows.shape[1], block.count, rows.size
            ).reshape(2, -1)
        running, slices = rows.cumsum(axis=1), self.slice_of(candidates)
        before, upto, whole = (
            running[:, np.searchsorted(ends, bound)]
            for bound in (self.starts[slices], candidates + 1, self.bounds[slices + 1])
        )
        return np.concatenate([upto - before, whole - upto])
