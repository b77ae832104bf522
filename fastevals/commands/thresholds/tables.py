"""The `thresholds` and `sweep` tables: each model's and slice's best threshold, and the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Ints
from fastevals.cells.cells import BLOCK, Side
from fastevals.cells.design import Design
from fastevals.cells.statistic import ModelRows
from fastevals.commands.thresholds.candidates import NONE, CandidateThresholds, Goal
from fastevals.commands.thresholds.days import (
    DayCounter,
    Knots,
    VarianceAtKnots,
    knots_at,
    variance_at_knots,
    weeks_held,
)
from fastevals.commands.thresholds.search import (
    MOST_RESAMPLED,
    Chosen,
    Sweep,
    ThresholdSearch,
    search,
)
from fastevals.count.cells import Aggregation
from fastevals.count.counts import Counts
from fastevals.count.models import Model
from fastevals.intervals.scheduling import slice_batches
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner
from fastevals.steps.tables import MetricRows, long_table, with_slices

_OF_THE_CHOSEN = ("threshold", "value", "tp", "fp", "fn", "tn")
_DRAWS_A_BATCH = 1 << 20  # cells times resamples, where slices are small
_MOST_REACHED = 1000  # slices of which the metadata says what the rules reached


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


class Searched(NamedTuple):
    tables: dict[str, pl.DataFrame]
    reached: dict[str, Any]  # by model and rule: each slice's value, lower and upper
    weeks: dict[str, Any]  # by model and rule: each slice's weeks in which it held, and all


def search_all(
    counts: Counts,
    goals: Mapping[Model, Goal],
    design: Design,
    runner: Runner,
    count_days: DayCounter | None,
) -> Searched:
    """Search each model's slices. `count_days` is None for a log without times."""
    parts, sweeps, reached, chosen = [], [], {}, {}
    days = _variances(counts, goals, count_days) if count_days and design.resamples else {}
    for model, goal in goals.items():
        choice, sweep = _search(counts, model, goal, design, runner, days.get(model))
        chosen[model] = np.full(len(counts.slices), NONE)
        chosen[model][sweep.slice[sweep.is_chosen]] = sweep.step[sweep.is_chosen]
        columns = sweep._asdict()
        columns["threshold"] = counts.thresholds[model.name].get().score_at(sweep.slice, sweep.step)
        labels = {"model": model.name, "objective": goal.objective.title}
        parts.append(MetricRows(goal.objective, labels, _of_the_chosen(choice, columns)))
        table = pl.DataFrame(columns, nan_to_null=True)
        sweeps.append(table.with_columns(**{name: pl.lit(text) for name, text in labels.items()}))
        first = choice.reached[:_MOST_REACHED].swapaxes(0, 1)
        (plain := first.astype(object))[np.isnan(first)] = None
        reached[model.name] = dict(zip((r.text for r in goal.rules), plain.tolist(), strict=True))
    swept = pl.concat(sweeps).sort("slice", maintain_order=True)
    tables = {
        "thresholds": long_table(parts, counts.slices.table, counts.task),
        "sweep": with_slices(swept, swept["slice"], counts.slices),
    }
    has_rules = any(goal.rules for goal in goals.values())
    weeks = _weeks(counts, goals, chosen, count_days) if count_days and has_rules else {}
    return Searched(tables, reached, weeks)


def _candidates(counts: Counts, model: Model, goal: Goal) -> CandidateThresholds:
    return CandidateThresholds(counts.cells[aggregation_of(model, goal)].get(), goal)


def _variances(
    counts: Counts, goals: Mapping[Model, Goal], count_days: DayCounter
) -> dict[Model, VarianceAtKnots]:
    knots = {m: Knots.spread_over(_candidates(counts, m, goal)) for m, goal in goals.items()}
    totals = count_days([(aggregation_of(m, goal), Held(knots[m])) for m, goal in goals.items()])
    return {
        m: variance_at_knots(knots[m], own, goals[m]) for m, own in zip(goals, totals, strict=True)
    }


def _weeks(
    counts: Counts,
    goals: Mapping[Model, Goal],
    chosen: Mapping[Model, Ints],
    count_days: DayCounter,
) -> dict[str, Any]:
    knots = {m: knots_at(_candidates(counts, m, goal), chosen[m]) for m, goal in goals.items()}
    totals = count_days([(aggregation_of(m, goal), Held(knots[m])) for m, goal in goals.items()])
    slices = np.arange(min(len(counts.slices), _MOST_REACHED))
    return {
        m.name: {r.text: weeks_held(knots[m], own, r, slices).tolist() for r in goals[m].rules}
        for m, own in zip(goals, totals, strict=True)
    }


def _search(
    counts: Counts,
    model: Model,
    goal: Goal,
    design: Design,
    runner: Runner,
    days: VarianceAtKnots | None,
) -> tuple[Chosen, Sweep]:
    cells, thresholds = (
        counts.cells[aggregation_of(model, goal)].get(),
        counts.thresholds[model.name].get(),
    )
    slices, keys = np.arange(cells.slices), counts.slices.streams(design.seed)
    can_stay_quiet = thresholds.score_at(slices, np.ones_like(slices)) < np.inf
    lowest = np.diff(thresholds.bounds)
    unscored = np.where(thresholds.score_at(slices, lowest) == -np.inf, lowest, NONE)
    size = min(MOST_RESAMPLED, _DRAWS_A_BATCH // design.resamples) if design.resamples else BLOCK
    batches = list(slice_batches(cells, 1, size))
    # The overall slice is the largest, and comes first.
    threads = [runner.workers if runner.shares_memory else 1] + [1] * (len(batches) - 1)
    searches = [
        ThresholdSearch(
            batch,
            keys[span],
            can_stay_quiet[span],
            unscored[span],
            goal,
            design,
            helpers,
            days and days.of_slices(span),
        )
        for (batch, span), helpers in zip(batches, threads, strict=True)
    ]
    choices, sweeps = zip(*runner.map("Searching", search, searches), strict=True)
    numbered = [
        sweep._replace(slice=sweep.slice + span.start)
        for sweep, (_, span) in zip(sweeps, batches, strict=True)
    ]
    return (
        Chosen(*map(np.concatenate, zip(*choices, strict=True))),
        Sweep(*map(np.concatenate, zip(*numbered, strict=True))),
    )


def _of_the_chosen(choice: Chosen, sweep: Mapping[str, Array]) -> dict[str, Array]:
    arrays = {"corrected_value": choice.corrected_value, "status": choice.status}
    for name in _OF_THE_CHOSEN:
        arrays[name] = np.full(len(choice.status), np.nan)
        arrays[name][sweep["slice"][sweep["is_chosen"]]] = sweep[name][sweep["is_chosen"]]
    return {name: array[None] for name, array in arrays.items()}
