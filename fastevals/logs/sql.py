"""SQL over one row, as --where and --profit take it.

Times, in columns and in quotes, are compared as the clocks of --timezone show them.
"""

import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice, product
from typing import Self

import polars as pl

from fastevals.errors import InputError, quoted
from fastevals.logs.columns import folded
from fastevals.logs.conversion import ConversionError
from fastevals.logs.files import FAILURES, cause_of
from fastevals.logs.formats.reader import Stored
from fastevals.logs.sql_types import Operand, Usage, Variable, operands_of
from fastevals.logs.times import Calendar
from fastevals.options import flag

_NAME, _TEXT = r'"[^"]*"', r"'((?:[^']|'')*)'"
_TIME = re.compile(rf"(?i){_NAME}|(?:\b(?:date|timestamp)\s*)?{_TEXT}")
_DATE_OF = re.compile(rf"(?i){_NAME}|{_TEXT}|\bdate\s*\(\s*(\w+|{_NAME})\s*\)")
_DECIMAL = re.compile(
    rf"(?i){_NAME}|{_TEXT}|(?:\bin\s*\(|\[)[-+\d\s.,]*[])]|(?<![\w.])(\d*\.\d+)(?![\w.])"
)
_CONSTANT = re.compile(rf"(?i){_NAME}|{_TEXT}|\bis\s+(?:not\s+)?\w+|\b(true|false|null)\b")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)")
_MOST_TRIALS = 300


@dataclass(frozen=True)
class Sql:
    text: str
    option: str
    calendar: Calendar
    expression: pl.Expr
    operands: Mapping[str, Operand] = field(default_factory=dict)  # once it is typed

    @classmethod
    def parse(cls, text: str, option: str, calendar: Calendar) -> Self:
        try:
            return cls(text, option, calendar, _expression(text))
        except FAILURES as error:
            raise InputError(
                f"{flag(option)} {quoted(text)} is not an SQL expression: {cause_of(error)}. "
                "Put text in 'single quotes', and an unusual column name in \"double quotes\"."
            ) from None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.expression.meta.root_names()))

    def check_constants(self, names: list[str]) -> None:
        """Refuse a bare `true` where the log has a column of that name."""
        words = {folded(found[2]) for found in _CONSTANT.finditer(self.text) if found[2]}
        for name in (name for name in names if folded(name) in words):
            raise self._refusal(
                f'may mean the column or the constant {name}. Write "{name}" for the column, and '
                f"x IS {name.upper()} for the constant."
            )

    def typed(self, variables: Mapping[str, Variable]) -> Self:
        """With one type for each column, whatever batch it is in. Polars judges what fits.

        Given only some of its columns, it is false where those rule a row out.
        """
        # Polars holds 0.7 as a decimal, which a Float32 of 0.7 is below, and compares with text.
        as_floats = list(self._spellings(variables, as_floats=True))
        is_narrow = any(each.dtype in (pl.Float32, pl.Float16) for each in variables.values())
        exact = as_floats if is_narrow else list(self._spellings(variables, as_floats=False))
        choices = [
            operands_of(variable, Usage(name, self.text, as_floats), self.calendar, self.is_formula)
            for name, variable in variables.items()
        ]
        problems = []
        for operands, at in islice(product(product(*choices), range(len(exact))), _MOST_TRIALS):
            typed = dict(zip(variables, operands, strict=True))
            blank = pl.DataFrame({name: each.blank for name, each in typed.items()})
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._check(as_floats[at], blank)
                return replace(self, expression=exact[at], operands=typed)
            except InputError as error:
                problems.append(error)
            except FAILURES as error:
                problem = f"cannot be worked out: {cause_of(error)}. Check the types."
                problems.append(self._refusal(problem))
        raise problems[0]

    @property
    def is_formula(self) -> bool:
        """Whether it gives a number, and not true or false."""
        return self.option != "where"

    def values(self, stored: Mapping[str, Stored], rows: int) -> pl.Series:
        columns = {}
        for name, operand in self.operands.items():
            try:
                columns[name] = operand.convert(*stored[name])
            except ConversionError as error:
                raise ConversionError(f"uses {name!r}, which {error}") from None
        result = pl.DataFrame(columns).select(value=self.expression).to_series()
        result = result if len(result) == rows else result.new_from_index(0, rows)
        if self.is_formula:
            return result.cast(pl.Float64)
        return result.cast(pl.Boolean).fill_null(False)

    def _check(self, expression: pl.Expr, blank: pl.DataFrame) -> None:
        schema, meta = blank.schema, expression.meta
        keeps_length = not meta.root_names() or meta.is_length_preserving(schema=schema)
        if not (meta.is_row_separable(schema=schema) and keeps_length):
            raise self._refusal(
                "looks at other rows, and may look only at its own. "
                "Work the figure out first, and write it as a number."
            )
        dtype = blank.select(expression).dtypes[0]
        if self.is_formula and not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise self._refusal("is not a number. Make it one.")
        if not self.is_formula and dtype not in (pl.Boolean, pl.Null):
            raise self._refusal("is not true or false. Compare it, as in x = 1.")

    def _spellings(self, known: Mapping[str, Variable], as_floats: bool) -> Iterator[pl.Expr]:
        """With its quoted times as times, and then as it stands."""
        # DATE(x) would guess the format from the first value of each batch.
        plain = _DATE_OF.sub(lambda m: f"CAST({m[2]} AS DATE)" if m[2] else m[0], self.text)
        for text in dict.fromkeys([_TIME.sub(self._timestamp, plain), plain]):
            if as_floats:
                text = _DECIMAL.sub(lambda m: f"{m[2]}e0" if m[2] else m[0], text)
            with suppress(pl.exceptions.PolarsError):  # a time cannot stand everywhere
                yield _implied(_expression(text), set(known))

    def _timestamp(self, found: re.Match[str]) -> str:
        try:
            moment = datetime.fromisoformat(found[1] if _ISO_TIME.match(found[1] or "") else "")
        except ValueError:
            return found[0]
        clock = pl.Series([moment])
        clock = self.calendar.on_the_clock(clock) if moment.tzinfo else clock
        if self.calendar.is_ambiguous(clock):
            raise InputError(
                f"The clocks of {self.calendar.zone} skip or repeat the hour of {found[0]}, and "
                "SQL cannot tell which moment is meant. Give that time as --since or --until."
            )
        return f"TIMESTAMP '{clock.dt.to_string().item()}'"

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{flag(self.option)} {quoted(self.text)} {problem}")


