"""The account of a pass: why rows were left out, and what is wrong with others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from fastevals.errors import InputError, counted, quoted

LEFT_OUT = ("filtered", "immature", "unlabelled", "missing_score")
MEND = "Correct them, or leave them out with --where."


class Fault(NamedTuple):
    column: str
    problem: str
    way_out: str


class Occurrence(NamedTuple):
    rows: int
    file: str  # of the first
    example: object


@dataclass
class Audit:
    file: str = ""  # being read
    rows: Counter[str] = field(default_factory=Counter)
    faults: dict[Fault, Occurrence] = field(default_factory=dict)
    # For each model, and each two: the rows that lack the score of either.
    unscored: Counter[frozenset[str]] = field(default_factory=Counter)
    # If the plan asks: the rows that lack a mature label or a score, counted by their keys.
    incomplete: list[pl.DataFrame] = field(default_factory=list)

    def report(self, fault: Fault, values: pl.Series) -> None:
        if len(values):
            self._add(fault, Occurrence(len(values), self.file, values[0]))

    def _add(self, fault: Fault, new: Occurrence) -> None:
        old = self.faults.get(fault)
        self.faults[fault] = old._replace(rows=old.rows + new.rows) if old else new

    @staticmethod
    def merge(audits: Sequence["Audit"]) -> "Audit":
        merged = Audit()
        for audit in audits:
            merged.rows.update(audit.rows)
            merged.unscored.update(audit.unscored)
            merged.incomplete += audit.incomplete
            for fault, occurrence in audit.faults.items():
                merged._add(fault, occurrence)
        return merged

    def judge(self) -> None:
        """Refuse the log for its first fault, if it has any."""
        for fault, (rows, file, example) in self.faults.items():
            shown = "an empty value" if example in (None, "") else quoted(example)
            raise InputError(
                f"{fault.column!r} {fault.problem} in {counted(rows)}, such as {shown} in {file}. "
                f"{fault.way_out}"
            )

    def reasons(self) -> dict[str, int]:
        parts = {reason: self.rows[reason] for reason in (*LEFT_OUT, "used")}
        return {"read": sum(parts.values()), **parts}
