"""What a `status` means, in words, and the footnotes that say it once under a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastevals.metrics.registry import UNDEFINED
from fastevals.output.blocks import Text, remark
from fastevals.output.digits import decimals_for, with_interval

Row = Mapping[str, Any]

DOUBTS = {
    "few_positives": "too few positives",
    "few_negatives": "too few negatives",
    "few_rows": "too few rows",
    "few_clusters": "too few clusters",
    "few_resamples": "too few resamples",
    "biased_resamples": "resampling biases this metric",
    "many_undefined": "the metric is undefined in many resamples",
    "no_spread": "there is no spread to measure",
    "short_log": "the log is too short to show how late labels come",
    "undefined_folds": "the metric is undefined in some folds",
}
REMARKS = {
    "classes_left_out": "The average leaves out classes in which the metric is undefined.",
    "no_resamples": "This test needs --resamples above 0.",
    "one_fold": "No interval: only one fold has a value.",
    "no_test_fraction": "No interval: for repeated holdout, give --test-fraction.",
    "bootstrap_roles": "No interval: bootstrap validation has none.",
    "no_chance_level": "Undefined: this metric has no chance level here.",
    "no_contrast": "No slice has a contrast for this rule to judge.",
    "unequal_sizes": "No test: a total grows with its rows, and the two sides differ in size. "
    "Compare a mean, such as mean_profit.",
    "no_threshold": "Undefined: scores outside [0, 1] need a --threshold.",
    "unlabelled_side": "Undefined: it needs rows, such as those with no alert, of which none has a "
    "label.",
    "rules_not_met": "No threshold meets the rules.",
}


def explain(status: str, has_interval: bool = True) -> str:
    if status in UNDEFINED:
        return f"Undefined: {UNDEFINED[status]}."
    reasons = status.split("_and_")
    sentences = [
        REMARKS.get(reason, reason.replace("_", " ").capitalize() + ".")
        for reason in reasons
        if reason not in DOUBTS
    ]
    if doubts := [DOUBTS[reason] for reason in reasons if reason in DOUBTS]:
        advice = "Do not trust the interval" if has_interval else "Take care"
        sentences.insert(0, f"{advice}: {', and '.join(doubts)}.")
    return " ".join(sentences)


class Footnotes:
    """Gives each status that is not `ok` a mark, in order of appearance."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}

    def mark(self, row: Row) -> str:
        if row["status"] == "ok":
            return ""
        meaning = explain(row["status"], has_interval=row.get("lower") is not None)
        return self._marks.setdefault(meaning, f"*{len(self._marks) + 1}")

    def estimate(self, row: Row | None, column: str = "value", **digits: Any) -> Text:
        """Return a row's value, with its interval and its mark.

        `digits` are `with_interval`'s options.
        """
        if row is None:
            return Text("")
        mark = self.mark(row)
        if row[column] is None:
            return Text("undefined", mark, "faint")
        value, interval = with_interval(row[column], row["lower"], row["upper"], **digits)
        return Text(value, f"{interval} {mark}".strip(), is_best=row.get("is_best", False))

    def alike(self, rows: Sequence[Row | None]) -> list[Text]:
        """Format estimates that a reader will compare, to the same decimals."""
        decimals = shared_decimals(rows)
        return [self.estimate(row, decimals=decimals) for row in rows]

    def lines(self) -> list[Text]:
        return [remark(f"{mark} {meaning}") for meaning, mark in self._marks.items()]


def shared_decimals(rows: Sequence[Row | None]) -> int | None:
    """Return the decimals that the narrowest interval needs, or with none, the finest value."""
    defined = [row for row in rows if row and row["value"] is not None]
    deciding = [row for row in defined if row["lower"] is not None] or defined
    return max((decimals_for([r["value"], r["lower"], r["upper"]]) for r in deciding), default=None)
