"""A column's type, decimal mark and date order, settled once so that every batch reads alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import polars as pl

from fastevals.read.conventions import Choice
from fastevals.read.conversion import ConversionError, lost, refuse_any
from fastevals.read.numbers import DECIMAL_MARK, NUMBER_LIKE, to_number
from fastevals.read.strings import TRUTHS, as_text, present
from fastevals.read.times import DATE_ORDER, NUMERIC_DATE, OFFSET, TIME_LIKE, Calendar

Kind = Literal["time", "number", "truth", "text"]
# What text looks like when it holds each kind of value.
LOOKS: dict[Kind, str] = {
    "time": TIME_LIKE,
    "number": NUMBER_LIKE,
    "truth": f"(?i)^({'|'.join(TRUTHS)})$",
}


@dataclass(frozen=True)
class ColumnType:
    """All that a batch needs to know of the whole column in order to convert its part."""

    dtype: pl.DataType
    calendar: Calendar
    decimal_mark: Choice | None = None
    strips_zero: bool = False  # some files write the key 7 as 7.0

    def numbers(self, values: pl.Series) -> pl.Series:
        return to_number(values, self.decimal_mark)


def to_truth(text: pl.Series) -> pl.Series:
    words = present(text).str.to_lowercase()
    truths = words.replace_strict(TRUTHS, default=None, return_dtype=pl.String) == "1"
    refuse_any(lost(words, truths), "is not true or false", "Compare it with text.")
    return truths


@dataclass(frozen=True)
class WholeColumn:
    """One column in all the files of a log. It reads them only as far as a question takes."""

    dtype: pl.DataType  # that holds every file's values
    is_untyped: bool
    files: Callable[[], Iterable[tuple[str, Iterable[pl.Series]]]]  # each name and its batches
    decimal_mark: Choice | None = None  # of the files' other columns, if they agree
    has_bytes: bool = False

    def texts(self) -> Iterator[pl.Series]:
        return (as_text(batch) for _, batches in self.files() for batch in batches)

    def of_numbers(self, calendar: Calendar) -> ColumnType:
        """Return the column's type as numbers, with the decimal mark that its values show."""
        shown = None
        if self.dtype == pl.String:
            shown = DECIMAL_MARK.settle(self._batches_of_text(while_like=NUMBER_LIKE))
        return ColumnType(self.dtype, calendar, shown or self.decimal_mark)

    def of_times(self, calendar: Calendar) -> ColumnType:
        """Return the column's type as times, with a calendar that knows how they are written."""
        if self.dtype == pl.String and not calendar.date_format:
            order = DATE_ORDER.settle(self._batches_of_text(while_like=NUMERIC_DATE))
            offset = OFFSET.settle(self._batches_of_text(while_like=None))
            calendar = replace(calendar, date_order=order, offset=offset)
        if calendar.zone != "UTC" and self.dtype != pl.Date:
            with suppress(ConversionError):  # it is refused later, unless its row is left out
                batches = (batch for _, batches in self.files() for batch in batches)
                are_dates = all(map(calendar.are_midnights, batches))
                calendar = replace(calendar, holds_dates=are_dates)
        return ColumnType(self.dtype, calendar)

    def _batches_of_text(self, while_like: str | None) -> Iterator[tuple[str, pl.Series]]:
        """Yield each file's first batch, and its others if that has values of the given pattern."""
        for file, batches in self.files():
            texts = (as_text(batch) for batch in batches if not batch.dtype.is_numeric())
            for first in texts:
                reads_on = while_like and not first.str.contains(while_like).not_().all()
                reads_on = reads_on or first.null_count() == len(first)
                yield from ((file, text) for text in chain([first], texts if reads_on else ()))
                if not (reads_on or self.is_untyped):  # only text files get edited by hand
                    return
                break
