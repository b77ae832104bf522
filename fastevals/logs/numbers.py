"""Numbers, from every type that stores them and every way of writing them."""

import re
from collections.abc import Sequence

import polars as pl

from fastevals.logs.conversion import lost, refuse_any, wrong_type
from fastevals.logs.strings import TEXT_TYPES, as_text, present

EXACT_INTEGERS = 2**53
NUMBER_LIKE = r"(?i)^[+-]?(\p{Sc}?[.,]?\d[\d.,]*(e[+-]?\d+|\s?[%\p{Sc}])?|inf(inity)?)$"
_WIDE_INTEGERS = (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128)
_SPACED = r"^[+-]?\d{1,3}([ \u00a0\u202f'\u2019]\d{3})+([.,]\d*)?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a thousand and more, or one and a bit
_WRITTEN_WITH = {
    ".": r"^[+-]?((\d*|[1-9]\d{0,2}(,\d{3})+)\.\d+([eE][+-]?\d+)?|[1-9]\d{0,2}(,\d{3})+)$",
    ",": r"^[+-]?((\d*|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+)$",
}
_TELLING = {mark: re.compile(f"(?m)^(?!{_EITHER}){form}") for mark, form in _WRITTEN_WITH.items()}


def to_number(values: pl.Series, decimal_mark: str | None) -> pl.Series:
    """Float64, but a narrower float stays as it is, as thresholds are rounded to its type."""
    dtype = values.dtype
    if dtype.is_float():
        return values
    if dtype.base_type() in TEXT_TYPES:
        return parse_numbers(as_text(values), decimal_mark)
    if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise wrong_type(dtype, "a number")
    numbers = values.cast(pl.Float64)
    if dtype in _WIDE_INTEGERS:
        _check_exact(values, numbers)
    return numbers


def parse_numbers(text: pl.Series, decimal_mark: str | None) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if decimal_mark != "." or len(lost(text, numbers)):
        text = present(text)
        plain = _plainly_written(_without_units(text), decimal_mark)
        plain = (plain + "e-2").zip_with(text.str.ends_with("%"), plain)
        numbers = plain.cast(pl.Float64, strict=False)
        refuse_any(lost(text, numbers), "is not a number", "Correct those values, or empty them.")
    _check_exact(text, numbers)
    return numbers


def decimal_mark_of(fields: Sequence[str]) -> str | None:
    """The one decimal mark that these fields show beyond doubt, if there is one."""
    lines = "\n".join(fields)
    marks = [mark for mark, form in _TELLING.items() if form.search(lines)]
    return marks[0] if len(marks) == 1 else None


def _without_units(text: pl.Series) -> pl.Series:
    """Without a sign of percent or currency. Accountants write ($5) for -5."""
    if not text.str.contains(r"[%\p{Sc}]").any():
        return text
    signs = text.str.extract(r"(\p{Sc})")
    others = text.filter(signs != (signs.drop_nulls().first() or ""))
    refuse_any(others, "has another currency than before", "Convert the amounts to one.")
    text = text.str.replace(r"^\((.*\p{Sc}.*)\)$", "-$1")
    return text.str.replace(r"^([+-]?)\p{Sc}\s?|(\d)\s?[%\p{Sc}]$", "${1}${2}")


def _plainly_written(text: pl.Series, decimal_mark: str | None) -> pl.Series:
    """With a point, and no separators of thousands. The column's own habit beats the file's."""
    text = text.str.replace("\u2212", "-", literal=True)
    if (spaced := text.str.contains(_SPACED)).any():
        text = text.str.replace_all(r"[^\d.,+-]", "").zip_with(spaced, text)
    doubtful = text.str.contains(_EITHER)
    fits = {mark: text.str.contains(form) for mark, form in _WRITTEN_WITH.items()}
    shown = [mark for mark in fits if (fits[mark] & ~doubtful).any()]
    mark = shown[0] if len(shown) == 1 else None if shown else decimal_mark
    if mark is None:
        refuse_any(
            text.filter(doubtful),
            "may have a decimal mark or a separator of thousands",
            "Save the numbers with a decimal point and no separators, or as Parquet.",
        )
    for each in [mark] if mark else fits:
        plain = text.str.replace_all("," if each == "." else ".", "", literal=True)
        text = plain.str.replace(",", ".", literal=True).zip_with(fits[each], text)
    return text


def _check_exact(stored: pl.Series, numbers: pl.Series) -> None:
    if (large := numbers.abs() >= EXACT_INTEGERS).any():
        whole = stored.filter(large).cast(pl.Int128, strict=False)
        refuse_any(
            whole.filter(whole.abs() > EXACT_INTEGERS),
            "is a whole number beyond 2^53, which a float would round,",
            "If it is no id, store it as a float.",
        )
