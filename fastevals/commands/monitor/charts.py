"""Charts of each monitored series against what was expected."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from fastevals.commands.monitor import UNCONFIRMED
from fastevals.commands.monitor.stored import incidents_in
from fastevals.output.charts import (
    GREY,
    INK,
    RED,
    Chart,
    Figure,
    band,
    colour_by_model,
    colours,
    first_slices,
    hover,
    mark,
    tooltip,
)
from fastevals.output.names import IS_OVERALL, key_text, metric_name, slice_name
from fastevals.output.run import Run
from fastevals.output.schema import slice_columns
from fastevals.output.statuses import Row
from fastevals.output.topics.over_time import (
    MOST_PERIODS,
    TIME,
    VALUE,
    as_times,
    in_pieces,
    line_layers,
)

_MOST_CHARTS = 24
_KEY = "The band is what the healthy periods before lead one to expect."


def incident_figures(run: Run, most: int) -> Iterator[Figure]:
    """Yield a figure for each incident. Its echoes are folded away beneath its own chart."""
    if run.series is None or run.changes is None or run.series.is_empty():
        return
    series = _timed(run.series)
    found = [row for row in incidents_in(run) if row["metric"] != UNCONFIRMED]
    room = max(1, min(_MOST_CHARTS, most // series["time"].n_unique()))
    echoes_each = max(room // max(len(found), 1) - 1, 0)
    for incident in found[:room]:
        own = _chart(run, series, incident)
        echoes = (_chart(run, series, row) for row in run.changes[incident["changes"]].to_dicts())
        others = [chart for chart in echoes if chart.caption != own.caption]
        remarks = [f"{_KEY} The red line marks the start."]
        if (cut := len(others) - echoes_each) > 0:
            remarks.append(f"The changes table has {cut:,} more of its echoes.")
        title = f"{incident['incident'] or own.caption}: {incident['state']}"
        yield Figure(title, [own], remarks, folded=others[:echoes_each])


def series_figures(run: Run, most: int) -> Iterator[Figure]:
    if run.series is None or run.changes is None or run.series.is_empty():
        return
    series = _timed(run.series).filter(pl.col("metric").is_in(list(run.metadata["metrics"])))
    series, remarks = first_slices(run, series.sort(~IS_OVERALL, maintain_order=True), most)
    chart = _watched(run, "", series, run.changes, _identity(series), 260)
    choices = ["metric", "slice", "model"]
    yield Figure("Every series", [chart], [_KEY, *remarks], {}, choices, "Series")


def _timed(series: pl.DataFrame) -> pl.DataFrame:
    series = series.with_columns(time=as_times(series["period"]))
    return series.filter(pl.col("time").rank("dense", descending=True) <= MOST_PERIODS)


def _identity(series: pl.DataFrame) -> list[str]:
    return [*slice_columns(series), "model", "metric", "class_label"]


def _chart(run: Run, series: pl.DataFrame, row: Row) -> Chart:
    """Return the chart of the series that a row of `incidents` or `changes` is about."""
    same = _identity(series)
    schema = {**{name: series[name].dtype for name in same}, "since": series["period"].dtype}
    one = pl.DataFrame([{name: row[name] for name in schema}], schema)
    caption = f"{metric_name(row)}, {slice_name(run, row)}"
    if row["model"] and series["model"].drop_nulls().n_unique() > 1:
        caption += f" ({row['model']})"
    rows = series.join(one.drop("since"), on=same, nulls_equal=True).with_columns(slice=pl.lit(""))
    return _watched(run, caption, rows, one, same, 190)


def _watched(
    run: Run, caption: str, rows: pl.DataFrame, found: pl.DataFrame, same: list[str], height: int
) -> Chart:
    starts = found.select(
        *same,
        time=as_times(found["since"]),
        since=pl.Series(list(map(key_text, found["since"])), dtype=pl.String),
    )
    starts = starts.unique([*same, "time"])
    rows = rows.join(
        starts, on=[*same, "time"], how="left", nulls_equal=True, maintain_order="left"
    )
    of_class = pl.concat_str("metric", "class_label", separator=" of ", ignore_nulls=True)
    rows = rows.with_columns(metric=of_class)
    line = ["slice", "model", "metric"]
    rows = in_pieces(rows, line, timedelta(0))
    gaps = pl.col("value").is_null().cum_sum().over(line)
    rows = rows.select(
        *("metric", "slice", "model", "period", "time", "value", "rows", "since"),
        *("expected", "expected_lower", "expected_upper"),
        piece=pl.col("piece") + gaps,
        # Two dates side by side would overlap.
        latest=pl.when(pl.col("since").cum_count(reverse=True).over(line) == 1).then(
            "since " + pl.col("since")
        ),
    )
    colour = colour_by_model(colours(run, rows)) if rows["model"].count() else {"value": INK}
    point = {"x": TIME, "y": VALUE, "color": colour}
    label = {"x": TIME, "y": {"value": -8}, "text": {"field": "latest"}}
    layers = [
        band(TIME, VALUE, {"color": {"value": GREY}}, ("expected_lower", "expected_upper")),
        *line_layers(point | {"detail": {"field": "piece"}}, rows),
        mark("rule", {"x": TIME}, "since", color=RED, strokeWidth=1.5),
        mark("text", label, "latest", color=RED, align="right"),
        hover(TIME, VALUE, tooltip(rows, "period", "value", "expected", "rows", "since")),
    ]
    return Chart(caption, rows, layers, height)
