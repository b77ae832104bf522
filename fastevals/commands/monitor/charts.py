"""Charts of each monitored series against what was expected."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from fastevals.errors import counted
from fastevals.output.charts import (
    GREY,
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
from fastevals.output.topics.over_time import (
    MOST_PERIODS,
    TIME,
    VALUE,
    as_times,
    in_pieces,
    line_layers,
)

_MOST_CHANGES = 24


def change_figures(run: Run, most: int) -> Iterator[Figure]:
    if run.series is None or run.changes is None or run.series.is_empty():
        return
    series = run.series.with_columns(
        time=as_times(run.series["period"]),
        ends_reference=pl.col("period").rank("dense") == run.metadata["reference"]["periods"],
    )
    series = series.filter(pl.col("time").rank("dense", descending=True) <= MOST_PERIODS)
    same = [*slice_columns(series), "model", "metric", "class_label"]
    found = run.changes.sort(pl.col("until").is_not_null(), maintain_order=True)
    changed = found.select(same).unique(maintain_order=True)
    key = "The band is what to expect from the periods up to the dashed line."
    shown = changed.head(max(1, min(_MOST_CHANGES, most // series["time"].n_unique())))
    charts = []
    for one in shown.iter_slices(1):
        row = one.row(0, named=True)
        caption = f"{metric_name(row)}, {slice_name(run, row)}"
        caption += f" ({row['model']})" * (series["model"].n_unique() > 1)
        rows = series.join(one, on=same, nulls_equal=True).with_columns(slice=pl.lit(""))
        charts.append(_watched(run, caption, rows, found, same, 190))
    if charts:
        cut = f"These are {len(shown)} of {counted(len(changed), 'changed line')}."
        remarks = [f"{key} A red line marks the start of a change."]
        yield Figure("What changed", charts, remarks + [cut] * (len(shown) < len(changed)))
    series, remarks = first_slices(run, series.sort(~IS_OVERALL, maintain_order=True), most)
    chart = _watched(run, "", series, found, same, 260)
    yield Figure(
        "Every series", [chart], [key, *remarks], {}, ["metric", "slice", "model"], "Series"
    )


def _watched(
    run: Run, caption: str, rows: pl.DataFrame, found: pl.DataFrame, same: list[str], height: int
) -> Chart:
    starts = found.select(
        *same,
        time=as_times(found["since"]),
        since=pl.Series(list(map(key_text, found["since"])), dtype=pl.String),
    )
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
        normal=pl.when("ends_reference").then(1),
    )
    point = {"x": TIME, "y": VALUE, "color": colour_by_model(colours(run, rows))}
    label = {"x": TIME, "y": {"value": -8}, "text": {"field": "latest"}}
    layers = [
        band(TIME, VALUE, {"color": {"value": GREY}}, ("expected_lower", "expected_upper")),
        *line_layers(point | {"detail": {"field": "piece"}}, rows),
        mark("rule", {"x": TIME}, "normal", strokeDash=[4, 4]),
        mark("rule", {"x": TIME}, "since", color=RED, strokeWidth=1.5),
        mark("text", label, "latest", color=RED, align="right"),
        hover(TIME, VALUE, tooltip(rows, "period", "value", "expected", "rows", "since")),
    ]
    return Chart(caption, rows, layers, height)
