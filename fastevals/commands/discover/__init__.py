"""`discover`: find the weak slices that nobody listed."""

from fastevals.command import Command
from fastevals.options import shared
from fastevals.output.schema import AUDIT, INTERVAL, SIZE, table

# fmt: off
DISCOVERIES = table("discoveries", {
    "model": str, "metric": str, "rank": int, "rule": str, **SIZE, "value": float, **INTERVAL,
    "rest": float, "p_adjusted": float,
}, is_sliced=False)
# fmt: on

COMMAND = Command(
    name="discover",
    title="Weak slices",
    help="Find the weak slices that nobody listed.",
    examples=(
        "log.parquet --label label --score new",
        "log.parquet --label label --score old --score new --baseline old --search country",
    ),
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.DESIGN} metric baseline confidence
    search thresholds_from {shared.VALUES}""",
    tables=(DISCOVERIES, AUDIT),
)
