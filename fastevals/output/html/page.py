"""What the page shows, and in which order. A notebook gets the same figures."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import polars as pl
from markupsafe import Markup

from fastevals.errors import counted, printable
from fastevals.options import Declaration, flag
from fastevals.output.blocks import Omission, Section, Table, Text
from fastevals.output.charts import Chart, Figure, Spec, colours
from fastevals.output.html import notebook, tables, vega
from fastevals.output.html.privacy import without_private_details
from fastevals.output.layout import MOST, Layout, MetricTable, Topic
from fastevals.output.names import IS_OVERALL, distinct, with_model_titles
from fastevals.output.run import Run, option
from fastevals.output.statuses import Footnotes
from fastevals.output.topics.slices import telling_first

MOST_BYTES = 5_000_000
_CARDS, _MOST_CARDS = 3, 6


class Limits(NamedTuple):
    estimates: int  # in all slices together
    lines: int  # of any other list
    points: int  # of one figure


# A page that comes out too large is made again with the next. The slices are the last to be cut.
_LIMITS = (
    Limits(120_000, 5_000, 16_000),
    Limits(120_000, 200, 4_000),
    Limits(60_000, 200, 4_000),
    Limits(12_000, 100, 2_000),
    Limits(1_000, 20, 500),
)


def page(run: Run, layout: Layout, options: Mapping[str, Declaration]) -> bytes:
    run = without_private_details(run, options)
    for limits in _LIMITS:
        made = _page(run, layout, options, limits).encode()
        if len(made) <= MOST_BYTES:
            break
    return made


def _page(stored: Run, layout: Layout, options: Mapping[str, Declaration], limits: Limits) -> str:
    run, notes = with_model_titles(stored), Footnotes()
    parts = [*_parts(run, layout, limits), ("Run", _about(stored, options))]
    scripts, warnings = [_asset("tables.js")], run.metadata["notes"]
    if any(isinstance(part, Figure) and part.charts for _, part in parts):
        if library := vega.script():
            scripts += [library, _asset("charts.js")]
        else:
            warnings = [*warnings, f"{vega.FAILED} Run `fastevals report` where there is none."]
    cards = metric_cards(run, layout.metrics, notes) if layout.metrics else {}
    models = [model for estimates in cards.values() for model in estimates]
    return _template("page.html.jinja").render(
        metadata=run.metadata,
        warnings=warnings,
        as_of=option(run, "as_of"),
        headline=layout.headline(run),
        banner=layout.banner(run),
        cards=cards,
        card_notes=notes.lines(),
        colours=colours(run, pl.DataFrame({"model": models})),
        parts=parts,
        style=Markup(_asset("page.css")),
        scripts={_digest(script): Markup(script) for script in scripts},
    )


def _parts(run: Run, layout: Layout, limits: Limits) -> Iterator[tuple[str, Section | Figure]]:
    """Yield each part of the page with its menu entry, from the verdict to the rows."""
    for topic in sorted(layout.topics, key=lambda topic: (not topic.problems, topic.is_appendix)):
        if topic.page_sections:
            sections = topic.page_sections(run, limits.estimates)
        else:
            sections = topic.sections(run, limits.lines)
        if topic.problems:  # a terminal ends on the verdict, and the page starts with it
            sections.reverse()
        yield from ((topic.name, section) for section in sections)
        for figure in _figures(run, topic, limits.points):
            yield figure.topic or topic.name, figure


def _figures(run: Run, topic: Topic, most: int) -> list[Figure]:
    return [figure for draw in topic.figures for figure in draw(run, most)]


def _about(run: Run, options: Mapping[str, Declaration]) -> Section:
    """Return the inputs, and the options that differ from their defaults."""
    inputs = run.metadata["inputs"] or ["a frame in memory"]
    more = f"and {counted(len(inputs) - 3, 'more file')}" if len(inputs) > 3 else ""
    lines = [[Text("input"), Text(", ".join(inputs[:3]), more)]]
    for name, declaration in options.items():
        value = option(run, name)
        if value not in (declaration.default, None, []):
            text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
            lines.append([Text(flag(name)), Text("on" if value is True else text)])
    return Section("This run", [Table(["setting", "value"], lines, is_whole=True)])


def figures_of(run: Run, layout: Layout) -> list[list[Figure]]:
    """Return each topic's figures."""
    run = with_model_titles(run)
    return [_figures(run, topic, _LIMITS[0].points) for topic in layout.topics]


def for_notebook(run: Run, layout: Layout) -> str:
    """Return the summary with its figures as SVG, which shows in any notebook without a script."""
    figures, run = figures_of(run, layout), with_model_titles(run)
    specs = [still(f, chart) for each in figures for f in each for chart in f.charts]
    pictures = vega.pictures(specs)
    if len(pictures) < len(specs):
        return notebook.render([*layout.outline(run), Section("Charts", [Text(vega.FAILED)])])
    parts, left = [notebook.render([Section(layout.headline(run), [])])], map(Markup, pictures)
    for topic, own in zip(layout.topics, figures, strict=True):
        parts.append(notebook.render(topic.sections(run, MOST)))
        for figure in own:
            drawings = [next(left) for _ in figure.charts]
            parts.append(_template("notebook.html.jinja").render(figure=figure, drawings=drawings))
    return "".join(parts)


def still(figure: Figure, chart: Chart) -> Spec:
    """Return the chart at the first value of each choice, without the dots to point at."""
    rows = chart.data
    for name, values in figure.values.items():
        rows = rows.filter(pl.col(name).is_null() | (pl.col(name) == values[0]))
    return chart.spec | {
        "layer": [layer for layer in chart.layers if layer["mark"].get("opacity") != 0],
        "width": 720 if len(figure.charts) == 1 else 420,
        "data": {"values": rows.to_dicts()},
        # The library measures text in this font, and Arial has the same widths.
        "config": chart.spec["config"] | {"font": "Liberation Sans, Arial, sans-serif"},
    }


def _columns(rows: pl.DataFrame) -> dict[str, Any]:
    """Return the rows for charts.js.

    A text column holds each text once, and its number in each row.
    """
    return {
        column.name: {
            "texts": column.drop_nulls().unique().sort().to_list(),
            "values": (column.rank("dense") - 1).to_list(),
        }
        if column.dtype == pl.String
        else {"values": column.to_list()}
        for column in rows
    }


def _digest(script: str) -> Markup:
    return Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode())


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "rest": lambda block: isinstance(block, Omission),
        "figure": lambda part: isinstance(part, Figure),
    }
    environment.globals.update(tables=tables, columns=_columns)
    return environment.get_template(name)


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _asset(name: str) -> str:
    return resources.files("fastevals.output.html").joinpath(name).read_text("utf-8")


def metric_cards(run: Run, source: MetricTable, notes: Footnotes) -> dict[str, dict[str, Text]]:
    """Return the cards by metric and model: gated metrics, then the most telling sure ones."""
    table = source.of(run).filter(IS_OVERALL, pl.col("class_label").is_null())
    rules = run.metadata["rules"].values()
    gated = dict.fromkeys(rule["metric"] for rule in rules if rule["metric"] in table["metric"])
    sure = distinct(table.filter((pl.col("status") == "ok").all().over("metric")), "metric")
    metrics = list(gated | dict.fromkeys(telling_first(run, sure)))
    return {
        metric: dict(zip(rows["model"], notes.alike(rows.to_dicts()), strict=True))
        for metric in metrics[: _CARDS if len(gated) <= _CARDS else _MOST_CARDS]
        for rows in [table.filter(metric=metric)]
    }