def _expression(text: str) -> pl.Expr:
    # In brackets, as a stray last word would otherwise pass for an alias.
    return pl.sql_expr(f"({text}\n)")


def _implied(condition: pl.Expr, known: set[str]) -> pl.Expr:
    """A condition on the known columns alone that holds wherever the given one does."""
    if known.issuperset(condition.meta.root_names()):
        return condition
    if len(inputs := condition.meta.pop()) == 2:
        right, left = inputs
        if condition.meta.eq(left & right):
            return _implied(left, known) & _implied(right, known)
        if condition.meta.eq(left | right):
            return _implied(left, known) | _implied(right, known)
    return pl.lit(True)


def sql_name(name: str) -> str:
    """A column's name as --where takes it."""
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: object) -> str:
    """A key or a number as --where takes it."""
    if isinstance(value, bool) or value is None:
        return "NULL" if value is None else str(value).upper()
    if isinstance(value, float) and not math.isfinite(value):
        return f"CAST('{value}' AS DOUBLE)"
    if isinstance(value, int | float | Decimal):
        return str(value)
    if isinstance(value, datetime):
        value = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    return "'" + str(value).replace("'", "''") + "'"


def sql_equals(name: str, key: object) -> str:
    """The condition that a column has this key, which may be missing."""
    key = None if isinstance(key, float) and math.isnan(key) else key
    return f"{sql_name(name)} {'IS' if isinstance(key, bool | None) else '='} {sql_value(key)}"
