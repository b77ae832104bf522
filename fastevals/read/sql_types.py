"""The one type in which SQL sees a column, in every batch of a log.

Text may hold numbers, times or truth values. The literals beside the column, and the operations
that Polars accepts, say which. If that leaves several, the log's values decide. Polars' own
inference cannot, as it looks at one file at a time and reads 007 as 7 whatever the SQL says.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from fastevals.read.column_types import LOOKS, ColumnType, Kind, WholeColumn, to_truth
from fastevals.read.conversion import lost, refuse_any
from fastevals.read.files import FAILURES
from fastevals.read.keys import to_key
from fastevals.read.strings import present
from fastevals.read.times import Calendar

_DTYPES: dict[Kind, pl.DataType] = {
    "time": pl.Datetime(),
    "number": pl.Float64(),
    "truth": pl.Boolean(),
    "text": pl.String(),
}
_ORDERING = r"(<(?!>)=?|(?<!<)>=?|\+|\bbetween\b)"


@dataclass(frozen=True)
class Operand:
    """A column as some SQL sees it."""

    type: ColumnType
    kind: Kind | None  # None: as it is stored
    as_floats: bool
    # As text, 9 comes after 10. So ordered text may hold only numbers of these widths, those of
    # the SQL's quoted numbers.
    widths: tuple[int, ...] | None = None

    @property
    def blank(self) -> pl.Series:
        return self.convert(pl.Series([None], dtype=self.type.dtype))

    def convert(self, values: pl.Series) -> pl.Series:
        """Return the values in a type that neither overflows nor takes NaN for the greatest."""
        dtype = self.type.dtype
        if values.dtype != dtype and not dtype.is_nested():
            values = to_key(values, self.type)
        if self.kind == "time":
            return self.type.calendar.on_the_clock(values)
        if self.kind == "truth":
            return to_truth(values)
        if self.kind == "number":
            whole = values.cast(pl.Int64, strict=False)
            is_whole = not self.as_floats and not len(lost(values, whole))
            values = whole if is_whole else self.type.numbers(values)
        elif self.widths is not None:
            misfits = _misfits("text", present(values).drop_nulls(), self.widths)
            refuse_any(misfits, "would be ordered as text", "Compare numbers without quotes.")
        has_decimals = isinstance(dtype, pl.Decimal) and dtype.scale > 0
        if values.dtype.is_numeric() and (self.as_floats or has_decimals):
            values = values.cast(pl.Float64)
        if values.dtype.is_integer():
            return values.cast(pl.Int128 if values.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
        return values.fill_nan(None) if values.dtype.is_float() else values


def operand_of(
    name: str,
    column: WholeColumn,
    text: str,
    readings: list[pl.Expr],
    calendar: Calendar,
    as_floats: bool,
) -> Operand:
    """Settle a column's type. `readings` are the SQL with quoted times as times, and as text."""
    terms = [[t for t in terms_of(each) if name in t.meta.root_names()] for each in readings]
    literals = [dtype for term in terms[0] for dtype in _literal_types(term)]
    is_beside_time = any(map(_compares_with_time, terms[0]))
    if column.dtype != pl.String:
        if column.dtype in (pl.Date, pl.Datetime) or (column.dtype.is_numeric() and is_beside_time):
            return Operand(column.of_times(calendar), "time", as_floats)
        return Operand(ColumnType(column.dtype, calendar), None, as_floats)

    spelled = rf'"?(?<!\w){re.escape(name)}(?!\w)"?'
    is_ordered = re.search(rf"(?i){spelled}\s*{_ORDERING}|{_ORDERING}\s*{spelled}", text)
    kinds: list[Kind] = ["time", "text"] if is_beside_time else list(_DTYPES)
    if is_beside_time and column.is_untyped and (is_ordered or calendar.date_format):
        kinds = ["time"]
    blanks = {kind: {name: pl.Series([None], dtype=_DTYPES[kind])} for kind in kinds}
    kinds = [
        kind
        for kind in kinds
        if all(any(accepts(t, blanks[kind]) for t in each) for each in zip(*terms, strict=True))
    ] or kinds
    widths = None
    if column.is_untyped and is_ordered:
        widths = tuple(map(len, re.findall(r"'([\d.]+)'", text)))
        widths = widths if widths or {"number", "time"} & {*kinds} else None
    prefers_text = not column.is_untyped or (pl.String in literals and not is_ordered)
    kind = "text" if prefers_text and "text" in kinds else _kind_of_values(column, kinds, widths)
    if kind == "text":
        return Operand(ColumnType(column.dtype, calendar), kind, as_floats, widths)
    settled = column.of_times(calendar) if kind == "time" else column.of_numbers(calendar)
    return Operand(settled, kind, as_floats)


def _kind_of_values(column: WholeColumn, kinds: list[Kind], widths: tuple[int, ...] | None) -> Kind:
    """Read the column until only one kind fits all its values, or else return the first."""
    for batch in column.texts() if kinds[1:] else ():
        text = present(batch.unique()).drop_nulls()
        misfits = {kind: len(_misfits(kind, text, widths)) for kind in kinds}
        # If none fits, converting to the nearest names the values at fault.
        kinds = [kind for kind in kinds if not misfits[kind]] or [
            min(kinds, key=misfits.__getitem__)
        ]
        if not kinds[1:]:
            break
    return kinds[0]


def _misfits(kind: Kind, text: pl.Series, widths: tuple[int, ...] | None) -> pl.Series:
    if kind != "text":
        return text.filter(~text.str.contains(LOOKS[kind]))
    if widths is None:
        return text.clear()
    odd = text.str.contains(LOOKS["number"]) & ~text.str.len_bytes().is_in(widths)
    return text.filter(odd if widths else odd | text.str.contains(LOOKS["time"]))


def accepts(term: pl.Expr, blanks: Mapping[str, pl.Series]) -> bool:
    """Tell whether Polars can work out a term on these columns, and any others as nulls."""
    columns = {name: blanks.get(name, pl.Series([None])) for name in term.meta.root_names()}
    with suppress(*FAILURES), warnings.catch_warnings(action="ignore"):
        pl.DataFrame(columns).select(term)
        return True
    return False


def connective_of(condition: pl.Expr) -> tuple[str, list[pl.Expr]]:
    """Return the name of the outermost AND, OR or NOT as a method of Polars, and what it joins."""
    inputs = condition.meta.pop()[::-1]
    for name in {1: ["__invert__"], 2: ["__and__", "__or__"]}.get(len(inputs), []):
        if condition.meta.eq(getattr(pl.Expr, name)(*inputs)):
            return name, inputs
    return "", []


def terms_of(condition: pl.Expr) -> Iterator[pl.Expr]:
    """Yield the comparisons that AND, OR and NOT join."""
    _, inputs = connective_of(condition)
    yield from (term for each in inputs for term in terms_of(each)) if inputs else [condition]


def _compares_with_time(term: pl.Expr) -> bool:
    sides = term.meta.pop()
    has_time = any(pl.Datetime in _literal_types(each) for each in sides if not each.meta.pop())
    return has_time and any(each.meta.is_column() for each in sides)


def _literal_types(expression: pl.Expr) -> list[pl.DataType]:
    """Return the types of its constants. A list counts as its items."""
    if not expression.meta.is_literal(allow_aliasing=True):
        return [dtype for each in expression.meta.pop() for dtype in _literal_types(each)]
    dtype = pl.select(expression).dtypes[0]
    return [getattr(dtype, "inner", dtype)]
