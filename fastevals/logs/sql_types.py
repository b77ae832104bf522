"""The types in which SQL sees a row's columns.

Text may hold numbers, times or truth values. Its values and the SQL's wording rank the kinds that
it may be, and the first that the SQL accepts is taken.
"""

import re

import polars as pl

from fastevals.logs.formats.table import Writing
from fastevals.logs.numbers import parse_numbers
from fastevals.logs.strings import TEXT_TYPES, as_text, present
from fastevals.logs.times import Calendar
from fastevals.logs.unfit import lost, refuse_any

KINDS: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "time": pl.Datetime("us"),
    "truth": pl.Boolean(),
}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_LOOKS = {
    "time": r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\w{1,3}[-/.]\d{4})",
    "number": r"^[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?$",
    "truth": f"(?i)^({'|'.join(_TRUTHS)})$",
}
_QUOTED_TRUTH = re.compile(f"(?i)'({'|'.join(_TRUTHS)})'")
_ORDERING = r"(<(?!>)=?|(?<!<)>=?|\+|\bbetween\b)"
_SAMPLE_ROWS = 200


def widened(values: pl.Series, calendar: Calendar, as_floats: bool) -> pl.Series:
    """The column in a type that neither overflows nor takes NaN for the greatest number."""
    dtype = values.dtype
    if dtype.base_type() in TEXT_TYPES:
        return as_text(values)
    if dtype in (pl.Datetime, pl.Date):
        return calendar.on_the_clock(values)
    if dtype.is_numeric() and as_floats:
        return values.cast(pl.Float64).fill_nan(None)
    if dtype.is_float():
        return values.fill_nan(None)
    if dtype.is_integer():
        return values.cast(pl.Int128 if dtype in (pl.UInt64, pl.Int128) else pl.Int64)
    return values


def likely_kinds(name: str, values: pl.Series, writing: Writing, sql: str) -> list[str]:
    """What the column may be, the likeliest first."""
    if values.dtype != pl.String:
        return ["stored"]
    sample = present(values.drop_nulls().head(_SAMPLE_ROWS)).drop_nulls()
    if sample.is_empty():
        return ["text", *KINDS] if "'" in sql else list(KINDS)
    looks = (
        kind for kind, look in _LOOKS.items() if 2 * sample.str.contains(look).sum() >= len(sample)
    )
    kind = next(looks, None)
    if kind is None or not writing.is_untyped:
        return ["text", kind or "number"]
    if kind == "number" and is_ordered(name, sql):
        # As text, 9 comes after 10. Codes of one width, such as 20260301, keep their order.
        return [kind, "text"] if sample.str.len_bytes().n_unique() == 1 else [kind]
    is_quoted = {"time": False, "number": "'" in sql, "truth": _QUOTED_TRUTH.search(sql)}[kind]
    return ["text", kind] if is_quoted else [kind, "text"]


def is_ordered(name: str, sql: str) -> bool:
    """Whether the column stands next to an operator that treats text and numbers differently."""
    column = rf'"?(?<!\w){re.escape(name)}(?!\w)"?'
    return bool(re.search(rf"(?i){column}\s*{_ORDERING}|{_ORDERING}\s*{column}", sql))


def seen_as(
    kind: str, values: pl.Series, writing: Writing, calendar: Calendar, as_floats: bool
) -> pl.Series:
    match kind:
        case "time":
            return calendar.on_the_clock(values)
        case "truth":
            words = present(values).str.to_lowercase()
            truths = words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
            refuse_any(lost(words, truths), "is not true or false", "Compare it with text.")
            return truths
        case "number":
            if not as_floats and not len(
                lost(values, whole := values.cast(pl.Int64, strict=False))
            ):
                return whole
            return parse_numbers(values, writing.decimal_mark).fill_nan(None)
    return values
