"""Numbers, from every type that stores them and every way of writing them."""

import re
from collections.abc import Sequence

import polars as pl

from fastevals.read.conventions import Choice, Convention
from fastevals.read.conversion import lost, refuse_any, wrong_type
from fastevals.read.strings import TEXT_TYPES, as_text, present

EXACT_INTEGERS = 2**53
NUMBER_LIKE = r"(?i)^[+-]?(\p{Sc}?[.,]?\d[\d.,]*(e[+-]?\d+|\s?[%\p{Sc}])?|inf(inity)?)$"
_WIDE_INTEGERS = (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128)
_SPACED = r"^[+-]?\d{1,3}([ \u00a0\u202f'\u2019]\d{3})+([.,]\d*)?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a thousand and more, or one and a bit
POINT, COMMA = Choice("a decimal point"), Choice("a decimal comma")
_MARKS = {POINT.name: (".", ","), COMMA.name: (",", ".")}  # of decimals, and of thousands


def _telling(mark: str, separator: str) -> str:
    """Return the pattern of the numbers that can be read only with this decimal mark."""
    m, s, sign = re.escape(mark), re.escape(separator), r"^[(+\u2212-]?[$€£¥₹]?\s?-?"
    forms = (
        rf"[1-9]\d{{0,2}}({s}\d{{3}})+({m}\d+|{s}\d{{3}})",
        rf"(0?|\d{{4,}}|\d{{1,3}}([ \u00a0\u202f'\u2019]\d{{3}})+){m}\d+",
        rf"\d+{m}(\d{{1,2}}|\d{{4,}}|\d+[eE][+-]?\d+)",
    )
    return rf"{sign}({'|'.join(forms)})\s?[%$€£¥₹]?\)?$"


DECIMAL_MARK = Convention(
    {name: _telling(*marks) for name, marks in _MARKS.items()},
    "Save all of them with the same decimal mark, or as Parquet.",
)


def to_number(values: pl.Series, decimal_mark: Choice | None = POINT) -> pl.Series:
    """Return Float64. A narrower float stays as it is, as thresholds are rounded to its type."""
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


def parse_numbers(text: pl.Series, decimal_mark: Choice | None) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if not decimal_mark or decimal_mark.name != POINT.name or len(lost(text, numbers)):
        text = present(text)
        # A mark with no example is only the files' habit, which the column's own values beat.
        DECIMAL_MARK.check(text, decimal_mark if decimal_mark and decimal_mark.example else None)
        decimal_mark = DECIMAL_MARK.shown_in(text, "") or decimal_mark
        plain = _plainly_written(_without_units(text), decimal_mark)
        plain = (plain + "e-2").zip_with(text.str.ends_with("%"), plain)
        numbers = plain.cast(pl.Float64, strict=False)
        refuse_any(lost(text, numbers), "is not a number", "Correct those values, or empty them.")
    _check_exact(text, numbers)
    return numbers


def decimal_mark_of(fields: Sequence[str]) -> Choice | None:
    """Return the one decimal mark that these fields show beyond doubt, if there is one."""
    lines, patterns = "\n".join(fields), DECIMAL_MARK.patterns.items()
    marks = [name for name, pattern in patterns if re.search(pattern, lines, re.MULTILINE)]
    return Choice(marks[0]) if len(marks) == 1 else None


def _without_units(text: pl.Series) -> pl.Series:
    """Strip a sign of percent or currency. Accountants write ($5) for -5."""
    if not text.str.contains(r"[%\p{Sc}]").any():
        return text
    signs = text.str.extract(r"(\p{Sc})")
    others = text.filter(signs != (signs.drop_nulls().first() or ""))
    refuse_any(others, "has another currency than before", "Convert the amounts to one.")
    text = text.str.replace(r"^\((.*\p{Sc}.*)\)$", "-$1")
    return text.str.replace(r"^([+-]?)\p{Sc}\s?|(\d)\s?[%\p{Sc}]$", "${1}${2}")


def _plainly_written(text: pl.Series, decimal_mark: Choice | None) -> pl.Series:
    """Return the numbers with a decimal point and no separators of thousands."""
    text = text.str.replace("\u2212", "-", literal=True)
    if (spaced := text.str.contains(_SPACED)).any():
        text = text.str.replace_all(r"[^\d.,+-]", "").zip_with(spaced, text)
    if decimal_mark is None:
        refuse_any(
            text.filter(text.str.contains(_EITHER)),
            "may have a decimal mark or a separator of thousands",
            "Save the numbers with a decimal point and no separators, or as Parquet.",
        )
    mark, separator = _MARKS[(decimal_mark or POINT).name]
    is_grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{separator}]\d{{3}})+([{mark}]|$)")
    text = text.str.replace_all(separator, "", literal=True).zip_with(is_grouped, text)
    return text.str.replace(mark, ".", literal=True)


def _check_exact(stored: pl.Series, numbers: pl.Series) -> None:
    if (large := numbers.abs() >= EXACT_INTEGERS).any():
        whole = stored.filter(large).cast(pl.Int128, strict=False)
        refuse_any(
            whole.filter(whole.abs() > EXACT_INTEGERS),
            "is a whole number beyond 2^53, which a float would round,",
            "If it is no id, store it as a float.",
        )
