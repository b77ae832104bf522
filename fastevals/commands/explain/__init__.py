"""`explain`: say why a metric moved."""

from fastevals.command import Command
from fastevals.options import shared, values
from fastevals.options.declared import option
from fastevals.options.shared import Options
from fastevals.output.schema import AUDIT, INTERVAL, table


class ExplainOptions(Options):
    at: str | None = option(
        "TIME",
        "Compare the rows from this time on with those before.",
        values.scalar,
        needs=("time",),
    )


# fmt: off
EXPLANATION = table("explanation", {
    "model": str, "metric": str, "column": str, "rank": int, "part": str, "effect": float,
    **INTERVAL,
}, is_sliced=False)
CONTRIBUTIONS = table("contributions", {
    "model": str, "metric": str, "column": str, "key": str, "rule": str, "part": str,
    "effect": float, **INTERVAL, "rows_before": int, "rows_after": int, "value_before": float,
    "value_after": float,
}, is_sliced=False, is_long=True)
# fmt: on

COMMAND = Command(
    name="explain",
    title="Explanation",
    help="Say why a metric moved: the model, or the traffic.",
    examples=(
        "log.parquet --label label --score score --time ts --at 2026-03-10 --metric recall",
        "log.parquet --label label --score score --against arm=control",
    ),
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.DESIGN} {shared.MONEY} {shared.METRICS}
    against search resamples confidence thresholds_from {shared.VALUES}""",
    own_options=ExplainOptions,
    tables=(EXPLANATION, CONTRIBUTIONS, AUDIT),
)
