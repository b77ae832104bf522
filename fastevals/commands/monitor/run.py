"""`monitor`: what has changed, in which slice, and since when."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastevals.commands.monitor import MonitorOptions
from fastevals.commands.monitor.changes import Watch, changes_table, limit_of, series_table
from fastevals.commands.monitor.series import series_of, slices_of
from fastevals.commands.monitor.timeline import PERIOD, Timeline, TimeOptions, with_periods
from fastevals.count.counts import Counts, count
from fastevals.count.encoding import NoRowsLeftError
from fastevals.count.plan import Plan, with_metrics
from fastevals.count.task import Task
from fastevals.errors import InputError, Note
from fastevals.read import ReadOptions, Source
from fastevals.read.selection import Window, span_of
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import design_of, named_metrics, open_plan


def run(given: Any, options: MonitorOptions, runner: Runner) -> Findings:
    if not options.time:
        raise InputError("monitor needs to know when each row happened. Give --time its column.")
    times = options.narrow(TimeOptions)
    times.parsed_reference()  # to refuse it before any reading
    bounded = options.replace(until=options.until or str(times.tomorrow))  # for a backfill
    source, plan = open_plan(given, bounded, needs_labels=False)
    plan = replace(plan, defaults=_default_metrics)
    plan = with_metrics(with_periods(plan, times), named_metrics(options))

    counted, notes = _count(source, plan, runner)
    counts, widest = counted[0], counted[-1]
    window = Window.of(bounded.narrow(ReadOptions), times.calendar)
    assert window
    timeline, slices = Timeline.of(widest.slices.table[PERIOD], times, window), slices_of(widest)
    measured = {  # the later count's replace the earlier's
        (each.metric, each.model): each
        for some in counted
        for each in series_of(some, slices, timeline, design_of(options, some.task), runner)
    }
    in_order = sorted(measured.values(), key=lambda each: counts.metrics.index(each.metric))
    watches = [Watch.of(each, timeline) for each in in_order]

    limit = limit_of(watches, timeline, options.false_alarms)
    tables = {
        "series": series_table(watches, slices, timeline),
        "changes": changes_table(watches, slices, timeline, limit),
    }
    notes += [*_blind_spots(watches, timeline, options), *_remarks(counts, timeline, options)]
    found = findings(tables, counts, options.as_of, notes)
    found.facts["reference"] = {"periods": timeline.reference, "limit": limit}
    return found


def _default_metrics(task: Task, plan: Plan) -> tuple[str, ...]:
    names = (*task.monitored, "mean_profit") if plan.payoffs else task.monitored
    return (*names, "amount_recall") if "amount" in plan.columns else names


def _count(source: Source, plan: Plan, runner: Runner) -> tuple[list[Counts], list[Note]]:
    """The labelled rows and, if others are left, every row for the metrics that need no labels."""
    try:
        counts = count(source.select(plan.columns), plan, runner)
    except NoRowsLeftError:
        if not plan.has_labels or not (plan := _without_labels(plan, plan.presumed)).named:
            raise
        note = "No row has a mature label yet, so only the metrics that need none are watched."
        return [count(source.select(plan.columns), plan, runner)], [Note(note)]

    task = counts.task
    plan = _without_labels(plan, task)
    if not plan.named or not (counts.audit["immature"] or counts.audit["unlabelled"]):
        return [counts], []
    plan = replace(  # the predictions alone might suggest another task
        plan,
        task_options=replace(plan.task_options, task=task.kind),
        presumed=plan.presumed if plan.presumed.kind == task.kind else replace(task, names=()),
    )
    widest = count(source.select(plan.columns), plan, runner)
    titles = " and ".join(metric.title for metric in plan.named)
    remark = Note.remark(f"Immature and unlabelled rows still count in {titles}.")
    known = {note.kind for note in counts.notes}
    return [counts, widest], [*(note for note in widest.notes if note.kind not in known), remark]


def _without_labels(plan: Plan, task: Task) -> Plan:
    unread = {"label", "amount", *plan.summands, *(payoff.column for payoff in plan.payoffs)}
    columns = {name: column for name, column in plan.columns.items() if name not in unread}
    metrics = tuple(metric for metric in plan.metrics(task) if not metric.needs_labels)
    return replace(plan, columns=columns, named=metrics, own=(), payoffs=(), ranked_at=None)


def _blind_spots(
    watches: Sequence[Watch], timeline: Timeline, options: MonitorOptions
) -> Iterator[Note]:
    """Silence must mean health, so whatever blinds the job is a warning."""
    judged = {w.measured.metric for w in watches if not np.isnan(w.scores(timeline)).all()}
    blind = [w.measured.metric.title for w in watches if w.measured.metric not in judged]
    if blind:
        yield Note(
            f"No slice is watched for {' or '.join(dict.fromkeys(blind))}: too few rows have a "
            f"value in the reference, which ends with {timeline.name(timeline.reference - 1)}, or "
            "none has after it. Read further back with --since, or see --reference and --every."
        )
    is_nightly = options.since and span_of(options.since) is not None
    last = min(watch.measured.last for watch in watches)
    if is_nightly and (days := timeline.days_overdue(-1, timeline.end)):
        yield Note(
            f"The log's last row is of {timeline.name(-1)}, {days:,} days before the window ends. "
            "Check that it is still being written."
        )
    elif is_nightly and (edge := timeline.window.mature_at) and timeline.days_overdue(last, edge):
        yield Note(
            f"The last row with a label is of {timeline.name(last)}, and later ones are old enough "
            "to have theirs. Check that labels still arrive."
        )


def _remarks(counts: Counts, timeline: Timeline, options: MonitorOptions) -> Iterator[Note]:
    if options.every == "hour" and timeline.reference < 14 * 24:
        yield Note.remark(
            f"A reference of {timeline.reference} hours cannot show how days differ, so expect "
            "more false alarms than --false-alarms allows. Give --reference 14d or more."
        )
    if options.unlisted and not options.mature_after:
        yield Note.remark("Labels that are still to come look like a change. See --mature-after.")
    if counts.audit["filtered"] and not (options.where or options.since or options.until):
        yield Note.remark(f"The filtered rows are later than the day of --as-of, {options.as_of}.")
