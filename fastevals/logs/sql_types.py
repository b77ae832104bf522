"""The one type in which SQL sees a column, in every batch of a log.

Text may hold numbers, times or truth values. Polars says which of those the SQL accepts. If that
leaves several, the log's values are read until only one fits them all. Polars' own inference
cannot choose, as it looks at one file at a time and reads 007 as 7 whatever the SQL says.
"""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fastevals.logs.conversion import lost, refuse_any
from fastevals.logs.files import FAILURES
from fastevals.logs.formats.reader import ParseOptions
from fastevals.logs.keys import to_key
from fastevals.logs.numbers import NUMBER_LIKE, parse_numbers
from fastevals.logs.strings import present
from fastevals.logs.times import Calendar

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_LOOKS = {
    "time": r"^(\d{4}[-/.]\d\d?[-/.]\d|(\d\d?[-/. ]\w{1,9}|\pL{3,9} \d\d?,?)[-/. ]\d{4})",
    "number": NUMBER_LIKE,
    "truth": f"(?i)^({'|'.join(_TRUTHS)})$",
}
_DTYPES: dict[str, pl.DataType] = {
    "time": pl.Datetime(),
    "number": pl.Float64(),
    "truth": pl.Boolean(),
    "text": pl.String(),
}
_ORDERING = r"(<(?!>)=?|(?<!<)>=?|\+|\bbetween\b)"


@dataclass(frozen=True)
class Variable:
    """A column of the whole log."""

    dtype: pl.DataType  # that holds every file's values
    is_untyped: bool
    batches: Callable[[], Iterable[pl.Series]]
    has_bytes: bool = False


@dataclass(frozen=True)
class Usage:
    """How some SQL uses a column."""

    name: str
    text: str
    spellings: list[pl.Expr]

    @cached_property
    def is_ordered(self) -> bool:
        """Whether it stands next to an operator that treats text and numbers differently."""
        column = rf'"?(?<!\w){re.escape(self.name)}(?!\w)"?'
        return bool(re.search(rf"(?i){column}\s*{_ORDERING}|{_ORDERING}\s*{column}", self.text))

    @cached_property
    def is_beside_text(self) -> bool:
        leaves = (leaf for term in self._terms(self.spellings[0]) for leaf in _leaves(term))
        return any(_literal_type(leaf) == pl.String for leaf in leaves)

    @cached_property
    def is_beside_time(self) -> bool:
        pairs = (term.meta.pop() for term in self._terms(self.spellings[0]))
        return any(
            any(each.meta.is_column() for each in pair)
            and any(_literal_type(each) == pl.Datetime for each in pair)
            for pair in pairs
        )

    def accepts(self, kind: str) -> bool:
        """With its other columns as nulls of no type."""
        for spelling in self.spellings:
            blank = dict.fromkeys(spelling.meta.root_names(), pl.Series([None]))
            blank[self.name] = pl.Series([None], dtype=_DTYPES[kind])
            with suppress(*FAILURES), warnings.catch_warnings(action="ignore"):
                for term in self._terms(spelling):
                    pl.DataFrame(blank).select(term)
                return True
        return False

    def _terms(self, expression: pl.Expr) -> Iterator[pl.Expr]:
        """What AND, OR and NOT join, where it holds the column."""
        inputs = expression.meta.pop()[::-1]
        joined = [~inputs[0], inputs[0] & inputs[-1], inputs[0] | inputs[-1]] if inputs else []
        if any(map(expression.meta.eq, joined)):
            yield from (term for each in inputs for term in self._terms(each))
        elif self.name in expression.meta.root_names():
            yield expression


