"""The gates' verdicts, worst first."""

import math
from typing import Any

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import VERDICT_TONES, Block, Section, Table, Text, remark
from fastevals.output.digits import percent, with_interval
from fastevals.output.layout import Banner
from fastevals.output.names import IS_OVERALL, distinct, slice_name
from fastevals.output.run import Run, confidence, option
from fastevals.output.statuses import DOUBTS, Footnotes, Row

_HEADER = ["verdict", "rule", "model", "where", "value"]
_OUT_OF_REACH = 1000  # times the rows

_MEANINGS = {
    "fail": "The data show that a rule is broken, so the model may not ship.",
    "inconclusive": "The data show neither that the rule holds nor that it is broken. That is no "
    "pass: the model has not been cleared to ship, and more rows may decide it.",
}


def verdict_of(gates: pl.DataFrame) -> str:
    """Return the worst verdict of any check. With no check, nothing has been shown to pass."""
    return next(
        (verdict for verdict in VERDICT_TONES if verdict in gates["verdict"]), "inconclusive"
    )


def is_high_bad(rule: Row) -> bool:
    """Return whether higher values count against a model, by a rule's stored facts."""
    return bool(rule["sign"].startswith(">") == rule["is_failure"])


def verdicts(run: Run, most: int) -> list[Section]:
    if (table := run.gates) is None:
        return []
    blocks = _table(run, table, most)
    if not table.filter(verdict="inconclusive", status="ok").is_empty():
        blocks.append(
            remark(
                "Inconclusive: the interval lies on both sides of the bound. What would decide it "
                "is a rough guess, which holds if the value does."
            )
        )
    if (looks := option(run, "looks") or 1) > 1:
        blocks.append(
            remark(
                f"Required rules allow for {looks:,} looks: their intervals are wider, so that all "
                f"hold together with {percent(confidence(run))} confidence. See --looks."
            )
        )
    if any(run.metadata["rules"][rule]["is_failure"] for rule in distinct(table, "rule")):
        blocks.append(
            remark("--fail-if allows for the number of its checks. The intervals do not.")
        )
    return [Section(f"Gates: {verdict_of(table)}", blocks)]


def problems(run: Run, most: int) -> list[Section]:
    """Return the failed checks, and a count of the inconclusive ones."""
    if (table := run.gates) is None or verdict_of(table) == "pass":
        return []
    failed, open_checks = (table.filter(verdict=each) for each in ("fail", "inconclusive"))
    blocks = _table(run, failed, most) if failed.height or table.is_empty() else []
    for (rule,), checks in open_checks.group_by("rule", maintain_order=True):
        blocks.append(
            Text(f"Inconclusive: {counted(checks.height, 'check')} of {rule}.", tone="doubt")
        )
    return [Section(f"Gates: {verdict_of(table)}", blocks)]


def _table(run: Run, table: pl.DataFrame, most: int) -> list[Block]:
    notes = Footnotes()
    rows = [
        cells
        for verdict in VERDICT_TONES
        for _, checks in table.filter(verdict=verdict).group_by(
            "rule", "model", IS_OVERALL, maintain_order=True
        )
        for cells in _lines(run, checks, notes, most)
    ]
    if not rows:
        return [Text("No slice could be judged.", tone="doubt")]
    header = _HEADER + (["to decide it"] if any(row[-1].text for row in rows) else [])
    return [Table(header, [row[: len(header)] for row in rows]), *notes.lines()]


def _lines(run: Run, checks: pl.DataFrame, notes: Footnotes, most: int) -> list[list[Text]]:
    """Describe one rule's checks of one model that share a verdict. Many passes make one line."""
    first, blanks = checks.row(0, named=True), [Text(""), Text("")]
    rule, verdict = run.metadata["rules"][first["rule"]], first["verdict"]
    title = f"fail if {first['rule']}" if rule["is_failure"] else first["rule"]
    lead = [Text(verdict, tone=VERDICT_TONES[verdict]), Text(title), Text(first["model"])]
    noun = "slice" if first["class_label"] is None else "check"
    if verdict == "pass" and checks.height > 1:
        # Only --fail-if passes what it cannot judge.
        is_doubted = pl.col("lower").is_null() | pl.col("status").str.contains_any(list(DOUBTS))
        doubted = checks.filter(is_doubted).height if rule["is_failure"] else 0
        aside = remark(f"{doubted:,} not tested" if doubted else "")
        return [[*lead, Text(counted(checks.height, noun)), aside, Text("")]]
    worst = checks.sort("value", descending=is_high_bad(rule), nulls_last=True, maintain_order=True)
    digits: dict[str, Any] = {
        "signed": rule["of"] in ("delta", "gap"),
        "apart_from": [rule["bound"]],
    }
    lines = [
        [*lead, Text(_where(run, r)), notes.estimate(r, **digits), Text(_to_decide(run, r))]
        for r in worst.head(most).to_dicts()
    ]
    if checks.height > most:
        lines.append([*lead, remark(counted(checks.height - most, f"more {noun}")), *blanks])
    return lines


