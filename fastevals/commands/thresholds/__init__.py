"""`thresholds`: choose an operating point."""

from fastevals.command import Command
from fastevals.options import Options, Texts, option, shared
from fastevals.output.schema import AUDIT, INTERVAL, OUTCOMES, table


class ThresholdsOptions(Options):
    maximize: str | None = option("METRIC", "The metric to make highest.")
    minimize: str | None = option("METRIC", "The metric to make lowest.")
    subject_to: Texts = option("RULE", "A rule to meet, such as 'fpr<=0.001'.", repeats=True)


# fmt: off
THRESHOLDS = table("thresholds", {
    "model": str, "objective": str, "threshold": float, "value": float, "corrected_value": float,
    **OUTCOMES, "status": str,
})
SWEEP = table("sweep", {
    "model": str, "objective": str, "threshold": float, "value": float, **INTERVAL, **OUTCOMES,
    "is_chosen": bool, "is_near_best": bool,
}, is_long=True)
# fmt: on

COMMAND = Command(
    name="thresholds",
    title="Thresholds",
    help="Choose an operating point.",
    examples=(
        "log.parquet --label label --score new --maximize f1",
        "log.parquet --label label --score new --maximize recall --subject-to 'precision>=0.9'",
    ),
    shared_options=f"""{shared.LOG} {shared.SLICES} {shared.DESIGN} {shared.MONEY} score
    resamples stratify confidence gain loss classes entity""",
    own_options=ThresholdsOptions,
    tables=(THRESHOLDS, SWEEP, AUDIT),
)
