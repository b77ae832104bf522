"""The operating points that a run chose, or that it took from a budget or an earlier run."""

import math
from typing import Any

import polars as pl

from fastevals.commands.thresholds.charts import sweep_figures, with_forbidden
from fastevals.output.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.output.digits import percent, plain, with_interval
from fastevals.output.layout import Layout, Topic
from fastevals.output.names import IS_OVERALL, slice_name, with_intervals
from fastevals.output.run import Run, option
from fastevals.output.schema import slice_columns
from fastevals.output.statuses import Footnotes, Row
from fastevals.output.topics.applied_thresholds import ALERT_MEANING
from fastevals.output.topics.methods import methods_topic
from fastevals.output.topics.rows import ROWS

_MOST_SWEPT = 2000
_OUTCOMES = ("tp", "fp", "fn", "tn")


def operating_points(run: Run, most: int) -> list[Section]:
    if (table := run.thresholds) is None or table.is_empty():
        return []
    shown = _with_sweep(table.head(most * table["model"].n_unique()), run.sweep)
    return [_chosen(run, shown, table.height), *_reached(run, shown), *_near_best(run, shown)]


def _with_sweep(table: pl.DataFrame, sweep: pl.DataFrame | None) -> pl.DataFrame:
    """Add the chosen threshold's interval, and the ends of the range near the best."""
    if sweep is None:  # as in a run of release 0.1.0
        return table.with_columns(lower=None, upper=None, lowest=None)
    keys, alerts = [*slice_columns(table), "model"], pl.col("tp") + pl.col("fp")
    near = sweep.filter("is_near_best").group_by(keys)
    ends = near.agg(
        pl.col("lower", "upper").filter("is_chosen").first(),
        lowest=pl.min("threshold"),
        highest=pl.max("threshold"),
        fewest=alerts.min(),
        most=alerts.max(),
    )
    return table.join(ends, keys, "left", nulls_equal=True, maintain_order="left")


def _table(run: Run, shown: pl.DataFrame, header: list[str], rows: list[list[Text]]) -> Table:
    """Return a table whose rows begin with their slice, if there are several, and model."""
    is_sliced = shown["slicing"].n_unique() > 1
    named = [
        [*([Text(slice_name(run, row))] if is_sliced else []), Text(row["model"]), *texts]
        for row, texts in zip(shown.to_dicts(), rows, strict=True)
    ]
    return Table([*(["slice"] if is_sliced else []), "model", *header], named)


def _chosen(run: Run, shown: pl.DataFrame, total: int) -> Section:
    objective, notes = shown["objective"][0], Footnotes()
    is_corrected = shown["corrected_value"].count() > 0
    rows = [
        [
            _threshold(row, notes),
            _estimate(row["value"], row["lower"], row["upper"]),
            *([Text(plain(row["corrected_value"]))] if is_corrected else []),
            *(count(row[outcome]) for outcome in _OUTCOMES),
        ]
        for row in shown.to_dicts()
    ]
    header = ["threshold", objective, *(["corrected"] if is_corrected else []), *_OUTCOMES]
    blocks: list[Block] = [_table(run, shown, header, rows), *notes.lines()]
    blocks += [*rest(total, shown.height, "thresholds"), ALERT_MEANING]
    if is_corrected:
        blocks.append(remark("Corrected: less the optimism of choosing on these same rows."))
    is_lowest = option(run, "minimize") or (option(run, "loss") and not option(run, "maximize"))
    title = f"Thresholds for the {'lowest' if is_lowest else 'highest'} {objective}"
    if rules := option(run, "subject_to"):
        title += f", subject to {' and '.join(rules)}"
    return Section(with_intervals(title, run, shown), blocks)


def _threshold(row: Row, notes: Footnotes) -> Text:
    threshold, mark = row["threshold"], notes.mark(row)
    if threshold is None:
        return Text("none", mark, "doubt")
    if threshold == math.inf and not (row["tp"] or row["fp"]):
        return Text("inf", f"(no alerts) {mark}".strip())
    return Text(repr(threshold), mark)  # in full: rounded, it would raise other alerts


def _estimate(value: float | None, lower: float | None, upper: float | None, **digits: Any) -> Text:
    return Text("") if value is None else Text(*with_interval(value, lower, upper, **digits))


