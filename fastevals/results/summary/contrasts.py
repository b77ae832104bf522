"""Each slice against other rows: the gaps that are real, and a count of the others."""

import polars as pl

from fastevals.errors import counted
from fastevals.results.run import Run
from fastevals.results.summary.blocks import Block, Section, Table, Text, remark, rest
from fastevals.results.summary.comparison import TONES, judged
from fastevals.results.summary.digits import p_value, with_interval
from fastevals.results.summary.names import distinct, metric_name, slice_name, with_intervals
from fastevals.results.summary.statuses import REMARKS, Footnotes, Row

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
    blocks: list[Block] = [Text(totals + f", {untested:,} not tested" * bool(untested) + ".")]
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
    """Largest first within each metric, as their units differ. They share the lines evenly."""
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
