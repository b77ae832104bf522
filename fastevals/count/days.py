"""How many days a log spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan
from fastevals.errors import InputError
from fastevals.logs import Column, Source
from fastevals.runtime.runner import Runner


@dataclass(frozen=True)
class DayScan(Scan[pl.Series]):
    """The distinct days of the used rows."""

    plan: Plan
    stage = "Counting days"

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.Series:
        return rows["day"].unique().drop_nulls()

    def merge(self, states: Sequence[pl.Series]) -> pl.Series:
        return pl.concat(states).unique()

    def size(self, state: pl.Series) -> int:
        return len(state)


def days_spanned(source: Source, time: str, encoding: Encoding, runner: Runner) -> int | None:
    """From the first used row's day to the last's, with both. None if the times cannot tell."""
    columns = {**encoding.plan.columns, "day": Column(time, "key", "time", "day")}
    scan = DayScan(replace(encoding.plan, columns=columns))
    try:
        days = encoding.rescan(scan, source.select(columns), runner).sort()
    except InputError:  # no number rests on these times, so they fail no run
        return None
    return (days[-1] - days[0]).days + 1 if len(days) else None
