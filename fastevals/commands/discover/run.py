"""`discover`: the weak slices that nobody listed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from fastevals.commands.discover import DiscoverOptions
from fastevals.commands.discover.conditions import FEW_ROWS, ONE_VALUE
from fastevals.commands.discover.discoveries import MOST_CANDIDATES, Searcher
from fastevals.commands.discover.features import features_of
from fastevals.commands.discover.trials import LARGE_ERROR_RATE, NO_TRIAL, Trials, results_of
from fastevals.count.encoding import encode
from fastevals.count.histograms import MOST_VALUES
from fastevals.count.plan import Plan
from fastevals.count.task import Task
from fastevals.errors import InputError, Note, listing
from fastevals.metrics import REGISTRY, metric_named
from fastevals.read import Source
from fastevals.read.columns import match
from fastevals.read.times import Calendar
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import named_metrics, open_plan


def run(given: Any, options: DiscoverOptions, runner: Runner) -> Findings:
    source, plan = open_plan(given, options, runner)
    _with_metric(plan, plan.presumed, options)  # to refuse a metric before any reading
    plan = replace(plan, named=tuple(named_metrics(options)))
    calendar = Calendar(options.timezone, options.date_format)
    features, reasons = features_of(source, _columns(source, plan, options), calendar, runner)
    notes = _passed_over(reasons, options)
    if not features:
        way_out = notes[0].text if notes else "Add the columns that describe each row."
        raise InputError(f"{source.name} has no column to search. {way_out}")
    log = source.select({**plan.columns, **{each.key: each.column for each in features}})

    encoding = encode(log, plan, runner)
    plan = _with_metric(encoding.plan, encoding.task, options)  # the labels may have set the task
    encoding = replace(encoding, plan=plan)
    models = [model for model in plan.models if model != plan.baseline]
    searcher, found = Searcher(log, runner, options.confidence, len(models)), {}
    for model in models:
        subject = (model, plan.baseline) if plan.baseline else (model,)
        trials = searcher.calibrated(Trials(encoding, plan.named[0], subject))
        candidates, untried = searcher.candidates(trials, features)
        notes = _passed_over(reasons := reasons | untried, options)
        found[model.name] = searcher.discoveries(trials, candidates)

    table = pl.concat(each.table for each in found.values())
    result = findings({"discoveries": table}, encoding, options.as_of, notes)
    searches = {name: each.facts for name, each in found.items()}
    return replace(result, facts=result.facts | {"searches": searches})


def _with_metric(plan: Plan, task: Task, options: DiscoverOptions) -> Plan:
    if not task.has_classes:
        if options.metric:
            raise InputError(
                "For a regression, discover looks for the largest tenth of the errors. "
                "Leave out --metric."
            )
        return replace(plan, named=(LARGE_ERROR_RATE,))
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


def _columns(source: Source, plan: Plan, options: DiscoverOptions) -> list[str]:
    """Those of --search, or else each that has no other role."""
    asked = [column for text in options.search for column in source.slicing(text)]
    for column in asked:
        if column.cut:
            raise InputError(f"--search finds its own ranges. Give the plain {column.name!r}.")
        source.column(column.name, "search")  # refuses one that is not there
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


def _passed_over(reasons: Mapping[str, str], options: DiscoverOptions) -> list[Note]:
    """A note. Of columns that were asked for it is a warning, or a refusal if they are at fault."""
    for name, reason in reasons.items() if options.search else ():
        if reason not in (ONE_VALUE, FEW_ROWS):
            raise InputError(
                f"--search {name!r} cannot be searched ({reason}). It takes numbers, times, and "
                f"text with up to {MOST_VALUES:,} values that repeat. Leave it out of --search."
            )
    groups = [
        f"{listing([name for name in sorted(reasons) if reasons[name] == reason], 20)} ({reason})"
        for reason in sorted({*reasons.values()})
    ]
    note = f"The search passed over {'; '.join(groups)}."
    return [Note(note) if options.search else Note.remark(note)] if groups else []
