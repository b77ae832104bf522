"""From a batch as it was stored to the columns that a run asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from fastevals.errors import InputError, listing
from fastevals.logs.census import Census
from fastevals.logs.columns import Column
from fastevals.logs.keys import to_key
from fastevals.logs.labels import to_class
from fastevals.logs.late import LABEL, LateLabels
from fastevals.logs.numbers import to_number
from fastevals.logs.pieces import Rows
from fastevals.logs.sql import Sql, Stored
from fastevals.logs.strings import blanked
from fastevals.logs.times import Calendar
from fastevals.logs.unfit import Unfit, refuse_any
from fastevals.logs.window import REASON, Window
from fastevals.options import flag


@dataclass(frozen=True)
class Recipe:
    columns: Mapping[str, Column]
    key_types: Mapping[str, pl.DataType]
    formulas: Mapping[str, Sql]
    calendar: Calendar
    declared_classes: frozenset[str]
    where: Sql | None = None
    window: Window | None = None
    time: str = ""  # the column that the window looks at
    late: LateLabels | None = None

    def needs(self, names: Iterable[str]) -> dict[str, str]:
        """The stored columns that these take, and the option that asks for each."""
        needed: dict[str, str] = {}
        for name in names:
            column = self.columns[name]
            if self.late and name == LABEL:
                needed.setdefault(self.late.id, "id")
            else:
                sources = self.formulas[name].columns if column.role == "sql" else [column.source]
                needed = dict.fromkeys(sources, column.option) | needed
        if self.window:
            needed.setdefault(self.time, "time")
        return dict.fromkeys(self.where.columns if self.where else (), "where") | needed

    def cook(self, rows: Rows, names: Sequence[str], census: Census | None) -> pl.DataFrame:
        reasons = self._reasons(rows)
        columns = {name: self._column(rows, name, reasons, census) for name in names}
        if reasons is not None:
            columns[REASON] = reasons
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=rows.frame.height)

    def _reasons(self, rows: Rows) -> pl.Series | None:
        matches = None
        if self.where:
            with about(rows, "where", self.where.text):
                stored = {name: rows.column(name) for name in self.where.columns}
                matches = self.where.matches(stored, rows.frame.height)
        if not self.window:
            return None if matches is None else (~matches).cast(pl.UInt8)
        with about(rows, "time", self.time):
            values, _ = rows.column(self.time)
            if matches is not None and not values.dtype.is_temporal():
                values = blanked(values, ~matches)
            times = self.calendar.instants(values)
            if times.has_nulls():
                unknown = times.is_null() if matches is None else times.is_null() & matches
                way_out = f"Fill them in, or add --where '\"{self.time}\" IS NOT NULL'."
                refuse_any(values.filter(unknown), "is empty", way_out)
        return self.window.reasons(times, matches)

    def _column(
        self, rows: Rows, name: str, reasons: pl.Series | None, census: Census | None
    ) -> pl.Series:
        column = self.columns[name]
        if self.late and name == LABEL:
            with about(rows, "id", self.late.id):
                return self.late.of(rows.column(self.late.id)[0], reasons, census)
        sources = self.formulas[name].columns if column.role == "sql" else [column.source]
        stored = {source: rows.column(source) for source in sources}
        with about(rows, column.option, column.source):
            try:
                return self._convert(name, stored, rows.frame.height, census)
            except Unfit:
                if reasons is None:
                    raise
            # What a row holds does not matter once it is left out.
            kept = {key: (blanked(values, reasons != 0), w) for key, (values, w) in stored.items()}
            return self._convert(name, kept, rows.frame.height, census)

    def _convert(
        self, name: str, stored: Mapping[str, Stored], height: int, census: Census | None
    ) -> pl.Series:
        column = self.columns[name]
        if column.role == "sql":
            return self.formulas[name].numbers(stored, height)
        values, writing = stored[column.source]
        if column.role == "number":
            return to_number(values, writing.decimal_mark)
        if column.role == "time":
            return self.calendar.instants(values)
        if column.bucket:
            return self.calendar.buckets(values, column.bucket)
        if column.role == "key":
            return to_key(values, self.key_types[name], self.calendar)
        classes, missing = to_class(values, writing, self.declared_classes)
        if census is not None:
            census.notes.update(_missing_note(column, word.strip()) for word in missing)
        return classes


def _missing_note(column: Column, word: str) -> str:
    return (
        f"{listing([word])} in {column.source!r} was read as a missing value. If it is a class, "
        "name it in --classes, --positive or --negative."
    )


@contextmanager
def about(rows: Rows, option: str, source: str) -> Iterator[None]:
    try:
        yield
    except Unfit as unfit:
        place = rows.pieces[0].table.name
        raise InputError(f"{place}: {flag(option)} {source!r} {unfit}") from None
