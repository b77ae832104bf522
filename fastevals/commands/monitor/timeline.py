"""The periods of a monitored log: which are whole, and how much past counts as normal."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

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
SHORTEST_REFERENCE = 14  # periods that --reference may name
_STRAY_GAP, _STRAY_SHARE = 30, 0.01  # so few rows before so many empty periods have wrong dates
_BATCH_GAP = 5  # periods between rows, from which the log comes in batches


class _Period(NamedTuple):
    length: timedelta
    step: str  # as Polars spells it
    reference: int  # healthy periods that count as normal
    first_past: int  # periods before anything is judged
    refit: int  # periods for which one fit of a short reference serves


_PERIODS = {
    "hour": _Period(timedelta(hours=1), "1h", 28 * 24, 7 * 24, 7 * 24),
    "day": _Period(timedelta(1), "1d", 56, 7, 7),
    "week": _Period(timedelta(7), "1w", 26, 7, 1),
    "month": _Period(timedelta(365.25 / 12), "1mo", 24, 7, 1),
}


def period_length(every: str) -> timedelta:
    return _PERIODS[every].length


@dataclass(frozen=True)
class TimeOptions:
    time: str
    every: str
    reference: str | None
    as_of: date
    timezone: str
    is_dated: bool  # whether the log must reach up to --as-of

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, None)

    @property
    def period(self) -> _Period:
        return _PERIODS[self.every]

    @property
    def tomorrow(self) -> date:
        return day_after(self.as_of)

    @property
    def now(self) -> datetime:
        """The start of --as-of, or if that is today, the present."""
        start, end = self.calendar.instants(pl.Series([self.as_of, self.tomorrow]))
        return clock if start <= (clock := datetime.now(UTC)) < end else start

    def parsed_reference(self) -> int | datetime | None:
        """Return its periods or its end. It is refused here if no log could make it long enough."""
        if self.reference is None:
            return None
        if (span := span_of(self.reference)) is not None:
            return _checked_length(span // self.period.length, self)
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
    """Return a plan that counts each period of a slice as a slice of its own."""
    if keys := [c for c in map(plan.columns.get, plan.keys) if c and c.name == options.time]:
        raise InputError(
            f"monitor already cuts {options.time!r} into periods. Leave out --by "
            f"{keys[0].as_typed}, and choose their length with --every."
        )
    columns = {**plan.columns, PERIOD: Column(options.time, "key", "time", options.every)}
    slicings = tuple(replace(slicing, within=(PERIOD,)) for slicing in plan.slicings)
    return replace(plan, columns=columns, slicings=slicings, counts_incomplete=True)


@dataclass(frozen=True)
class Timeline:
    options: TimeOptions
    window: Window
    periods: pl.Series  # with none skipped
    strays: pl.DataFrame  # the periods long before those, with their rows as `count`

    @classmethod
    def of(cls, seen: pl.DataFrame, options: TimeOptions, window: Window) -> "Timeline":
        """Build the timeline from `seen`, which has the periods with rows and their `count`."""
        seen = seen.sort(PERIOD)
        gaps = seen[PERIOD].diff().dt.total_seconds() / options.period.length.total_seconds()
        is_few = seen["count"].cum_sum().shift() <= _STRAY_SHARE * int(seen["count"].sum())
        first = max(((gaps > _STRAY_GAP) & is_few).arg_true(), default=0)
        if (
            float(np.median(gaps[first + 1 :].to_numpy()) if len(gaps) > first + 1 else 0)
            >= _BATCH_GAP
        ):
            raise InputError(
                f"The log has rows only about once in {round(gaps[first + 1 :].to_numpy().mean())} "
                f"{options.every}s, so nothing can be watched by the {options.every}. Choose a "
                "longer --every, such as week or month."
            )
        have_rows = seen[PERIOD][first:]
        last = have_rows.tail(1)
        if options.is_dated:
            end = pl.Series([min(options.now, window.until or options.now).astimezone(UTC)])
            # The period before the one that is under way.
            due = options.calendar.buckets(end, options.every).dt.offset_by(
                f"-{options.period.step}"
            )
            last = pl.concat([last, due.cast(last.dtype)])
        between = pl.datetime_range if options.every == "hour" else pl.date_range
        every = between(
            pl.lit(have_rows).min(), pl.lit(last).max(), options.period.step, eager=True
        )
        periods = pl.concat([have_rows, every.cast(have_rows.dtype)]).unique().sort().alias(PERIOD)
        timeline = cls(options, window, periods, seen[:first])
        timeline._check()
        return timeline

    def __len__(self) -> int:
        return len(self.periods)

    @cached_property
    def starts(self) -> pl.Series:
        return self.options.calendar.instants(self.periods)

    @cached_property
    def _ends(self) -> pl.Series:
        return self.options.calendar.instants(self.periods.dt.offset_by(self.options.period.step))

    @cached_property
    def is_whole(self) -> Bools:
        """Which periods are whole: neither under way, nor cut by --since or --until."""
        now, since = self.options.now, self.window.since
        is_whole = self._ends <= min(now, self.window.until or now).astimezone(UTC)
        return (is_whole & (self.starts >= since) if since else is_whole).to_numpy()

    def is_mature(self, edge: datetime | None) -> Bools:
        """Return whether each period is whole, and over by the last moment that is old enough.

        One that begins at that moment is whole if times are bare dates, and else all but empty.
        """
        if edge is None:
            return self.is_whole
        return np.asarray(self.is_whole & ((self._ends <= edge) | (self.starts == edge)).to_numpy())

    @cached_property
    def first_judged(self) -> int:
        """The number of periods that are only learned from."""
        given = self.options.parsed_reference()
        if isinstance(given, datetime):
            return int((self._ends <= given).sum())
        return given or self.options.period.first_past + (not self.is_whole[0])

    @property
    def reference(self) -> int:
        """The number of healthy periods that count as normal."""
        return self.first_judged if self.options.reference else self.options.period.reference

    @property
    def refits(self) -> list[int]:
        """The periods before which the reference is fitted anew.

        They follow the calendar, so that they stay in place when old files are deleted.
        """
        period = self.options.period
        numbers = self.starts.dt.epoch("s").to_numpy() // period.length.total_seconds()
        # A long reference changes slowly, and the fits are most of the cost.
        is_long = np.arange(len(self)) > 4 * period.refit
        is_due = numbers % np.minimum(period.refit * (1 + is_long), self.reference) == 0
        return [
            self.first_judged,
            *(n for n in np.flatnonzero(is_due).tolist() if n > self.first_judged),
        ]

    @cached_property
    def rhythm(self) -> Rhythm:
        if self.options.every in ("week", "month"):
            return Rhythm(np.arange(len(self)), (), lags=2)
        weekdays = self.periods.dt.weekday().to_numpy().astype(np.int64)
        if self.options.every == "day":
            return Rhythm(np.arange(len(self)), (weekdays,), lags=3)
        days = self.periods.dt.date().rle_id().to_numpy().astype(np.int64)
        return Rhythm(days, (self.periods.dt.hour().to_numpy().astype(np.int64), weekdays), lags=24)

    @property
    def periods_a_year(self) -> float:
        return timedelta(365.25) / self.options.period.length

    @property
    def a_week(self) -> int:
        """The periods in a week, and at least two. Dates within so many are near each other."""
        return max(timedelta(7) // self.options.period.length, 2)

    def name(self, period: int) -> str:
        return str(self.periods[period])

    def _check(self) -> None:
        every, reference = self.options.every, self.options.reference
        span = f"{counted(len(self), every)}, from {self.name(0)} to {self.name(-1)}"
        if reference:
            _checked_length(self.first_judged, self.options, f" of the log, which has {span}")
        if self.is_whole[self.first_judged :].any():
            return
        if reference:
            raise InputError(
                f"--reference {reference} leaves no whole {every} to judge: the log has {span}. "
                "Shorten it, or read further back with --since."
            )
        way_out = "name a shorter --reference" if every == "hour" else "choose a shorter --every"
        raise InputError(
            f"The log has {span}, and its first {self.first_judged} only show what is normal. "
            f"Read further back, or {way_out}."
        )


def _checked_length(periods: int, options: TimeOptions, of: str = "") -> int:
    if periods < SHORTEST_REFERENCE:
        raise InputError(
            f"--reference {options.reference} holds {counted(periods, options.every)}{of}, too few "
            f"to learn what is normal. Give at least {SHORTEST_REFERENCE}, or leave it out."
        )
    return periods
