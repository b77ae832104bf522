"""What a `status` means, in words, and the footnotes that say it once under a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastevals.metrics.registry import UNDEFINED
from fastevals.results.summary.blocks import Text, remark
from fastevals.results.summary.digits import decimals_for, with_interval

Row = Mapping[str, Any]

DOUBTS = {
    "few_positives": "too few positives",
    "few_negatives": "too few negatives",
    "few_rows": "too few rows",
    "few_clusters": "too few clusters",
    "few_resamples": "too few resamples",
    "many_undefined": "the metric is undefined in many resamples",
    "no_spread": "the resamples do not vary",
    "undefined_folds": "the metric is undefined in some folds",
}
_CLASSES_LEFT_OUT = "classes_left_out"


def explain(status: str) -> str:
    if status in UNDEFINED:
        return f"Undefined: {UNDEFINED[status]}."
    reasons = status.split("_and_")
    doubts = [DOUBTS[reason] for reason in reasons if reason in DOUBTS]
    others = [reason for reason in reasons if reason not in (*DOUBTS, _CLASSES_LEFT_OUT)]
    sentences = []
    if others:
        sentences.append(" and ".join(others).replace("_", " ").capitalize() + ".")
    if doubts:
        sentences.append(f"Do not trust the interval: {', and '.join(doubts)}.")
    if _CLASSES_LEFT_OUT in reasons:
        sentences.append("The average leaves out classes in which the metric is undefined.")
    return " ".join(sentences)


class Footnotes:
    """Gives each status that is not `ok` a mark, in order of appearance."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}

    def mark(self, status: str) -> str:
        if status == "ok":
            return ""
        return self._marks.setdefault(status, f"*{len(self._marks) + 1}")

    def estimate(self, row: Row | None, column: str = "value", **digits: Any) -> Text:
        """A row's value, with its interval and its mark. `digits` are `with_interval`'s options."""
        if row is None:
            return Text("")
        mark = self.mark(row["status"])
        if row[column] is None:
            return Text("undefined", mark, "faint")
        value, interval = with_interval(row[column], row["lower"], row["upper"], **digits)
        return Text(value, f"{interval} {mark}".strip())

    def alike(self, rows: Sequence[Row | None]) -> list[Text]:
        """Estimates that a reader will compare, to the same decimals."""
        needs = [decimals_for([r["value"], r["lower"], r["upper"]]) for r in rows if r]
        return [self.estimate(row, least=max(needs, default=0)) for row in rows]

    def lines(self) -> list[Text]:
        return [remark(f"{mark} {explain(status)}") for status, mark in self._marks.items()]
