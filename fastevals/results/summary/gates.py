"""The gates' verdicts, worst first."""

import polars as pl

from fastevals.errors import counted
from fastevals.metrics.rules import rule
from fastevals.results.result import Result
from fastevals.results.summary.blocks import Block, Section, Table, Text, Tone, remark
from fastevals.results.summary.reading import IS_OVERALL, slice_name
from fastevals.results.summary.statuses import Footnotes, Row

TONES: dict[str, Tone] = {"fail": "bad", "inconclusive": "doubt", "pass": "good"}


def verdicts(result: Result, most: int, *, problems_only: bool = False) -> list[Section]:
    if (table := result.gates) is None or (problems_only and result.verdict == "pass"):
        return []
    notes = Footnotes()
    rows = [
        cells
        for verdict in TONES
        if verdict != "pass" or not problems_only
        for _, checks in table.filter(verdict=verdict).group_by(
            "rule", "model", IS_OVERALL, maintain_order=True
        )
        for cells in _lines(checks, notes, most)
    ]
    blocks: list[Block] = [Text("No slice could be judged.", tone="doubt")]
    if rows:
        blocks = [Table(["verdict", "rule", "model", "where", "value"], rows), *notes.lines()]
    if not table.filter(verdict="inconclusive", status="ok").is_empty():
        blocks.append(remark("Inconclusive: the interval lies on both sides of the bound."))
    return [Section(f"Gates: {result.verdict}", blocks)]


def tally(table: pl.DataFrame) -> dict[str, int]:
    return {verdict: int((table["verdict"] == verdict).sum()) for verdict in TONES}


def _lines(checks: pl.DataFrame, notes: Footnotes, most: int) -> list[list[Text]]:
    """One rule's checks of one model that share a verdict. Many passes make one line."""
    first = checks.row(0, named=True)
    gate, verdict = rule(first["rule"]), first["verdict"]
    lead = [Text(verdict, tone=TONES[verdict]), Text(first["rule"]), Text(first["model"])]
    noun = "slice" if first["class_label"] is None else "check"
    if verdict == "pass" and checks.height > 1:
        return [[*lead, Text(counted(checks.height, noun)), Text("")]]
    worst = checks.sort("value", descending=not gate.is_floor, nulls_last=True, maintain_order=True)
    lines = [
        [*lead, Text(_place(r)), notes.estimate(r, signed=gate.is_delta, apart_from=[gate.bound])]
        for r in worst.head(most).to_dicts()
    ]
    if checks.height > most:
        lines.append([*lead, remark(counted(checks.height - most, f"more {noun}")), Text("")])
    return lines


def _place(row: Row) -> str:
    label = row["class_label"]
    return slice_name(row) + ("" if label is None else f", class {label}")
