"""Each model against the baseline: better, worse or not distinguishable."""

import math
from collections.abc import Iterator

import polars as pl

from fastevals.output.blocks import Block, Section, Table, Text, Tone, remark, rest
from fastevals.output.charts import (
    TONE_COLOURS,
    Figure,
    first_charts,
    forest,
    number,
    zero,
)
from fastevals.output.digits import p_value
from fastevals.output.layout import Topic
from fastevals.output.names import (
    IS_OVERALL,
    IS_WHOLE_LOG,
    distinct,
    metric_name,
    slice_name,
    with_intervals,
)
from fastevals.output.run import Run, better, bounds, confidence, option
from fastevals.output.statuses import DOUBTS, Footnotes, Row
from fastevals.output.topics.slices import telling_first

TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "not distinguishable": "faint"}
_HEADER = ["metric", "difference", "adjusted p", "finding"]


def judged(run: Run, table: pl.DataFrame | None) -> pl.DataFrame | None:
    """Add a `finding` to a table of differences: null if there is no test, or none to trust."""
    if table is None:
        return None
    directions = {metric: better(run, metric) for metric in distinct(table, "metric")}
    wanted = pl.col("metric").replace_strict(directions, return_dtype=pl.String)
    moved = pl.when(pl.col("difference") > 0).then(pl.lit("higher")).otherwise(pl.lit("lower"))
    level = round(1 - confidence(run), 12)
    is_doubted = pl.col("status").str.contains_any(list(DOUBTS))
    return table.with_columns(
        finding=pl.when(
            pl.col("p_adjusted").is_null() | pl.col("difference").is_null() | is_doubted
        )
        .then(None)
        .when((pl.col("p_adjusted") >= level) | (pl.col("difference") == 0))
        .then(pl.lit("not distinguishable"))
        .when(wanted.is_null())
        .then(moved)
        .when(wanted == moved)
        .then(pl.lit("better"))
        .otherwise(pl.lit("worse"))
    )


def differences(run: Run, most: int) -> list[Section]:
    if (table := judged(run, run.comparison)) is None:
        return []
    sections = []
    for (model, baseline), rows in table.group_by("model", "baseline", maintain_order=True):
        notes = Footnotes()
        blocks = [
            *_overall(rows.filter(IS_OVERALL), notes, most),
            *_in_slices(run, rows.filter(~IS_OVERALL), notes, most),
            *notes.lines(),
        ]
        sections.append(Section(with_intervals(f"{model} minus {baseline}", run, rows), blocks))
    return sections


def _overall(table: pl.DataFrame, notes: Footnotes, most: int) -> list[Block]:
    whole = table.filter(pl.col("class_label").is_null())
    classes = table.filter(pl.col("class_label").is_not_null())
    if classes.height > most:
        classes = classes.sort("p_adjusted", nulls_last=True, maintain_order=True)
    rows = [_cells(row, notes) for row in (*whole.to_dicts(), *classes.head(most).to_dicts())]
    return [
        Table(_HEADER, rows, is_whole=classes.is_empty()),
        *rest(classes.height, most, "comparison"),
    ]


def _in_slices(run: Run, table: pl.DataFrame, notes: Footnotes, most: int) -> list[Block]:
    if not (tests := table["finding"].count()):
        return []
    worse = table.filter(finding="worse").sort("p_adjusted", maintain_order=True)
    wins = table.filter(finding="better").height
    tally = Text(f"In {tests:,} tests within slices: {wins:,} better, {worse.height:,} worse.")
    chance = remark("p is adjusted for the number of slices and models, and not of metrics.")
    if worse.is_empty():
        return [tally, chance] if wins else [tally]
    rows = [
        [Text(slice_name(run, row)), *_cells(row, notes)] for row in worse.head(most).to_dicts()
    ]
    return [
        tally,
        chance,
        Table(["slice", *_HEADER], rows),
        *rest(worse.height, most, "comparison"),
    ]


def _cells(row: Row, notes: Footnotes) -> list[Text]:
    return [
        Text(metric_name(row)),
        notes.estimate(row, "difference", signed=True),
        Text(p_value(row["p_adjusted"]), is_count=True),
        Text(row["finding"] or "not tested", tone=TONES.get(row["finding"], "")),
    ]


DIFFERENCE = number("difference", "difference")
ZERO = zero("x", DIFFERENCE)
BY_FINDING = {
    "field": "finding",
    "scale": {
        "domain": [*TONES, "higher", "lower", "not tested"],
        "range": [
            *(TONE_COLOURS[tone] for tone in TONES.values()),
            *[TONE_COLOURS[""]] * 3,
        ],
    },
    "legend": None,
}
FINDINGS_KEY = "Green is better, red worse, and grey not distinguishable. Blue is not judged."


def finding_rows(rows: pl.DataFrame, name: pl.Series, *kept: str) -> pl.DataFrame:
    finding = pl.col("finding").fill_null("not tested")
    return rows.select(*kept, name.alias("name"), "difference", "lower", "upper", finding)


def difference_figures(run: Run, most: int) -> Iterator[Figure]:
    if (table := judged(run, run.comparison)) is None:
        return
    rows = table.filter(IS_WHOLE_LOG).drop_nulls("difference")
    metrics = telling_first(run, distinct(rows, "metric"))
    # One model's metrics can share an axis if they share a scale.
    is_one_chart = rows["model"].n_unique() == 1
    is_one_chart &= all(math.isfinite(sum(bounds(run, metric))) for metric in metrics)
    across, down = ("model", "metric") if is_one_chart else ("metric", "model")
    shown, remarks = first_charts(distinct(rows, "model") if is_one_chart else metrics, across)
    charts = [
        forest(name, finding_rows(part, part[down]), DIFFERENCE, BY_FINDING, [ZERO])
        for name in shown
        for part in [rows.filter(pl.col(across) == name)]
    ]
    if charts:
        yield Figure(f"Difference from {option(run, 'baseline')}", charts, [FINDINGS_KEY, *remarks])


DIFFERENCES = Topic("Differences", differences, [difference_figures])
