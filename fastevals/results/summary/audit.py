"""Which rows a run used, and which it left out."""

import polars as pl

from fastevals.errors import counted
from fastevals.results.run import Run, option
from fastevals.results.summary.blocks import Section, Table, Text, count, remark
from fastevals.results.summary.digits import percent
from fastevals.results.summary.names import (
    IS_OVERALL,
)

_LEFT_OUT = {
    "filtered": "outside --where, --since or --until",
    "immature": "too young for their labels to be in",
    "unlabelled": "no label",
    "missing_score": "no score or prediction",
}


def audit_of(run: Run) -> dict[str, int]:
    return {} if run.audit is None else dict(run.audit.select("reason", "rows").iter_rows())


def headline(run: Run) -> str:
    """How many rows were used, and what kind they are."""
    if not (audit := audit_of(run)):
        return ""
    facts = [counted(audit["used"])]
    if audit["used"] < audit["read"]:
        facts = [f"{audit['used']:,} of {counted(audit['read'])} used"]
    if (positives := _positives(run)) is not None and audit["used"]:
        name = run.metadata.get("positive")
        facts.append(f"{positives:,} positive ({percent(positives / audit['used'])})")
        if name not in (None, "1"):
            facts.append(f"positive class {name}")
    elif run.metadata.get("task") not in (None, "binary"):
        facts.append(run.metadata["task"])
    if weight := option(run, "weight"):
        facts.append(f"weighted by {weight}")
    if cluster := option(run, "cluster"):
        facts.append(f"clustered by {cluster}")
    return ", ".join(facts)


def left_out(run: Run, most: int) -> list[Section]:
    audit = audit_of(run)
    rows = [
        [Text(reason), count(n), Text(percent(n / audit["read"]), is_count=True), remark(meaning)]
        for reason, meaning in _LEFT_OUT.items()
        if (n := audit.get(reason))
    ]
    return [Section("Rows left out", [Table(["reason", "rows", "share", ""], rows)])] * bool(rows)


def _positives(run: Run) -> int | None:
    if run.metadata.get("task") != "binary":
        return None
    for table, positives in (
        (run.metrics, pl.col("positives")),
        (run.thresholds, pl.col("tp") + pl.col("fn")),
    ):
        if table is not None:
            found: int | None = table.filter(IS_OVERALL).select(positives.max()).item()
            return found
    return None
