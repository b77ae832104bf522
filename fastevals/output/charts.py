"""What all charts share. A chart is a Vega-Lite specification and the rows that it draws.

Users' text goes into the rows and into scales' domains, never into a field's name or an expression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import polars as pl

from fastevals.errors import counted, printable
from fastevals.output.names import distinct, slice_name
from fastevals.output.run import Run, option
from fastevals.output.schema import slice_columns

Spec = dict[str, Any]

# Every colour reads on a light and on a dark ground. Text and axes take the page's own.
INK, GREY, RED = "currentColor", "#8590a2", "#e0483e"
TONE_COLOURS = {"good": "#1f9d5c", "bad": RED, "faint": GREY, "": "#3b82e0"}
# Told apart with the common kinds of colour blindness.
PALETTE = ("#3b82e0", "#e68a00", "#0fa57c", "#c462ad", "#56b4e9", "#a68432", "#8a6fe8", "#d9605a")

_TEXT = {"labelColor": INK, "labelOpacity": 0.7, "labelFontSize": 12}
_TITLE = {"titleColor": INK, "titleOpacity": 0.7, "titleFontSize": 12, "titleFontWeight": 400}
_LINES = {"gridColor": GREY, "gridOpacity": 0.18, "domain": False, "ticks": False}
_CONFIG = {
    "font": "system-ui, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif",
    "background": "transparent",
    "view": {"stroke": None},
    "axis": _TEXT | _TITLE | _LINES | {"labelPadding": 6, "titlePadding": 8, "labelSeparation": 8},
    "axisQuantitative": {"tickCount": 5, "labelFlush": False},
    "legend": _TEXT | _TITLE,
    "line": {"strokeWidth": 2, "strokeJoin": "round"},
    "circle": {"opacity": 1},
    "text": {"color": INK, "fontSize": 12},
    "rule": {"color": GREY},
    "aria": False,
}


_MOST_CHARTS = 6
MOST_LINES = 20
_SHORT = 20  # characters of a name that fits beside its line
LINE = {"field": "line", "type": "ordinal", "axis": None}


@dataclass(frozen=True)
class Chart:
    caption: str
    rows: pl.DataFrame
    layers: Sequence[Spec]
    height: int | Spec = 260  # in pixels, or {"step": pixels} for each row of a list

    @property
    def spec(self) -> Spec:
        """The chart's Vega-Lite, without the rows and the width."""
        fitting = {"type": "fit-x", "contains": "padding"}
        return {"layer": self.layers, "height": self.height, "autosize": fitting, "config": _CONFIG}

    @property
    def data(self) -> pl.DataFrame:
        """The rows as JSON can hold them. A threshold keeps all its digits."""
        floats = pl.selectors.float()
        rows = self.rows.with_columns(pl.when(floats.is_finite()).then(floats))
        texts = [column for column in rows if column.dtype == pl.String]
        return rows.with_columns(
            (floats - pl.selectors.matches("threshold")).round_sig_figs(6),
            *(
                c.replace({text: printable(text) for text in c.drop_nulls().unique()})
                for c in texts
            ),
        )


@dataclass(frozen=True)
class Figure:
    """Charts under one title. The reader picks a value of each column that `choices` names."""

    title: str
    charts: Sequence[Chart]
    remarks: Sequence[str] = ()
    legend: dict[str, str] = field(default_factory=dict)  # a colour for each model
    choices: Sequence[str] = ()  # a row with null there shows under every value
    topic: str = ""  # its own entry in the menu
    folded: Sequence[Chart] = ()  # of lesser interest, which the page shows on request

    @property
    def values(self) -> dict[str, list[str]]:
        """What each choice offers. The first is shown at the start."""
        if not self.choices:
            return {}
        rows = self.charts[0].data
        offered = {name: distinct(rows.drop_nulls(name), name) for name in self.choices}
        return {name: values for name, values in offered.items() if values}


def colours(run: Run, rows: pl.DataFrame) -> dict[str, str]:
    """Return the models' colours, which are the same in every chart. The baseline is grey."""
    tables = (table for table in run.tables.values() if "model" in table)
    models = dict.fromkeys(model for table in tables for model in distinct(table, "model") if model)
    palette, baseline, wanted = cycle(PALETTE), option(run, "baseline"), distinct(rows, "model")
    every = {model: GREY if model == baseline else next(palette) for model in models}
    return {model: colour for model, colour in every.items() if model in wanted}


def colour_by_model(legend: dict[str, str]) -> Spec:
    scale = {"domain": list(map(printable, legend)), "range": list(legend.values())}
    return {"field": "model", "scale": scale, "legend": None}


