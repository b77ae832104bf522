"""Charts of metrics by period."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

import polars as pl

from fastevals.intervals.status import TRUSTED
from fastevals.output.charts import (
    RED,
    Chart,
    Figure,
    Spec,
    band,
    colour_by_model,
    colours,
    first_slices,
    hover,
    in_groups,
    mark,
    number,
    on,
    tooltip,
)
from fastevals.output.layout import MetricTable, Topic
from fastevals.output.run import Run
from fastevals.output.topics.slices import SlicingRows, slicings, telling_first

MOST_PERIODS = 500
_YEARS = (1900, 2999)  # beyond them are placeholders, such as 9999-12-31
_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 31 * 24}
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m")
_LIKE_A_DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b"

TIME = {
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
VALUE = number("value")
_IS_TRUSTED = pl.col("status").is_in(TRUSTED)


def over_time(metrics: MetricTable, run: Run, most: int) -> Iterator[Figure]:
    """Yield a figure for each key that is a time.

    The slicings' other keys are the reader's choice.
    """
    by_key: dict[str, list[pl.DataFrame]] = {}
    undated = {}
    for slicing in sorted(slicings(metrics, run), key=lambda slicing: len(slicing.keys)):
        for key, column in run.metadata["slicings"][slicing.name].items():
            values = slicing.estimates[column]
            if (times := as_times(values)) is not None:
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


def as_times(values: pl.Series) -> pl.Series | None:
    """Return the keys as times on their own zone's clock, or None if they are no times."""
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


def _periods(slicing: SlicingRows, column: str, times: pl.Series) -> pl.DataFrame:
    return slicing.estimates.with_columns(time=times).drop("slice", column)


def _metrics_over_time(run: Run, key: str, rows: pl.DataFrame, most: int) -> Figure:
    periods = rows["time"].n_unique()
    last = max(2, min(MOST_PERIODS, most // rows.n_unique(["model", "metric"])))
    step = timedelta(hours=_HOURS.get(key.rpartition(":")[2], 0))
    rows = rows.filter(pl.col("time").rank("dense", descending=True) <= last)
    rows, remarks = first_slices(run, rows, most)
    if periods > last:
        remarks.append(f"These are the last {last} of {periods:,} periods.")
    metrics = telling_first(run, rows["metric"].unique(maintain_order=True).to_list())
    rows = rows.sort(pl.col("metric").cast(pl.Enum(metrics)), maintain_order=True)
    rows = in_pieces(rows.drop_nulls("value"), ["slice", "model", "metric"], step).select(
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
    line = {"color": colour_by_model(legend), "detail": {"field": "piece"}}
    point = {"x": TIME, "y": VALUE, **line}
    layers = [
        band(TIME, VALUE, line),
        mark("rule", point | {"y": on(VALUE, "lower"), "y2": {"field": "upper"}}, "alone"),
        *line_layers(point, rows),
        hover(TIME, VALUE, tooltip(rows, "period", "model", "value", "lower", "upper")),
    ]
    if gates:
        bound = {"y": on(VALUE, "bound")}
        label = bound | {"x": {"value": "width"}, "text": {"field": "rule"}}
        layers.append(mark("rule", bound, "bound", color=RED, strokeDash=[6, 4]))
        layers.append(mark("text", label, "bound", color=RED, align="right", dy=-8))
    words = ["Bands are the intervals."] if rows["lower"].count() else []
    if rows["doubt"].count():
        words.append("A hollow dot's interval is not to be trusted.")
    if rows["piece"].max():
        words.append("A line breaks where a period has no value.")
    chart = Chart("", pl.concat([rows, pl.DataFrame(gates)], how="diagonal"), layers, 280)
    remarks.insert(0, " ".join(words))
    return Figure(
        f"Over time, by {key}", [chart], remarks, legend, ["metric", "slice"], "Over time"
    )


def in_pieces(rows: pl.DataFrame, line: Sequence[str], step: timedelta) -> pl.DataFrame:
    """Number each line's unbroken pieces. With no `step`, a period is the least gap of all."""
    rows = in_groups(rows, line, "time")
    least = pl.lit(step) if step else pl.col("time").unique().sort().diff().min()
    is_after_gap = pl.col("time").diff().over(line) > least * 1.5
    is_daily = (rows["time"].dt.truncate("1d") == rows["time"]).all()
    return rows.with_columns(piece=is_after_gap.fill_null(False)).with_columns(
        pl.col("piece").cum_sum().over(line),
        period=pl.col("time").dt.to_string("%Y-%m-%d" if is_daily else "%Y-%m-%d %H:%M"),
        time=pl.col("time").dt.epoch("ms"),
    )


def line_layers(point: Spec, rows: pl.DataFrame) -> list[Spec]:
    size = 26 if rows["time"].n_unique() <= 100 else 8
    is_doubtful = {"test": "isValid(datum.doubt)", "value": 0}
    filled = point | {"fillOpacity": {"condition": is_doubtful, "value": 1}}
    return [
        mark("line", point, "value", strokeWidth=1.5),
        mark("circle", filled | {"stroke": point["color"]}, "value", size=size, strokeWidth=1),
    ]


def over_time_topic(metrics: MetricTable) -> Topic:
    return Topic("Over time", figures=[partial(over_time, metrics)])
