"""Cross-validation: the summary over folds, and the sizes of a split."""

import polars as pl

from fastevals.errors import counted
from fastevals.results.run import Run, option
from fastevals.results.summary.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.results.summary.digits import percent, plain
from fastevals.results.summary.names import (
    IS_OVERALL,
    distinct,
    metric_name,
    with_intervals,
)
from fastevals.results.summary.statuses import Footnotes, Row, shared_decimals


def over_folds(run: Run, most: int) -> list[Section]:
    if run.summary is None:
        return []
    sections = []
    for (model,), table in run.summary.filter(IS_OVERALL).group_by("model", maintain_order=True):
        # In bootstrap validation, `oob` is the mean under its usual name.
        mean = "oob" if "oob" in table["estimator"] else "mean"
        others = [name for name in distinct(table, "estimator") if name not in ("mean", "oob")]
        means = table.filter(estimator=mean)
        means = means.sort(pl.col("class_label").is_not_null(), maintain_order=True)
        shown = means["class_label"].null_count() + 3 * most
        cells = {(metric_name(row), row["estimator"]): row for row in table.to_dicts()}
        notes = Footnotes()
        rows = [
            _line(row, [cells.get((metric_name(row), other)) for other in others], notes)
            for row in means.head(shown).to_dicts()
        ]
        blocks: list[Block] = [
            Table(["metric", mean, "std", *others, "folds"], rows, is_whole=len(rows) <= 30)
        ]
        blocks += [*notes.lines(), *rest(means.height, shown, "summary")]
        sections.append(Section(with_intervals(f"{model} over folds", run, table), blocks))
    return sections


def _line(mean: Row, others: list[Row | None], notes: Footnotes) -> list[Text]:
    first, *further = notes.alike([mean, *others])
    std = plain(mean["std"], shared_decimals([mean, *others]))
    return [Text(metric_name(mean)), first, Text(std), *further, count(mean["folds"])]


def split_sizes(run: Run) -> pl.DataFrame | None:
    """How many rows each fold and role has in the first repeat."""
    if (table := run.splits) is None:
        return None
    first = table.filter(pl.col("repeat").eq_missing(pl.col("repeat").first()))
    sizes = first.group_by("fold", "role").agg(rows=pl.len())
    return sizes.sort("fold", pl.col("role") != "train", pl.col("role") == "test")


def splits(run: Run, most: int) -> list[Section]:
    if run.splits is None or (sizes := split_sizes(run)) is None:
        return []
    total, repeats = run.splits["row"].n_unique(), run.splits["repeat"].n_unique()
    named = [column for column in ("fold", "role") if sizes[column].count()]
    rows = [
        [
            *(Text("none" if row[column] is None else str(row[column])) for column in named),
            count(row["rows"]),
            Text(percent(row["rows"] / total), is_count=True),
        ]
        for row in sizes.head(most).to_dicts()
    ]
    blocks: list[Block] = [Table([*named, "rows", "share"], rows)]
    blocks += rest(sizes.height, most, "splits")
    if repeats > 1:
        blocks.append(remark(f"This is the first of {repeats:,} repeats."))
    return [Section(f"{counted(total)}, split by {option(run, 'scheme')}", blocks)]
