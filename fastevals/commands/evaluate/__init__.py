"""`evaluate`: measure models, with intervals, overall and per slice."""

from fastevals.command import Command
from fastevals.options import Options, Texts, option, shared, switch
from fastevals.options import values as read
from fastevals.output.schema import AUDIT, COMPARISON, INTERVAL, METRIC, OUTCOMES, SIZE, table


class EvaluateOptions(Options):
    budget: str | None = option(
        "SHARE", "Set each model's threshold to alert on this share, such as 0.5%.", read.scalar
    )
    against: str | None = option(
        "KEY=VALUE|rest",
        "Compare each slice with the one that has this value, or with all other rows.",
    )
    draws: bool = switch("Also write each resample's value.")
    curves: bool = switch("Also write ROC and precision-recall points, and calibration.")
    require: Texts = option("RULE", "A gate on the whole log, such as 'recall>=0.7'.", repeats=True)
    require_each: Texts = option("RULE", "A gate on every slice.", repeats=True)
    fail_if: Texts = option(
        "RULE",
        "Fail only when the log or a slice is shown to meet this, such as 'recall<0.8'.",
        repeats=True,
    )
    min_positives: int = option(
        "N",
        "Exempt slices with fewer positives from the gates.",
        read.whole(0),
        0,
        needs=("require_each", "fail_if", "against"),
    )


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
GATES = table("gates", {
    "model": str, "rule": str, **METRIC, "value": float, **INTERVAL, "verdict": str, "status": str,
})
# fmt: on

COMMAND = Command(
    name="evaluate",
    title="Evaluation",
    help="Measure models, with intervals, overall and per slice.",
    example="log.parquet --label label --score old --score new --baseline old",
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.SLICES} {shared.DESIGN}
    {shared.MONEY} {shared.METRICS} resamples confidence interval stratify
    baseline test thresholds_from""",
    own_options=EvaluateOptions,
    tables=(METRICS, CONFUSION, AUDIT),
    on_request=(COMPARISON, CONTRASTS, CURVES, CALIBRATION, DRAWS, GATES),
)