def _reached(run: Run, shown: pl.DataFrame) -> list[Section]:
    """Return what the metric of each rule is at the chosen threshold."""
    rules, reached = run.metadata["rules"], run.metadata.get("reached")
    if not rules or not reached:
        return []
    known = max(len(slices) for own in reached.values() for slices in own.values())
    shown = shown.with_columns(slice=pl.int_range(pl.len()).over("model"))
    shown = shown.filter(pl.col("slice") < known).drop_nulls("threshold")
    confidence = run.metadata["rule_confidence"]
    if shown.is_empty():
        words = (
            "A rule must hold over its whole interval, so that it holds on new rows too. More rows "
            "would help. --resamples 0 judges the rules on their values alone."
        )
        return [Section("", [remark(words)])] if confidence else []
    rows = [
        [
            _estimate(*reached[model][text][number], apart_from=[rule["bound"]])
            if text in reached[model]
            else Text("")
            for text, rule in rules.items()
        ]
        for model, number in shown["model", "slice"].rows()
    ]
    words = (
        f"The rules hold with {percent(confidence)} confidence."
        if confidence
        else "The rules hold on these rows, and may not on new ones, as --resamples 0 was given."
    )
    blocks: list[Block] = [_table(run, shown, list(rules), rows), remark(words)]
    return [Section("What the rules reached", blocks), *_weeks_held(run, shown)]


def _weeks_held(run: Run, shown: pl.DataFrame) -> list[Section]:
    if not (weeks := run.metadata.get("weeks_held")):
        return []
    rules = list(run.metadata["rules"])
    rows = [
        [
            Text("{:,} of {:,}".format(*weeks[model][text][number]) if text in weeks[model] else "")
            for text in rules
        ]
        for model, number in shown["model", "slice"].rows()
    ]
    words = "The rules are about all days together. A single week can fall short."
    blocks: list[Block] = [_table(run, shown, rules, rows), remark(words)]
    return [Section("Weeks in which each rule held", blocks)]


def _near_best(run: Run, shown: pl.DataFrame) -> list[Section]:
    if (shown := shown.drop_nulls("lowest")).is_empty():
        return []
    rows = [
        [Text(repr(lowest)), Text(repr(highest)), Text(f"{fewest:,} to {most:,}", is_count=True)]
        for lowest, highest, fewest, most in shown["lowest", "highest", "fewest", "most"].rows()
    ]
    table = _table(run, shown, ["from", "to", "alerts"], rows)
    blocks: list[Block] = [table, remark("The sweep table has each one's value and interval.")]
    return [Section("Thresholds that cannot be told from the best", blocks)]


def sweep_table(run: Run, most: int) -> list[Section]:
    """Return the thresholds that were tried, for the page. They share `most` estimates."""
    if run.sweep is None or run.sweep.is_empty():
        return []
    shown = with_forbidden(run).head(min(most, _MOST_SWEPT))

    def standing(row: Row) -> Text:
        if row["is_chosen"]:
            return Text("chosen", tone="good")
        if row["forbidden"] is not None:
            return Text("breaks a rule", tone="faint")
        return Text("near the best" if row["is_near_best"] else "")

    rows = [
        [
            Text(repr(row["threshold"])),
            _estimate(row["value"], row["lower"], row["upper"]),
            *(count(row[outcome]) for outcome in _OUTCOMES),
            standing(row),
        ]
        for row in shown.to_dicts()
    ]
    table = _table(run, shown, ["threshold", shown["objective"][0], *_OUTCOMES, "standing"], rows)
    return [Section("Each threshold", [table, *rest(run.sweep.height, shown.height, "sweep")])]


def _positives(run: Run) -> int | None:
    overall = run.tables["thresholds"].filter(IS_OVERALL)
    positives: int | None = overall.select((pl.col("tp") + pl.col("fn")).max()).item()
    return positives


LAYOUT = Layout(
    (
        ROWS,
        Topic("Thresholds", operating_points, [sweep_figures]),
        Topic("Sweep", page_sections=sweep_table),
        methods_topic(lambda run: "percentile bootstrap" if option(run, "resamples") else ""),
    ),
    positives=_positives,
)
