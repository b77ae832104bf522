"""Which rows a run leaves out and why, and which partitions it need not even open."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.files import FAILURES
from fastevals.logs.listing import Listed
from fastevals.logs.options import ReadOptions
from fastevals.logs.pieces import FOLDER_NAME, Rows
from fastevals.logs.sql import Sql
from fastevals.logs.sql_types import Variable
from fastevals.logs.strings import blanked
from fastevals.logs.times import Calendar
from fastevals.logs.unfit import refuse_any
from fastevals.logs.window import Window

REASON = "reason"
KEPT, FILTERED, IMMATURE = 0, 1, 2


@dataclass(frozen=True)
class Selection:
    where: Sql | None
    window: Window | None
    time: str  # the column that the window looks at
    calendar: Calendar

    @classmethod
    def of(cls, options: ReadOptions, calendar: Calendar) -> Self | None:
        where = Sql.parse(options.where, "where", calendar) if options.where else None
        window = Window.of(options, calendar)
        return cls(where, window, options.time or "", calendar) if where or window else None

    def needs(self) -> dict[str, str]:
        timed = {self.time: "time"} if self.window else {}
        return dict.fromkeys(self.where.columns if self.where else (), "where") | timed

    def reasons(self, rows: Rows) -> pl.Series:
        """For each row, the first reason that applies."""
        matches = None
        if self.where:
            with rows.about("where", self.where.text):
                matches = self.where.values(rows.columns(self.where.columns), rows.frame.height)
            if not self.window:
                return (~matches).cast(pl.UInt8)
        assert self.window
        with rows.about("time", self.time):
            times = self._times(rows.column(self.time)[0], matches)
        is_inside = self.window.holds(pl.first()) & pl.lit(True if matches is None else matches)
        is_young = self.window.is_young(pl.first())
        reason = pl.when(~is_inside).then(_code(FILTERED)).when(is_young).then(_code(IMMATURE))
        return times.to_frame().select(reason.otherwise(_code(KEPT))).to_series()

    def pruned(self, listed: list[Listed]) -> list[Listed]:
        """The files that may hold a row to keep. Any doubt is left for the rows to settle."""
        shared = set.intersection(*(set(each.partitions) for each in listed))

        def values(name: str) -> pl.Series:
            return pl.Series([each.partitions[name] for each in listed], dtype=pl.String)

        may_match = pl.Series([True] * len(listed))
        if self.where and (known := shared.intersection(self.where.columns)):
            with suppress(*FAILURES):
                stored = {name: (values(name), FOLDER_NAME) for name in sorted(known)}
                variables = {n: Variable(pl.String(), True, [values(n)].copy) for n in stored}
                may_match &= self.where.typed(variables).values(stored, len(listed))
        if self.window and self.time in shared:
            with suppress(InputError):
                holds = self.window.holds(pl.lit(self.calendar.instants(values(self.time))))
                may_match &= pl.select(holds.fill_null(True)).to_series()
        return [each for each, is_kept in zip(listed, may_match, strict=True) if is_kept]

    def _times(self, values: pl.Series, matches: pl.Series | None) -> pl.Series:
        """Every row must have a time, unless --where has left it out already."""
        times = self.calendar.instants(values if matches is None else blanked(values, ~matches))
        unknown = times.is_null() if matches is None else times.is_null() & matches
        way_out = f"Fill them in, or add --where '\"{self.time}\" IS NOT NULL'."
        refuse_any(values.filter(unknown), "is empty", way_out)
        return times


def _code(reason: int) -> pl.Expr:
    return pl.lit(reason, pl.UInt8)
