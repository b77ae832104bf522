"""Ids, in the one type in which those of a log and those of its labels can meet."""

import polars as pl

from fastevals.logs.strings import TEXT_TYPES, as_text, is_blank
from fastevals.logs.unfit import refuse_any, wrong_type

_EXACT_UP_TO = {"Float16": 2.0**11, "Float32": 2.0**24, "Float64": 2.0**53}


def id_type(ours: set[pl.DataType], theirs: set[pl.DataType]) -> pl.DataType:
    """Whole numbers if either side stores them so, and otherwise text."""
    sides = [{each for each in side if each != pl.Null} for side in (ours, theirs)]
    if any(side and all(each.is_numeric() for each in side) for side in sides):
        is_wide = any(each in (pl.UInt64, pl.Int128, pl.Decimal) for each in ours | theirs)
        return pl.Int128() if is_wide else pl.Int64()
    return pl.Binary() if ours | theirs == {pl.Binary()} else pl.String()


def to_id(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null for an empty id, and for text that can match no whole number."""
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


def is_empty(stored: pl.Series) -> pl.Series:
    is_text = stored.dtype.base_type() in TEXT_TYPES and stored.dtype != pl.Binary
    return is_blank(as_text(stored) if is_text else stored)
