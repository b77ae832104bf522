"""Charts over time: metrics by period, and monitored series against what was expected."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import polars as pl

from fastevals.errors import counted
from fastevals.intervals.status import TRUSTED
from fastevals.results.report.charts import (
    GREY,
    RED,
    Chart,
    Figure,
    Spec,
    band,
    by_model,
    colours,
    first_slices,
    hover,
    in_groups,
    mark,
    number,
    on,
    tooltip,
)
from fastevals.results.run import Run
from fastevals.results.summary.names import IS_OVERALL, key_text, metric_name, slice_name
from fastevals.results.summary.slices import Slicing, slicings, telling_first
from fastevals.schemas import slice_columns

_MOST_PERIODS = 500
_MOST_CHANGES = 24
_YEARS = (1900, 2999)  # beyond them are placeholders, such as 9999-12-31
_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24}
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m")
_LIKE_A_DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b"

_TIME = {
    "field": "time",
    "type": "temporal",
    "scale": {"type": "utc"},
    "axis": {
        "title": None,
        "grid": False,
        "tickCount": {"expr": "ceil(width / 110)"},
        "format": {
            "year": "%Y",
            "quarter": "%b %d",
            "month": "%b %d",
            "week": "%b %d",
            "date": "%b %d",
            "hours": "%H:%M",
        },
    },
}
_VALUE = number("value")
_IS_TRUSTED = pl.col("status").is_in(TRUSTED)


def over_time(run: Run, most: int) -> Iterator[Figure]:
    """A figure for each key that is a time. The slicings' other keys are the reader's choice."""
    by_key: dict[str, list[pl.DataFrame]] = {}
    undated = {}
    for slicing in sorted(slicings(run), key=lambda slicing: len(slicing.keys)):
        for key, column in run.metadata["slicings"][slicing.name].items():
            values = slicing.estimates[column]
            if (times := _times(values)) is not None:
                by_key.setdefault(key, []).append(_periods(slicing, column, times))
                break
            if values.dtype == pl.String and values.str.contains(_LIKE_A_DATE).mean() == 1:
                undated[key] = f"For a chart over time, slice by {key}:day and give --date-format."
    for key, hint in undated.items():
        yield Figure(f"{key} holds dates as text", [], [hint], topic="Over time")
    for key, parts in by_key.items():
        rows = pl.concat(parts).filter(pl.col("time").dt.year().is_between(*_YEARS))
        if rows["time"].n_unique() > 1 and rows["value"].count():
            yield _metrics_over_time(run, key, rows, most // len(by_key))


def _times(values: pl.Series) -> pl.Series | None:
    """Midnight, or the clock's time in the key's own zone. None if the values are no times."""
    if values.dtype == pl.Date:
        return values.cast(pl.Datetime("ms"))
    if values.dtype == pl.Datetime:
        return values.dt.replace_time_zone(None).dt.cast_time_unit("ms")
    if values.dtype == pl.String and values.str.contains(r"^\d{4}-").mean() == 1:
        for form in _ISO_FORMATS:
            times = values.str.to_datetime(form, time_unit="ms", strict=False)
            if times.count() == values.count():
                return times
    return None


def _periods(slicing: Slicing, column: str, times: pl.Series) -> pl.DataFrame:
    return slicing.estimates.with_columns(time=times).drop("slice", column)


def _metrics_over_time(run: Run, key: str, rows: pl.DataFrame, most: int) -> Figure:
    periods = rows["time"].n_unique()
    last = max(2, min(_MOST_PERIODS, most // rows.n_unique(["model", "metric"])))
    step = timedelta(hours=_HOURS.get(key.rpartition(":")[2], 0))
    rows = rows.filter(pl.col("time").rank("dense", descending=True) <= last)
    rows, remarks = first_slices(run, rows, most)
    remarks += [f"These are the last {last} of {periods:,} periods."] * (periods > last)
    metrics = telling_first(run, rows["metric"].unique(maintain_order=True).to_list())
    rows = rows.sort(pl.col("metric").cast(pl.Enum(metrics)), maintain_order=True)
    rows = _broken(rows.drop_nulls("value"), ["slice", "model", "metric"], step).select(
        *("metric", "slice", "model", "period", "time", "piece", "value", "lower", "upper"),
        doubt=pl.when(~_IS_TRUSTED).then(1),
        alone=pl.when(pl.len().over("slice", "model", "metric", "piece") == 1).then(1),
    )
    gates = [
        {"metric": rule["metric"], "rule": text, "bound": float(rule["bound"])}
        for text, rule in run.metadata["rules"].items()
        if rule["of"] == "value" and rule["metric"] in metrics
    ]
    legend = colours(run, rows)
    line = {"color": by_model(legend), "detail": {"field": "piece"}}
    point = {"x": _TIME, "y": _VALUE, **line}
    layers = [
        band(_TIME, _VALUE, line),
        mark("rule", point | {"y": on(_VALUE, "lower"), "y2": {"field": "upper"}}, "alone"),
        *_line(point, rows),
        hover(_TIME, _VALUE, tooltip(rows, "period", "model", "value", "lower", "upper")),
    ]
    if gates:
        bound = {"y": on(_VALUE, "bound")}
        label = bound | {"x": {"value": "width"}, "text": {"field": "rule"}}
        layers.append(mark("rule", bound, "bound", color=RED, strokeDash=[6, 4]))
        layers.append(mark("text", label, "bound", color=RED, align="right", dy=-8))
    words = ["Bands are the intervals."] * bool(rows["lower"].count())
    words += ["A hollow dot's interval is not to be trusted."] * bool(rows["doubt"].count())
    words += ["A line breaks where a period has no value."] * bool(rows["piece"].max())
    chart = Chart("", pl.concat([rows, pl.DataFrame(gates)], how="diagonal"), layers, 280)
    remarks.insert(0, " ".join(words))
    return Figure(
        f"Over time, by {key}", [chart], remarks, legend, ["metric", "slice"], "Over time"
    )


def _broken(rows: pl.DataFrame, line: Sequence[str], step: timedelta) -> pl.DataFrame:
    """Numbers each line's unbroken pieces. With no `step`, a period is the least gap of all."""
    rows = in_groups(rows, line, "time")
    least = pl.lit(step) if step else pl.col("time").unique().sort().diff().min()
    is_after_gap = pl.col("time").diff().over(line) > least * 1.5
    is_daily = (rows["time"].dt.truncate("1d") == rows["time"]).all()
    return rows.with_columns(piece=is_after_gap.fill_null(False)).with_columns(
        pl.col("piece").cum_sum().over(line),
        period=pl.col("time").dt.to_string("%Y-%m-%d" if is_daily else "%Y-%m-%d %H:%M"),
        time=pl.col("time").dt.epoch("ms"),
    )


