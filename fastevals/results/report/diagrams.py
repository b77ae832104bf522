"""The shaded matrix of many classes, and the critical-difference diagram."""

from collections.abc import Iterator

import polars as pl

from fastevals.errors import printable
from fastevals.results.report.charts import (
    INK,
    PALETTE,
    Chart,
    Figure,
    Spec,
    by_model,
    colours,
    mark,
    number,
    on,
    tooltip,
)
from fastevals.results.run import Run
from fastevals.results.summary import confusion
from fastevals.results.summary.names import distinct

_MOST_CLASSES = 40
_ROW = 22  # pixels


def matrices(run: Run, most: int) -> Iterator[Figure]:
    for model, cells in confusion.by_model(run):
        classes = confusion.classes_of(run, cells)
        if len(classes) <= confusion.MOST_CLASSES:
            continue
        wrong = cells.filter(pl.col("actual") != pl.col("predicted"))
        pairs = wrong.sort("share", "count", descending=True)["actual", "predicted"].rows()
        worst = list(dict.fromkeys([*(name for pair in pairs for name in pair), *classes]))
        shown = [name for name in classes if name in worst[:_MOST_CLASSES]]
        rows = cells.filter(pl.col("actual").is_in(shown), pl.col("predicted").is_in(shown))
        rows = rows.select("actual", "predicted", "share", rows="count")
        shade = {"field": "share", "type": "quantitative", "legend": None}
        encoding = {
            "x": _classes("predicted", shown, orient="top", labelAngle=-90),
            "y": _classes("actual", shown),
            "opacity": shade | {"scale": {"domain": [0, 1], "range": [0.03, 1]}},
            "tooltip": tooltip(rows, "actual", "predicted", "share", "rows"),
        }
        chart = Chart("", rows, [mark("rect", encoding, color=PALETTE[0])], {"step": 18})
        remarks = ["A cell's shade is its share of the actual class's rows."]
        if len(shown) < len(classes):
            remarks.append(f"These are the {len(shown)} most confused of {len(classes):,} classes.")
        yield Figure(f"Classes that {model} confuses", [chart], remarks)


def _classes(column: str, names: list[str], **axis: object) -> Spec:
    scale = {"domain": list(map(printable, names)), "paddingInner": 0.06}
    labels = {"title": column, "labelLimit": 110, "labelOverlap": True, "labelSeparation": 0}
    return {"field": column, "type": "nominal", "scale": scale, "axis": labels | axis}


def cliques(ranks: list[float], critical: float) -> list[tuple[float, float]]:
    """The ends of each longest run of ranks that lie within the critical difference."""
    first_to_reach: dict[float, float] = {}
    for rank in sorted(ranks):
        first_to_reach.setdefault(max(r for r in ranks if r - rank <= critical), rank)
    return [
        (start, end) for end, start in first_to_reach.items() if ranks.count(end) > 1 or start < end
    ]


def critical_difference(run: Run, most: int) -> Iterator[Figure]:
    """As in Demšar (2006), figure 1, with every name on one side."""
    if run.ranks is None or run.ranks.is_empty():
        return
    models = run.ranks.sort("mean_rank", maintain_order=True)
    critical = distinct(models, "critical_difference")[0]
    spans = cliques(models["mean_rank"].to_list(), critical) if critical else []
    bars = pl.DataFrame(spans, {"start": pl.Float64, "end": pl.Float64}, orient="row")
    bars = bars.with_columns(y=14 + 9 * pl.int_range(pl.len()))
    top = 34 + 9 * bars.height
    models = models.select(
        "model", "mean_rank", "mean_value", "p_adjusted", y=top + _ROW * pl.int_range(pl.len())
    )
    rows = pl.concat([models, bars], how="diagonal")
    ticks = {"orient": "top", "tickMinStep": 1, "format": "d", "domain": True, "grid": False}
    x = number("mean_rank", "mean rank, the best on the left", ticks, domain=[1, len(models)])
    y = {"field": "y", "type": "quantitative", "scale": None}
    point = {"x": x, "y": y, "color": by_model(colours(run, models))}
    values = {"tooltip": tooltip(rows, "model", "mean_rank", "mean_value", "p_adjusted")}
    name = {"x": x, "y": y, "text": {"field": "model"}}
    bar = {"x": on(x, "start"), "x2": {"field": "end"}, "y": y}
    layers = [
        mark("rule", point | {"y2": {"value": 0}}, "mean_rank", strokeWidth=1.5),
        mark("circle", point | values, "mean_rank", size=90),
        mark("text", name, "mean_rank", align="right", dx=-10, limit=160),
        mark("rule", bar, "start", color=INK, strokeWidth=4, strokeCap="round"),
    ]
    remarks = []
    if critical:
        remarks.append(
            "A bar joins models that Nemenyi's test cannot tell apart: their mean ranks lie within "
            f"the critical difference, {critical:.2f}. The table's test may part them."
        )
    chart = Chart("", rows, layers, top + _ROW * (len(models) - 1) + 10)
    yield Figure("Critical difference", [chart], remarks)
