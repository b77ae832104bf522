"""The overall metrics: a row per metric, and a row per class."""

from collections.abc import Sequence

import polars as pl

from fastevals.results.run import Run, better
from fastevals.results.summary.blocks import Block, Section, Table, Text, remark, rest
from fastevals.results.summary.confusion import majority_warnings
from fastevals.results.summary.names import (
    IS_OVERALL,
    distinct,
    with_intervals,
)
from fastevals.results.summary.statuses import Footnotes

SIDE_BY_SIDE = 3  # estimates that fit on a line
_FEW_CLASSES = 12  # that stay in their own order


def overall(run: Run, most: int) -> list[Section]:
    if run.metrics is None:
        return []
    table = run.metrics.filter(IS_OVERALL, pl.col("class_label").is_null())
    if table.is_empty():
        return []
    notes = Footnotes()
    blocks: list[Block] = [
        *_grid(table, "metric", distinct(table, "metric"), "model", notes),
        *notes.lines(),
    ]
    if {"accuracy", "error_rate"} & set(table["metric"]):
        blocks += majority_warnings(run)
    return [Section(with_intervals("Metrics", run, table), blocks)]


def per_class(run: Run, most: int) -> list[Section]:
    if run.metrics is None:
        return []
    table = run.metrics.filter(IS_OVERALL, pl.col("class_label").is_not_null())
    sections = []
    for (model,), rows in table.group_by("model", maintain_order=True):
        classes = shown = distinct(rows, "class_label")
        blocks: list[Block] = []
        if len(classes) > min(most, _FEW_CLASSES):
            metrics = distinct(rows, "metric")
            lead = "f1" if "f1" in metrics else metrics[0]
            ranked = rows.filter(metric=lead).sort(
                "value",
                descending=better(run, lead) == "lower",
                nulls_last=True,
                maintain_order=True,
            )
            shown = distinct(ranked.head(most), "class_label")
            blocks.append(remark(f"Worst {lead} first."))
        notes = Footnotes()
        blocks += _grid(rows, "class_label", shown, "metric", notes)
        blocks += [*notes.lines(), *rest(len(classes), most, "metrics")]
        sections.append(Section(f"Classes: {model}", blocks))
    return sections


def _grid(
    table: pl.DataFrame, down: str, names: list[str], across: str, notes: Footnotes
) -> list[Table]:
    """The estimates, with `names` of one column down the side and another column across."""
    cells = {(row[down], row[across]): row for row in table.iter_rows(named=True)}

    def line(name: str, group: Sequence[str]) -> list[Text]:
        rows = [cells.get((name, column)) for column in group]
        return [
            Text(name),
            *(notes.alike(rows) if across == "model" else map(notes.estimate, rows)),
        ]

    columns = distinct(table, across)
    return [
        Table(
            [down.removesuffix("_label"), *group],
            [line(name, group) for name in names],
            is_whole=down == "metric",
        )
        for group in (columns[i : i + SIDE_BY_SIDE] for i in range(0, len(columns), SIDE_BY_SIDE))
    ]
