"""What has changed, and which slices could not be watched."""

import polars as pl

from fastevals.commands.monitor.charts import change_figures
from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, remark, rest
from fastevals.output.digits import with_interval
from fastevals.output.layout import MOST, Banner, Layout, Topic
from fastevals.output.names import IS_OVERALL, key_text, metric_name, slice_name
from fastevals.output.run import Run, option
from fastevals.output.schema import slice_columns
from fastevals.output.statuses import Row
from fastevals.output.topics.applied_thresholds import STORED_THRESHOLDS
from fastevals.output.topics.rows import ROWS

_LASTS = pl.col("until").is_null()


def watched(run: Run, most: int) -> list[Section]:
    """The periods and slices that were judged, and those that were not."""
    if (series := run.series) is None:
        return []
    every, periods = option(run, "every"), series["period"].unique().sort()
    reference = run.metadata["reference"]["periods"]
    slices = series.select(slice_columns(series)).n_unique()
    lines: list[Block] = [
        Text(f"Normal is {_span(periods[:reference], every)}."),
        *(Text(line) for line in _judged(series, periods[reference:], every)),
    ]
    title = (
        f"Watched: the whole log and {counted(slices - 1, 'slice')}" if slices > 1 else "Watched"
    )
    sections = [Section(title, lines)]
    if rows := _unwatched(run, series):
        table = Table(["slice", "why"], [[Text(name), Text(why)] for name, why in rows[:most]])
        sections.append(Section("Not watched", [table, *rest(len(rows), most, "series")]))
    return sections


def found(run: Run, most: int) -> list[Section]:
    if run.changes is None:
        return []
    ended = _sentences(run, run.changes.filter(~_LASTS), most)
    healthy = Section("Changes: pass", [Text("No change lasts.", tone="good")])
    return [Section("Changes that have ended", ended)] * bool(ended) + (
        problems(run, most) or [healthy]
    )


def problems(run: Run, most: int) -> list[Section]:
    if run.changes is None or verdict(run) == "pass":
        return []
    lasting = run.changes.filter(_LASTS)
    lines = _sentences(run, lasting, most)
    if lasting.select("model", "metric", "class_label").is_duplicated().any():
        lines.append(remark("For each metric, the slice that best explains a change comes first."))
    return [Section("Changes: fail", lines)]


def _sentences(run: Run, changes: pl.DataFrame, most: int) -> list[Text]:
    """A long list keeps the first of each metric."""
    place = pl.int_range(pl.len()).over("model", "metric")
    shown = changes.filter(place.rank("ordinal") <= most)
    has_models = run.series is not None and run.series["model"].n_unique() > 1
    lines = [
        Text(_sentence(run, row, has_models), tone="" if row["until"] else "bad")
        for row in shown.to_dicts()
    ]
    return lines + rest(changes.height, most, "changes")


def _sentence(run: Run, row: Row, has_models: bool) -> str:
    before, after = row["before"], row["after"]
    where = slice_name(run, row)
    subject = f"{row['model']}: " * has_models + metric_name(row)
    subject += " overall" if row["slicing"] == "overall" else f" in {where}"
    when = f"since {key_text(row['since'])}"
    if row["until"]:
        when = f"from {key_text(row['since'])}, and was back by {key_text(row['until'])}"
        when = "on" + when.removeprefix("from")
    ends = " to ".join(_briefly(before, after))
    return f"{subject} {'fell' if after < before else 'rose'} from {ends} {when}"


def _briefly(before: float, after: float) -> list[str]:
    """To two digits of the larger, or as many more as show one digit of their difference."""
    size, gap = max(abs(before), abs(after)), abs(after - before)
    magnitudes = [int(f"{number:e}".partition("e")[2]) for number in (min(size, size * 0.999), gap)]
    decimals = max(0, 1 - magnitudes[0], -magnitudes[1])
    return [with_interval(number, decimals=decimals)[0] for number in (before, after)]


def _span(periods: pl.Series, every: str) -> str:
    return f"{key_text(periods[0])} to {key_text(periods[-1])}, {counted(len(periods), every)}"


def _judged(series: pl.DataFrame, later: pl.Series, every: str) -> list[str]:
    """A line for the metrics that end together, as those that need labels do."""
    judged = series.filter(pl.col("period") >= later[0], status="ok") if len(later) else series[:0]
    ends = judged.group_by("metric", maintain_order=True).agg(pl.max("period"))
    return [
        f"Judged {_span(later.filter(later <= last), every)}: {', '.join(own['metric'])}."
        for (last,), own in ends.group_by("period", maintain_order=True)
    ]


def _unwatched(run: Run, series: pl.DataFrame) -> list[tuple[str, str]]:
    """Each slice's name with why: first those that stopped, then the new, then the small."""
    rows = []
    for status in ("stopped", "new", "too_small"):
        slices = (
            series.filter(status=status)
            .group_by(slice_columns(series), maintain_order=True)
            .agg(pl.min("period"), pl.col("metric").unique(maintain_order=True))
            .sort(~IS_OVERALL, maintain_order=True)
        )
        for row in slices.to_dicts():
            why = {
                "stopped": f"has sent no rows since {key_text(row['period'])}",
                "new": f"is new since {key_text(row['period'])}",
                "too_small": f"is too small for {', '.join(row['metric'])}",
            }
            rows.append((slice_name(run, row), why[status]))
    return rows


def verdict(run: Run) -> str:
    """Return fail while a change lasts, and otherwise pass."""
    return "fail" if run.tables["changes"]["until"].has_nulls() else "pass"


def _banner(run: Run) -> Banner:
    blocks = (block for section in problems(run, MOST) for block in section.blocks)
    reasons = [block.text for block in blocks if isinstance(block, Text) and block.tone != "faint"]
    title = "No change lasts" if verdict(run) == "pass" else "Something has changed"
    return Banner(verdict(run), title, "", reasons)


LAYOUT = Layout(
    topics=(
        ROWS,
        STORED_THRESHOLDS,
        Topic("Watched", watched),
        Topic("Changes", found, [change_figures], problems),
    ),
    verdict=verdict,
    banner=_banner,
)
