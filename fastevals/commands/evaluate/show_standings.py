"""The leaderboard: each model's rank and its range, beside its value."""

from collections.abc import Iterator

import polars as pl

from fastevals.output.blocks import Block, Section, Table, Text, remark, rest
from fastevals.output.charts import GREY, INK, LINE, Chart, Figure, mark, number, on, tooltip
from fastevals.output.names import IS_OVERALL, metric_name, with_intervals
from fastevals.output.run import Run
from fastevals.output.statuses import Footnotes

_MOST_MODELS = 50
_MEANING = "The ranges of ranks hold for all models at once."


def _boards(run: Run) -> list[pl.DataFrame]:
    """Return the whole log's rows for each metric, the best model first."""
    if run.standings is None:
        return []
    keys = ["model", "metric", "class_label"]
    ranks = run.standings.filter(IS_OVERALL).select(*keys, "rank", "best_rank", "worst_rank")
    rows = run.tables["metrics"].filter(IS_OVERALL)
    rows = rows.join(ranks.drop_nulls("rank"), keys, nulls_equal=True, maintain_order="left")
    span = pl.format("{} to {}", "best_rank", "worst_rank")
    is_settled = pl.col("best_rank") == pl.col("worst_rank")
    rows = rows.with_columns(
        range=pl.when(is_settled).then(pl.format("{}", "rank")).otherwise(span)
    )
    rows = rows.with_columns(is_best=pl.col("best_rank") == 1)
    return [each.sort("rank", maintain_order=True) for each in rows.partition_by(keys[1:])]


def leaderboards(run: Run, most: int) -> list[Section]:
    sections, shown = [], max(most, _MOST_MODELS)
    for board in _boards(run)[:most]:
        notes, rows = Footnotes(), board.head(shown).to_dicts()
        lines = [
            [Text(str(row["rank"]), is_count=True), Text(row["range"]), Text(row["model"]), value]
            for row, value in zip(rows, notes.alike(rows), strict=True)
        ]
        name = metric_name(rows[0])
        blocks: list[Block] = [Table(["rank", "range", "model", name], lines), *notes.lines()]
        blocks += [*rest(board.height, shown, "standings"), remark(_MEANING)]
        sections.append(Section(with_intervals(f"Standings by {name}", run, board), blocks))
    return sections


def leaderboard_figures(run: Run, most: int) -> Iterator[Figure]:
    charts = []
    for board in _boards(run)[:12]:
        name = metric_name(board.row(0, named=True))
        rows = board.head(_MOST_MODELS).with_row_index("line")
        rows = rows.select(
            "line", "model", "range", "value", "lower", "upper",
            name=pl.format("{}. {} (rank {})", "rank", "model", "range"),
        )  # fmt: skip
        x = number("value", name)
        tips = {"y": LINE, "tooltip": tooltip(rows, "model", "range", "value", "lower", "upper")}
        label = {"x": {"value": 0}, "y": LINE, "text": {"field": "name"}}
        ends = {"x": on(x, "lower"), "x2": {"field": "upper"}}
        layers = [
            mark("rule", ends | tips, "lower", color=GREY, strokeWidth=3),
            mark("circle", {"x": x} | tips, size=80, color=INK),
            mark("text", label, align="left", dy=-13, limit={"expr": "width"}),
        ]
        charts.append(Chart(name, rows, layers, {"step": 36}))
    if charts:
        yield Figure("Leaderboard", charts, [_MEANING])
