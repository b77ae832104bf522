"""How a threshold's metrics vary between days, and in how many weeks its rules held."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats, Ints, run_starts
from fastevals.cells.accumulators import Entries, RowSums
from fastevals.cells.cells import Cells
from fastevals.commands.thresholds.candidates import NONE, AlertSums, CandidateThresholds, Goal
from fastevals.count.cells import Aggregation
from fastevals.count.days import UNDATED, DayTotals
from fastevals.intervals.days import DayVariance, freedom_of, residuals
from fastevals.intervals.linearisation import derivative
from fastevals.metrics import Metric
from fastevals.metrics.rules import Rule
from fastevals.runtime.held import Held

_KNOTS = 24  # from each end of a slice's ranking, at growing distances
_MONDAY = 4  # the first one, in days from 1970

# Reads the log again, and totals each aggregation's sums by slice and day.
DayCounter = Callable[[Sequence[tuple[Aggregation, Held[RowSums]]]], list[DayTotals]]


class Knots:
    """A few steps of each slice, ending with its last, and the sums of the rows between them."""

    def __init__(self, candidates: CandidateThresholds, steps: Ints) -> None:
        self._candidates, self.steps = candidates, steps
        self._ends = (candidates.starts[:, None] + steps).ravel()
        self.sums = steps.shape[1] * candidates.rows // len(candidates)

    @staticmethod
    def spread_over(candidates: CandidateThresholds) -> "Knots":
        last = candidates.lasts - candidates.starts
        near = np.geomspace(1, np.maximum(last / 2, 1), _KNOTS, axis=1).astype(np.int64)
        steps = np.hstack([near, last[:, None] + 1 - near]).clip(0, last[:, None])
        return Knots(candidates, np.sort(steps, axis=1))

    def gradient(self, cells: Cells) -> Entries:
        knots, addends = self.steps.shape[1], np.array(self._candidates.addends(cells), np.float64)
        first_alert = self._ends.searchsorted(self._candidates.of_cells(cells)) % knots
        return np.arange(len(addends))[:, None] * knots + first_alert, addends

    def value(self, metric: Metric, sums: Floats) -> Floats:
        """Return the metric at each knot. The axes after the first are free."""
        above = sums.reshape(-1, self.steps.shape[1], *sums.shape[1:]).cumsum(axis=1)
        return AlertSums(above, above[:, -1:] - above, self._candidates.terms).value(metric)


class VarianceAtKnots(NamedTuple):
    """Each metric's variance between days. Arrays are by slice, and then by knot."""

    steps: Ints
    variances: Mapping[Metric, Floats]
    freedom: Floats

    def of_slices(self, span: slice) -> "VarianceAtKnots":
        variances = {metric: each[span] for metric, each in self.variances.items()}
        return VarianceAtKnots(self.steps[span], variances, self.freedom[span])

    def at(self, candidates: CandidateThresholds, some: Ints) -> dict[Metric, DayVariance]:
        """Interpolate the variances at some of the candidates."""
        knots = (candidates.starts[:, None] + self.steps).ravel()
        freedom, can_alert = (
            self.freedom[candidates.slice_of(some)],
            ~np.isin(some, candidates.starts),
        )
        return {
            metric: DayVariance(np.interp(some, knots, each.ravel()) * can_alert, freedom)
            for metric, each in self.variances.items()
        }


def variance_at_knots(knots: Knots, totals: DayTotals, goal: Goal) -> VarianceAtKnots:
    variances = {metric: np.zeros(knots.steps.shape) for metric in goal.metrics}
    freedom = np.zeros(len(knots.steps))
    for slices in totals.batches():
        parts = totals.by_day(slices)
        whole, freedom[slices] = parts.sum(axis=-1, keepdims=True), freedom_of(parts[0])
        for metric, own in variances.items():
            changes = derivative(partial(knots.value, metric), whole[1:], parts, whole[0])
            own[slices] = np.nan_to_num((residuals(changes, parts[0]) ** 2).sum(axis=-1).T)
    return VarianceAtKnots(knots.steps, variances, freedom)


def knots_at(candidates: CandidateThresholds, chosen: Ints) -> Knots:
    """Return knots at each slice's chosen step, which may be NONE."""
    steps = [np.where(chosen == NONE, 0, chosen), candidates.lasts - candidates.starts]
    return Knots(candidates, np.stack(steps, axis=1))


def weeks_held(knots: Knots, totals: DayTotals, rule: Rule, slices: Ints) -> Ints:
    """Return, by slice, the weeks in which the rule held at the first knot, and those with a value.

    A bound on a total, such as profit, is meant for the whole log. So each week is scaled up to
    the log's rows, which changes no rate.
    """
    if not (is_dated := totals.days != UNDATED).any():
        return np.zeros((len(slices), 2), np.int64)
    starts = run_starts((totals.days[is_dated] - _MONDAY) // 7)
    by_week = np.add.reduceat(totals.by_day(slices)[..., is_dated], starts, axis=-1)
    scale = totals.of_slices[0, slices, None] / np.maximum(by_week[0], 1)
    values = np.where(by_week[0] > 0, knots.value(rule.metric, by_week[1:] * scale)[0], np.nan)
    return np.stack([rule.is_met_by(values).sum(axis=-1), (~np.isnan(values)).sum(axis=-1)], axis=1)
