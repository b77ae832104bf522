"""Values that cannot serve in their role."""

import polars as pl

from fastevals.errors import InputError, counted, quoted


class ConversionError(InputError):
    """A value that cannot be converted. Whoever knows the file and column begins the sentence."""


def refuse_any(values: pl.Series, what: str, way_out: str) -> None:
    if len(values):
        example = "" if values[0] is None else f", such as {quoted(values[0])}"
        raise ConversionError(f"{what} in {counted(len(values))}{example}. {way_out}")


def wrong_type(dtype: pl.DataType, wanted: str) -> ConversionError:
    hint = "Name one of its fields, as in a.b" if dtype == pl.Struct else "Name another column"
    if dtype in (pl.Date, pl.Datetime) and wanted == "a number":
        hint += ", or slice it by :day, :week or :month"
    return ConversionError(f"is of the type {dtype}, which cannot be {wanted}. {hint}.")


def lost(before: pl.Series, after: pl.Series) -> pl.Series:
    """Return the values that a lenient conversion turned into nulls."""
    if before.null_count() == after.null_count():
        return before.clear()
    return before.filter(before.is_not_null() & after.is_null())
