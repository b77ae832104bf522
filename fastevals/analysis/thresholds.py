"""The `thresholds` table: the exact best threshold for each model and slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastevals.analysis.tables import MetricRows, long_table
from fastevals.arrays import Array, Floats
from fastevals.cells import BINS_A_STEP, Cells, Side
from fastevals.counting.cells import Aggregation
from fastevals.counting.counts import Counts
from fastevals.counting.models import Model
from fastevals.inference.policy import MANY_UNDEFINED
from fastevals.inference.scheduling import slice_batches
from fastevals.inference.status import Status
from fastevals.inference.thresholds import NO_STEP, Choice, Goal, Search
from fastevals.resampling.batches import divided
from fastevals.runner import Runner
from fastevals.statistics.design import Design
from fastevals.statistics.statistic import ModelRows

_OUTCOMES = ("tn", "fp", "fn", "tp")


@dataclass(frozen=True)
class _RankedPayoffs:
    """The grouping key of a search: a row's rank bin, and its money with an alert and without."""

    needs: frozenset[str | None]

    def __call__(self, rows: ModelRows) -> Side:
        side = {"rank_bins": rows.rank_bins}
        if "profit" in self.needs:
            side["alert"], side["quiet"] = rows.payoffs
        return side | {"amount": rows.amount} if "amount" in self.needs else side


def aggregation_of(model: Model, goal: Goal) -> Aggregation:
    needs = frozenset(metric.statistic.needs for metric in goal.metrics)
    return Aggregation(_RankedPayoffs(needs), (model,))


def thresholds_table(
    counts: Counts, goals: Mapping[Model, Goal], design: Design, runner: Runner
) -> pl.DataFrame:
    parts = [_rows_of(counts, model, goal, design, runner) for model, goal in goals.items()]
    return long_table(parts, counts.slices.table, counts.task)


def _rows_of(
    counts: Counts, model: Model, goal: Goal, design: Design, runner: Runner
) -> MetricRows:
    cells, thresholds = counts.cells[aggregation_of(model, goal)], counts.thresholds[model.name]
    slices, keys = np.arange(cells.slices), counts.slices.streams(design.seed)
    can_stay_quiet = thresholds.score_at(slices, np.ones_like(slices)) < np.inf
    searches = [
        Search(batch, keys[span], can_stay_quiet[span], goal, design.stratify)
        for batch, span in slice_batches(cells, values_a_slice=1)
    ]
    found = runner.map("Searching", _choose, searches)
    choice = Choice(*map(np.concatenate, zip(*found, strict=True)))
    is_found = choice.step != NO_STEP
    status = (
        np.where(choice.is_defined, Status.RULES_NOT_MET.value, Status.UNDEFINED.value) * ~is_found
    )

    corrected = np.full(cells.slices, np.nan)
    if design.resamples:
        total, defined = _optimism(searches, design.resamples, runner)
        corrected = choice.value - total / np.where(defined > 0, defined, np.nan)
        is_patchy = is_found & (defined < (1 - MANY_UNDEFINED) * design.resamples)
        status |= is_patchy * Status.MANY_UNDEFINED.value
    arrays = {
        "threshold": np.where(is_found, thresholds.score_at(slices, choice.step), np.nan),
        "value": choice.value,
        "corrected_value": np.clip(corrected, *goal.objective.bounds),
        **{
            name: np.where(is_found, rows, np.nan)
            for name, rows in _outcomes(cells, choice).items()
        },
        "status": status,
    }
    labels = {"model": model.name, "objective": goal.objective.title}
    return MetricRows(goal.objective, labels, {name: array[None] for name, array in arrays.items()})


def _outcomes(cells: Cells, choice: Choice) -> dict[str, Array]:
    is_alert = cells.sides[0]["rank_bins"] // BINS_A_STEP <= choice.step[cells.slice]
    outcome = (2 * cells.actual.astype(np.int64) + is_alert) * cells.slices + cells.slice
    rows = np.bincount(outcome, cells.count, len(_OUTCOMES) * cells.slices)
    return dict(zip(_OUTCOMES, rows.reshape(len(_OUTCOMES), -1), strict=True))


def _optimism(searches: Sequence[Search], resamples: int, runner: Runner) -> Floats:
    shares = divided(resamples, runner.workers)
    tasks = [(search, batch) for batch in shares for search in searches]
    totals = np.concatenate(list(runner.map("Resampling", _resample, tasks)), axis=1)
    return np.asarray(totals.reshape(2, len(shares), -1).sum(axis=1))


# Both work on a copy, so that what a search caches ends with its task.
def _choose(search: Search) -> Choice:
    return replace(search).choose()


def _resample(task: tuple[Search, range]) -> Floats:
    return replace(task[0]).optimism(task[1])
