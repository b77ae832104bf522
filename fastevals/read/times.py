"""Times, from every type that stores them, and the buckets that they fall in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fastevals.errors import InputError
from fastevals.read.conventions import Choice, Convention
from fastevals.read.conversion import ConversionError, lost, refuse_any, wrong_type
from fastevals.read.strings import TEXT_TYPES, as_text, blanked, present

INSTANT = pl.Datetime("us", "UTC")

_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_ISO = (
    "%Y-%m-%d",
    *(f"%Y-%m-%d{t}{clock}{zone}" for clock in _CLOCKS for t in "T " for zone in ("%#z", "")),
)
_PLAIN = ("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y")
_MONTHS = ("%Y-%m", "%Y/%m", "%B %Y")
_IN_ORDER = {
    "the day first": ("%d/%m/%Y", "%d-%m-%Y"),
    "the month first": ("%m/%d/%Y", "%m-%d-%Y"),
}
_IN_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EXCEL_DAYS, _EXCEL_1970 = (30_000, 70_000), 25_569  # from 1982 to 2091

TIME_LIKE = r"^(\d{4}[-/.]\d\d?[-/.]\d|(\d\d?[-/. ]\w{1,9}|\pL{3,9} \d\d?,?)[-/. ]\d{4})"
NUMERIC_DATE = r"^\s*\d\d?[/-]\d\d?[/-]\d{4}"
_NO_MONTH = r"(1[3-9]|2\d|3[01])"
DATE_ORDER = Convention(
    {
        "the day first": rf"^{_NO_MONTH}[/-]\d\d?[/-]\d{{4}}",
        "the month first": rf"^\d\d?[/-]{_NO_MONTH}[/-]\d{{4}}",
    },
    "Write all dates in one order, or as in 2026-03-01.",
)
# A time in UTC agrees with both, as a time with no zone is read in UTC.
OFFSET = Convention(
    {
        "an offset": r":\d\d(\.\d+)? ?[+-](0[1-9]|1\d|00:?[1-9])[\d:]*$",
        "no time zone": r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?( [AP]M)?$",
    },
    "Give every time its offset, or write them all in UTC.",
)
# From 1973 to 5138, a count since 1970 shows its unit by its size.
_EPOCH_UNITS = ((1e8, 1e6), (1e11, 1e3), (1e14, 1), (1e17, 1e-3))
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_DAYS = range(-719_162, 2_932_897)  # of the years 1 to 9999, counted from 1970
_A_DAY = 86_400 * 10**6  # microseconds
_WAY_OUT = "Write times as in 2026-03-01T14:30:00Z, or give --date-format."


@dataclass(frozen=True)
class Calendar:
    """The zone and the date format of a run.

    Only Polars' database of zones is asked, as Python's may be of another year.
    """

    zone: str
    date_format: str | None
    # These describe one column, and `WholeColumn.of_times` settles them.
    date_order: Choice | None = None
    offset: Choice | None = None
    holds_dates: bool = False  # it stores them as midnights with no zone

    def __post_init__(self) -> None:
        try:
            if self.zone != "UTC":
                self.from_the_clock(pl.Series([0]))
        except pl.exceptions.PolarsError:
            raise InputError(f"--timezone {self.zone} is too new. Name another.") from None

    def instants(self, values: pl.Series) -> pl.Series:
        """Return the values in UTC. A time with no zone is in UTC, and a bare date in our zone."""
        if self.holds_dates:
            return self.from_the_clock(self._in_utc.instants(values).dt.date())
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

    def are_midnights(self, values: pl.Series) -> bool:
        """Tell whether the values have no zone and no time of day, as pandas stores dates."""
        if getattr(values.dtype, "time_zone", None):
            return False
        if values.dtype == pl.String and values.str.contains(r"(Z|UTC|GMT|:00 ?\+00.*)$").any():
            return False
        return not (self._in_utc.instants(values).to_physical() % _A_DAY).cast(pl.Boolean).any()

    @property
    def _in_utc(self) -> "Calendar":
        return replace(self, zone="UTC", holds_dates=False)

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
        """Return the values as the zone's clocks show them."""
        return self.instants(values).dt.convert_time_zone(self.zone).dt.replace_time_zone(None)

    def from_the_clock(self, clock: pl.Series) -> pl.Series:
        """Return when the zone's clocks first show these dates or times, or else skip them."""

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
        """Read counts since 1970, Excel's days and digits such as 20260301. Others give null."""
        number = pl.first().cast(pl.Float64)
        exact = pl.first().cast(pl.Int64, strict=False) if values.dtype.is_integer() else number
        counts = (
            pl.when(number.is_between(least, 1000 * least, closed="left")).then(
                exact * int(scale) if scale >= 1 else exact // 1000
            )
            for least, scale in _EPOCH_UNITS
        )
        seconds = ((number - _EXCEL_1970) * 86_400).round()
        excel = pl.when(number.is_between(*_EXCEL_DAYS)).then(seconds * 10**6)
        time = pl.coalesce(*counts, excel.cast(pl.Int64, strict=False))
        times = (
            values.to_frame().select(time.cast(pl.Int64, strict=False).cast(INSTANT)).to_series()
        )
        for digits, form in {**_IN_DIGITS, 10: "%Y%m%d%H"}.items():
            years = number / 10.0 ** (digits - 4)
            is_inside = years.is_between(*((2000, 2100) if digits == 10 else (1900, 2200)))
            inside = values.to_frame().select(pl.when(is_inside).then(exact)).to_series()
            if inside.null_count() == len(inside):
                continue
            found = self._parsed(inside.cast(pl.Int64).cast(pl.String), [form])
            if digits in _IN_DIGITS:
                times = found.zip_with(inside.is_not_null(), times)
            elif not len(lost(inside, found)):
                refuse_any(
                    inside.drop_nulls(),
                    "may be a date and an hour, or seconds since 1970,",
                    "Say which with --date-format %Y%m%d%H or --date-format %s.",
                )
        return times

    def _from_text(self, text: pl.Series) -> pl.Series:
        if not self.date_format and (usual := self._in_form_of_first(text)) is not None:
            OFFSET.check(text.head(1), self.offset)
            return usual
        text = present(text)
        if self.date_format:
            times = self._parsed(text, [self.date_format])
            times = times.fill_null(self._parsed(_left(text, times), _ISO))
            refuse_any(lost(text, times), f"is not written as {self.date_format}", _WAY_OUT)
            return times
        OFFSET.check(text, self.offset)
        DATE_ORDER.check(text, self.date_order)
        tidy = text.str.replace(r"\s*(UTC|GMT)$", "Z")
        times = self._parsed(tidy, _ISO)
        if len(lost(text, times)):
            times = times.fill_null(self._in_other_forms(_left(tidy, times)))
        refuse_any(lost(text, times), "is not a time", _WAY_OUT)
        return times

    def _in_form_of_first(self, text: pl.Series) -> pl.Series | None:
        """Parse a column quickly if a program wrote it all in one ISO form, or else return None."""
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
        times = times.fill_null(self._parsed(_left(text, times), [*_forms(_PLAIN), *_MONTHS]))
        text = _left(text, times)
        if order := self.date_order or DATE_ORDER.shown_in(text, ""):
            return times.fill_null(self._parsed(text, _forms(_IN_ORDER[order.name])))
        by_day, by_month = (self._parsed(text, _forms(each)) for each in _IN_ORDER.values())
        refuse_any(
            text.filter(by_day.ne_missing(by_month)),
            "may have the day or the month first",
            "Say which with --date-format, as in %d/%m/%Y or %m/%d/%Y.",
        )
        return times.fill_null(by_day)

    def _parsed(self, text: pl.Series, forms: Iterable[str]) -> pl.Series:
        """Parse each value in the first form that fits it. A value that fits none is null."""
        times = pl.Series(dtype=INSTANT).extend_constant(None, len(text))
        for form in forms:
            if text.null_count() == len(text):
                break
            try:
                found = _to_datetime(text, form)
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
    """Return the values, and refuse times that no calendar can print."""
    dtype = values.dtype
    if dtype in (pl.Date, pl.Datetime):
        ticks: Any = values.cast(pl.Int32 if dtype == pl.Date else pl.Int64)
        a_day = 86_400 * _TICKS[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        if any(end // a_day not in _DAYS for end in (ticks.min() or 0, ticks.max() or 0)):
            raise ConversionError(
                "holds a time outside the years 1 to 9999. Leave it out with --where."
            )
    return values


def _to_datetime(text: pl.Series, form: str) -> pl.Series:
    if re.search("%-?[HIkl]", form) and "%M" not in form:  # Polars takes no hour without minutes
        text, form = text + " 00", f"{form} %M"
    elif re.fullmatch(r"[^%]*(%-?[YymbB][^%]*){2}", form):  # nor a month without its day
        text, form = text + " 01", f"{form} %d"
    return text.str.to_datetime(form, time_unit="us", strict=False)


def _forms(dates: Iterable[str]) -> list[str]:
    return [form for day in dates for form in (day, *(f"{day} {clock}" for clock in _CLOCKS))]


def _left(text: pl.Series, times: pl.Series) -> pl.Series:
    return blanked(text, times.is_not_null())


def _hours(local: pl.Series) -> pl.Series:
    """Take the minutes off the instant, so that an hour that comes twice stays two hours."""
    past_the_hour = local.dt.replace_time_zone(None).to_physical() % 3_600_000_000
    return (local.to_physical() - past_the_hour).cast(local.dtype)
