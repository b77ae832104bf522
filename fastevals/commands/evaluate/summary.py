"""How a run of `evaluate` is shown: its topics in order, and its metrics."""

from collections.abc import Sequence

import polars as pl

from fastevals.commands.evaluate import (
    show_confusion,
    show_contrasts,
    show_curves,
    show_days,
    show_gates,
    show_standings,
)
from fastevals.commands.evaluate.history import history
from fastevals.commands.evaluate.show_confusion import majority_warnings
from fastevals.output.blocks import SIDE_BY_SIDE, Block, Section, Table, Text, count, remark, rest
from fastevals.output.layout import Layout, MetricTable, Topic
from fastevals.output.names import IS_OVERALL, distinct, with_intervals
from fastevals.output.run import Run, better, option
from fastevals.output.statuses import Footnotes, Row
from fastevals.output.topics.applied_thresholds import ALERT_MEANING, STORED_THRESHOLDS
from fastevals.output.topics.differences import DIFFERENCES, judged
from fastevals.output.topics.methods import methods_topic
from fastevals.output.topics.over_time import over_time_topic
from fastevals.output.topics.rows import ROWS
from fastevals.output.topics.slices import slices_topic

_FEW_CLASSES = 12  # that stay in their own order


def overall(run: Run, most: int) -> list[Section]:
    if run.metrics is None:
        return []
    table = run.metrics.filter(IS_OVERALL, pl.col("class_label").is_null())
    if run.standings is not None:  # whose leaderboards show these
        table = table.filter(~pl.col("metric").is_in(run.standings["metric"].implode()))
    if table.is_empty():
        return []
    notes = Footnotes()
    blocks: list[Block] = [
        *_grid(_with_best(run, table), "metric", distinct(table, "metric"), "model", notes),
        *notes.lines(),
    ]
    if {"accuracy", "error_rate"} & set(table["metric"]):
        blocks += majority_warnings(run)
    return [Section(with_intervals("Metrics", run, table), blocks)]


def _with_best(run: Run, table: pl.DataFrame) -> pl.DataFrame:
    """Mark the values that cannot be told from the best: by their test, or else their intervals."""
    tests = {}
    if (compared := judged(run, run.comparison)) is not None:
        for row in compared.filter(IS_OVERALL).drop_nulls("finding").to_dicts():
            tests[row["metric"], frozenset((row["model"], row["baseline"]))] = row["finding"]

    def is_best(row: Row) -> bool:
        rivals = table.filter(metric=row["metric"]).drop_nulls("value")
        if not (direction := better(run, row["metric"])) or row["value"] is None or len(rivals) < 2:
            return False
        best = rivals.sort("value", descending=direction == "higher").row(0, named=True)
        if finding := tests.get((row["metric"], frozenset((row["model"], best["model"])))):
            return finding not in ("better", "worse")
        if None in (row["lower"], best["lower"]):
            return bool(row["value"] == best["value"])
        return bool(row["upper"] >= best["lower"] and row["lower"] <= best["upper"])

    return table.with_columns(is_best=pl.Series(map(is_best, table.to_dicts())))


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
    """Return the estimates, with `names` of one column down the side and another column across."""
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


def _budgeted(run: Run) -> Section:
    header, thresholds = ["model", "threshold"], run.metadata["thresholds"]
    rows = [[Text(model), Text(repr(threshold))] for model, threshold in thresholds.items()]
    if run.confusion is not None and run.confusion.height:  # it has no rows without labels
        header += ["alerts", "share by weight" if option(run, "weight") else "share"]
        for model, texts in zip(thresholds, rows, strict=True):
            own = run.confusion.filter(IS_OVERALL, model=model)
            alerts = own.filter(predicted=run.metadata["positive"])
            share = float(alerts["weight"].sum()) / (float(own["weight"].sum()) or 1)
            texts += [count(int(alerts["count"].sum())), Text(f"{100 * share:.4g}%", is_count=True)]
    title = f"Thresholds for a budget of {option(run, 'budget')}"
    return Section(title, [Table(header, rows), ALERT_MEANING])


def _budget(run: Run, most: int) -> list[Section]:
    return [_budgeted(run)] if option(run, "budget") else []


def _positives(run: Run) -> int | None:
    positives: int | None = _METRICS.of(run).filter(IS_OVERALL).select(pl.max("positives")).item()
    return positives


_METRICS = MetricTable("metrics")
_CHARTS = (show_confusion.matrix_figures, show_curves.curves, show_curves.calibration)
LAYOUT = Layout(
    topics=(
        ROWS,
        Topic("Metrics", overall),
        Topic("Standings", show_standings.leaderboards, [show_standings.leaderboard_figures]),
        Topic("Classes", per_class),
        Topic("Confusion", show_confusion.matrices, _CHARTS),
        over_time_topic(_METRICS),
        Topic("Thresholds", _budget),
        STORED_THRESHOLDS,
        slices_topic(_METRICS),
        DIFFERENCES,
        Topic("Gaps", show_contrasts.gaps, [show_contrasts.gap_figures]),
        Topic("Days", show_days.widening),
        methods_topic(),
        Topic("Gates", show_gates.verdicts, problems=show_gates.problems),
    ),
    verdict=lambda run: None if run.gates is None else show_gates.verdict_of(run.gates),
    banner=show_gates.banner,
    history=history,
    metrics=_METRICS,
    positives=_positives,
    json_tables=lambda run: {"comparison": judged(run, run.comparison)},
)
