"""When two labels are the same class, and columns of them."""

import math
import re
from collections.abc import Callable, Collection
from decimal import Decimal

import polars as pl

from fastevals.read.conversion import wrong_type
from fastevals.read.formats.reader import ParseOptions
from fastevals.read.numbers import COMMA
from fastevals.read.strings import MISSING, TEXT_TYPES, TRUTHS, as_text

POSITIVE, NEGATIVE = "1", "0"
# What --listed and --unlisted give a row, whatever the classes are called.
LISTED, UNLISTED = "\0listed", "\0unlisted"
# As NumPy and R write it. A code such as 1e5 has no sign.
_EXPONENT = re.compile(r"[+-]?\d(\.\d+)?[eE][+-]\d\d")
_WHOLE = re.compile(r"\+?(0|-?[1-9]\d*)(\.0*)?")
_COMMA_NUMBER = r"^\s*[+-]?\d+,\d+\s*$"
_MARKER = rf"^\s*({'|'.join(map(re.escape, MISSING))})\s*$"


def spelling(value: object) -> str | None:
    """Return a label of any type as trimmed text, with 1.0 as 1. None when it is missing."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    text = str(value).strip()
    if _EXPONENT.fullmatch(text):
        if abs(number := float(text)) >= 2**53:
            return text
        return str(int(number)) if number.is_integer() else repr(number)
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text or None


def class_of(value: object) -> str | None:
    """Return the class that a label stands for: its spelling, with true and yes as 1, and so on."""
    text = spelling(value)
    return text and TRUTHS.get(text.lower(), text)


def spellings(values: pl.Series) -> pl.Series:
    return _mapped(values, spelling)


def meanings(values: pl.Series) -> pl.Series:
    return _mapped(values, class_of)


def _mapped(values: pl.Series, text_of: Callable[[object], str | None]) -> pl.Series:
    if not len(distinct := values.unique().drop_nulls()):
        return values.cast(pl.String)
    texts = pl.Series(map(text_of, distinct), dtype=pl.String)
    return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def to_class(
    values: pl.Series, parsing: ParseOptions, declared: Collection[str]
) -> tuple[pl.Series, list[str]]:
    """Return the classes, and the words that were read as missing.

    A `declared` class is never read as missing.
    """
    dtype = values.dtype
    if dtype == pl.Null or dtype == pl.Binary or dtype == pl.Date:
        return as_text(values), []
    if not (dtype.is_numeric() or dtype == pl.Boolean or dtype.base_type() in TEXT_TYPES):
        raise wrong_type(dtype, "a class")
    if not parsing.is_untyped or dtype != pl.String:
        return values, []

    distinct = values.unique()
    markers = distinct.filter(distinct.str.contains(_MARKER))
    missing = sorted(word for word in markers if word.strip() not in declared)
    if missing:
        values = values.replace(missing, None)
    if parsing.decimal_mark == COMMA and (found := distinct.str.contains(_COMMA_NUMBER)).any():
        commas = distinct.filter(found)
        values = values.replace(commas, commas.str.replace(",", "."))
    return values, missing
