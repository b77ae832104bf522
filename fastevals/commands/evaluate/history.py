"""The gated metrics of many nights."""

from collections.abc import Iterator, Sequence

import polars as pl

from fastevals.commands.evaluate.show_gates import is_high_bad
from fastevals.output.charts import (
    RED,
    Chart,
    Figure,
    band,
    colour_by_model,
    colours,
    hover,
    mark,
    number,
    on,
    tooltip,
)
from fastevals.output.layout import Topic
from fastevals.output.names import IS_OVERALL
from fastevals.output.run import Run
from fastevals.output.topics.over_time import TIME

_MOST_RULES = 12


def history(nights: Sequence[Run]) -> list[Topic]:
    return [Topic("Gates", figures=[lambda run, most: _figures(nights)])]


def _checks(night: Run) -> Iterator[pl.DataFrame]:
    """Yield each rule's check of the whole log for each model, or else of its worst slice."""
    for text, rule in night.metadata["rules"].items() if night.gates is not None else ():
        rows = night.tables["gates"].filter(rule=text)
        rows = rows.sort(IS_OVERALL, "value", descending=[True, is_high_bad(rule)], nulls_last=True)
        rows = rows.unique("model", keep="first", maintain_order=True)
        columns = ("rule", "model", "as_of", "value", "lower", "upper", "verdict")
        yield rows.select(*columns, bound=pl.lit(rule["bound"], pl.Float64))


def _figures(nights: Sequence[Run]) -> Iterator[Figure]:
    if not (tables := [table for night in nights for table in _checks(night)]):
        return
    checks = pl.concat(tables)
    checks = checks.with_columns(
        time=pl.col("as_of").dt.epoch("ms"), night=pl.col("as_of").cast(str)
    )
    legend, charts = colours(Run({"gates": checks}, nights[-1].metadata), checks), []
    for rows in checks.drop("as_of").partition_by("rule")[:_MOST_RULES]:
        y, colour = number("value"), {"color": colour_by_model(legend)}
        layers = [
            band(TIME, y, colour),
            mark("rule", {"y": on(y, "bound")}, color=RED, strokeDash=[5, 4]),
            mark("line", {"x": TIME, "y": y} | colour, "value"),
            mark("circle", {"x": TIME, "y": y} | colour, "value", size=26),
            hover(TIME, y, tooltip(rows, "night", "model", "value", "lower", "upper", "verdict")),
        ]
        charts.append(Chart(rows["rule"][0], rows, layers, 220))
    key = "The dashed line is the bound. Each night shows the whole log, or else its worst slice."
    yield Figure("Gated metrics over time", charts, [key], legend)
