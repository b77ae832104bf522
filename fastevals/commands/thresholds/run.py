"""`thresholds`: the exact best threshold for an objective under constraints, per slice."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from fastevals.cells.design import Design
from fastevals.commands.thresholds import ThresholdsOptions
from fastevals.commands.thresholds.candidates import Goal
from fastevals.commands.thresholds.retuning import MOST_KEPT, resamples_for_rules
from fastevals.commands.thresholds.tables import aggregation_of, search_all
from fastevals.count.counts import count_cells
from fastevals.count.days import day_column, day_totals
from fastevals.count.encoding import encode
from fastevals.count.models import Model, model_named
from fastevals.count.plan import Plan, check_inputs
from fastevals.errors import InputError, Note, counted
from fastevals.intervals.policy import check_methods
from fastevals.metrics import Metric, metric_named
from fastevals.metrics.rules import rule
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import design_of, open_plan

_MOST_STRETCHES = 2000  # more than a page draws


def run(given: Any, options: ThresholdsOptions, runner: Runner) -> Findings:
    if not options.score:
        raise InputError("No model was given. Name its column with --score.")
    source, plan = open_plan(given, options, runner)
    goals, design = _goals(plan, options), design_of(options, plan)
    check_methods([], design)
    _check_confidence(max(goal.risks for goal in goals.values()), design)
    is_monotone = all(goal.spares_false_alarms for goal in goals.values())
    plan = replace(
        plan,
        named=tuple(metric for goal in goals.values() for metric in goal.metrics),
        ranked_at="promising" if is_monotone else "all",
        applies_thresholds=False,
    )
    log = plan.log(source, runner)

    aggregations = [aggregation_of(model, goal) for model, goal in goals.items()]
    counts = count_cells(log, encode(log, plan, runner), aggregations, runner)
    design = design_of(options, counts)
    day = day_column(options.time, counts)
    count_days = partial(day_totals, source, day, counts.encoding, runner) if day else None
    tables, reached, weeks = search_all(counts, goals, design, runner, count_days)
    rules = [each for goal in goals.values() for each in goal.rules]
    found = findings(tables, counts, options.as_of, _notes(goals[plan.models[0]]), rules)
    is_sure = any(goal.risks for goal in goals.values())
    facts = {
        "reached": reached,
        "weeks_held": weeks,
        "forbidden": _forbidden(tables["sweep"]) if rules else [],
        "rule_confidence": design.confidence if is_sure else None,
    }
    return replace(found, facts=found.facts | facts)


def _forbidden(sweep: pl.DataFrame) -> list[list[int]]:
    """Return the first and the last row of each stretch of the sweep that breaks a rule."""
    rows = sweep.with_row_index("row").with_columns(
        run=pl.struct("slice", "model", "is_allowed").rle_id()
    )
    stretches = rows.filter(~pl.col("is_allowed")).group_by("run", maintain_order=True)
    ends = stretches.agg(first=pl.min("row"), last=pl.max("row")).head(_MOST_STRETCHES)
    return [list(each) for each in ends.select("first", "last").rows()]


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
    if rules and "confidence" in options.given and not options.resamples:
        raise InputError(
            "--confidence needs resamples, and --resamples 0 judges the rules on their values. "
            "Leave out one of the two."
        )
    is_sure = options.resamples > 0
    return {
        m: Goal(objective, sign, tuple(r for r in rules if r.model in (None, m.name)), is_sure)
        for m in plan.models
    }


def _objective(plan: Plan, options: ThresholdsOptions) -> tuple[Metric, int]:
    """Return the metric to optimise, with 1 to maximise it or -1 to minimise it."""
    if len(plan.own) == 1 and not (options.maximize or options.minimize):
        return plan.own[0], 1 if plan.own[0].better == "higher" else -1
    if bool(options.maximize) == bool(options.minimize):
        raise InputError("Give one objective, with --maximize or with --minimize.")
    name = options.maximize or options.minimize or ""
    return metric_named(name, plan.own), 1 if options.maximize else -1


def _check_confidence(risks: int, design: Design) -> None:
    """Refuse a confidence so high that under two resamples lie beyond a rule's interval."""
    if resamples_for_rules(risks, design) > 5 * MOST_KEPT:
        raise InputError(
            f"--confidence {design.confidence} is too high for {counted(risks, 'rule')}: "
            f"{MOST_KEPT:,} resamples cannot show it. Lower --confidence."
        )


def _notes(goal: Goal) -> list[Note]:
    better = goal.objective.better
    if better != ("lower" if goal.sign > 0 else "higher"):
        return []
    meant = "--minimize" if goal.sign > 0 else "--maximize"
    return [Note(f"{goal.objective.title} is better when {better}. Did you mean {meant}?")]
