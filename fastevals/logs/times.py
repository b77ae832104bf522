"""Times, from every type that stores them, and the buckets that they fall in."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.conversion import ConversionError, lost, refuse_any, wrong_type
from fastevals.logs.strings import TEXT_TYPES, as_text, blanked, present

INSTANT = pl.Datetime("us", "UTC")

_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_ISO = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d{t}{clock}{zone}" for clock in _CLOCKS for t in "T " for zone in ("%#z", "")),
)
_PLAIN = ("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y")
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y")
# From 1973 to 5138, a count since 1970 shows its unit by its size.
_EPOCH_UNITS = ((1e8, 1e6), (1e11, 1e3), (1e14, 1), (1e17, 1e-3))
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_DAYS = range(-719_162, 2_932_897)  # of the years 1 to 9999, counted from 1970
_WAY_OUT = "Write times as in 2026-03-01T14:30:00Z, or give --date-format."


@dataclass(frozen=True)
class Calendar:
    """Only Polars' database of zones is asked, as Python's may be of another year."""

    zone: str
    date_format: str | None

    def __post_init__(self) -> None:
        try:
            if self.zone != "UTC":
                self.from_the_clock(pl.Series([0]))
        except pl.exceptions.PolarsError:
            raise InputError(f"--timezone {self.zone} is too new. Name another.") from None

    def instants(self, values: pl.Series) -> pl.Series:
        """The values in UTC. A time with no zone is in UTC, and a bare date in our zone."""
        dtype = values.dtype
        if isinstance(dtype, pl.Datetime):
            times = values.dt.cast_time_unit("us")
            if dtype.time_zone:
                return times.dt.convert_time_zone("UTC")
            return times.dt.replace_time_zone("UTC")
        if dtype == pl.Date:
            return self.from_the_clock(values)
        if dtype == pl.Null:
            return values.cast(INSTANT)
        if dtype.is_numeric() and not self.date_format:
            times = self._from_numbers(values)
            numbers = values.cast(pl.Float64).fill_nan(None)
            refuse_any(lost(numbers, times), "is not a time", _WAY_OUT)
            return times
        if dtype.base_type() in TEXT_TYPES or dtype.is_integer():
            return self._from_text(as_text(values))
        raise wrong_type(dtype, "a time")

    def buckets(self, values: pl.Series, bucket: str) -> pl.Series:
        if values.dtype == pl.Date and bucket != "hour":
            days = values
        else:
            local = self.instants(values).dt.convert_time_zone(self.zone)
            if bucket == "hour":
                return _hours(local)
            days = local.dt.date()
        return days if bucket == "day" else days.dt.truncate("1w" if bucket == "week" else "1mo")

    def on_the_clock(self, values: pl.Series) -> pl.Series:
        """The values as the zone's clocks show them."""
        return self.instants(values).dt.convert_time_zone(self.zone).dt.replace_time_zone(None)

    def from_the_clock(self, clock: pl.Series) -> pl.Series:
        """When the zone's clocks first show these dates or times, or else skip them."""

        def zoned(times: pl.Series) -> pl.Series:
            return times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")

        instants = zoned(clock := clock.cast(pl.Datetime("us")))
        if len(lost(clock, instants)):
            instants = instants.fill_null(zoned(clock.dt.offset_by("1h")))
        return instants.dt.convert_time_zone("UTC")

    def is_ambiguous(self, clock: pl.Series) -> bool:
        zoned = clock.dt.replace_time_zone(self.zone, ambiguous="null", non_existent="null")
        return zoned.has_nulls()

    def _from_numbers(self, values: pl.Series) -> pl.Series:
        """Counts since 1970, and dates such as 20260301. Null for any other number."""
        number = pl.first().cast(pl.Float64)
        exact = pl.first().cast(pl.Int64, strict=False) if values.dtype.is_integer() else number
        counts = (
            pl.when(number.is_between(least, 1000 * least, closed="left")).then(
                exact * int(scale) if scale >= 1 else exact // 1000
            )
            for least, scale in _EPOCH_UNITS
        )
        compact = pl.when(number.is_between(1e7, 1e8)).then(number.cast(pl.Int64, strict=False))
        times, days = values.to_frame().select(
            time=pl.coalesce(counts).cast(pl.Int64, strict=False).cast(INSTANT),
            day=compact.cast(pl.String).str.to_date("%Y%m%d", strict=False),
        )
        return times.fill_null(self.from_the_clock(days))

    def _from_text(self, text: pl.Series) -> pl.Series:
        if not self.date_format and (usual := self._in_form_of_first(text)) is not None:
            return usual
        text = present(text)
        if self.date_format:
            times = self._parsed(text, [self.date_format])
            times = times.fill_null(self._parsed(_left(text, times), _ISO))
            refuse_any(lost(text, times), f"is not written as {self.date_format}", _WAY_OUT)
            return times
        tidy = text.str.replace(r"\s*(UTC|GMT)$", "Z")
        times = self._parsed(tidy, _ISO)
        if len(lost(text, times)):
            times = times.fill_null(self._in_other_forms(_left(tidy, times)))
        refuse_any(lost(text, times), "is not a time", _WAY_OUT)
        return times

    def _in_form_of_first(self, text: pl.Series) -> pl.Series | None:
        """The quick way, for a column that a program wrote in one ISO form."""
        first = text.head(1)
        if first.str.contains(r"^\d{4}-").any():
            for form in _ISO:
                if not self._parsed(first, [form]).has_nulls():
                    times = self._parsed(text, [form])
                    return None if len(lost(text, times)) else times
        return None

    def _in_other_forms(self, text: pl.Series) -> pl.Series:
        numbers = text.cast(pl.Int64, strict=False)
        if len(lost(text, numbers)):
            numbers = text.cast(pl.Float64, strict=False)
        times = self._from_numbers(numbers)
        times = times.fill_null(self._parsed(_left(text, times), _forms(_PLAIN)))
        text = _left(text, times)
        by_day, by_month = (self._parsed(text, _forms(each)) for each in (_DAY_FIRST, _MONTH_FIRST))
        if by_day.null_count() == by_month.null_count():
            refuse_any(
                text.filter(by_day.ne_missing(by_month)),
                "may have the day or the month first",
                "Say which with --date-format, as in %d/%m/%Y or %m/%d/%Y.",
            )
        return times.fill_null(min(by_day, by_month, key=pl.Series.null_count))

    def _parsed(self, text: pl.Series, forms: Iterable[str]) -> pl.Series:
        """Each value in the first form that fits it, or null."""
        times = pl.Series(dtype=INSTANT).extend_constant(None, len(text))
        for form in forms:
            if text.null_count() == len(text):
                break
            try:
                found = text.str.to_datetime(form, time_unit="us", strict=False)
            except pl.exceptions.PolarsError:
                raise ConversionError(
                    f"cannot be read with --date-format {form}. {_WAY_OUT}"
                ) from None
            if found.null_count() < len(found):
                found = blanked(found, found.dt.year() < 1000)  # %Y also takes the 26 of 1/3/26
                has_clock = any(f"%{code}" in form.replace("%-", "%") for code in "HIklTRXsc+")
                times = times.fill_null(self.instants(found if has_clock else found.dt.date()))
                text = _left(text, times)
        return times


def within_calendar(values: pl.Series) -> pl.Series:
    """The values, unless they are times that no calendar can print."""
    dtype = values.dtype
    if dtype in (pl.Date, pl.Datetime):
        ticks: Any = values.cast(pl.Int32 if dtype == pl.Date else pl.Int64)
        a_day = 86_400 * _TICKS[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        if any(end // a_day not in _DAYS for end in (ticks.min() or 0, ticks.max() or 0)):
            raise ConversionError(
                "holds a time outside the years 1 to 9999. Leave it out with --where."
            )
    return values


def _forms(dates: Iterable[str]) -> list[str]:
    return [form for day in dates for form in (day, *(f"{day} {clock}" for clock in _CLOCKS))]


def _left(text: pl.Series, times: pl.Series) -> pl.Series:
    return blanked(text, times.is_not_null())


def _hours(local: pl.Series) -> pl.Series:
    """Take the minutes off the instant, so that an hour that comes twice stays two hours."""
    past_the_hour = local.dt.replace_time_zone(None).to_physical() % 3_600_000_000
    return (local.to_physical() - past_the_hour).cast(local.dtype)
