"""`monitor`: what has changed, in which slice, and since when."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from fastevals.analysis.changes import Watch, changes_table, limit_of, series_table
from fastevals.analysis.findings import Findings, findings
from fastevals.analysis.series import series_of, slices_of
from fastevals.analysis.timeline import PERIOD, Timeline, TimeOptions, with_periods
from fastevals.commands.steps import design_of, named_metrics, open_plan
from fastevals.counting.counts import Counts, count
from fastevals.counting.requirements import with_metrics
from fastevals.errors import InputError, Remark
from fastevals.logs import ReadOptions, Source
from fastevals.logs.selection import Window, span_of
from fastevals.options import Options
from fastevals.runner import Runner

DEFAULTS = {
    "binary": ("recall", "precision", "alert_rate"),
    "multiclass": ("accuracy",),
    "regression": ("mae", "bias"),
}


def monitor(given: Any, options: Options, runner: Runner) -> Findings:
    if not options.time or not options.as_of:
        raise InputError(
            "monitor needs to know when each row happened. Name the column with --time."
        )
    times = options.narrow(TimeOptions)
    times.parsed_reference()
    # A backfill must not see what came after its day.
    options = replace(options, until=options.until or str(options.as_of + timedelta(1)))
    source, plan = open_plan(given, options, needs_labels=False)
    money = ("mean_profit",) * bool(options.profit) + ("amount_recall",) * bool(options.amount)
    plan = replace(plan, defaults={task: names + money for task, names in DEFAULTS.items()})
    plan = with_metrics(with_periods(plan, times), named_metrics(options))

    counts = count(source.select(plan.columns), plan, runner)
    everything = _of_every_row(source, counts, runner)
    window = Window.of(options.narrow(ReadOptions), times.calendar)
    assert window
    timeline = Timeline.of(everything.slices.table[PERIOD], times, window)
    slices = slices_of(everything)
    measured = {
        (each.metric, each.model): each
        for some in ([counts] if everything is counts else [counts, everything])
        for each in series_of(
            some, slices, timeline, design_of(options, some.task, resamples=0), runner
        )
    }
    in_order = sorted(measured.values(), key=lambda each: counts.metrics.index(each.metric))
    watches = [Watch.of(each, timeline) for each in in_order]

    limit = limit_of(watches, timeline, options.false_alarms)
    tables = {
        "series": series_table(watches, slices, timeline),
        "changes": changes_table(watches, slices, timeline, limit),
    }
    notes = [*_further(everything.notes, counts.notes), *_notes(watches, timeline, options)]
    if everything is not counts:
        titles = " and ".join(metric.title for metric in everything.metrics)
        notes.append(Remark(f"Immature and unlabelled rows still count in {titles}."))
    found = findings(tables, counts, options.as_of, notes)
    found.facts["reference"] = {"periods": timeline.reference, "limit": limit}
    return found


def _of_every_row(source: Source, counts: Counts, runner: Runner) -> Counts:
    """The counts for the metrics that need no labels, with the rows that lack one."""
    plan, task = counts.plan, counts.task
    metrics = tuple(metric for metric in counts.metrics if not metric.needs_labels)
    if not metrics or not (counts.audit["immature"] or counts.audit["unlabelled"]):
        return counts
    unread = {"label", "amount", *plan.summands, *(payoff.column for payoff in plan.payoffs)}
    plan = replace(
        plan,
        columns={name: column for name, column in plan.columns.items() if name not in unread},
        task_options=replace(plan.task_options, task=task.kind),
        presumed=plan.presumed if plan.presumed.kind == task.kind else replace(task, names=()),
        named=metrics,
        own=(),
        payoffs=(),
        ranked_at=None,
    )
    return count(source.select(plan.columns), plan, runner)


def _further(notes: Sequence[str], known: Sequence[str]) -> list[str]:
    """Those that say more than another count of rows."""
    wordings = {re.sub(r"[\d,.]+", "", note) for note in known}
    return [note for note in notes if re.sub(r"[\d,.]+", "", note) not in wordings]


def _notes(watches: Sequence[Watch], timeline: Timeline, options: Options) -> Iterator[str]:
    """Silence must mean health, so whatever blinds the job is a warning."""
    every = options.every
    judged = {w.measured.metric for w in watches if not np.isnan(w.scores(timeline)).all()}
    if blind := dict.fromkeys(
        w.measured.metric.title for w in watches if w.measured.metric not in judged
    ):
        yield (
            f"No slice is watched for {' or '.join(blind)}: too few rows have a value in the "
            f"reference, which ends with {timeline.name(timeline.reference - 1)}, or none has "
            "after it. Read further back with --since, or see --reference and --every."
        )
    is_nightly = options.since and span_of(options.since) is not None
    if is_nightly and timeline.silence > max(2 * timeline.options.length, timedelta(3)):
        yield (
            f"The log's last row is of {timeline.name(-1)}, {timeline.silence.days:,} days before "
            "the window ends. Check that it is still being written."
        )
    if every == "hour" and timeline.reference < 14 * 24:
        yield Remark(
            f"A reference of {timeline.reference} hours cannot show how days differ, so expect "
            "more false alarms than --false-alarms allows. Give --reference 14d or more."
        )
    if options.unlisted and not options.mature_after:
        yield Remark("Labels that are still to come look like a change. See --mature-after.")
