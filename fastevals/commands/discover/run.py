"""`discover`: the weak slices that nobody listed."""

from dataclasses import replace
from typing import Any

import polars as pl

from fastevals.commands.discover.days import DAY
from fastevals.commands.discover.discoveries import Searcher
from fastevals.commands.discover.trials import (
    FAILURE_RATE,
    LARGE_ERROR_RATE,
    NO_TRIAL,
    Trials,
    results_of,
)
from fastevals.count.plan import Plan
from fastevals.count.task import Task
from fastevals.errors import InputError
from fastevals.metrics import REGISTRY, metric_named
from fastevals.options.shared import Options
from fastevals.read import Column
from fastevals.read.columns import parse_key
from fastevals.runtime.runner import Runner
from fastevals.steps.features import open_features, passed_over
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import named_metrics, open_plan


def run(given: Any, options: Options, runner: Runner) -> Findings:
    source, plan = open_plan(given, options, runner)
    _with_metric(plan, plan.presumed, options)  # to refuse a metric before any reading
    plan = replace(plan, named=tuple(named_metrics(options)))
    day = parse_key(options.cluster or "", source.names, "cluster")
    are_days_clusters = day.bucket is not None
    if are_days_clusters or options.time:
        day = day if are_days_clusters else Column(str(options.time), "key", "time", "day")
        plan = replace(plan, columns={**plan.columns, DAY: day})
    log, encoding, features, reasons = open_features(source, plan, options, runner)
    if not features:
        notes = passed_over(reasons, options)
        way_out = notes[0].text if notes else "Add the columns that describe each row."
        raise InputError(f"{source.name} has no column to search. {way_out}")
    plan = _with_metric(encoding.plan, encoding.task, options)  # the labels may have set the task
    encoding = replace(encoding, plan=plan)
    models = [model for model in plan.models if model != plan.baseline]
    searcher, found = Searcher(log, runner, options.confidence, len(models), are_days_clusters), {}
    for model in models:
        subject = (model, plan.baseline) if plan.baseline else (model,)
        trials = searcher.calibrated(Trials(encoding, plan.named[0], subject))
        candidates, untried = searcher.candidates(trials, features)
        notes = passed_over(reasons := reasons | untried, options)
        found[model.name] = searcher.discoveries(trials, candidates)

    table = pl.concat(each.table for each in found.values())
    result = findings({"discoveries": table}, encoding, options.as_of, notes)
    direction = {"is_lower_better": options.lower_is_better}
    searches = {name: each.facts | direction for name, each in found.items()}
    return replace(result, facts=result.facts | {"searches": searches})


def _with_metric(plan: Plan, task: Task, options: Options) -> Plan:
    if not task.has_classes:
        if options.metric:
            raise InputError(
                "discover looks for the worst tenth of these errors or values. Leave out --metric."
            )
        return replace(plan, named=(FAILURE_RATE if options.value else LARGE_ERROR_RATE,))
    default = metric_named("recall" if task.is_binary else "accuracy")
    metric, *others = named_metrics(options) or [default]
    if others:
        raise InputError("discover searches one metric at a time. Give --metric once.")
    if not (metric.proportion and metric.better):
        known = [each.key for each in REGISTRY.values() if each.proportion and each.better]
        raise InputError(
            f"discover needs a share of rows that are right or wrong, and {metric.title} is none. "
            f"Choose from {', '.join(known)}."
        )
    task.check_metrics([metric])
    if metric.per_class and not task.is_binary:
        raise InputError(
            f"{metric.title} has a value for each class. Name one with --positive, or search "
            "--metric accuracy."
        )
    is_trial = results_of(metric).reshape(2, 2) != NO_TRIAL
    if plan.baseline and (is_trial[:, 0] != is_trial[:, 1]).any():
        raise InputError(
            f"--baseline compares models on the same rows, and {metric.title} counts other rows "
            "for each. Search --metric fpr for false alerts, or recall for misses."
        )
    return replace(plan, named=(metric,))
