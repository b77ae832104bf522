"""`monitor`: say what has broken, where, and since when."""

from fastevals.command import Command
from fastevals.options import Options, option, shared
from fastevals.options import values as read
from fastevals.output.schema import AUDIT, METRIC, SIZE, table


class MonitorOptions(Options):
    every: str = option("PERIOD", "hour, day or week.", read.choice("hour", "day", "week"), "day")
    reference: str | None = option(
        "AGE|DATE",
        "The start of the window that counts as normal: its length, or its end.",
        read.scalar,
    )
    false_alarms: float = option(
        "N", "Allowed in a year, over all slices and metrics together.", read.positive, 1.0
    )


# fmt: off
SERIES = table("series", {
    "model": str, **METRIC, "period": None, "value": float, "expected": float,
    "expected_lower": float, "expected_upper": float, **SIZE, "status": str,
}, is_long=True)
CHANGES = table("changes", {
    "model": str, **METRIC, "since": None, "detected": None, "until": None, "before": float,
    "after": float,
})
# fmt: on

COMMAND = Command(
    name="monitor",
    title="Monitoring",
    help="Say what has broken, where, and since when.",
    example="log.parquet --label label --score new --time ts --by country --since 120d",
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.SLICES} {shared.DESIGN}
    {shared.MONEY} {shared.METRICS} thresholds_from""",
    own_options=MonitorOptions,
    tables=(SERIES, CHANGES, AUDIT),
)
