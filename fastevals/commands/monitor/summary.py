"""What has broken, and which slices could not be watched."""

import json
import shlex

import polars as pl

from fastevals.commands.monitor import UNCONFIRMED
from fastevals.commands.monitor.charts import incident_figures, series_figures
from fastevals.commands.monitor.explaining import explain_command
from fastevals.commands.monitor.history import history
from fastevals.commands.monitor.stored import incidents_in
from fastevals.errors import counted
from fastevals.options.shared import GROUPS
from fastevals.output.blocks import Block, Section, Table, Text, remark, rest
from fastevals.output.digits import percent, with_interval
from fastevals.output.layout import Banner, Layout, Topic
from fastevals.output.names import IS_OVERALL, key_text, metric_name, slice_name
from fastevals.output.run import Run, option
from fastevals.output.schema import slice_columns
from fastevals.output.statuses import Row
from fastevals.output.topics.applied_thresholds import STORED_THRESHOLDS
from fastevals.output.topics.rows import ROWS

_OUTAGES = {
    "volume": "rows {where} fell from {before} to {after} a {every}",
    "silent": "no rows {where}, where there were {before} a {every},",
    "missing_scores": "the share of rows with a score {where} fell from {before} to {after}",
    "no_labels": "the share of rows with a label {where} fell from {before} to {after}",
}


def watched(run: Run, most: int) -> list[Section]:
    """Return the periods and slices that were judged, and those that were not."""
    if (series := run.series) is None:
        return []
    series = series.filter(pl.col("metric").is_in(list(run.metadata["metrics"])))
    every, periods = option(run, "every"), series["period"].unique().sort()
    reference = run.metadata["reference"]
    slices = series.select(slice_columns(series)).n_unique()
    length = counted(reference.get("length", reference["periods"]), f"healthy {every}")
    lines: list[Block] = [
        Text(f"Normal is what a slice showed in its last {length}, or in as many as it has."),
        *(Text(line) for line in _judged(series, periods[reference["periods"] :], every)),
    ]
    title = (
        f"Watched: the whole log and {counted(slices - 1, 'slice')}" if slices > 1 else "Watched"
    )
    sections = [Section(title, lines)]
    if rows := _unwatched(run, series):
        table = Table(["slice", "why"], [[Text(name), Text(why)] for name, why in rows[:most]])
        sections.append(Section("Not watched", [table, *rest(len(rows), most, "series")]))
    return sections


def incidents(run: Run, most: int) -> list[Section]:
    sections = []
    for state in ("mended", "accepted"):
        if rows := incidents_in(run, state):
            lines = [Text(_sentence(run, row)) for row in rows[:most]]
            title = f"{counted(len(rows), 'incident')} {state}"
            sections.append(Section(title, [*lines, *rest(len(rows), most, "incidents")]))
    if not (rows := incidents_in(run, "open")):
        return [*sections, Section("Incidents: pass", [Text("None is open.", tone="good")])]
    lines = []
    for row in rows:
        lines += [Text(_sentence(run, row), tone="bad"), *_advice(run, row)]
    if names := [row["incident"] for row in rows if row["incident"]]:
        accepted = json.dumps([*option(run, "accept"), names[0]], ensure_ascii=False)
        lines.append(remark(f"In a config file, that is: accept = {accepted}"))
    return [*sections, Section(_title(rows), lines)]


def problems(run: Run, most: int) -> list[Section]:
    """Return one line for each open incident, however many there are."""
    rows = incidents_in(run, "open")
    lines = [Text(_sentence(run, row), tone="bad") for row in rows]
    return [Section(_title(rows), lines)] if rows else []


def _title(rows: list[Row]) -> str:
    return f"Incidents: fail, {len(rows):,} open"


def _advice(run: Run, row: Row) -> list[Text]:
    lines = []
    if row["metric"] == UNCONFIRMED:
        return [remark("  If production stopped those rows, say which with --blocked.")]
    if row["kind"] == "no_labels":
        lines.append("If labels come late, say how late with --mature-after.")
    if row["kind"] == "worse" and not any(option(run, name) for name in GROUPS.split()):
        lines.append(f"Why: {explain_command(run, row)}")
    if row["incident"]:
        lines.append(f"If it is meant to stay: --accept {shlex.quote(row['incident'])}")
    return [remark(f"  {line}") for line in lines]


