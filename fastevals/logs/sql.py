"""SQL over one row, as --where and --profit take it.

Text is seen as numbers, times or truth values where it holds them and the expression allows it.
Times, in columns and in quotes, are compared as the clocks of --timezone show them.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, product
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.files import FAILURES, cause_of
from fastevals.logs.formats.table import Writing
from fastevals.logs.numbers import parse_numbers
from fastevals.logs.pieces import Stored
from fastevals.logs.strings import TEXT_TYPES, as_text, present
from fastevals.logs.times import Calendar
from fastevals.logs.unfit import Unfit, lost, refuse_any
from fastevals.options import flag

_QUOTED = re.compile(r"""(?i)"[^"]*"|(\b(?:date|timestamp)\s*)?'((?:[^']|'')*)'""")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_TRUTHS = {"true": True, "false": False}
_NUMBER = r"^[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?$"
_TIME = r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}"
_KINDS: dict[str, pl.DataType] = {
    "text": pl.String(),
    "number": pl.Float64(),
    "time": pl.Datetime("us"),
    "truth": pl.Boolean(),
}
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
        return cls(text, option, calendar, columns)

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
        problem: BaseException | None = None
        typed = {name: self._typed(values) for name, (values, _) in stored.items()}
        expressions = [adapt(_expression(text)) for text in self._spellings()]
        choices = [_likely_kinds(typed[name], stored[name][1]) for name in stored]
        for kinds, expression in islice(product(product(*choices), expressions), _MOST_READINGS):
            reading = dict(zip(stored, kinds, strict=True))
            trial = {name: _KINDS.get(reading[name], typed[name].dtype) for name in stored}
            try:
                _run(expression, {n: pl.Series([None], dtype=t) for n, t in trial.items()}, 1)
                seen = {n: self._seen_as(reading[n], n, typed[n], stored[n][1]) for n in stored}
                return _run(expression, seen, rows)
            except Unfit as unfit:
                if self._is_ordered(unfit.args[1]):  # as text, 9 would come after 10
                    raise Unfit(unfit.args[0]) from None
                problem = problem if isinstance(problem, Unfit) else Unfit(unfit.args[0])
            except FAILURES as error:
                problem = problem or error
        if isinstance(problem, Unfit):
            raise problem
        raise Unfit(f"cannot be worked out: {cause_of(problem or TypeError())}. Check the types.")

    def _spellings(self) -> Iterator[str]:
        """The SQL with its quoted times as times, and as it stands."""
        with suppress(ValueError, OverflowError):
            if (timed := _QUOTED.sub(self._as_time, self.text)) != self.text:
                yield timed
        yield self.text

    def _as_time(self, quoted: re.Match[str]) -> str:
        if not (time := _ISO_TIME.fullmatch(quoted[2] or "")):
            return quoted[0]
        moment = datetime.fromisoformat(time[0])
        if moment.tzinfo:
            moment = moment.astimezone(ZoneInfo(self.calendar.zone)).replace(tzinfo=None)
        return f"TIMESTAMP '{moment.isoformat(' ')}'"

    def _is_ordered(self, name: str) -> bool:
        column, sign = rf'"?\b{re.escape(name)}\b"?', r"(<(?!>)=?|(?<!<)>=?|\+|\bbetween\b)"
        return bool(re.search(rf"{column}\s*{sign}|{sign}\s*{column}", self.text, re.IGNORECASE))

    def _typed(self, values: pl.Series) -> pl.Series:
        """The column in a type that neither overflows nor takes NaN for the greatest number."""
        dtype = values.dtype
        if dtype in TEXT_TYPES:
            return as_text(values)
        if dtype in (pl.Datetime, pl.Date):
            return self._on_the_clock(values)
        if dtype.is_numeric() and self.option != "where":
            return values.cast(pl.Float64).fill_nan(None)
        if dtype.is_float():
            return values.fill_nan(None)
        if dtype.is_integer():
            return values.cast(pl.Int128 if dtype in (pl.UInt64, pl.Int128) else pl.Int64)
        return values

    def _on_the_clock(self, values: pl.Series) -> pl.Series:
        local = self.calendar.instants(values).dt.convert_time_zone(self.calendar.zone)
        return local.dt.replace_time_zone(None)

    def _seen_as(self, kind: str, name: str, values: pl.Series, writing: Writing) -> pl.Series:
        try:
            if kind == "time":
                return self._on_the_clock(values)
            if kind == "truth":
                words = present(values).str.to_lowercase()
                truths = words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
                refuse_any(lost(words, truths), "is not true or false", "Compare it with text.")
                return truths
            if kind == "number":
                whole = values.cast(pl.Int64, strict=False)
                if self.option == "where" and not len(lost(values, whole)):
                    return whole
                return parse_numbers(values, writing.decimal_mark).fill_nan(None)
        except Unfit as unfit:
            raise Unfit(f"uses {name!r}, which {unfit}", name) from None
        return values


def _expression(text: str) -> pl.Expr:
    # In brackets, as a stray last word would otherwise pass for an alias.
    return pl.sql_expr(f"({text}\n)")


def _run(expression: pl.Expr, columns: dict[str, pl.Series], rows: int) -> pl.Series:
    result = pl.DataFrame(columns).select(expression).to_series()
    return result if len(result) == rows else result.new_from_index(0, rows)


def _likely_kinds(values: pl.Series, writing: Writing) -> list[str]:
    """What a column may be, the likeliest first."""
    if values.dtype != pl.String:
        return ["stored"]
    sample = present(values.drop_nulls().head(200)).drop_nulls()
    votes = {
        "time": sample.str.contains(_TIME),
        "number": sample.str.contains(_NUMBER),
        "truth": sample.str.to_lowercase().is_in(list(_TRUTHS)),
    }
    shown = [kind for kind, vote in votes.items() if 2 * vote.sum() >= len(sample)]
    is_code = "time" not in shown and sample.str.contains(r"^0\d").any()
    kinds = [*shown, "text"] if writing.is_untyped and not is_code else ["text", *shown]
    return list(dict.fromkeys([*kinds, "number"]))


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
