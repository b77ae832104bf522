"""`thresholds`: the exact best threshold for an objective under constraints, per slice."""

from dataclasses import replace
from typing import Any

from fastevals.analysis.findings import Findings, findings
from fastevals.analysis.thresholds import aggregation_of, thresholds_table
from fastevals.commands.steps import design_of, open_plan
from fastevals.counting.counts import count_cells
from fastevals.counting.encoding import encode
from fastevals.counting.models import Model, model_named
from fastevals.counting.plan import Plan
from fastevals.counting.requirements import check_inputs
from fastevals.errors import InputError
from fastevals.inference.policy import check_methods
from fastevals.inference.thresholds import Goal
from fastevals.metrics import metric_named
from fastevals.metrics.rules import rule
from fastevals.options import Options
from fastevals.runner import Runner


def thresholds(given: Any, options: Options, runner: Runner) -> Findings:
    if not options.score:
        raise InputError("No model was given. Name its column with --score.")
    source, plan = open_plan(given, options)
    goals, design = _goals(plan, options), design_of(options, plan.presumed)
    check_methods([], design)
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
    tables = {"thresholds": thresholds_table(counts, goals, design, runner)}
    rules = [each for goal in goals.values() for each in goal.rules]
    return findings(tables, counts, options.as_of, _notes(goals[plan.models[0]]), rules)


def _goals(plan: Plan, options: Options) -> dict[Model, Goal]:
    if bool(options.maximize) == bool(options.minimize):
        raise InputError("Give one objective, with --maximize or with --minimize.")
    objective = metric_named(options.maximize or options.minimize or "")
    rules = [rule(text) for text in options.subject_to]
    metrics = [objective, *(each.metric for each in rules)]
    for wanted in metrics:
        if wanted.statistic.needs_scores or "binary" not in wanted.tasks:
            raise InputError(
                f"{wanted.title} does not follow from a threshold. Choose a metric of the "
                "confusion or money family; `fastevals metrics` lists them."
            )
    check_inputs(metrics, plan)
    for each in rules:
        if each.is_delta:
            raise InputError(f"thresholds has no baseline for {each.text!r}. Leave out delta().")
        if each.model:
            model_named(each.model, plan.models, f"The rule {each.text!r}")
    sign = 1 if options.maximize else -1
    return {
        model: Goal(objective, sign, tuple(r for r in rules if r.model in (None, model.name)))
        for model in plan.models
    }


def _notes(goal: Goal) -> list[str]:
    better = goal.objective.better
    if better != ("lower" if goal.sign > 0 else "higher"):
        return []
    meant = "--minimize" if goal.sign > 0 else "--maximize"
    return [f"{goal.objective.title} is better when {better}. Did you mean {meant}?"]
