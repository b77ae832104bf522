"""The best threshold under constraints, and the optimism of choosing it on the log."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells import ABOVE, BINS_A_STEP, Cells, Side
from fastevals.metrics import Metric
from fastevals.metrics.rules import Rule
from fastevals.resampling.bootstrap import Bootstrap
from fastevals.statistics.accumulators import Totals
from fastevals.statistics.confusion import Outcomes, binary_totals
from fastevals.statistics.curve import RunningTotals

NO_STEP = -1


@dataclass(frozen=True)
class Goal:
    objective: Metric
    sign: int  # 1 to maximise, -1 to minimise
    rules: tuple[Rule, ...]

    @property
    def metrics(self) -> list[Metric]:
        return [self.objective, *(rule.metric for rule in self.rules)]

    @property
    def spares_false_alarms(self) -> bool:
        """Whether fewer false alarms never hurt, so that the best is at a positive's score."""
        wishes = [self.sign > 0, *(rule.is_floor for rule in self.rules)]
        return all(
            wants_more == (metric.better == "higher")
            for metric, wants_more in zip(self.metrics, wishes, strict=True)
        )


class Candidates(RunningTotals):
    """Totals for each step: the rows down to it get an alert, and the rest do not."""

    def __init__(self, cells: Cells, goal: Goal) -> None:
        self._terms = list(dict.fromkeys(t for metric in goal.metrics for t in metric.terms))
        super().__init__(cells, side=0, spare_points=0, further=2 * len(self._terms))

    def point_of(self, rank_bins: Array) -> Ints:
        return rank_bins.astype(np.int64) // BINS_A_STEP

    def further(self, side: Side) -> list[Array]:
        amount = side.get("amount")
        alert: Any = {"profit": side.get("alert"), "amount": amount, "caught": amount}
        quiet: Any = {"profit": side.get("quiet"), "amount": amount, "caught": 0}
        return [term.value(rows) for term in self._terms for rows in (alert, quiet)]

    def read(self, state: Floats) -> Totals:
        above = self.running(state)
        below = [self.spread(sums[self.bounds[1:] - 1]) - sums for sums in above]
        confusion = binary_totals(Outcomes(*above[:2], *below[:2]))
        sums = {term: above[2 * n] + below[2 * n + 1] for n, term in enumerate(self._terms, 1)}
        return lambda m: tuple(sums[term] for term in m.terms) if m.terms else confusion(m)

    def spread(self, by_slice: Array) -> Array:
        return np.repeat(by_slice, np.diff(self.bounds), axis=0)


class Choice(NamedTuple):
    """For each slice."""

    step: Ints  # NO_STEP where there is no best
    value: Floats
    is_defined: Bools  # whether the objective is, at any threshold


@dataclass(frozen=True)
class Search:
    cells: Cells
    keys: Array
    can_stay_quiet: Bools  # for each slice: not if it has an infinite score
    goal: Goal
    stratify: bool

    @cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self.cells, self.goal)

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.cells, [self._candidates], self.keys, self.stratify)

    @cached_property
    def _is_threshold(self) -> Bools:
        """Steps that have a score. The gap below the last has none."""
        bounds, (steps, kinds) = (
            self._candidates.bounds,
            np.divmod(self.cells.sides[0]["rank_bins"], BINS_A_STEP),
        )
        is_threshold = np.zeros(bounds[-1], np.bool_)
        is_threshold[(bounds[self.cells.slice] + steps)[kinds != ABOVE]] = True
        is_threshold[bounds[:-1]] = self.can_stay_quiet
        return is_threshold

    def _best(self, state: Floats) -> tuple[Floats, Ints]:
        """The objective at every candidate, and the best candidate of each slice and resample."""
        totals, starts = self._candidates.read(state), self._candidates.bounds[:-1]
        values = self.goal.objective(*totals(self.goal.objective))
        merit = np.where(self._is_threshold[:, None], self.goal.sign * values, np.nan)
        for rule in self.goal.rules:
            merit[~rule.is_met_by(rule.metric(*totals(rule.metric)))] = np.nan
        rounding = 1e-13 * np.fmax.reduceat(np.abs(merit), starts)
        is_best = merit >= self._candidates.spread(np.fmax.reduceat(merit, starts) - rounding)
        ranks = np.where(is_best, np.arange(len(merit))[:, None], len(merit))
        highest = np.minimum.reduceat(ranks, starts)
        return values, np.where(highest < len(merit), highest, NO_STEP)

    def choose(self) -> Choice:
        values, best = self._best(*self._bootstrap.observed())
        values, best = values[:, 0], best[:, 0]
        starts, is_found = self._candidates.bounds[:-1], best != NO_STEP
        is_defined = np.logical_or.reduceat(~np.isnan(values), starts)
        return Choice(
            np.where(is_found, best - starts, NO_STEP),
            np.where(is_found, values[best], np.nan),
            is_defined,
        )

    def optimism(self, resamples: range) -> Floats:
        """For each slice, its sum over the resamples and their number.

        It is what a threshold tuned on a resample scores there, less what it scores on the log.
        """
        on_log = self._best(*self._bootstrap.observed())[0][:, 0]
        totals = np.zeros((2, self.cells.slices))

        def add(states: list[Floats]) -> None:
            values, best = self._best(*states)
            gaps = np.take_along_axis(values, best, axis=0) - on_log[best]
            is_defined = (best != NO_STEP) & ~np.isnan(gaps)
            totals[:] += np.where(is_defined, gaps, 0).sum(axis=1), is_defined.sum(axis=1)

        self._bootstrap.resampled(resamples, add)
        return totals
