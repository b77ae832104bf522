"""SQL over one row, as --where and --profit take it.

Times, in columns and in quotes, are compared as the clocks of --timezone show them.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, product
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.files import FAILURES, cause_of
from fastevals.logs.pieces import Stored
from fastevals.logs.sql_types import KINDS, is_ordered, likely_kinds, seen_as, widened
from fastevals.logs.times import Calendar
from fastevals.logs.unfit import Unfit
from fastevals.options import flag

_QUOTED = re.compile(r"""(?i)"[^"]*"|(\b(?:date|timestamp)\s*)?'((?:[^']|'')*)'""")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)")
_MOST_READINGS = 300
# Aggregates and windows, as Polars serialises them. They would see one batch at a time.
_ACROSS_ROWS = re.compile(
    r'"(Agg|Over|Window|Cum[A-Z]\w+|Rank|Shift\w*)":|:"(Len|Shift\w*)"|^"Len"'
)


@dataclass(frozen=True)
class Sql:
    text: str
    option: str
    calendar: Calendar
    columns: tuple[str, ...]
    spellings: tuple[str, ...]  # with its quoted times as times, and as it stands

    @classmethod
    def parse(cls, text: str, option: str, calendar: Calendar) -> Self:
        try:
            expression = _expression(text)
        except FAILURES as error:
            raise InputError(
                f"{flag(option)} {text!r} is not an SQL expression: {cause_of(error)}. "
                "Put text in 'single quotes', and an unusual column name in \"double quotes\"."
            ) from None
        columns = tuple(dict.fromkeys(expression.meta.root_names()))
        if _ACROSS_ROWS.search(expression.meta.serialize(format="json")):
            raise InputError(
                f"{flag(option)} {text!r} looks at other rows, and may look only at its own. "
                "Work the figure out first, and write it as a number."
            )
        spellings = tuple(dict.fromkeys([_with_times(text, calendar.zone), text]))
        return cls(text, option, calendar, columns, spellings)

    def matches(self, stored: Mapping[str, Stored], rows: int) -> pl.Series:
        result = self._evaluate(stored, rows, lambda expression: expression)
        if result.dtype not in (pl.Boolean, pl.Null):
            raise InputError(
                f"{flag(self.option)} {self.text!r} is not true or false. Compare it, as in x = 1."
            )
        return result.cast(pl.Boolean).fill_null(False)

    def may_match(self, stored: Mapping[str, Stored], rows: int) -> pl.Series:
        """False only where these columns rule a row out, whatever its other columns hold."""
        return self._evaluate(stored, rows, lambda whole: _possible(whole, set(stored)))

    def numbers(self, stored: Mapping[str, Stored], rows: int) -> pl.Series:
        result = self._evaluate(stored, rows, lambda expression: expression * 1)
        if not (result.dtype.is_numeric() or result.dtype == pl.Null):
            raise InputError(f"{flag(self.option)} {self.text!r} is not a number. Make it one.")
        return result.cast(pl.Float64)

    def _evaluate(
        self, stored: Mapping[str, Stored], rows: int, adapt: Callable[[pl.Expr], pl.Expr]
    ) -> pl.Series:
        """The result under the likeliest reading of the text columns that suits the SQL."""
        as_floats = self.option != "where"
        columns = {name: widened(stored[name][0], self.calendar, as_floats) for name in stored}
        choices = [likely_kinds(name, columns[name], stored[name][1], self.text) for name in stored]
        expressions = [adapt(_expression(text)) for text in self.spellings]
        problems: list[str] = []
        for kinds, expression in islice(product(product(*choices), expressions), _MOST_READINGS):
            reading = dict(zip(stored, kinds, strict=True))
            dtypes = {name: KINDS.get(kind, columns[name].dtype) for name, kind in reading.items()}
            try:
                _run(expression, {n: pl.Series([None], dtype=t) for n, t in dtypes.items()}, 1)
                seen = {}
                for name, kind in reading.items():
                    seen[name] = seen_as(
                        kind, columns[name], stored[name][1], self.calendar, as_floats
                    )
                return _run(expression, seen, rows)
            except Unfit as unfit:
                problems.insert(0, f"uses {name!r}, which {unfit}")
                if is_ordered(name, self.text):  # as text, 9 would come after 10
                    break
            except FAILURES as error:
                problems.append(f"cannot be worked out: {cause_of(error)}. Check the types.")
        raise Unfit(problems[0])


def _expression(text: str) -> pl.Expr:
    # In brackets, as a stray last word would otherwise pass for an alias.
    return pl.sql_expr(f"({text}\n)")


def _run(expression: pl.Expr, columns: dict[str, pl.Series], rows: int) -> pl.Series:
    result = pl.DataFrame(columns).select(expression).to_series()
    return result if len(result) == rows else result.new_from_index(0, rows)


def _with_times(text: str, zone: str) -> str:
    """The SQL with each quoted ISO time as a TIMESTAMP on the zone's clocks."""

    def timestamp(quoted: re.Match[str]) -> str:
        try:
            moment = datetime.fromisoformat(quoted[2] if _ISO_TIME.match(quoted[2] or "") else "")
            local = moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            return quoted[0]
        if local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset():
            raise InputError(
                f"The clocks of {zone} show the hour of {quoted[0]} twice, and SQL cannot tell "
                "which is meant. Give that time as --since or --until."
            )
        return f"TIMESTAMP '{local.replace(tzinfo=None).isoformat(' ')}'"

    return _QUOTED.sub(timestamp, text)


def _possible(expression: pl.Expr, known: set[str]) -> pl.Expr:
    if known.issuperset(expression.meta.root_names()):
        return expression.cast(pl.Boolean).fill_null(False)
    if len(inputs := expression.meta.pop()) == 2:
        right, left = inputs
        if expression.meta.eq(left & right):
            return _possible(left, known) & _possible(right, known)
        if expression.meta.eq(left | right):
            return _possible(left, known) | _possible(right, known)
    return pl.lit(True)
