"""`monitor`: say what has broken, where, and since when."""

from fastevals.command import Command
from fastevals.options import Options, option, shared
from fastevals.options import values as read
from fastevals.options.declared import Texts
from fastevals.output.schema import AUDIT, METRIC, SIZE, table


class MonitorOptions(Options):
    every: str = option(
        "PERIOD", "hour, day, week or month.", read.choice("hour", "day", "week", "month"), "day"
    )
    reference: str | None = option(
        "AGE|DATE",
        "How much healthy past counts as normal, or the day from which to judge.",
        read.scalar,
    )
    false_alarms: float = option(
        "N", "Allowed in a year, over all slices and metrics together.", read.positive, 1.0
    )
    min_change: float = option(
        "SHARE", "The smallest relative change that is worth an alarm.", read.share, 0.1
    )
    accept: Texts = option(
        "INCIDENT", "Take the level after this incident for the new normal.", repeats=True
    )


UNCONFIRMED = "alerts_with_entry"  # the `metric` of the incident that no alert has an entry

# fmt: off
SERIES = table("series", {
    "model": str, **METRIC, "period": None, "value": float, "expected": float,
    "expected_lower": float, "expected_upper": float, **SIZE, "status": str,
}, is_long=True)
CHANGES = table("changes", {
    "model": str, **METRIC, "since": None, "detected": None, "until": None, "before": float,
    "after": float,
})
INCIDENTS = table("incidents", {
    "model": str, "incident": str, "kind": str, "metric": str, "before": float, "after": float,
    "since": None, "detected": None, "until": None, "state": str,
})
# fmt: on

COMMAND = Command(
    name="monitor",
    title="Monitoring",
    help="Say what has broken, where, and since when.",
    examples=(
        "log.parquet --label label --score new --time ts --by country --since 120d",
        "--config watch.toml --quiet",
    ),
    shared_options=f"""{shared.LOG} {shared.MODELS} {shared.SLICES} {shared.DESIGN}
    {shared.MONEY} {shared.METRICS} thresholds_from {shared.VALUES} {shared.GROUPS}""",
    own_options=MonitorOptions,
    tables=(INCIDENTS, SERIES, CHANGES, AUDIT),
)
