"""Each slice against other rows: the gaps that are real, and a count of the others."""

from collections.abc import Iterator

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, remark, rest
from fastevals.output.charts import (
    MOST_LINES,
    Figure,
    forest,
    in_groups,
)
from fastevals.output.digits import p_value, with_interval
from fastevals.output.names import distinct, metric_name, slice_name, with_intervals
from fastevals.output.run import Run
from fastevals.output.statuses import DOUBTS, REMARKS, Footnotes, Row
from fastevals.output.topics import differences
from fastevals.output.topics.differences import (
    BY_FINDING,
    DIFFERENCE,
    FINDINGS_KEY,
    TONES,
    ZERO,
    finding_rows,
    judged,
)
from fastevals.output.topics.slices import telling_first

_HEADER = ["slice", "metric", "difference", "ratio", "adjusted p", "finding"]
_CHANCE = "not distinguishable"


def gaps(run: Run, most: int) -> list[Section]:
    if (table := judged(run, run.contrasts)) is None:
        return []
    sections = []
    for (model, reference), rows in table.group_by("model", "reference", maintain_order=True):
        title = f"Gaps of {model} against {'the rest' if reference == 'rest' else reference}"
        sections.append(Section(with_intervals(title, run, rows), _blocks(run, rows, most)))
    return sections


def _blocks(run: Run, table: pl.DataFrame, most: int) -> list[Block]:
    real = table.filter(pl.col("finding") != _CHANCE)
    by_chance, untested = table.filter(finding=_CHANCE).height, table["finding"].null_count()
    totals = f"{counted(table.height, 'gap')}: {real.height:,} real, {by_chance:,} within chance"
    blocks: list[Block] = [Text(totals + (f", {untested:,} not tested" if untested else "") + ".")]
    # With one slice to compare, as in an A/B test, how large each gap could be is the answer.
    is_pair = table.select("^(slicing|by_.*)$").n_unique() == 1 and table.height <= most
    shown, notes = _largest(real, most), Footnotes()
    if is_pair:
        shown = pl.concat([shown, table.filter(pl.col("finding").fill_null(_CHANCE) == _CHANCE)])
    if shown.height:
        blocks.append(Table(_HEADER, [_cells(run, row, notes) for row in shown.to_dicts()]))
    blocks += [*rest(real.height, most, "contrasts"), *notes.lines()]
    if table["status"].str.contains("unequal_sizes").any() and not is_pair:
        blocks.append(remark(REMARKS["unequal_sizes"]))
    if real.height and len(distinct(table, "metric")) > 1:
        blocks.append(remark("p is adjusted for the number of slices, and not of metrics."))
    return blocks


def _largest(real: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return the largest differences within each metric. The metrics share the lines evenly."""
    size = pl.col("difference").abs()
    ranked = real.sort(size, descending=True, maintain_order=True)
    kept = ranked.sort(pl.int_range(pl.len()).over("metric"), maintain_order=True).head(most)
    return kept.sort(
        size.max().over("metric"), "metric", size, descending=True, maintain_order=True
    )


def _cells(run: Run, row: Row, notes: Footnotes) -> list[Text]:
    ratio = row["ratio"], row["ratio_lower"], row["ratio_upper"]
    return [
        Text(slice_name(run, row)),
        Text(metric_name(row)),
        notes.estimate(row, "difference", signed=True),
        Text("") if row["ratio_lower"] is None else Text(*with_interval(*ratio, decimals=2)),
        Text(p_value(row["p_adjusted"]), is_count=True),
        Text(row["finding"] or "not tested", tone=TONES.get(row["finding"], "")),
    ]


def gap_figures(run: Run, most: int) -> Iterator[Figure]:
    if (table := differences.judged(run, run.contrasts)) is None:
        return
    table, shown = table.drop_nulls("difference"), ["slicing", "model", "metric", "class_label"]
    if table.is_empty():
        return
    is_doubted = pl.col("status").str.contains_any(list(DOUBTS))
    table = table.with_columns(finding=pl.when(~is_doubted).then("finding"))
    surest = pl.col("p_adjusted").fill_null(1).rank("ordinal").over(shown) <= MOST_LINES
    order = pl.col("metric").cast(pl.Enum(telling_first(run, distinct(table, "metric"))))
    # The chart opens on a choice that holds a real gap.
    is_dull = (pl.col("finding") == "not distinguishable").all().over(shown)
    rows = in_groups(table.filter(surest), shown, "difference")
    rows = rows.sort(is_dull, order, maintain_order=True).head(most)
    cells = rows.to_dicts()
    rows = rows.with_columns(metric=pl.Series(map(metric_name, cells)))
    names = pl.Series([slice_name(run, row) for row in cells])
    rows = finding_rows(rows, names, "metric", "slicing", "model", "reference")
    chart = forest("", rows, DIFFERENCE, BY_FINDING, [ZERO])
    cut = f"Each choice shows its {MOST_LINES} surest gaps at most."
    remarks = [
        f"Each is the slice minus its reference. {FINDINGS_KEY}",
        *([cut] if rows.height < table.height else []),
    ]
    yield Figure("Gap by gap", [chart], remarks, choices=["metric", "slicing", "model"])
