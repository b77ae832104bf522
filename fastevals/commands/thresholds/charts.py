"""The chart of the objective at each threshold."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from fastevals.output.charts import (
    GREY,
    Chart,
    Figure,
    band,
    colour_by_model,
    colours,
    first_slices,
    hover,
    in_groups,
    mark,
    number,
    tooltip,
)
from fastevals.output.run import Run, bounds


def with_forbidden(run: Run) -> pl.DataFrame:
    """Return the sweep with the number of each row's stretch, where that breaks a rule."""
    sweep, stretches = run.tables["sweep"], np.full(len(run.tables["sweep"]), np.nan)
    for stretch, (first, last) in enumerate(run.metadata.get("forbidden", ())):
        stretches[first : last + 1] = stretch
    return sweep.with_columns(forbidden=pl.Series(stretches, nan_to_null=True))


def sweep_figures(run: Run, most: int) -> Iterator[Figure]:
    if run.sweep is None:
        return
    rows = with_forbidden(run).filter(pl.col("threshold").is_finite()).drop_nulls("value")
    if rows.is_empty():
        return
    objective = rows["objective"][0]
    rows, remarks = first_slices(run, rows, most // 2)
    line = ["slice", "model"]
    if math.isinf(sum(map(abs, bounds(run, objective)))):
        # Alerting on everything can lose so much that the rest of the line would look flat.
        best = pl.col("value").filter("is_chosen").first().over(line)
        width = (pl.col("upper") - pl.col("lower")).filter("is_chosen").first().over(line)
        is_far = (pl.col("value") - best).abs() > pl.max_horizontal(1.1 * best.abs(), 2 * width)
        near = rows.filter(~(is_far & (best != 0)).fill_null(False) | pl.col("is_near_best"))
        if len(near) < len(rows):
            remarks.append("Thresholds far from the best value are left out.")
        rows = near
    is_near = pl.col("is_near_best").fill_null(False)
    rows = in_groups(rows, line, "threshold")
    rows = rows.with_columns(stretch=is_near.rle_id().over(line))
    stretch = [*line, "stretch"]
    opens = is_near & pl.col("stretch").is_first_distinct().over(line)
    rows = rows.select(
        *line,
        *("threshold", "value", "lower", "upper", "tp", "fp", "fn"),
        chosen=pl.when("is_chosen").then(1),
        last_threshold=pl.when(opens).then(pl.max("threshold").over(stretch)),
        forbidden_threshold=pl.when(
            pl.col("forbidden").is_not_null() & pl.col("forbidden").is_first_distinct()
        ).then(pl.max("threshold").over("forbidden")),
    )
    legend = colours(run, rows)
    rows = rows.with_columns(
        bar=-4 - 8 * pl.col("model").cast(pl.Enum(list(legend))).to_physical().cast(int)
    )
    x, y, colour = (
        number("threshold", "threshold", nice=False),
        number("value"),
        colour_by_model(legend),
    )
    point = {"x": x, "y": y, "color": colour}
    span = {"x": x, "x2": {"field": "last_threshold"}, "color": colour}
    above = {"field": "bar", "type": "quantitative", "scale": None}  # in pixels
    shade = {"x": x, "x2": {"field": "forbidden_threshold"}}
    values = tooltip(rows, "model", "threshold", "value", "lower", "upper", "tp", "fp", "fn")
    layers = [
        mark("rect", shade, "forbidden_threshold", color=GREY, opacity=0.25 / len(legend)),
        # The shades of several models would run together.
        *([mark("rect", span, "last_threshold", opacity=0.1)] if len(legend) == 1 else []),
        mark("rule", span | {"y": above}, "last_threshold", strokeWidth=4, strokeCap="round"),
        band(x, y, {"color": colour}),
        mark("line", point),
        mark("circle", point, "chosen", size=130, stroke="white", strokeWidth=1.5),
        hover(x, y, values),
        # On top, or a neighbour's unseen dot would answer for the chosen one.
        mark("circle", {"x": x, "y": y, "tooltip": values}, "chosen", size=260, opacity=0),
    ]
    key = {
        "chosen": "A dot marks the chosen threshold.",
        "lower": "The band is the interval.",
        "forbidden_threshold": "The rules forbid the grey region.",
        "last_threshold": "Thresholds under the bar cannot be told from the best.",
    }
    remarks.insert(0, " ".join(words for column, words in key.items() if rows[column].count()))
    chart = Chart("", rows, layers, 300)
    yield Figure(f"{objective} at each threshold", [chart], remarks, legend, ["slice"], "Objective")
