"""Matters in which files differ, such as the decimal mark. Each is settled once for a column."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from fastevals.errors import quoted
from fastevals.read.conversion import ConversionError


class Choice(NamedTuple):
    """How a column is written, with the value and the file that showed it."""

    name: str
    example: str = ""
    file: str = "the log"


class Convention(NamedTuple):
    """Two ways of writing a value, each with the pattern of the values that show it for sure."""

    patterns: Mapping[str, str]
    way_out: str

    def shown_in(self, text: pl.Series, file: str) -> Choice | None:
        """Return the way of writing that the first telling value shows."""
        found = (
            (at, name)
            for name, pattern in self.patterns.items()
            for at in text.str.contains(pattern).arg_true().head(1)
        )
        at, name = min(found, default=(0, ""))
        return Choice(name, text[at], file) if name else None

    def settle(self, batches: Iterable[tuple[str, pl.Series]]) -> Choice | None:
        """Read batches, each with its file's name, until one shows how the column is written."""
        shown = (
            self.shown_in(some.str.strip_chars(), file)
            for file, text in batches
            for some in (text.head(100), text)
        )
        return next(filter(None, shown), None)

    def check(self, text: pl.Series, choice: Choice | None) -> None:
        """Refuse values that are written in another way than was settled."""
        if not (choice := choice or self.shown_in(text, "the same file")):
            return
        for name, pattern in self.patterns.items():
            if name != choice.name and len(others := text.filter(text.str.contains(pattern))):
                raise ConversionError(
                    f"has {name} in {quoted(others[0])}, but {choice.name} in "
                    f"{quoted(choice.example)} of {choice.file}. {self.way_out}"
                )
