"""`thresholds`: the exact best threshold for an objective under constraints, per slice."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.cells.cells import BLOCK, Side
from fastevals.cells.design import Design
from fastevals.cells.statistic import ModelRows
from fastevals.commands.thresholds import ThresholdsOptions
from fastevals.commands.thresholds.candidates import NONE, Goal
from fastevals.commands.thresholds.retuning import MOST_KEPT
from fastevals.commands.thresholds.search import MOST_RESAMPLED, Choice, Search, Sweep, search
from fastevals.count.cells import Aggregation
from fastevals.count.counts import Counts, count_cells
from fastevals.count.encoding import encode
from fastevals.count.models import Model, model_named
from fastevals.count.plan import Plan, check_inputs
from fastevals.errors import InputError
from fastevals.intervals.policy import check_methods
from fastevals.intervals.scheduling import slice_batches
from fastevals.metrics import Metric, metric_named
from fastevals.metrics.rules import rule
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import design_of, open_plan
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


def search_all(
    counts: Counts, goals: Mapping[Model, Goal], design: Design, runner: Runner
) -> Searched:
    parts, sweeps, reached = [], [], {}
    for model, goal in goals.items():
        choice, sweep = _search(counts, model, goal, design, runner)
        columns = sweep._asdict()
        columns["threshold"] = counts.thresholds[model.name].score_at(sweep.slice, sweep.step)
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
    return Searched(tables, reached)


def _search(
    counts: Counts, model: Model, goal: Goal, design: Design, runner: Runner
) -> tuple[Choice, Sweep]:
    cells, thresholds = counts.cells[aggregation_of(model, goal)], counts.thresholds[model.name]
    slices, keys = np.arange(cells.slices), counts.slices.streams(design.seed)
    can_stay_quiet = thresholds.score_at(slices, np.ones_like(slices)) < np.inf
    lowest = np.diff(thresholds.bounds)
    unscored = np.where(thresholds.score_at(slices, lowest) == -np.inf, lowest, NONE)
    size = min(MOST_RESAMPLED, _DRAWS_A_BATCH // design.resamples) if design.resamples else BLOCK
    batches = list(slice_batches(cells, 1, size))
    # The overall slice is the largest, and comes first.
    threads = [runner.workers if runner.shares_memory else 1] + [1] * (len(batches) - 1)
    searches = [
        Search(batch, keys[span], can_stay_quiet[span], unscored[span], goal, design, helpers)
        for (batch, span), helpers in zip(batches, threads, strict=True)
    ]
    choices, sweeps = zip(*runner.map("Searching", search, searches), strict=True)
    numbered = [
        sweep._replace(slice=sweep.slice + span.start)
        for sweep, (_, span) in zip(sweeps, batches, strict=True)
    ]
    return (
        Choice(*map(np.concatenate, zip(*choices, strict=True))),
        Sweep(*map(np.concatenate, zip(*numbered, strict=True))),
    )


def _of_the_chosen(choice: Choice, sweep: Mapping[str, Array]) -> dict[str, Array]:
    arrays = {"corrected_value": choice.corrected_value, "status": choice.status}
    for name in _OF_THE_CHOSEN:
        arrays[name] = np.full(len(choice.status), np.nan)
        arrays[name][sweep["slice"][sweep["is_chosen"]]] = sweep[name][sweep["is_chosen"]]
    return {name: array[None] for name, array in arrays.items()}


def run(given: Any, options: ThresholdsOptions, runner: Runner) -> Findings:
    if not options.score:
        raise InputError("No model was given. Name its column with --score.")
    source, plan = open_plan(given, options)
    goals, design = _goals(plan, options), design_of(options, plan.presumed)
    check_methods([], design)
    _check_resamples(max(goal.risks for goal in goals.values()), design)
    is_monotone = all(goal.spares_false_alarms for goal in goals.values())
    plan = replace(
        plan,
        named=tuple(metric for goal in goals.values() for metric in goal.metrics),
        ranked_at="promising" if is_monotone else "all",
        applies_thresholds=False,
    )
    log = source.select(plan.columns)

    aggregations = [aggregation_of(model, goal) for model, goal in goals.items()]
    counts = count_cells(log, encode(log, plan, runner), aggregations, runner)
    tables, reached = search_all(counts, goals, design, runner)
    rules = [each for goal in goals.values() for each in goal.rules]
    found = findings(tables, counts, options.as_of, _notes(goals[plan.models[0]]), rules)
    is_sure = any(goal.risks for goal in goals.values())
    facts = {"reached": reached, "rule_confidence": design.confidence if is_sure else None}
    return replace(found, facts=found.facts | facts)


def _goals(plan: Plan, options: ThresholdsOptions) -> dict[Model, Goal]:
    objective, sign = _objective(plan, options)
    rules = [rule(text, plan.own) for text in options.subject_to]
    metrics = [objective, *(each.metric for each in rules)]
    for wanted in metrics:
        is_sum = wanted.family not in ("confusion", "money") and wanted.terms
        if is_sum or wanted.statistic.needs_scores or "binary" not in wanted.tasks:
            raise InputError(
                f"{wanted.title} does not follow from a threshold. Choose a metric of the "
                "confusion or money family, which `fastevals metrics` lists, or a formula of "
                "tp, fp, fn and tn."
            )
    if unused := [metric.title for metric in plan.own if metric not in metrics]:
        raise InputError(
            f"{unused[0]} is defined and never used. Name it in --maximize, --minimize or "
            "--subject-to, or leave it out."
        )
    check_inputs(metrics, plan)
    for each in rules:
        if each.of != "value":
            raise InputError(
                f"thresholds has no baseline for {each.text!r}. Leave out {each.of}()."
            )
        if each.model:
            model_named(each.model, plan.models, f"The rule {each.text!r}")
    is_sure = "confidence" in options.given
    return {
        m: Goal(objective, sign, tuple(r for r in rules if r.model in (None, m.name)), is_sure)
        for m in plan.models
    }


def _objective(plan: Plan, options: ThresholdsOptions) -> tuple[Metric, int]:
    """With 1 to maximise it, and -1 to minimise."""
    if len(plan.own) == 1 and not (options.maximize or options.minimize):
        return plan.own[0], 1 if plan.own[0].better == "higher" else -1
    if bool(options.maximize) == bool(options.minimize):
        raise InputError("Give one objective, with --maximize or with --minimize.")
    name = options.maximize or options.minimize or ""
    return metric_named(name, plan.own), 1 if options.maximize else -1


def _check_resamples(risks: int, design: Design) -> None:
    """Some resamples must lie beyond the end of each rule's interval."""
    needed = math.ceil(2 * risks / design.tail - 1e-6)
    if needed > min(design.resamples, MOST_KEPT):
        way_out = "Give that many, or lower" if needed <= MOST_KEPT else "That is too many: lower"
        raise InputError(
            f"To meet the rules with --confidence {design.confidence} takes --resamples {needed}. "
            f"{way_out} --confidence."
        )


def _notes(goal: Goal) -> list[str]:
    better = goal.objective.better
    if better != ("lower" if goal.sign > 0 else "higher"):
        return []
    meant = "--minimize" if goal.sign > 0 else "--maximize"
    return [f"{goal.objective.title} is better when {better}. Did you mean {meant}?"]
