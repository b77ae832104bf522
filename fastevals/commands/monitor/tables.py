"""The tables `incidents`, `changes` and `series`. They show the periods from `first` on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fastevals.arrays import Array, Bools
from fastevals.commands.monitor import UNCONFIRMED
from fastevals.commands.monitor.cusum import SHORTEST_PAST, Judged
from fastevals.commands.monitor.incidents import Alarm, Incident, name_of
from fastevals.commands.monitor.signals import NO_LABELS, SILENT, WORSE, Grid
from fastevals.errors import counted
from fastevals.steps.tables import text

_TEXTS = ["incident", "kind", "state"]
_PERIODS = ("since", "detected", "until")
# What a proportion's lost successes, or its further failures, are to a user.
_LOSSES = {
    "recall": "missed positive",
    "fnr": "missed positive",
    "precision": "false alert",
    "fpr": "false alert",
    "specificity": "false alert",
    "accuracy": "wrong row",
    "error_rate": "wrong row",
    "rows": "missing row",
    "scored_share": "missing score",
    "labelled_share": "missing label",
}


def incidents_table(
    incidents: Sequence[Incident], names: Sequence[str], grid: Grid
) -> pl.DataFrame:
    rows = []
    for incident in incidents:
        first = incident.alarms[0].change
        periods = {"since": first.since, "detected": first.detected, "until": incident.until}
        own = {"incident": name_of(incident, names, grid), "kind": incident.kind}
        rows.append(_row(incident.best, incident.slice) | periods | own | {"state": incident.state})
    return _table(rows, grid, _TEXTS)


def with_unconfirmed_alerts(
    table: pl.DataFrame, facts: list[dict[str, Any]], model: str, grid: Grid
) -> tuple[pl.DataFrame, list[dict[str, Any]]]:
    """Add the incident that no alert ever had an entry. No chart sees it, as it has no start."""
    name = f"overall@{grid.timeline.name(0)}"
    row = {
        "slice": 0,
        "model": model,
        "metric": UNCONFIRMED,
        "after": 0.0,
        "since": 0,
        "detected": 0,
    }
    first = _table([row | {"incident": name, "kind": NO_LABELS, "state": "open"}], grid, _TEXTS)
    return pl.concat([first, table]), [{"cost": None, "class_label": None, "changes": []}, *facts]


def changes_table(alarms: Sequence[Alarm], grid: Grid) -> pl.DataFrame:
    return _table([_row(alarm, alarm.slice) for alarm in alarms], grid, [])


def _row(alarm: Alarm, slice_: int) -> dict[str, Any]:
    signal, change = alarm.chart.signal, alarm.change
    after, expected, _ = map(signal.family.original, alarm.means(slice_, change.until))
    return {
        "slice": slice_,
        "model": signal.model,
        "metric": signal.title,
        "class_label": signal.classes[change.series // alarm.slices],
        "before": change.before if slice_ == alarm.slice else float(expected),
        "after": float(after),
        **{name: getattr(change, name) for name in _PERIODS},
    }


def _table(rows: list[dict[str, Any]], grid: Grid, texts: list[str]) -> pl.DataFrame:
    schema: dict[str, Any] = dict.fromkeys(["slice", *_PERIODS], pl.UInt32)
    schema |= dict.fromkeys(["model", "metric", "class_label", *texts], pl.String)
    table = pl.DataFrame(rows, schema | dict.fromkeys(["before", "after"], pl.Float64))
    periods = (grid.timeline.periods.gather(table[name]).alias(name) for name in _PERIODS)
    return grid.slices[table["slice"]].hstack(table.with_columns(periods).fill_nan(None))


def cost_of(incident: Incident) -> str:
    """Say how many rows or positives an incident has cost so far."""
    alarm = incident.best
    signal, series = alarm.chart.signal, alarm.series_of(incident.slice)
    seen, expected, size = alarm.means(incident.slice, incident.until)
    if noun := _LOSSES.get(signal.title):
        return f"about {counted(round(float(np.nan_to_num(abs(seen - expected) * size))), noun)}"
    rows = signal.rows[series, incident.since : incident.until].sum()
    return f"{counted(int(rows))} affected"


def series_table(
    charts: Sequence[Judged], incidents: Sequence[Incident], grid: Grid, first: int
) -> pl.DataFrame:
    """Return the metrics slice by slice, and after them what shows each outage."""
    has_stopped = np.zeros((len(grid.slices), len(grid.timeline)), bool)
    for incident in (each for each in incidents if each.kind == SILENT):
        has_stopped[incident.slice, incident.since : incident.until] = True
    tables = []
    for chart in charts:
        if chart.signal.kind == WORSE:
            tables.append(_series_rows(chart, grid, has_stopped, first))
        elif own := [each.slice for each in incidents if each.best.chart is chart]:
            rows = _series_rows(chart, grid, has_stopped, first)
            tables.append(rows.filter(pl.col("slice").is_in(own)))
    table = pl.concat(tables).sort("slice", maintain_order=True)
    return grid.slices[table["slice"]].hstack(table)


def _series_rows(chart: Judged, grid: Grid, has_stopped: Bools, first: int) -> pl.DataFrame:
    signal, timeline = chart.signal, grid.timeline
    value, classes = signal.series.value, len(signal.classes)
    is_unwatched = np.isnan(chart.expectation.mean).all(axis=1, keepdims=True)
    begins = (signal.rows > 0).argmax(axis=1)[:, None]
    statuses = {  # the first that holds
        "stopped": np.tile(has_stopped, (classes, 1)) & (signal.rows == 0),
        "no_rows": signal.rows == 0,
        "new": is_unwatched & (begins > max(len(timeline) - 2 * SHORTEST_PAST, 0)),
        "too_small": is_unwatched,
        signal.metric.undefined if signal.metric else "no_weight": np.isnan(value),
        "partial": ~signal.is_whole,
    }
    status = np.select(np.broadcast_arrays(*statuses.values()), range(len(statuses)), len(statuses))
    numbers = dict(zip(("expected", "expected_lower", "expected_upper"), chart.band(), strict=True))
    numbers |= {"value": value, "rows": signal.rows}
    numbers["positives"] = value * np.nan if signal.positives is None else signal.positives
    stop = np.flatnonzero(signal.rows.any(axis=0)).max(initial=-1) + 1 if signal.metric else None
    periods = np.arange(len(timeline))[first:stop]
    class_of, slice_of, period = np.indices((classes, len(grid.slices), len(periods))).reshape(
        3, -1
    )

    def shown(values: Array) -> Array:
        return values[:, periods].ravel()

    return pl.DataFrame(
        [
            pl.Series("slice", slice_of),
            text("class_label", signal.classes, class_of),
            timeline.periods.gather(periods[period]),
            *(pl.Series(name, shown(each), nan_to_null=True) for name, each in numbers.items()),
            text("status", [*statuses, "ok"], shown(status)),
        ]
    ).with_columns(model=pl.lit(signal.model, pl.String), metric=pl.lit(signal.title))
