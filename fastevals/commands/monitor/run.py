"""`monitor`: what has broken, in which slice, and since when."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fastevals.commands.monitor import MonitorOptions
from fastevals.commands.monitor.incidents import Acceptance, Alarm, Incident
from fastevals.commands.monitor.overlaps import Overlaps
from fastevals.commands.monitor.series import metric_signals
from fastevals.commands.monitor.signals import WORSE, Grid, Signal, outage_signals, volumes_of
from fastevals.commands.monitor.tables import (
    changes_table,
    cost_of,
    incidents_table,
    series_table,
    with_unconfirmed_alerts,
)
from fastevals.commands.monitor.timeline import PERIOD, Timeline, TimeOptions, with_periods
from fastevals.commands.monitor.watch import Watch, Watched
from fastevals.count.counts import Counts, count
from fastevals.count.encoding import NoRowsLeftError, model_without_entries
from fastevals.count.plan import OVERALL, Plan, with_metrics
from fastevals.count.task import Task
from fastevals.errors import InputError, Note, counted
from fastevals.output.names import key_text
from fastevals.read import Log, ReadOptions, Source
from fastevals.read.selection import Window, span_of
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings, findings
from fastevals.steps.labels import plan_of_all_rows, without_labels
from fastevals.steps.planning import design_of, named_metrics, open_plan


def run(given: Any, options: MonitorOptions, runner: Runner) -> Findings:
    if not options.time:
        raise InputError("monitor needs to know when each row happened. Give --time its column.")
    is_nightly = span_of(options.since or "") is not None
    times = options.narrow(TimeOptions, is_dated=is_nightly or "as_of" in options.given)
    times.parsed_reference()  # to refuse it before any reading
    accepted = list(map(Acceptance.parse, options.accept))
    shown = options.replace(until=options.until or str(times.tomorrow))  # for a backfill
    # A break must stay open when it is older than an age in --since, so the whole past is read.
    read = shown.replace(
        since=None if is_nightly else options.since, missing_score=options.missing_score or "drop"
    )
    source, plan = open_plan(given, read, runner, needs_labels=False)
    plan = replace(plan, defaults=_default_metrics, allows_unlabelled_side=True)
    plan = with_metrics(with_periods(plan, times), named_metrics(options))
    log = plan.log(source, runner)
    counted_, notes = _count(source, log, plan, runner)
    counts, volumes = counted_[0], volumes_of(counted_[0])

    window, shown_window = source.window, Window.of(shown.narrow(ReadOptions), times.calendar)
    assert window
    assert shown_window
    timeline = Timeline.of(volumes.filter(slicing=OVERALL).select(PERIOD, "count"), times, window)
    keys = [name for name in counts.slices.table.columns if name != PERIOD]
    grid = Grid(volumes.select(keys).unique(maintain_order=True), timeline)
    signals = _signals(counted_, volumes, grid, options, runner)
    names = _slice_names(grid.slices, plan)
    overlaps = Overlaps(grid.slices, log, counts.plan, runner)
    watched = Watch(signals, grid, names, overlaps.share, options.false_alarms, plan.named).run(
        accepted
    )
    notes += [*_blind_spots(watched, timeline), *_remarks(counts, timeline, options)]

    first = int((timeline.starts < shown_window.since).sum()) if is_nightly else 0
    tables, facts = _tables(watched, names, grid, first)
    if model := model_without_entries(counts.groups[0], counts.plan, counts.task):
        tables["incidents"], facts = with_unconfirmed_alerts(
            tables["incidents"], facts, model.name, grid
        )
    found = findings(tables, counts, options.as_of, notes)
    limit = max(chart.limit for chart in watched.charts if not np.isnan(chart.limit))
    reference = {"periods": max(timeline.first_judged - first, 0), "length": timeline.reference}
    found.facts.update(incidents=facts, reference=reference | {"limit": limit})
    return found


def _signals(
    counted_: Sequence[Counts],
    volumes: pl.DataFrame,
    grid: Grid,
    options: MonitorOptions,
    runner: Runner,
) -> list[Signal]:
    counts, is_mature = counted_[0], grid.timeline.is_mature(grid.timeline.window.mature_at)
    metrics = {  # the later count's replace the earlier's
        (each.metric, each.model): each
        for some in counted_
        for each in metric_signals(
            some, grid, is_mature, options.min_change, design_of(options, some), runner
        )
    }
    in_order = [each for m in counts.metrics for each in metrics.values() if each.metric == m]
    return [*in_order, *outage_signals(volumes, counts, grid, is_mature)]


def _slice_names(slices: pl.DataFrame, plan: Plan) -> list[str]:
    keys = {slicing.title: slicing.by for slicing in plan.slicings}
    return [
        ",".join(
            f"{plan.columns[key].as_typed}={key_text(row[plan.titles[key]])}"
            for key in keys[row["slicing"]]
        )
        or OVERALL
        for row in slices.to_dicts()
    ]


def _tables(
    watched: Watched, names: Sequence[str], grid: Grid, first: int
) -> tuple[dict[str, pl.DataFrame], list[dict[str, Any]]]:
    """Return the tables, and for each incident its cost and its rows of `changes`."""

    def is_shown(until: int | None) -> bool:
        return until is None or until > first

    def alarms_of(incident: Incident) -> list[Alarm]:
        return [incident.best, *incident.alarms, *incident.echoes]

    incidents = [each for each in watched.incidents if is_shown(each.until)]
    incidents.sort(key=lambda each: (each.state != "open", each.state, -each.since))
    every = [alarm for each in incidents for alarm in alarms_of(each)]
    every += [Alarm(chart, change) for chart in watched.charts for change in chart.changes]
    distinct = {(id(a.chart.signal), a.change.series, a.change.since): a for a in every}
    places = {id(chart.signal): place for place, chart in enumerate(watched.charts)}
    listed = sorted(
        (key for key, a in distinct.items() if a.chart.signal.metric and is_shown(a.change.until)),
        key=lambda key: (distinct[key].change.until is not None, places[key[0]]),
    )
    rows = {key: number for number, key in enumerate(listed)}
    facts = []
    for incident in incidents:
        own = ((id(a.chart.signal), a.change.series, a.change.since) for a in alarms_of(incident))
        changes = [rows[key] for key in dict.fromkeys(own) if key in rows]
        label = incident.best.chart.signal.classes[incident.best.change.series // len(names)]
        is_local = all(alarm.slice for alarm in alarms_of(incident))
        facts.append(
            {
                "cost": cost_of(incident),
                "class_label": label,
                "changes": changes,
                "is_local": is_local,
            }
        )
    tables = {
        "incidents": incidents_table(incidents, names, grid),
        "series": series_table(watched.charts, incidents, grid, first),
        "changes": changes_table([distinct[key] for key in listed], grid),
    }
    return tables, facts


def _default_metrics(task: Task, plan: Plan) -> tuple[str, ...]:
    names = (*task.monitored, "mean_profit") if plan.payoffs else task.monitored
    return (*names, "amount_recall") if "amount" in plan.columns else names


def _count(source: Source, log: Log, plan: Plan, runner: Runner) -> tuple[list[Counts], list[Note]]:
    """Count the labelled rows and, if there are others, all for the metrics that need no labels."""
    try:
        counts = count(log, plan, runner)
    except NoRowsLeftError:
        if not plan.has_labels or not (plan := without_labels(plan, plan.presumed)).named:
            raise
        note = "No row has a mature label yet, so only the metrics that need none are watched."
        return [count(plan.log(source, runner), plan, runner)], [Note(note)]

    if not (of_all := plan_of_all_rows(counts)):
        return [counts], []
    widest = count(of_all.log(source, runner), of_all, runner)
    titles = " and ".join(metric.title for metric in of_all.named)
    remark = Note.remark(f"Immature and unlabelled rows still count in {titles}.")
    known = {note.kind for note in counts.notes}
    return [counts, widest], [*(note for note in widest.notes if note.kind not in known), remark]


def _blind_spots(watched: Watched, timeline: Timeline) -> Iterator[Note]:
    """Refuse a run that could raise no alarm, and name each metric that could not."""
    judged = {
        chart.signal.title: not np.isnan(chart.values + chart.expectation.mean)[
            :, timeline.first_judged :
        ].all()
        for chart in watched.charts
        if chart.signal.kind == WORSE
    }
    if blind := " or ".join(title for title, is_judged in judged.items() if not is_judged):
        problem = (
            f"No slice can be watched for {blind}: too few {timeline.options.every}s have a value. "
            "Choose a longer --every, or read further back."
        )
        if not any(judged.values()) and not watched.incidents:
            raise InputError(problem)
        yield Note(problem)
    for text in watched.unmatched:
        yield Note(f"--accept {text} matches no incident. Check its slice and date, or remove it.")


def _remarks(counts: Counts, timeline: Timeline, options: MonitorOptions) -> Iterator[Note]:
    if len(strays := timeline.strays):
        yield Note.remark(
            f"No period holds the {counted(int(strays['count'].sum()))} dated from "
            f"{key_text(strays[PERIOD][0])} on, long before the others."
        )
    if counts.audit["filtered"] and not (options.where or options.since or options.until):
        yield Note.remark(f"The filtered rows are later than the day of --as-of, {options.as_of}.")
