"""Which rows a run used, and which it left out."""

import polars as pl

from fastevals.errors import counted
from fastevals.results.result import Result
from fastevals.results.summary.blocks import Section, Table, Text, count, remark
from fastevals.results.summary.digits import percent
from fastevals.results.summary.reading import IS_OVERALL, option

_LEFT_OUT = {
    "filtered": "outside --where, --since or --until",
    "immature": "too young for their labels to be in",
    "unlabelled": "no label",
    "missing_score": "no score or prediction",
}


def audit_of(result: Result) -> dict[str, int]:
    return {} if result.audit is None else dict(result.audit.select("reason", "rows").iter_rows())


def headline(result: Result) -> str:
    """How many rows were used, and what kind they are."""
    audit = audit_of(result)
    facts = [counted(audit["used"])]
    if audit["used"] < audit["read"]:
        facts = [f"{audit['used']:,} of {counted(audit['read'])} used"]
    if (positives := _positives(result)) is not None and audit["used"]:
        name = result.metadata.get("positive")
        facts.append(f"{positives:,} positive ({percent(positives / audit['used'])})")
        if name not in (None, "1"):
            facts.append(f"positive class {name}")
    elif result.metadata.get("task") in ("multiclass", "regression"):
        facts.append(result.metadata["task"])
    if weight := option(result, "weight"):
        facts.append(f"weighted by {weight}")
    if cluster := option(result, "cluster"):
        facts.append(f"clustered by {cluster}")
    return ", ".join(facts)


def left_out(result: Result) -> list[Section]:
    audit = audit_of(result)
    rows = [
        [Text(reason), count(n), Text(percent(n / audit["read"]), is_count=True), remark(meaning)]
        for reason, meaning in _LEFT_OUT.items()
        if (n := audit.get(reason))
    ]
    return [Section("Rows left out", [Table(["reason", "rows", "share", ""], rows)])] * bool(rows)


def _positives(result: Result) -> int | None:
    if result.metadata.get("task") != "binary":
        return None
    for table, positives in (
        (result.metrics, pl.col("positives")),
        (result.thresholds, pl.col("tp") + pl.col("fn")),
    ):
        if table is not None:
            found: int | None = table.filter(IS_OVERALL).select(positives.max()).item()
            return found
    return None
