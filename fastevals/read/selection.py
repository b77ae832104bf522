"""Which rows a run leaves out and why, and which partitions it need not even open."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

import polars as pl

from fastevals.errors import InputError
from fastevals.options import flag
from fastevals.read.column_types import WholeColumn
from fastevals.read.conversion import refuse_any
from fastevals.read.files import FAILURES
from fastevals.read.fragments import FOLDER_NAME, StoredBatch
from fastevals.read.options import ReadOptions
from fastevals.read.sql import Sql
from fastevals.read.strings import blanked
from fastevals.read.times import Calendar

REASON = "reason"
KEPT, FILTERED, IMMATURE = 0, 1, 2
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
            bound_of(getattr(options, name), name, options.as_of, calendar)
            for name in ("since", "until", "mature_after")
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


@dataclass(frozen=True)
class Selection:
    where: Sql | None
    window: Window | None
    time: str  # the column that the window looks at
    calendar: Calendar

    @classmethod
    def of(cls, options: ReadOptions, calendar: Calendar) -> Self | None:
        where = Sql.parse(options.where, "where", calendar) if options.where else None
        window = Window.of(options, calendar)
        return cls(where, window, options.time or "", calendar) if where or window else None

    def needs(self) -> dict[str, str]:
        timed = {self.time: "time"} if self.window else {}
        return dict.fromkeys(self.where.columns if self.where else (), "where") | timed

    def reasons(self, batch: StoredBatch) -> pl.Series:
        """Return, for each row, the first reason to leave it out."""
        matches = None
        if self.where:
            with batch.about("where", self.where.text):
                matches = self.where.values(batch.columns(self.where.columns), batch.frame.height)
            if not self.window:
                return (~matches).cast(pl.UInt8)
        assert self.window
        with batch.about("time", self.time):
            times = self._times(batch.column(self.time)[0], matches)
        is_inside = self.window.holds(pl.first()) & pl.lit(True if matches is None else matches)
        is_young = self.window.is_young(pl.first())
        reason = pl.when(~is_inside).then(_code(FILTERED)).when(is_young).then(_code(IMMATURE))
        return times.to_frame().select(reason.otherwise(_code(KEPT))).to_series()

    def may_hold(self, partitions: pl.DataFrame, is_untyped: bool = False) -> pl.Series:
        """Tell whether each partition may hold a row to keep. Any doubt is left for the rows."""
        may_hold = pl.Series([True] * partitions.height, dtype=pl.Boolean)
        known = {each.name: each.alias("value") for each in partitions}
        if self.where and (used := [name for name in self.where.columns if name in known]):
            with suppress(*FAILURES):
                columns = {
                    n: WholeColumn(known[n].dtype, is_untyped, [("", [known[n]])].copy)
                    for n in used
                }
                stored = {name: (known[name], FOLDER_NAME) for name in used}
                may_hold &= self.where.typed(columns).values(stored, partitions.height)
        if self.window and self.time in known:
            with suppress(InputError):
                times = known[self.time]
                column = WholeColumn(times.dtype, is_untyped, [("", [times])].copy)
                calendar = column.of_times(self.calendar).calendar
                holds = self.window.holds(pl.lit(calendar.instants(times)))
                may_hold &= pl.select(holds.fill_null(True)).to_series()
        return may_hold

    def _times(self, values: pl.Series, matches: pl.Series | None) -> pl.Series:
        """Return each row's time, and refuse a row without one unless --where has left it out."""
        times = self.calendar.instants(values if matches is None else blanked(values, ~matches))
        unknown = times.is_null() if matches is None else times.is_null() & matches
        way_out = f"Fill them in, or add --where '\"{self.time}\" IS NOT NULL'."
        refuse_any(values.filter(unknown), "is empty", way_out)
        return times


def _code(reason: int) -> pl.Expr:
    return pl.lit(reason, pl.UInt8)


def day_after(day: date) -> date:
    return min(day, date.max - timedelta(1)) + timedelta(1)


def span_of(text: str) -> timedelta | None:
    """Return the length of an age such as 30d. None for any other text."""
    with suppress(OverflowError):
        if age := _AGE.fullmatch(text.strip().lower()):
            return int(age[1]) * _UNITS[age[2]]
    return None


def bound_of(
    text: str | None, name: str, as_of: date | None, calendar: Calendar
) -> datetime | None:
    """Return the instant that an option's time or age means."""
    if not text:
        return None

    def instant(moment: datetime) -> datetime:
        found = moment if moment.tzinfo else calendar.from_the_clock(pl.Series([moment])).item()
        return found.astimezone(UTC)

    is_age = name == "mature_after"
    try:
        if age := _AGE.fullmatch(text.strip().lower()):
            today = datetime.combine(as_of or date.today(), time())
            # Days count on the calendar, and hours on the clock.
            start = instant(today) if age[2] == "h" else today
            return instant(start - int(age[1]) * _UNITS[age[2]])
        if not is_age:
            return instant(datetime.fromisoformat(text.strip()))
    except (ValueError, OverflowError):
        pass
    forms = "" if is_age else "a time such as 2026-03-01 or 2026-03-01T14:30Z, or "
    raise InputError(f"{flag(name)} must be {forms}an age such as 12h, 30d or 4w, not {text!r}.")
