"""`folds`: summarise and compare cross-validated predictions."""

from fastevals.command import Command
from fastevals.options import Options, option, shared
from fastevals.options import values as read
from fastevals.output.schema import AUDIT, COMPARISON, INTERVAL, METRIC, SIZE, table


class FoldsOptions(Options):
    fold: str | None = option("COL", "The fold in which the row was tested.")
    repeat: str | None = option("COL", "The repeat of the split that the row belongs to.")
    role: str | None = option("COL", "test, apparent, train or validation.")
    test_fraction: float | None = option(
        "F", "The share tested in repeated holdout.", read.fraction
    )
    test: str = option("TEST", "auto, corrected_t, 5x2_f or 5x2_t.", default="auto")


# fmt: off
FOLDS = table("folds", {
    "model": str, "repeat": str, "fold": str, **METRIC, "value": float, **SIZE, "status": str,
}, is_long=True)
SUMMARY = table("summary", {
    "model": str, **METRIC, "estimator": str, "value": float, "std": float, **INTERVAL,
    "folds": int, "status": str,
})
# fmt: on

COMMAND = Command(
    name="folds",
    title="Cross-validation",
    help="Summarise and compare cross-validated predictions.",
    examples=(
        "log.parquet --label label --score new --fold fold",
        "log.parquet --label label --score old --score new --baseline old --fold fold",
    ),
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.SLICES} {shared.DESIGN}
    {shared.MONEY} {shared.METRICS} confidence baseline""",
    own_options=FoldsOptions,
    tables=(FOLDS, SUMMARY, AUDIT),
    on_request=(COMPARISON,),
)
