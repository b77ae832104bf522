"""`discover`: the weak slices that nobody listed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from fastevals.analysis.discoveries import MOST_CANDIDATES, Searcher
from fastevals.analysis.findings import Findings, findings
from fastevals.commands.steps import named_metrics, open_plan
from fastevals.counting.encoding import encode
from fastevals.counting.features import features_of
from fastevals.counting.plan import Plan
from fastevals.counting.requirements import check_task
from fastevals.counting.task import Task
from fastevals.counting.trials import LARGE_ERROR_RATE, NO_TRIAL, Trials, results_of
from fastevals.errors import InputError, Remark, listing
from fastevals.logs import Source
from fastevals.logs.columns import match
from fastevals.logs.times import Calendar
from fastevals.metrics import REGISTRY, Metric, metric_named
from fastevals.options import Options
from fastevals.runner import Runner

_NAME_COLUMNS = "Name those to search with --search."


def discover(given: Any, options: Options, runner: Runner) -> Findings:
    source, plan = open_plan(given, options)
    named = _checked_metric(named_metrics(options), plan)
    plan = replace(plan, named=(named or _default_metric(plan.presumed),))
    calendar = Calendar(options.timezone, options.date_format)
    features, reasons = features_of(source, _columns(source, plan, options), calendar, runner)
    if not features:
        notes = " ".join(_passed_over(reasons, options))
        raise InputError(f"{source.name} has no column to search. {notes or _NAME_COLUMNS}")
    log = source.select({**plan.columns, **{each.key: each.column for each in features}})

    encoding = encode(log, plan, runner)
    metric = _checked_metric([named or _default_metric(encoding.task)], plan, encoding.task)
    assert metric
    encoding = replace(encoding, plan=replace(plan, named=(metric,)))
    models = [model for model in plan.models if model != plan.baseline]
    searcher, found = Searcher(log, runner, options.confidence, len(models)), {}
    for model in models:
        subject = (model, plan.baseline) if plan.baseline else (model,)
        trials = searcher.calibrated(Trials(encoding, metric, subject))
        candidates, unsearched = searcher.candidates(trials, features)
        found[model.name] = searcher.discoveries(trials, candidates)
        reasons |= unsearched

    table = pl.concat(each.table for each in found.values())
    result = findings(
        {"discoveries": table}, encoding, options.as_of, _passed_over(reasons, options)
    )
    searches = {name: each.facts for name, each in found.items()}
    return replace(result, facts=result.facts | {"searches": searches})


def _default_metric(task: Task) -> Metric:
    if task.kind == "regression":
        return LARGE_ERROR_RATE
    return metric_named("recall" if task.is_binary else "accuracy")


def _checked_metric(named: list[Metric], plan: Plan, task: Task | None = None) -> Metric | None:
    """The one metric, if it can be searched. Until the log is read, the task is presumed."""
    if not named or named == [LARGE_ERROR_RATE]:
        return next(iter(named), None)
    if plan.presumed.kind == "regression":
        raise InputError(
            "For a regression, discover looks for the largest tenth of the errors. "
            "Leave out --metric."
        )
    metric, *others = named
    if others:
        raise InputError("discover searches one metric at a time. Give --metric once.")
    if not (metric.proportion and metric.better):
        known = [each.key for each in REGISTRY.values() if each.proportion and each.better]
        raise InputError(
            f"discover needs a share of rows that are right or wrong, and {metric.title} is none. "
            f"Choose from {', '.join(known)}."
        )
    check_task([metric], task or plan.presumed)
    if metric.per_class and not (task or plan.presumed).is_binary:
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
    return metric


def _columns(source: Source, plan: Plan, options: Options) -> list[str]:
    """Those of --search, or else each that has no other role."""
    asked = [column for text in options.search for column in source.slicing(text)]
    for column in asked:
        if column.cut:
            raise InputError(f"--search finds its own ranges. Give the plain {column.name!r}.")
        source.variable(column.name, "search")  # refuses one that is not there
    roles = [each.name for each in plan.columns.values() if each.option != "thresholds_from"]
    roles += filter(None, [options.id, options.time, options.model_column])
    taken = {match(name, source.names) for name in roles}
    names = [match(column.name, source.names) or column.name for column in asked]
    names = list(dict.fromkeys(names)) or [name for name in source.names if name not in taken]
    if 2 * len(names) ** 2 > MOST_CANDIDATES:  # with only two values each
        raise InputError(
            f"{len(names):,} columns make over {MOST_CANDIDATES:,} slices to try, which is the "
            "limit. Name fewer with --search."
        )
    return names


def _passed_over(reasons: Mapping[str, str], options: Options) -> list[str]:
    """A note, which is a warning if the columns were asked for."""
    groups = [
        f"{listing([name for name in sorted(reasons) if reasons[name] == reason], 20)} ({reason})"
        for reason in sorted({*reasons.values()})
    ]
    note = f"The search passed over {'; '.join(groups)}."
    return [note if options.search else Remark(note)] if groups else []
