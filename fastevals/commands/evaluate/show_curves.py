"""Charts along the score: ROC, precision and recall, an objective, and calibration."""

import math
from collections.abc import Iterator

import polars as pl

from fastevals.commands.evaluate import show_confusion
from fastevals.output.charts import (
    GREY,
    Chart,
    Figure,
    Spec,
    colour_by_model,
    colours,
    first_slices,
    hover,
    mark,
    number,
    on,
    tooltip,
    zero,
)
from fastevals.output.names import IS_OVERALL
from fastevals.output.run import Run, option

_GRID = 300  # steps across a chart: points closer than one step look the same
_RARE = 20  # negatives per positive, from which only the lowest false positive rates matter
_BY_ROWS = {
    "field": "rows",
    "type": "quantitative",
    "scale": {"type": "log", "range": [12, 90]},
    "legend": None,
}
_DOTTED: Spec = {"color": GREY, "strokeWidth": 1, "strokeDash": [4, 4]}


def curves(run: Run, most: int) -> Iterator[Figure]:
    if run.curves is None:
        return
    points = run.curves.filter(IS_OVERALL).drop_nulls(["recall", "fpr"])
    if points.is_empty():
        return
    first, legend, dots = points.row(0, named=True), colours(run, points), _operating_points(run)
    positives, negatives = first["tp"] + first["fn"], first["fp"] + first["tn"]
    points = points.select(
        "model", "threshold", "recall", "fpr", pl.col("precision").backward_fill().over("model")
    )

    def chart(caption: str, x: Spec, y: Spec, across: pl.Expr, shape: str) -> Chart:
        lines = [
            thinned(line, across, pl.col(y["field"]), min(_GRID, most // 8 // len(legend) + 10))
            for line in points.partition_by("model")
        ]
        rows = pl.concat([pl.concat(lines).with_row_index("order"), dots], how="diagonal")
        encoding = {"x": x, "y": y, "color": colour_by_model(legend)}
        layers = [
            mark("line", encoding | {"order": {"field": "order"}}, "order", interpolate=shape),
            mark("circle", encoding, "dot", size=90, stroke="white", strokeWidth=1.5),
            hover(x, y, tooltip(rows, "model", "threshold", "recall", "precision", "fpr")),
        ]
        return Chart(caption, rows, layers)

    recall, precision = (number(name, name, domain=[0, 1]) for name in ("recall", "precision"))
    fpr, across = number("fpr", "false positive rate", domain=[0, 1]), pl.col("fpr")
    if negatives >= _RARE * positives:
        decades = min(6, math.floor(math.log10(negatives)))
        ticks: Spec = {
            "values": [0, *(10.0**-n for n in range(decades - 1, -1, -1))],
            "format": ".4~%",
        }
        ticks["tickCount"] = 10  # or else some of the values are dropped
        scale: Spec = {"type": "symlog", "constant": 10**-decades, "domain": [0, 1]}
        fpr = number("fpr", "false positive rate (log scale)", ticks, **scale)
        across = (across * 10**decades + 1).log10() / decades
    charts = [
        chart("ROC curve", fpr, recall, across, "linear"),
        # Steps, as in average precision: a straight line between points would flatter.
        chart("Precision and recall", recall, precision, pl.col("recall"), "step-before"),
    ]
    remarks = ["A dot marks the model's threshold."] if dots.height else []
    yield Figure("Curves", charts, remarks, legend, topic="Curves")


def thinned(points: pl.DataFrame, x: pl.Expr, y: pl.Expr, grid: int = _GRID) -> pl.DataFrame:
    """Keep the points at which a line enters or leaves a grid's square. x and y span 0 to 1."""
    square = (x * grid).floor() * (grid + 1) + (y * grid).floor()
    return points.filter(square.ne_missing(square.shift(1)) | square.ne_missing(square.shift(-1)))


def _operating_points(run: Run) -> pl.DataFrame:
    """Return each model's point on the curves at its threshold, if a metric uses that."""
    thresholds = run.metadata["thresholds"] if show_confusion.uses_threshold(run) else {}
    if run.confusion is None or not thresholds:
        return pl.DataFrame(schema={"dot": pl.Int32})
    is_positive, is_alert = (pl.col(c) == run.metadata["positive"] for c in ("actual", "predicted"))

    def share(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
        return pl.col("weight").filter(part & whole).sum() / pl.col("weight").filter(whole).sum()

    cells = run.confusion.filter(IS_OVERALL, pl.col("model").is_in(list(thresholds)))
    points = cells.group_by("model", maintain_order=True).agg(
        recall=share(is_alert, is_positive),
        fpr=share(is_alert, ~is_positive),
        precision=share(is_positive, is_alert),
    )
    threshold = pl.col("model").replace_strict(thresholds, return_dtype=pl.Float64)
    return points.with_columns(threshold=threshold, dot=1)


def calibration(run: Run, most: int) -> Iterator[Figure]:
    is_regression = run.metadata["task"] == "regression"
    title = "Label against prediction" if is_regression else "Calibration"
    topic = "Errors" if is_regression else "Calibration"
    if run.calibration is None or run.calibration.is_empty():
        if is_regression and run.metrics is not None:
            yield Figure(title, [], ["For this chart, run with --report or --curves."], topic=topic)
        return
    rows, remarks = first_slices(run, run.calibration, most // 4)
    places = {name: place for place, name in enumerate(option(run, "classes") or ())}
    place = pl.col("class_label").replace_strict(places, default=len(places))
    rows = rows.sort(place, maintain_order=True) if places else rows
    rows = rows.select(
        *("slice", "model", "rows", "predicted", "observed", "lower", "upper"),
        pl.col("class_label").alias("class"),
    )
    legend = colours(run, rows)

    def chart(caption: str, rows: pl.DataFrame, x: Spec, y: Spec, ideal: Spec) -> Chart:
        point = {"x": x, "y": y, "color": colour_by_model(legend)}
        values = dict.fromkeys(["model", "rows", "predicted", y["field"], "lower", "upper"])
        layers = [
            ideal,
            mark("rule", point | {"y": on(y, "lower"), "y2": {"field": "upper"}}, opacity=0.6),
            mark("line", point, strokeWidth=1, opacity=0.5),
            mark("circle", point | {"size": _BY_ROWS}),
            hover(x, y, tooltip(rows, *values)),
        ]
        return Chart(caption, rows, layers)

    if is_regression:
        x, y = number("predicted", "mean prediction"), number("observed", "mean label")
    else:
        x = number("predicted", "mean score", domain=[0, 1])
        y = number("observed", "share that is positive", domain=[0, 1])
    diagonal = mark("line", {"x": x, "y": on(y, "predicted")}, **_DOTTED)
    charts = [chart("Observed against predicted", rows, x, y, diagonal)]
    predicted = pl.col("predicted")
    errors = rows.with_columns(
        error=predicted - pl.col("observed"),
        lower=predicted - pl.col("upper"),
        upper=predicted - pl.col("lower"),
    )
    y = number("error", "predicted minus observed")
    charts.append(
        chart("Where the errors lie", errors.drop("observed"), x, y, zero("y", y, **_DOTTED))
    )
    key = "A dot is a range of predictions, larger with more rows. The dashed line is the ideal."
    yield Figure(title, charts, [key, *remarks], legend, ["slice", "class"], topic)
