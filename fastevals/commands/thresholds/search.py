"""The best threshold under rules, how far it can be trusted, and the thresholds around it.

Values and the choice come from every candidate. Only the resamples come from binned ones.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells.binning import binned, coarsened
from fastevals.cells.cells import Cells
from fastevals.cells.design import Design, effective_size
from fastevals.cells.summary import most_cells
from fastevals.commands.thresholds.candidates import NONE, CandidateThresholds, Goal, Margins
from fastevals.commands.thresholds.days import VarianceAtKnots
from fastevals.commands.thresholds.retuning import Retuning
from fastevals.intervals.method import FEW
from fastevals.intervals.policy import MANY_UNDEFINED
from fastevals.intervals.status import Status
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP
from fastevals.metrics import Metric
from fastevals.runtime.caching import cached_property

MOST_SWEPT = 200  # thresholds of a slice
_NEAR = 40  # of those, to each side of the best, at growing distances
MOST_RESAMPLED = 2048  # candidates of a slice; more are binned
FEW_OF_A_CLASS = 10
FEW_CAUGHT = 3  # positives above a threshold


class Sweep(NamedTuple):
    """The results at some thresholds, slice by slice and from the highest threshold down."""

    slice: Ints
    step: Ints
    value: Floats
    lower: Floats
    upper: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats
    is_chosen: Bools
    is_near_best: Floats  # 1 or 0, and NaN without resamples
    is_allowed: Bools  # by the rules


class Chosen(NamedTuple):
    """What is known of each slice's chosen threshold, beyond its row of the sweep."""

    corrected_value: Floats
    status: Array
    reached: Floats  # by slice and rule: the value of its metric, and the ends of its interval