def _sentence(run: Run, row: Row) -> str:
    before, after = row["before"], row["after"]
    where = "overall" if row["slicing"] == "overall" else f"in {slice_name(run, row)}"
    if row["metric"] == UNCONFIRMED:
        what = "not one alert has had an entry in --labels"
    elif row["kind"] == "worse":
        way = "fell" if after < before else "rose"
        what = f"{metric_name(row)} {where} {way} from {' to '.join(_briefly(before, after))}"
    else:
        is_count = row["metric"] == "rows"
        ends = [f"{each:,.0f}" if is_count else percent(round(each, 3)) for each in (before, after)]
        form = _OUTAGES[row["kind"]]
        what = form.format(where=where, before=ends[0], after=ends[1], every=option(run, "every"))
    if row["model"] and run.tables["series"]["model"].drop_nulls().n_unique() > 1:
        what = f"{row['model']}: {what}"
    when = f"since {key_text(row['since'])}"
    if row["until"]:
        when = f"on {key_text(row['since'])}, and was back by {key_text(row['until'])}"
    return f"{what} {when}" + (f": {row['cost']}" if row["cost"] else "")


def _briefly(before: float, after: float) -> list[str]:
    """Return both to two digits of the larger, or until their difference shows."""
    size, gap = max(abs(before), abs(after)), abs(after - before)
    magnitudes = [int(f"{number:e}".partition("e")[2]) for number in (min(size, size * 0.999), gap)]
    decimals = max(0, 1 - magnitudes[0], -magnitudes[1])
    return [with_interval(number, decimals=decimals)[0] for number in (before, after)]


def _span(periods: pl.Series, every: str) -> str:
    return f"{key_text(periods[0])} to {key_text(periods[-1])}, {counted(len(periods), every)}"


def _judged(series: pl.DataFrame, later: pl.Series, every: str) -> list[str]:
    """Return a line for the metrics that end together, as those that need labels do."""
    judged = series.filter(pl.col("period") >= later[0], status="ok") if len(later) else series[:0]
    ends = judged.group_by("metric", maintain_order=True).agg(pl.max("period"))
    return [
        f"Judged {_span(later.filter(later <= last), every)}: {', '.join(own['metric'])}."
        for (last,), own in ends.group_by("period", maintain_order=True)
    ]


def _unwatched(run: Run, series: pl.DataFrame) -> list[tuple[str, str]]:
    """Return each slice's name and why it is not watched, the new slices first."""
    rows = []
    for status in ("new", "too_small"):
        slices = (
            series.filter(status=status)
            .group_by(slice_columns(series), maintain_order=True)
            .agg(pl.min("period"), pl.col("metric").unique(maintain_order=True))
            .sort(~IS_OVERALL, maintain_order=True)
        )
        for row in slices.to_dicts():
            why = {
                "new": f"is new since {key_text(row['period'])}",
                "too_small": f"is too small for {', '.join(row['metric'])}",
            }
            rows.append((slice_name(run, row), why[status]))
    return rows


def verdict(run: Run) -> str:
    """Return fail while an incident is open, and otherwise pass."""
    return "fail" if incidents_in(run, "open") else "pass"


def _banner(run: Run) -> Banner:
    reasons = [_sentence(run, row) for row in incidents_in(run, "open")]
    title = f"{counted(len(reasons), 'incident')} {'is' if len(reasons) == 1 else 'are'} open"
    return Banner(verdict(run), title if reasons else "No incident is open", "", reasons)


LAYOUT = Layout(
    topics=(
        ROWS,
        STORED_THRESHOLDS,
        Topic("Watched", watched),
        Topic("Incidents", incidents, [incident_figures, series_figures], problems),
    ),
    verdict=verdict,
    history=history,
    banner=_banner,
)
