"""Columns of classes, left in their stored type unless they are text that needs care."""

import re
from collections.abc import Collection

import polars as pl

from fastevals.logs.formats.table import Writing
from fastevals.logs.strings import MISSING, TEXT_TYPES, as_text
from fastevals.logs.unfit import wrong_type

_COMMA_NUMBER = r"^\s*[+-]?\d+,\d+\s*$"
_MARKER = rf"^\s*({'|'.join(map(re.escape, MISSING))})\s*$"


def to_class(
    values: pl.Series, writing: Writing, declared: Collection[str]
) -> tuple[pl.Series, list[str]]:
    """The classes, and the words that were taken to mean none. A `declared` class never is."""
    dtype = values.dtype
    if dtype == pl.Null or dtype == pl.Binary or dtype == pl.Date:
        return as_text(values), []
    if not (dtype.is_numeric() or dtype == pl.Boolean or dtype.base_type() in TEXT_TYPES):
        raise wrong_type(dtype, "a class")
    if not writing.is_untyped or dtype != pl.String:
        return values, []

    distinct = values.unique()
    markers = distinct.filter(distinct.str.contains(_MARKER))
    missing = sorted(word for word in markers if word.strip() not in declared)
    if missing:
        values = values.replace(missing, None)
    if writing.decimal_mark == "," and (found := distinct.str.contains(_COMMA_NUMBER)).any():
        commas = distinct.filter(found)
        values = values.replace(commas, commas.str.replace(",", "."))
    return values, missing