def _to_decide(run: Run, row: Row) -> str:
    """Say how much more data would decide an inconclusive check.

    An interval narrows with the root of the rows, until its end clears the bound.
    """
    rule = run.metadata["rules"][row["rule"]]
    value, bound = row["value"], rule["bound"]
    if row["verdict"] != "inconclusive" or row["lower"] is None or rule["is_failure"]:
        return ""
    if not row["lower"] <= bound <= row["upper"] or row["lower"] == row["upper"]:
        return ""  # its status is at fault, and not its width
    reach = row["upper"] - value if bound > value else value - row["lower"]
    if reach >= math.sqrt(_OUT_OF_REACH) * abs(value - bound):
        return f"over {_OUT_OF_REACH:,} times the rows"
    times = max(float(f"{(reach / (value - bound)) ** 2:.2g}"), 1.1)
    days = run.metadata.get("days")
    span = f", or {counted(math.ceil(round(times * days, 6)), 'day')}" if days else ""
    return f"about {times:,g} times the rows{span}"


def _where(run: Run, row: Row) -> str:
    label = row["class_label"]
    return slice_name(run, row) + ("" if label is None else f", class {label}")


def banner(run: Run) -> Banner | None:
    if run.gates is None:
        return None
    verdict = verdict_of(run.gates)
    if verdict == "pass":
        rules = ", ".join(_named(run, rule) for rule in distinct(run.gates, "rule"))
        return Banner(
            verdict, "Every gate passes", f"{counted(len(run.gates), 'check')} of {rules}", []
        )
    reasons = [
        _reason(run, checks)
        for wanted in ("fail", "inconclusive")
        for checks in run.gates.filter(verdict=wanted).partition_by("rule", "model")
    ]
    title = "A gate fails" if verdict == "fail" else "A gate is inconclusive"
    return Banner(verdict, title, _MEANINGS[verdict], reasons or ["No slice could be judged."])


def _named(run: Run, rule: str) -> str:
    return f"“fail if {rule}”" if run.metadata["rules"][rule]["is_failure"] else rule


def _reason(run: Run, checks: pl.DataFrame) -> str:
    """Describe one rule's checks of one model that share a verdict, by the worst of them."""
    rule = run.metadata["rules"][checks["rule"][0]]
    order = [IS_OVERALL, pl.col("value")]
    row = checks.sort(order, descending=[True, is_high_bad(rule)], nulls_last=True).row(
        0, named=True
    )
    said = "fails" if row["verdict"] == "fail" else "is inconclusive"
    place = "overall" if row["slicing"] == "overall" else f"in {slice_name(run, row)}"
    place += "" if row["class_label"] is None else f", class {row['class_label']}"
    value = "undefined"
    if row["value"] is not None:
        numbers = row["value"], row["lower"], row["upper"]
        value = " ".join(with_interval(*numbers, apart_from=[rule["bound"]])).strip()
    others = f", and in {counted(len(checks) - 1, 'more check')}" if len(checks) > 1 else ""
    sentence = f"{_named(run, row['rule'])} {said} for {row['model']} {place}, at {value}{others}."
    return sentence + (_worst_slice(run, row) if row["slicing"] == "overall" else "")


def _worst_slice(run: Run, check: Row) -> str:
    """Name the slice that is most surely bad by the rule's subject, whether it is gated or not."""
    rule = run.metadata["rules"][check["rule"]]
    is_delta = rule["of"] == "delta"
    column, table = ("difference", run.comparison) if is_delta else ("value", run.metrics)
    if table is None:
        return ""
    rows = table.filter(~IS_OVERALL, model=check["model"], metric=check["metric"]).drop_nulls(
        column
    )
    if rows.is_empty():
        return ""
    better_end = pl.coalesce("lower" if is_high_bad(rule) else "upper", column)
    row = rows.sort(better_end, descending=is_high_bad(rule)).row(0, named=True)
    value = " ".join(with_interval(row[column], row["lower"], row["upper"])).strip()
    return f" Its worst slice is {_where(run, row)}, at {value}."
