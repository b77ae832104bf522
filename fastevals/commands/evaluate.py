"""`evaluate`: metrics with intervals, overall and per slice."""

from typing import Any

import polars as pl

from fastevals.analysis import choosing
from fastevals.analysis.compare import comparison_table
from fastevals.analysis.confusion import confusion_table
from fastevals.analysis.curves import curves_table
from fastevals.analysis.findings import Findings
from fastevals.analysis.gates import gates_of, gates_table
from fastevals.analysis.measuring import Measured, Subject, measure
from fastevals.analysis.tabulating import Block, findings, long_table, named
from fastevals.counting import Task, plan_of, survey_log
from fastevals.inference.assessment import METHODS
from fastevals.inference.design import Design
from fastevals.inference.methods import check_methods
from fastevals.logs import ReadOptions, open_source
from fastevals.options import Options
from fastevals.runner import Runner


def evaluate(given: Any, options: Options, runner: Runner) -> Findings:
    source = open_source(given, options.narrow(ReadOptions))
    plan = plan_of(source, options)
    baseline = choosing.baseline_of(plan)
    gates = gates_of(plan, baseline)
    gated = [gate.rule.metric for gate in gates]
    metrics = choosing.metrics_for(plan, plan.presumed, gated)
    plan = choosing.with_needs(plan, metrics)
    check_methods(metrics, _design(options, plan.presumed))

    log = source.select(dict(plan.columns))
    book = survey_log(log, plan, runner)
    metrics = choosing.metrics_for(plan, book.task, gated)  # the labels may have set the task
    choosing.check_task(metrics, book.task)

    design = _design(options, book.task)
    subjects: list[Subject] = [(model,) for model in plan.models]
    subjects += [(model, baseline) for model in plan.models if baseline and model != baseline]
    measured = measure(log, book, subjects, metrics, design, runner)

    tables, notes = {"metrics": _metrics_table(measured)}, choosing.notes_on_models(metrics, plan)
    tables["confusion"] = confusion_table(measured)
    if baseline:
        tables["comparison"] = comparison_table(measured, design)
    if options.curves:
        tables["curves"] = curves_table(log, book, runner)
    if gates:
        tables["gates"], exemptions = gates_table(gates, tables, options)
        notes += exemptions
    return findings(tables, log, book, notes)


def _design(options: Options, task: Task) -> Design:
    return Design(
        classes=len(task.names) or int(task.kind == "multiclass"),
        is_binary=task.is_binary,
        is_weighted=bool(options.weight),
        is_clustered=bool(options.cluster),
        stratify=options.stratify,
        resamples=options.resamples,
        confidence=options.confidence,
        interval=options.interval,
        test=options.test if options.baseline else None,
    )


def _metrics_table(measured: Measured) -> pl.DataFrame:
    book = measured.book
    blocks = [
        Block(metric, {"model": model.name}, found.estimates() | measured.sizes(metric))
        for model in book.plan.models
        for metric, found in measured.assessed[model,].items()
    ]
    return named(long_table(blocks, book.slices.table, book.task), "method", METHODS)
