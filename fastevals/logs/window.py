"""Which rows are in the run's span of time, and old enough to have their labels."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.options import ReadOptions
from fastevals.logs.times import Calendar
from fastevals.options import flag

_AGE = re.compile(r"(\d+)\s*([hdw])")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


@dataclass(frozen=True)
class Window:
    since: datetime | None
    until: datetime | None
    mature_at: datetime | None  # the last moment that is old enough

    @classmethod
    def of(cls, options: ReadOptions, calendar: Calendar) -> Self | None:
        if not (options.since or options.until or options.mature_after):
            return None
        since, until, mature_at = (
            _bound(options, name, calendar) for name in ("since", "until", "mature_after")
        )
        if since and until and since >= until:
            raise InputError(
                f"--since {options.since} is not before --until {options.until}, "
                "so no row is between them. Swap them, or widen the span."
            )
        return cls(since, until, mature_at)

    def holds(self, times: pl.Expr) -> pl.Expr:
        after = times >= self.since if self.since else pl.lit(True)
        return after & (times < self.until) if self.until else after

    def is_young(self, times: pl.Expr) -> pl.Expr:
        return times > self.mature_at if self.mature_at else pl.lit(False)


def _bound(options: ReadOptions, name: str, calendar: Calendar) -> datetime | None:
    if not (text := getattr(options, name)):
        return None

    def instant(moment: datetime) -> datetime:
        found = moment if moment.tzinfo else calendar.from_the_clock(pl.Series([moment])).item()
        return found.astimezone(UTC)

    is_age = name == "mature_after"
    try:
        if age := _AGE.fullmatch(text.strip().lower()):
            today = datetime.combine(options.as_of or date.today(), time())
            # Days count on the calendar, and hours on the clock.
            start = instant(today) if age[2] == "h" else today
            return instant(start - int(age[1]) * _UNITS[age[2]])
        if not is_age:
            return instant(datetime.fromisoformat(text.strip()))
    except (ValueError, OverflowError):
        pass
    forms = "" if is_age else "a time such as 2026-03-01 or 2026-03-01T14:30Z, or "
    raise InputError(f"{flag(name)} must be {forms}an age such as 12h, 30d or 4w, not {text!r}.")
