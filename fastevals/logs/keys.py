"""Keys: one type for a column across all files, and the order hidden in keys that are text."""

from collections.abc import Iterable

import polars as pl

from fastevals.logs.strings import CODED, TEXT_TYPES, as_text
from fastevals.logs.times import Calendar
from fastevals.logs.unfit import Unfit, lost, wrong_type


def common_type(stored: Iterable[pl.DataType]) -> pl.DataType:
    """The narrowest type that holds every file's values, whatever the order of the files."""
    dtypes = {
        pl.String() if each.base_type() in TEXT_TYPES else each
        for each in stored
        if each != pl.Null
    }
    if len(dtypes) == 1:
        return dtypes.pop()
    if dtypes and all(each in (pl.Date, pl.Datetime) for each in dtypes):
        zones = {each.time_zone for each in dtypes if isinstance(each, pl.Datetime)}
        return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    if dtypes and all(each.is_numeric() or each == pl.Boolean for each in dtypes):
        if any(each.is_float() for each in dtypes):
            return pl.Float64()
        empties = [pl.DataFrame(schema={"key": each}) for each in sorted(dtypes, key=str)]
        return pl.concat(empties, how="vertical_relaxed").dtypes[0]
    return pl.String()


def to_key(values: pl.Series, dtype: pl.DataType, calendar: Calendar) -> pl.Series:
    stored = values.dtype
    if stored.is_nested() or stored == pl.Object:
        raise wrong_type(stored, "a key")
    if stored == dtype or (stored == CODED and dtype == pl.String):
        return values
    if dtype == pl.String:
        return as_text(values)
    if isinstance(dtype, pl.Datetime):
        instants = calendar.instants(values).dt.cast_time_unit(dtype.time_unit)
        if dtype.time_zone:
            return instants.dt.convert_time_zone(dtype.time_zone)
        return instants.dt.replace_time_zone(None)
    if stored.is_float():  # by way of its digits, so that 0.1 stays 0.1 in a wider float
        values = values.cast(pl.String)
    return values.cast(dtype)


def typed(text: pl.Series, calendar: Calendar) -> pl.Series:
    """Text keys as the numbers or times that they all are, or else as they stand."""
    trimmed = text.str.strip_chars()
    for dtype in (pl.Int64, pl.Float64):
        if not len(lost(text, numbers := trimmed.cast(dtype, strict=False))):
            return numbers
    try:
        times = calendar.instants(text)
    except Unfit:
        return text
    return text if len(lost(text, times)) else times.alias(text.name)
