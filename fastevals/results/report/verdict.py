"""The top of the page: the verdict with its reasons, and the few metrics that matter most."""

from dataclasses import dataclass

import polars as pl

from fastevals.errors import counted
from fastevals.results.run import Run
from fastevals.results.summary import outline
from fastevals.results.summary.blocks import Text
from fastevals.results.summary.digits import with_interval
from fastevals.results.summary.names import IS_OVERALL, distinct, slice_name
from fastevals.results.summary.slices import telling_first
from fastevals.results.summary.statuses import Footnotes

_MOST_REASONS = 5
_CARDS, _MOST_CARDS = 3, 6
_MEANINGS = {
    "fail": "The data show that a rule is broken.",
    "inconclusive": "The data show neither that the rule holds nor that it is broken. That is no "
    "pass: the model has not been cleared to ship, and more rows may decide it.",
}


@dataclass(frozen=True)
class Banner:
    verdict: str
    title: str
    meaning: str
    reasons: list[str]


def banner(run: Run) -> Banner | None:
    if (verdict := run.verdict) is None:
        return None
    if run.gates is None:
        blocks = (block for section in outline.problems(run) for block in section.blocks)
        reasons = [
            block.text for block in blocks if isinstance(block, Text) and block.tone != "faint"
        ]
        title = "No change lasts" if verdict == "pass" else "Something has changed"
        return Banner(verdict, title, "", _cut(reasons))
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
    return Banner(
        verdict, title, _MEANINGS[verdict], _cut(reasons or ["No slice could be judged."])
    )


def _named(run: Run, rule: str) -> str:
    return f"“fail if {rule}”" if run.metadata["rules"][rule]["is_failure"] else rule


def _cut(reasons: list[str]) -> list[str]:
    more = len(reasons) - _MOST_REASONS
    return reasons[:_MOST_REASONS] + [f"and {more:,} more, below"] * (more > 0)


def _reason(run: Run, checks: pl.DataFrame) -> str:
    """One rule's checks of one model that share a verdict, told by the worst of them."""
    rule = run.metadata["rules"][checks["rule"][0]]
    is_high_bad = rule["sign"].startswith(">") == rule["is_failure"]
    order = [IS_OVERALL, pl.col("value")]
    row = checks.sort(order, descending=[True, is_high_bad], nulls_last=True).row(0, named=True)
    said = "fails" if row["verdict"] == "fail" else "is inconclusive"
    place = "overall" if row["slicing"] == "overall" else f"in {slice_name(run, row)}"
    place += "" if row["class_label"] is None else f", class {row['class_label']}"
    value = "undefined"
    if row["value"] is not None:
        numbers = row["value"], row["lower"], row["upper"]
        value = " ".join(with_interval(*numbers, apart_from=[rule["bound"]])).strip()
    others = f", and in {counted(len(checks) - 1, 'more check')}" * (len(checks) > 1)
    return f"{_named(run, row['rule'])} {said} for {row['model']} {place}, at {value}{others}."


def cards(run: Run, notes: Footnotes) -> dict[str, dict[str, Text]]:
    """By metric and model: the gated metrics, then the most telling of those not in doubt."""
    table = run.metrics if run.summary is None else run.summary.filter(estimator="mean")
    if table is None:
        return {}
    table = table.filter(IS_OVERALL, pl.col("class_label").is_null())
    rules = run.metadata["rules"].values()
    gated = dict.fromkeys(rule["metric"] for rule in rules if rule["metric"] in table["metric"])
    sure = distinct(table.filter((pl.col("status") == "ok").all().over("metric")), "metric")
    metrics = list(gated | dict.fromkeys(telling_first(run, sure)))
    return {
        metric: dict(zip(rows["model"], notes.alike(rows.to_dicts()), strict=True))
        for metric in metrics[: _CARDS if len(gated) <= _CARDS else _MOST_CARDS]
        for rows in [table.filter(metric=metric)]
    }
