"""The periods of a monitored window: which are whole, and which count as normal."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from fastevals.arrays import Bools
from fastevals.commands.monitor.expectation import Rhythm
from fastevals.count.plan import Plan
from fastevals.errors import InputError, counted
from fastevals.read import Column
from fastevals.read.selection import Window, day_after, span_of
from fastevals.read.times import Calendar

PERIOD = "period"
SHORTEST, LONGEST = 14, 56  # periods of a reference: that we accept, and that we choose
_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}


@dataclass(frozen=True)
class TimeOptions:
    time: str
    every: str
    reference: str | None
    as_of: date
    timezone: str

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, None)

    @property
    def length(self) -> timedelta:
        return _LENGTHS[self.every]

    @property
    def tomorrow(self) -> date:
        return day_after(self.as_of)

    @property
    def now(self) -> datetime:
        """The start of --as-of, or if that is today, the present."""
        start, end = self.calendar.instants(pl.Series([self.as_of, self.tomorrow]))
        return clock if start <= (clock := datetime.now(UTC)) < end else start

    def parsed_reference(self) -> timedelta | datetime | None:
        """Its length or its end. It is refused here if no log could make it long enough."""
        if self.reference is None:
            return None
        if (span := span_of(self.reference)) is not None:
            _check_length(span // self.length, self)
            return span
        try:
            end = datetime.fromisoformat(self.reference.strip())
            end = end if end.tzinfo else self.calendar.from_the_clock(pl.Series([end])).item()
            return end.astimezone(UTC)
        except (ValueError, OverflowError):
            raise InputError(
                "--reference must be a length such as 56d or 8w, or an end such as 2026-03-01, "
                f"not {self.reference!r}."
            ) from None


def with_periods(plan: Plan, options: TimeOptions) -> Plan:
    """Each period of a slice is counted as a slice of its own."""
    if keys := [c for c in map(plan.columns.get, plan.keys) if c and c.name == options.time]:
        raise InputError(
            f"monitor already cuts {options.time!r} into periods. Leave out --by "
            f"{keys[0].as_typed}, and choose their length with --every."
        )
    columns = {**plan.columns, PERIOD: Column(options.time, "key", "time", options.every)}
    slicings = tuple(replace(slicing, within=(PERIOD,)) for slicing in plan.slicings)
    return replace(plan, columns=columns, slicings=slicings)


@dataclass(frozen=True)
class Timeline:
    options: TimeOptions
    window: Window
    periods: pl.Series  # from the first with a row to the last, with none skipped
    reference: int = 0  # so many of them

    @classmethod
    def of(cls, seen: pl.Series, options: TimeOptions, window: Window) -> "Timeline":
        """`seen` are the periods that have rows."""
        seen = seen.unique().sort()
        between = pl.datetime_range if options.every == "hour" else pl.date_range
        every = between(pl.lit(seen).min(), pl.lit(seen).max(), options.length, eager=True)
        periods = pl.concat([seen, every.cast(seen.dtype)]).unique().sort().alias(PERIOD)
        timeline = cls(options, window, periods)
        timeline = replace(timeline, reference=timeline._reference_length())
        timeline._check(seen)
        return timeline

    def __len__(self) -> int:
        return len(self.periods)

    @cached_property
    def _starts(self) -> pl.Series:
        return self.options.calendar.instants(self.periods)

    @cached_property
    def _ends(self) -> pl.Series:
        return self.options.calendar.instants(self.periods + self.options.length)

    @cached_property
    def end(self) -> datetime:
        now = self.options.now
        return min(now, self.window.until or now).astimezone(UTC)

    @cached_property
    def is_whole(self) -> Bools:
        """A period that is under way, or that --since or --until cuts, shows only some hours."""
        since, is_whole = self.window.since, self._ends <= self.end
        return (is_whole & (self._starts >= since) if since else is_whole).to_numpy()

    @cached_property
    def is_mature(self) -> Bools:
        """Whether it is whole in labels too.

        One that begins at the very age is whole if times are bare dates, and else all but empty.
        """
        if (edge := self.window.mature_at) is None:
            return self.is_whole
        is_old = (self._ends <= edge) | (self._starts == edge)
        return np.asarray(self.is_whole & is_old.to_numpy())

    @property
    def rhythm(self) -> Rhythm:
        if self.options.every == "week":
            return Rhythm(np.arange(len(self)), (), lags=2)
        weekdays = self.periods.dt.weekday().to_numpy().astype(np.int64)
        if self.options.every == "day":
            return Rhythm(np.arange(len(self)), (weekdays,), lags=3)
        days = self.periods.dt.date().rle_id().to_numpy().astype(np.int64)
        return Rhythm(days, (self.periods.dt.hour().to_numpy().astype(np.int64), weekdays), lags=24)

    @property
    def periods_a_year(self) -> float:
        return timedelta(365.25) / self.options.length

    def days_overdue(self, last: int, due: datetime) -> int:
        """From the end of a last period to when rows were due. 0 if a pause explains it."""
        silence: timedelta = min(due, self.end) - self._ends[last]
        return silence.days if silence > max(2 * self.options.length, timedelta(3)) else 0

    def name(self, period: int) -> str:
        return str(self.periods[period])

    def _reference_length(self) -> int:
        given = self.options.parsed_reference()
        if given is None:
            return min(int(self.is_whole.sum()) // 2, LONGEST)
        if isinstance(given, timedelta):
            return given // self.options.length
        return int((self._ends <= given).sum())

    def _check(self, seen: pl.Series) -> None:
        every = self.options.every
        span = f"{counted(len(self), every)}, from {self.name(0)} to {self.name(-1)}"
        if self.options.reference is None and self.reference < SHORTEST:
            raise InputError(
                f"The log has {span}. Its first half counts as normal, and must have {SHORTEST} "
                f"whole {every}s. Read further back, name a --reference of at least "
                f"{SHORTEST}{every[0]}, or choose a shorter --every."
            )
        _check_length(self.reference, self.options, f" of the log, which begins {self.name(0)}")
        if not self.is_whole[self.reference :].any():
            raise InputError(
                f"--reference {self.options.reference} leaves no whole {every} to judge: the log "
                f"has {span}. Shorten it, or read further back with --since."
            )
        if (filled := int((seen < self.periods[self.reference]).sum())) < SHORTEST // 2:
            raise InputError(
                f"Of the {self.reference:,} {every}s of the --reference, from {self.name(0)} on, "
                f"only {filled} had rows. Start later with --since, or choose a longer --every."
            )


def _check_length(periods: int, options: TimeOptions, of: str = "") -> None:
    if periods < SHORTEST:
        raise InputError(
            f"--reference {options.reference} holds {counted(periods, options.every)}{of}, too few "
            f"to learn what is normal. Give at least {SHORTEST}, or choose a shorter --every."
        )
