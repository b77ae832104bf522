"""What the page shows, and in which order."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from fastevals.errors import counted, printable
from fastevals.options import declarations, flag
from fastevals.results.report import intervals
from fastevals.results.report.curves import curves
from fastevals.results.report.drawing import Chart, Colours, colours_of
from fastevals.results.report.explorer import Explorer, explorer
from fastevals.results.run import Run, option
from fastevals.results.summary import (
    audit,
    comparison,
    confusion,
    gates,
    metrics,
    thresholds,
    validation,
)
from fastevals.results.summary.blocks import Section, Table, Text, remark
from fastevals.results.summary.names import (
    IS_OVERALL,
    distinct,
)
from fastevals.results.summary.slices import Slicing, slicings, telling_first
from fastevals.results.summary.statuses import Footnotes

_MOST = 50  # lines of a list that grows with the log
_MOST_CHECKS = 10  # of one gate, so that the metrics stay near the top
_MOST_ESTIMATES = 120_000  # in all slices together: about 4 MB


@dataclass(frozen=True)
class Panel:
    """A section of the page. `topic` is its entry in the menu, which neighbours may share."""

    topic: str
    section: Section
    charts: Sequence[Chart] = ()
    explorer: Explorer | None = None


def page(run: Run) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["table"] = lambda block: isinstance(block, Table)
    colours, script = colours_of(run), _asset("explorer.js")
    return environment.get_template("page.html.jinja").render(
        title=run.metadata["title"],
        as_of=option(run, "as_of"),
        headline=audit.headline(run),
        baseline=option(run, "baseline"),
        metadata=run.metadata,
        verdict=run.verdict,
        tally={} if run.gates is None else dict(run.gates["verdict"].value_counts().rows()),
        colours=colours,
        cards=_cards(run),
        panels=list(_panels(run, colours)),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _panels(run: Run, colours: Colours) -> Iterator[Panel]:
    sliced = list(slicings(run))
    yield from _plain("Gates", gates.verdicts(run, _MOST_CHECKS))
    yield from _plain("Metrics", metrics.overall(run, _MOST) + metrics.per_class(run, _MOST))
    yield from _plain("Confusion", confusion.matrices(run, _MOST))
    if charts := curves(run, colours):
        yield Panel("Curves", Section("Curves", [remark("A dot marks the threshold.")]), charts)
    for slicing in sliced:
        yield from _over_time(slicing, colours)
    estimates = sum(slicing.estimates.height for slicing in sliced)
    for slicing in sliced:
        listed = explorer(slicing, max(_MOST, slicing.size * _MOST_ESTIMATES // estimates))
        yield Panel("Slices", Section(f"By {slicing.name}", []), explorer=listed)
    if (judged := comparison.judged(run, run.comparison)) is not None:
        sections = comparison.differences(run, _MOST_CHECKS)
        for model, section in zip(distinct(judged, "model"), sections, strict=True):
            yield Panel(
                "Differences", section, intervals.differences(run, judged.filter(model=model))
            )
    yield from _plain("Folds", validation.over_folds(run, _MOST))
    if charts := intervals.over_folds(run, colours):
        key = f"A dot per fold, {intervals.MOST_FOLDS} at most, then the mean with its interval."
        yield Panel("Folds", Section("Fold by fold", [remark(key)]), charts)
    yield from _plain("Thresholds", thresholds.operating_points(run, _MOST))
    yield from _plain("Split", validation.splits(run, _MOST))
    if run.audit is not None:
        nothing = Section("Rows left out", [Text("None: every row that was read was used.")])
        yield from _plain("Rows", audit.left_out(run, _MOST) or [nothing])
    yield Panel("Run", _about(run))


def _plain(topic: str, sections: list[Section]) -> Iterator[Panel]:
    return (Panel(topic, section) for section in sections)


def _over_time(slicing: Slicing, colours: Colours) -> Iterator[Panel]:
    if charts := intervals.over_time(slicing, colours):
        key = "Bands are the intervals. A hollow dot's interval is not to be trusted."
        if slicing.size > intervals.MOST_PERIODS:
            key = f"The last {intervals.MOST_PERIODS} periods. Bands are the intervals."
        yield Panel("Over time", Section(f"Over time, by {slicing.name}", [remark(key)]), charts)


def _cards(run: Run) -> dict[str, dict[str, Text]]:
    """The few most telling metrics, by metric and model. A doubtful one is left to its table."""
    table = run.metrics
    if run.summary is not None:
        table = run.summary.filter(estimator="mean")
    if table is None:
        return {}
    table = table.filter(IS_OVERALL, pl.col("class_label").is_null())
    table = table.filter((pl.col("status") == "ok").all().over("metric"))
    cards = {}
    for metric in telling_first(run, distinct(table, "metric"))[:3]:
        found = table.filter(metric=metric)
        cards[metric] = dict(zip(found["model"], Footnotes().alike(found.to_dicts()), strict=True))
    return cards


def _about(run: Run) -> Section:
    """The inputs, and the options that differ from their defaults."""
    inputs = run.metadata["inputs"] or ["a frame in memory"]
    more = f"and {counted(len(inputs) - 3, 'more file')}" if len(inputs) > 3 else ""
    lines = [[Text("input"), Text(", ".join(inputs[:3]), more)]]
    for name, declaration in declarations().items():
        value = option(run, name)
        if value not in (declaration.default, None, []):
            text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
            lines.append([Text(flag(name)), Text("on" if value is True else text)])
    return Section("This run", [Table(["setting", "value"], lines)])


def _printable(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _asset(name: str) -> str:
    return resources.files("fastevals.results.report").joinpath(name).read_text("utf-8")
