"""Each model against the baseline: better, worse or not distinguishable."""

import polars as pl

from fastevals.results.run import Run, better, confidence
from fastevals.results.summary.blocks import Block, Section, Table, Text, Tone, remark, rest
from fastevals.results.summary.digits import p_value
from fastevals.results.summary.names import (
    IS_OVERALL,
    distinct,
    metric_name,
    slice_name,
    with_intervals,
)
from fastevals.results.summary.statuses import DOUBTS, Footnotes, Row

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
