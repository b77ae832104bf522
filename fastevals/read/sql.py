"""SQL over one row, as --where and --profit take it.

Times, in columns and in quotes, are compared as the clocks of --timezone show them.
"""

import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Self

import polars as pl

from fastevals.errors import InputError, quoted
from fastevals.options import flag
from fastevals.read.column_types import WholeColumn
from fastevals.read.columns import folded
from fastevals.read.conversion import ConversionError
from fastevals.read.files import FAILURES, cause_of
from fastevals.read.formats.reader import Stored
from fastevals.read.sql_types import Operand, accepts, connective_of, operand_of
from fastevals.read.times import Calendar

# The tokens that Polars would misread. Names and lists are matched only to be stepped over.
_TOKEN = re.compile(
    r"""(?ix) "[^"]*" | (?:\bin\s*\(|\[) [-+\d\s.,]* [])] | \bis\s+(?:not\s+)?\w+
    | (?:\b(?:date|timestamp)\s*)? '(?P<text>(?:[^']|'')*)'
    | \bdate\s*\(\s* (?P<date_of>\w+|"[^"]*") \s*\)
    | (?<![\w.]) (?P<decimal>\d*\.\d+) (?![\w.])
    | \b(?P<constant>true|false|null)\b"""
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)")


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
        words = {folded(token["constant"] or "") for token in _TOKEN.finditer(self.text)} - {""}
        for name in (name for name in names if folded(name) in words):
            raise self._refusal(
                f'may mean the column or the constant {name}. Write "{name}" for the column, and '
                f"x IS {name.upper()} for the constant."
            )

    def typed(self, columns: Mapping[str, WholeColumn]) -> Self:
        """Return the SQL with one type for each column, whatever batch it is in.

        Given only some of its columns, it is false where those rule a row out.
        """
        readings = [self._reading(with_times=False)]
        with suppress(pl.exceptions.PolarsError):  # a time cannot stand everywhere
            readings.insert(0, self._reading(with_times=True))
        readings = [_implied(each, set(columns)) for each in readings]
        operands = {
            name: operand_of(name, column, self.text, readings, self.calendar, self.is_formula)
            for name, column in columns.items()
        }
        blanks = {name: each.blank for name, each in operands.items()}
        expression = _fitting(readings, blanks)
        try:
            with warnings.catch_warnings(action="ignore"):
                self._check(expression, pl.DataFrame(blanks))
        except InputError:
            raise
        except FAILURES as error:
            problem = f"cannot be worked out: {cause_of(error)}. Check the types."
            raise self._refusal(problem) from None
        return replace(self, expression=expression, operands=operands)

    @property
    def is_formula(self) -> bool:
        """Whether it gives a number, and not true or false."""
        return self.option not in ("where", "blocked")

    def values(self, stored: Mapping[str, Stored], rows: int) -> pl.Series:
        columns = {}
        for name, operand in self.operands.items():
            try:
                columns[name] = operand.convert(stored[name][0])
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

    def _reading(self, with_times: bool) -> pl.Expr:
        def respelled(token: re.Match[str]) -> str:
            if token["decimal"]:  # or else 1/3.0 would have six decimals
                return f"{token[0]}e0"
            if token["date_of"]:  # DATE(x) would guess the format anew in each batch
                return f"CAST({token['date_of']} AS DATE)"
            is_time = with_times and _ISO_TIME.match(token["text"] or "")
            return self._timestamp(token) if is_time else token[0]

        return _expression(_TOKEN.sub(respelled, self.text))

    def _timestamp(self, found: re.Match[str]) -> str:
        try:
            moment = datetime.fromisoformat(found["text"])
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


def _fitting(readings: list[pl.Expr], blanks: Mapping[str, pl.Series]) -> pl.Expr:
    """Take each comparison from the first of the readings that suits its columns' types."""
    (name, _), inputs = connective_of(readings[0]), [connective_of(each)[1] for each in readings]
    if not name:
        return next((each for each in readings if accepts(each, blanks)), readings[0])
    parts = (_fitting(list(each), blanks) for each in zip(*inputs, strict=True))
    joined: pl.Expr = getattr(pl.Expr, name)(*parts)
    return joined


def _implied(condition: pl.Expr, known: set[str]) -> pl.Expr:
    """Return a condition on the known columns alone that holds wherever the given one does."""
    if known.issuperset(condition.meta.root_names()):
        return condition
    name, inputs = connective_of(condition)
    if len(inputs) < 2:
        return pl.lit(True)
    joined: pl.Expr = getattr(pl.Expr, name)(*(_implied(each, known) for each in inputs))
    return joined


def sql_name(name: str) -> str:
    """Return a column's name as --where takes it."""
    return '"' + name.replace('"', '""') + '"'


def sql_value(value: object) -> str:
    """Return a key or a number as --where takes it."""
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
    """Return the condition that a column has this key, which may be missing."""
    key = None if isinstance(key, float) and math.isnan(key) else key
    return f"{sql_name(name)} {'IS' if isinstance(key, bool | None) else '='} {sql_value(key)}"