@dataclass(frozen=True)
class ThresholdSearch:
    """The search for the best threshold in each of a batch of slices."""

    cells: Cells
    keys: Array
    can_stay_quiet: Bools  # for each slice: not if it has an infinite score
    unscored: Ints  # for each slice: the step whose score is minus infinity, or NONE
    goal: Goal
    design: Design
    threads: int = 1
    days: VarianceAtKnots | None = None

    @cached_property
    def _candidates(self) -> CandidateThresholds:
        return CandidateThresholds(self.cells, self.goal)

    @cached_property
    def _values(self) -> dict[Metric, Floats]:
        running = self._candidates.observed(self.cells)
        return {metric: self._candidates.values(running, metric) for metric in self.goal.metrics}

    @cached_property
    def _is_threshold(self) -> Bools:
        """Which candidates are real scores: not the gap below the last, nor minus infinity."""
        candidates, cells = self._candidates, self.cells
        is_threshold = np.ones(len(candidates), np.bool_)
        is_threshold[candidates.lasts] = (
            cells.highest(cells.sides[0]["rank_bins"]) % BINS_A_STEP != ABOVE
        )
        is_threshold[(candidates.starts + self.unscored)[self.unscored != NONE]] = False
        is_threshold[candidates.starts] = self.can_stay_quiet
        return is_threshold

    def _is_allowed(self, margins: Margins) -> Bools:
        return self._is_threshold[:, None] & self.goal.is_met(self._values.__getitem__, margins)

    def _best(self, margins: Margins) -> Ints:
        merit = self.goal.sign * self._values[self.goal.objective]
        return self._candidates.best(merit, self._is_allowed(margins))[:, 0]

    @property
    def _is_large(self) -> bool:
        """Whether the slice is large. A batch of several slices never is."""
        return self.cells.slices == 1 and len(self.cells) > MOST_RESAMPLED

    def _binned(self, best: Ints, swept: Ints) -> tuple[Retuning, Ints]:
        """Return the search on the candidates that are resampled, and which ones those are."""
        cells, kept = self.cells, np.arange(len(self._candidates))
        if self._is_large and len(kept) > MOST_RESAMPLED:
            cells, kept = binned(cells, [best[best != NONE].tolist()], swept.tolist())
        if self._is_large and len(cells) > most_cells(1) and cells.cluster is None:
            cells = coarsened(cells)
        days = self.days.at(self._candidates, kept) if self.days else {}
        return Retuning(cells, self.keys, self.goal, self.design, self.threads, days), kept

    def _margins(self) -> Margins:
        if not self.goal.risks:
            return {}
        retuning, kept = self._binned(self._best({}), np.zeros(0, np.int64))
        every = np.arange(len(self._candidates))
        return {
            rule: np.interp(every, kept, margin[:, 0])[:, None]
            for rule, margin in retuning.margins().items()
        }

    def run(self) -> tuple[Chosen, Sweep]:
        margins = self._margins()
        best = self._best(margins)
        swept, is_found = self._swept(best), best != NONE
        slices = self._candidates.slice_of(swept)
        nothing, is_chosen = np.full(len(swept), np.nan), swept == best[slices]
        tp, fp, fn, tn = self._candidates.outcomes(self.cells, swept)
        steps, value = swept - self._candidates.starts[slices], self._values[self.goal.objective]
        is_allowed = self._is_allowed(margins)[swept, 0]
        sweep = Sweep(
            slices,
            steps,
            value[swept, 0],
            nothing,
            nothing,
            tp,
            fp,
            fn,
            tn,
            is_chosen,
            nothing,
            is_allowed,
        )
        reached = np.full((len(best), len(self.goal.rules), 3), np.nan)
        for number, rule in enumerate(self.goal.rules):
            reached[is_found, number, 0] = self._values[rule.metric][best[is_found], 0]
        status = self._status(is_found, tp[is_chosen], fp[is_chosen])
        choice = Chosen(np.full(len(best), np.nan), status, reached)
        return (
            self._resampled(choice, sweep, best, margins)
            if self.design.resamples
            else (choice, sweep)
        )

    def _resampled(
        self, choice: Chosen, sweep: Sweep, best: Ints, margins: Margins
    ) -> tuple[Chosen, Sweep]:
        """Return the choice and the sweep with the intervals that the resamples give them."""
        goal, tail, is_found = self.goal, self.design.tail, best != NONE
        swept, is_chosen = self._candidates.starts[sweep.slice] + sweep.step, sweep.is_chosen
        retuning, kept = self._binned(best, swept)
        positions = np.searchsorted(kept, swept)
        kept_margins = {rule: margin[kept] for rule, margin in margins.items()}
        retuned = retuning.retune(self._is_threshold[kept], kept_margins, positions)

        defined = (~np.isnan(retuned.optimism)).sum(axis=1)
        mean = np.nansum(retuned.optimism, axis=1) / np.where(defined, defined, np.nan)
        optimism = goal.sign * np.maximum(mean, 0)  # choosing never makes a value look worse
        best_value = np.where(is_found, self._values[goal.objective][best, 0], np.nan)
        is_patchy = is_found & (defined < (1 - MANY_UNDEFINED) * self.design.resamples)

        reached, drawn = choice.reached.copy(), retuned.kept
        at_best = drawn._replace(above=drawn.above[:, is_chosen], below=drawn.below[:, is_chosen])
        for number, rule in enumerate(goal.rules):
            ends = retuning.interval(rule.metric, at_best, positions[is_chosen], tail)
            reached[is_found, number, 1:] = ends.T

        ends = retuning.interval(goal.objective, drawn, positions, tail)
        # The chosen value is flattered, and so is the worse end of its interval.
        ends[int(goal.sign < 0), is_chosen] -= np.nan_to_num(optimism[is_found])
        lower, upper = ends.clip(*goal.objective.bounds)
        behind = goal.sign * (best_value[sweep.slice] - sweep.value) - 1e-13 * np.abs(sweep.value)
        is_close = behind <= np.fmax(retuning.reach(retuned, positions), 0)
        is_near = is_close & sweep.is_allowed

        corrected = np.clip(best_value - optimism, *goal.objective.bounds)
        return (
            Chosen(corrected, choice.status | Status.MANY_UNDEFINED.where(is_patchy), reached),
            sweep._replace(lower=lower, upper=upper, is_near_best=is_near.astype(float)),
        )

    def _swept(self, best: Ints) -> Ints:
        """Pick the thresholds to list: all if few, else a grid and more near the best."""
        is_shown, bounds = self._is_threshold.copy(), self._candidates.bounds
        counts = np.add.reduceat(is_shown, bounds[:-1], dtype=np.int64)
        for number in np.flatnonzero(counts > MOST_SWEPT):
            own = is_shown[bounds[number] : bounds[number + 1]]
            first, last = own.argmax(), len(own) - 1 - own[::-1].argmax()
            centre = max(best[number] - bounds[number], first)
            near = np.geomspace(1, last, _NEAR)
            spaced = np.linspace(first, last, MOST_SWEPT - 2 * _NEAR - 1)
            steps = np.concatenate([spaced, [centre], centre - near, centre + near])
            own[:] = False
            own[steps.round().clip(first, last).astype(np.int64)] = True
        return np.flatnonzero(is_shown)

    def _status(self, is_found: Bools, tp: Floats, fp: Floats) -> Array:
        """Return each slice's status.

        `tp` and `fp` are of the slices in which a threshold is found.
        """
        objective = self.goal.objective
        size = effective_size(self.cells, 2, lambda some: some.actual)
        few_negatives, few_positives = size.effective < max(FEW_OF_A_CLASS, objective.holds_from)
        few_positives[is_found] |= (tp + fp > 0) & (tp < FEW_CAUGHT)
        status = (
            Status.FEW_POSITIVES.where(few_positives)
            | Status.FEW_NEGATIVES.where(few_negatives)
            | Status.FEW_CLUSTERS.where(self.design.is_clustered & (size.units < FEW))
        )
        has_value = ~np.isnan(self._values[objective][:, 0])
        is_defined = np.logical_or.reduceat(has_value & self._is_threshold, self._candidates.starts)
        why_not = Status.RULES_NOT_MET.where(is_defined) | Status.UNDEFINED.where(~is_defined)
        return np.where(is_found, status, why_not)


def search(task: ThresholdSearch) -> tuple[Chosen, Sweep]:
    """Run one search on a copy, so that what it caches ends with its task."""
    return replace(task).run()