def number(column: str, title: str | None = None, axis: Spec | None = None, **scale: Any) -> Spec:
    """Encode a column on a numeric axis."""
    return {
        "field": column,
        "type": "quantitative",
        "axis": {"title": title} | (axis or {}),
        "scale": {"zero": False} | scale,
    }


def on(axis: Spec, column: str) -> Spec:
    """Encode another column on the same axis."""
    return axis | {"field": column}


def mark(kind: str, encoding: Spec, where: str | None = None, **style: Any) -> Spec:
    """Return a chart's layer. With `where`, it draws only the rows with a value in that column."""
    layer: Spec = {"mark": {"type": kind, **style}, "encoding": encoding}
    return layer | ({"transform": [{"filter": f"isValid(datum.{where})"}]} if where else {})


def zero(channel: str, axis: Spec, **style: Any) -> Spec:
    """Return a line at 0 on this axis."""
    return mark("rule", {channel: on(axis, "zero")}, **style) | {"data": {"values": [{"zero": 0}]}}


def band(x: Spec, y: Spec, encoding: Spec, ends: Sequence[str] = ("lower", "upper")) -> Spec:
    span = {"x": x, "y": on(y, ends[0]), "y2": {"field": ends[1]}}
    return mark("area", span | encoding, ends[0], opacity=0.16)


def tooltip(rows: pl.DataFrame, *columns: str) -> list[Spec]:
    """Show these columns' values on hover. Those with no value in any row are left out."""
    return [
        {"field": name, "title": name.replace("_", " ")}
        | (
            {"type": "quantitative", "format": "" if name == "threshold" else ",.5~r"}
            if rows[name].dtype.is_float()
            else {}
        )
        for name in columns
        if rows[name].count()
    ]


def hover(x: Spec, y: Spec, values: list[Spec]) -> Spec:
    """Return a layer of unseen dots that are large enough to point at."""
    return mark("circle", {"x": x, "y": y, "tooltip": values}, y["field"], size=260, opacity=0)


def in_groups(rows: pl.DataFrame, keys: Sequence[str], order: str) -> pl.DataFrame:
    """Sort the rows within each group, and keep the groups in the order that they first came."""
    return rows.with_row_index().sort(pl.min("index").over(keys), order).drop("index")


def first_slices(run: Run, table: pl.DataFrame, most: int) -> tuple[pl.DataFrame, list[str]]:
    """Return the whole slices that fit in `most` rows, and a remark on the others.

    The column `slice` names them.
    """
    keys = slice_columns(table)
    slices = table.group_by(keys, maintain_order=True).len()
    kept = slices.head(max(1, int((slices["len"].cum_sum() <= most).sum()))).drop("len")
    kept = kept.with_columns(slice=pl.Series([slice_name(run, row) for row in kept.to_dicts()]))
    rows = table.join(kept, on=keys, nulls_equal=True, maintain_order="left")
    cut = f"To keep the page small, this offers {kept.height:,} of {counted(len(slices), 'slice')}."
    return rows, [cut] if kept.height < slices.height else []


def forest(caption: str, rows: pl.DataFrame, x: Spec, colour: Spec, under: Sequence[Spec]) -> Chart:
    """Return a forest plot with a line for each row that has a `name`, over the layers `under`."""
    if "line" not in rows:
        rows = rows.with_row_index("line")
    is_short = rows.select((pl.col("name").str.len_chars() <= _SHORT).all()).item()
    place: Spec = {"align": "right", "dx": -10} if is_short else {"align": "left", "dy": -15}
    point = {"x": x, "y": LINE, "color": colour}
    values = {"tooltip": tooltip(rows, *(c for c in rows.columns if c not in ("line", "fold")))}
    label = {"x": {"value": 0}, "y": LINE, "text": {"field": "name"}}
    span = {"x": on(x, "lower"), "x2": {"field": "upper"}}
    layers = [
        *under,
        mark("rule", point | span | values, "lower", strokeWidth=2.5, strokeCap="round"),
        mark("circle", point | values, "name", size=90),
        mark("text", label, "name", limit=0 if is_short else {"expr": "width"}, **place),
    ]
    return Chart(caption, rows, layers, {"step": 26 if is_short else 44})


def first_charts(names: list[str], noun: str) -> tuple[list[str], list[str]]:
    """Return the names that get a chart, and a remark on the others."""
    cut = f"These are {_MOST_CHARTS} of {counted(len(names), noun)}."
    return names[:_MOST_CHARTS], [cut] if len(names) > _MOST_CHARTS else []
