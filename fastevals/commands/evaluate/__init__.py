"""`evaluate`: measure models, with intervals, overall and per slice."""

from typing import Self

from fastevals.command import Command
from fastevals.options import Options, Texts, option, shared, switch
from fastevals.options import values as read
from fastevals.output.schema import AUDIT, COMPARISON, INTERVAL, METRIC, OUTCOMES, SIZE, table


class EvaluateOptions(Options):
    budget: str | None = option(
        "SHARE", "Set each model's threshold to alert on this share, such as 0.5%.", read.scalar
    )
    macro: str | None = option("COL", "Give each value of this column the same weight.")
    standings: bool = switch("Also rank the models, with the range in which each rank lies.")
    draws: bool = switch("Also write each resample's value.")
    curves: bool = switch("Also write ROC and precision-recall points, and calibration.")
    require: Texts = option("RULE", "A gate on the whole log, such as 'recall>=0.7'.", repeats=True)
    require_each: Texts = option("RULE", "A gate on every slice.", repeats=True)
    fail_if: Texts = option(
        "RULE",
        "Fail only when the log or a slice is shown to meet this, such as 'recall<0.8'.",
        repeats=True,
    )
    looks: int = option(
        "N",
        "How often --require and --require-each will be tried. A nightly job gets 365.",
        read.whole(1, 1_000_000),
        1,
        needs=("require", "require_each"),
    )
    min_positives: int = option(
        "N",
        "Exempt slices with fewer positives from the gates.",
        read.whole(0),
        0,
        needs=("require_each", "fail_if", "against"),
    )

    def completed(self) -> Self:
        return super().completed().replace(looks=self._looks())

    def _looks(self) -> int:
        """Return --looks, or a year of nights if the window or the folder moves with the date."""
        if "looks" in self.given or not (self.require or self.require_each):
            return self.looks
        # These load the numerical libraries, which --help does without.
        from fastevals.intervals.looks import YEAR
        from fastevals.read.selection import span_of

        is_nightly = span_of(self.since or "") is not None or "{as_of}" in (self.out or "")
        return YEAR if self.time and is_nightly and self.resamples else 1


# fmt: off
METRICS = table("metrics", {
    "model": str, **METRIC, "value": float, **INTERVAL, "std_error": float, "method": str, **SIZE,
    "status": str,
})
CONFUSION = table("confusion", {
    "model": str, "actual": str, "predicted": str, "count": int, "weight": float,
})
CONTRASTS = table("contrasts", {
    "model": str, **METRIC, "reference": str, "difference": float, **INTERVAL, "ratio": float,
    "ratio_lower": float, "ratio_upper": float, "method": str, "p_value": float,
    "p_adjusted": float, "status": str,
})
CURVES = table("curves", {
    "model": str, "threshold": float, **OUTCOMES, "precision": float, "recall": float, "fpr": float,
}, is_long=True)
CALIBRATION = table("calibration", {
    "model": str, "class_label": str, "rows": int, "predicted": float, "observed": float,
    **INTERVAL,
}, is_long=True)
DRAWS = table("draws", {
    "model": str, **METRIC, "resample": int, "value": float,
}, is_long=True)
STANDINGS = table("standings", {
    "model": str, **METRIC, "rank": int, "best_rank": int, "worst_rank": int,
})
GATES = table("gates", {
    "model": str, "rule": str, **METRIC, "value": float, **INTERVAL, "verdict": str, "status": str,
})
# fmt: on

COMMAND = Command(
    name="evaluate",
    title="Evaluation",
    help="Measure models, with intervals, overall and per slice.",
    examples=(
        "log.parquet --label label --score old --score new --baseline old",
        "results.jsonl --value correct --model-column model --id item --standings",
    ),
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.SLICES} {shared.DESIGN}
    {shared.MONEY} {shared.METRICS} resamples confidence interval stratify
    baseline test against thresholds_from {shared.VALUES} {shared.GROUPS}""",
    own_options=EvaluateOptions,
    tables=(METRICS, CONFUSION, AUDIT),
    on_request=(COMPARISON, CONTRASTS, CURVES, CALIBRATION, DRAWS, STANDINGS, GATES),
)