@dataclass(frozen=True)
class Operand:
    """One way to give a column to SQL."""

    dtype: pl.DataType
    kind: str | None  # None: as it is stored
    calendar: Calendar
    as_floats: bool
    # As text, 9 comes after 10. So ordered text may hold only numbers of these widths, those of
    # the SQL's quoted numbers.
    widths: tuple[int, ...] | None = None

    @property
    def blank(self) -> pl.Series:
        return self.convert(pl.Series([None], dtype=self.dtype), ParseOptions())

    def fits(self, text: pl.Series) -> pl.Series:
        if self.kind != "text":
            return text.str.contains(_LOOKS[self.kind or ""])
        if self.widths is None:
            return text.is_not_null()
        odd = text.str.contains(_LOOKS["number"]) & ~text.str.len_bytes().is_in(self.widths)
        return ~(odd if self.widths else odd | text.str.contains(_LOOKS["time"]))

    def convert(self, values: pl.Series, parsing: ParseOptions) -> pl.Series:
        """In a type that neither overflows nor takes NaN for the greatest number."""
        if values.dtype != self.dtype and not self.dtype.is_nested():
            values = to_key(values, self.dtype, self.calendar)
        if self.kind == "time" or self.dtype in (pl.Datetime, pl.Date):
            return self.calendar.on_the_clock(values)
        if self.kind == "truth":
            words = present(values).str.to_lowercase()
            values = words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
            refuse_any(lost(words, values), "is not true or false", "Compare it with text.")
        elif self.kind == "number":
            whole = values.cast(pl.Int64, strict=False)
            is_whole = not self.as_floats and not len(lost(values, whole))
            values = whole if is_whole else parse_numbers(values, parsing.decimal_mark)
        elif self.kind == "text" and self.widths is not None:
            problem, way_out = "would be ordered as text", "Compare numbers without quotes."
            refuse_any(values.filter(~self.fits(present(values))), problem, way_out)
        if values.dtype.is_numeric() and self.as_floats:
            values = values.cast(pl.Float64)
        if values.dtype.is_integer():
            return values.cast(pl.Int128 if values.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
        return values.fill_nan(None) if values.dtype.is_float() else values


def operands_of(
    variable: Variable, usage: Usage, calendar: Calendar, as_floats: bool
) -> list[Operand]:
    """The ways in which the column may be seen, the likeliest first."""
    if variable.dtype != pl.String:
        is_epoch = variable.dtype.is_numeric() and usage.is_beside_time
        return [Operand(variable.dtype, "time" if is_epoch else None, calendar, as_floats)]
    kinds = ["time", "text"] if usage.is_beside_time else list(_DTYPES)
    if usage.is_beside_time and variable.is_untyped and (usage.is_ordered or calendar.date_format):
        kinds = ["time"]
    kinds = list(filter(usage.accepts, kinds)) or kinds
    if not variable.is_untyped or (usage.is_beside_text and not usage.is_ordered):
        kinds.sort(key=lambda kind: kind != "text")
    widths = tuple(map(len, re.findall(r"'([\d.]+)'", usage.text)))
    has_other_order = widths or "number" in kinds or "time" in kinds
    is_guarded = variable.is_untyped and usage.is_ordered and has_other_order
    operands = [
        Operand(pl.String(), kind, calendar, as_floats, widths if is_guarded else None)
        for kind in kinds
    ]
    batches = iter(variable.batches())
    while operands[1:] and operands[0].kind != "text":
        if (batch := next(batches, None)) is None:
            break
        text = present(batch.unique()).drop_nulls()
        misfits = [(~each.fits(text)).sum() for each in operands]
        fitting = [each for each, count in zip(operands, misfits, strict=True) if not count]
        # If none fits, converting to the nearest names the values at fault.
        operands = fitting or [operands[misfits.index(min(misfits))]]
    return operands


def _leaves(expression: pl.Expr) -> list[pl.Expr]:
    return [leaf for each in expression.meta.pop() for leaf in _leaves(each)] or [expression]


def _literal_type(expression: pl.Expr) -> pl.DataType | None:
    """Of a constant, or of the items of a list of them."""
    if not expression.meta.is_literal(allow_aliasing=True):
        return None
    dtype = pl.select(expression).dtypes[0]
    return getattr(dtype, "inner", dtype)