def _line(point: Spec, rows: pl.DataFrame) -> list[Spec]:
    size = 26 if rows["time"].n_unique() <= 100 else 8
    is_doubtful = {"test": "isValid(datum.doubt)", "value": 0}
    filled = point | {"fillOpacity": {"condition": is_doubtful, "value": 1}}
    return [
        mark("line", point, "value", strokeWidth=1.5),
        mark("circle", filled | {"stroke": point["color"]}, "value", size=size, strokeWidth=1),
    ]


def changes(run: Run, most: int) -> Iterator[Figure]:
    if run.series is None or run.changes is None or run.series.is_empty():
        return
    series = run.series.with_columns(
        time=_times(run.series["period"]),
        ends_reference=pl.col("period").rank("dense") == run.metadata["reference"]["periods"],
    )
    series = series.filter(pl.col("time").rank("dense", descending=True) <= _MOST_PERIODS)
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
        time=_times(found["since"]),
        since=pl.Series(list(map(key_text, found["since"])), dtype=pl.String),
    )
    rows = rows.join(
        starts, on=[*same, "time"], how="left", nulls_equal=True, maintain_order="left"
    )
    of_class = pl.concat_str("metric", "class_label", separator=" of ", ignore_nulls=True)
    rows = rows.with_columns(metric=of_class)
    line = ["slice", "model", "metric"]
    rows = _broken(rows, line, timedelta(0))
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
    point = {"x": _TIME, "y": _VALUE, "color": by_model(colours(run, rows))}
    label = {"x": _TIME, "y": {"value": -8}, "text": {"field": "latest"}}
    layers = [
        band(_TIME, _VALUE, {"color": {"value": GREY}}, ("expected_lower", "expected_upper")),
        *_line(point | {"detail": {"field": "piece"}}, rows),
        mark("rule", {"x": _TIME}, "normal", strokeDash=[4, 4]),
        mark("rule", {"x": _TIME}, "since", color=RED, strokeWidth=1.5),
        mark("text", label, "latest", color=RED, align="right"),
        hover(_TIME, _VALUE, tooltip(rows, "period", "value", "expected", "rows", "since")),
    ]
    return Chart(caption, rows, layers, height)
