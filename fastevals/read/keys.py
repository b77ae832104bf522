"""Keys and ids, each in one type across all files, and the order hidden in keys that are text."""

from collections.abc import Iterable

import polars as pl

from fastevals.read.column_types import ColumnType
from fastevals.read.conversion import ConversionError, lost, refuse_any, wrong_type
from fastevals.read.strings import CODED, TEXT_TYPES, as_text
from fastevals.read.times import Calendar

WHOLE_KEY = r"^-?\d+(\.0)?$"
_EXACT_UP_TO = {"Float16": 2.0**11, "Float32": 2.0**24, "Float64": 2.0**53}


def common_type(stored: Iterable[pl.DataType]) -> pl.DataType:
    """Return the narrowest type that holds every file's values, whatever the order of the files."""
    dtypes = {
        pl.String() if each.base_type() in (*TEXT_TYPES, pl.Extension) else each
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


def to_key(values: pl.Series, type: ColumnType) -> pl.Series:
    stored, dtype, calendar = values.dtype, type.dtype, type.calendar
    if type.strips_zero:
        return as_text(values).str.strip_suffix(".0")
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


def interval_starts(text: pl.Series) -> pl.Series | None:
    """Return the lower ends, if every key is an interval such as [10, 100)."""
    if not (text.head(2).str.contains(", ", literal=True)).any():
        return None
    starts = text.str.extract(r"^[\[(]([^,]+), [^,]+[\])]$").cast(pl.Float64, strict=False)
    return None if len(lost(text, starts)) else starts


def typed(text: pl.Series, calendar: Calendar) -> pl.Series:
    """Return text keys as the numbers or times that they all are, or else as they stand."""
    trimmed = text.str.strip_chars()
    for dtype in (pl.Int64, pl.Float64):
        if not len(lost(text, numbers := trimmed.cast(dtype, strict=False))):
            return numbers
    try:
        times = calendar.instants(text)
    except ConversionError:
        return text
    return text if len(lost(text, times)) else times.alias(text.name)


def id_type(ours: set[pl.DataType], theirs: set[pl.DataType]) -> pl.DataType:
    """Return the type in which to read ids that are stored as `ours`, to match `theirs`."""
    if (stored := ours - {pl.Null()}) and all(each.is_numeric() for each in stored):
        is_wide = any(each in (pl.UInt64, pl.Int128, pl.Decimal) for each in ours | theirs)
        return pl.Int128() if is_wide else pl.Int64()
    return pl.Binary() if ours | theirs == {pl.Binary()} else pl.String()


def to_id(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Convert ids. An empty one becomes null, and so does text where numbers are wanted."""
    stored = values.dtype
    if stored.is_float() or stored.is_decimal():
        numbers = values.cast(pl.Float64).fill_nan(None)
        inexact = (numbers % 1 != 0) | (numbers.abs() >= _EXACT_UP_TO.get(str(stored), 1e39))
        refuse_any(values.filter(inexact), "is not an exact whole number", "Store ids as text.")
        return values.cast(pl.Int128, strict=False).cast(dtype)
    if stored.is_integer() or stored == pl.Null or stored == dtype == pl.Binary:
        return values.cast(dtype)
    if stored.base_type() not in TEXT_TYPES:
        raise wrong_type(stored, "an id")
    text = as_text(values)
    if dtype != pl.String and not (whole := text.cast(dtype, strict=False)).has_nulls():
        return whole
    text = text.str.strip_chars()
    if text.str.ends_with(".0").any():  # pandas writes whole numbers so once one is missing
        text = text.str.replace(r"^(\d+)\.0$", "${1}")
    if dtype != pl.String:
        return text.cast(dtype, strict=False)
    return text.replace("", None) if (text == "").any() else text
