"""The gates' verdicts, worst first."""

import polars as pl

from fastevals.errors import counted
from fastevals.results.run import Run
from fastevals.results.summary.blocks import Block, Section, Table, Text, Tone, remark
from fastevals.results.summary.names import (
    IS_OVERALL,
    slice_name,
)
from fastevals.results.summary.statuses import Footnotes, Row

TONES: dict[str, Tone] = {"fail": "bad", "inconclusive": "doubt", "pass": "good"}


def verdicts(run: Run, most: int, *, problems_only: bool = False) -> list[Section]:
    if (table := run.gates) is None or (problems_only and run.verdict == "pass"):
        return []
    notes = Footnotes()
    rows = [
        cells
        for verdict in TONES
        if verdict != "pass" or not problems_only
        for _, checks in table.filter(verdict=verdict).group_by(
            "rule", "model", IS_OVERALL, maintain_order=True
        )
        for cells in _lines(run, checks, notes, most)
    ]
    blocks: list[Block] = [Text("No slice could be judged.", tone="doubt")]
    if rows:
        blocks = [Table(["verdict", "rule", "model", "where", "value"], rows), *notes.lines()]
    if not table.filter(verdict="inconclusive", status="ok").is_empty():
        blocks.append(remark("Inconclusive: the interval lies on both sides of the bound."))
    return [Section(f"Gates: {run.verdict}", blocks)]


def problems(run: Run, most: int) -> list[Section]:
    return verdicts(run, most, problems_only=True)


def _lines(run: Run, checks: pl.DataFrame, notes: Footnotes, most: int) -> list[list[Text]]:
    """One rule's checks of one model that share a verdict. Many passes make one line."""
    first = checks.row(0, named=True)
    rule, verdict = run.metadata["rules"][first["rule"]], first["verdict"]
    lead = [Text(verdict, tone=TONES[verdict]), Text(first["rule"]), Text(first["model"])]
    noun = "slice" if first["class_label"] is None else "check"
    if verdict == "pass" and checks.height > 1:
        return [[*lead, Text(counted(checks.height, noun)), Text("")]]
    is_high_bad = rule["sign"].startswith(">") == rule["is_failure"]
    worst = checks.sort("value", descending=is_high_bad, nulls_last=True, maintain_order=True)
    digits = {"signed": rule["of"] != "value", "apart_from": [rule["bound"]]}
    lines = [
        [*lead, Text(_where(run, r)), notes.estimate(r, **digits)]
        for r in worst.head(most).to_dicts()
    ]
    if checks.height > most:
        lines.append([*lead, remark(counted(checks.height - most, f"more {noun}")), Text("")])
    return lines


def _where(run: Run, row: Row) -> str:
    label = row["class_label"]
    return slice_name(run, row) + ("" if label is None else f", class {label}")
