"""A log whose columns are chosen and checked, in parts that can be read side by side."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from fastevals.errors import InputError, counted
from fastevals.logs import keys
from fastevals.logs.diagnostics import Diagnostics
from fastevals.logs.files import File
from fastevals.logs.formats.table import BATCH_ROWS
from fastevals.logs.pieces import Piece, Place, Rows
from fastevals.logs.recipe import Recipe
from fastevals.logs.unfit import Unfit

# Small files are read together until they make a part of this size.
GROUPED_ROWS = BATCH_ROWS // 2
GROUPED_FILES = 500


@dataclass(frozen=True)
class Part:
    """A share of the log, with all that another process needs to read it."""

    pieces: list[Piece]  # alike, if there are several
    places: Mapping[str, Place]
    recipe: Recipe

    @property
    def name(self) -> str:
        first, others = self.pieces[0].table.name, len(self.pieces) - 1
        return f"{first} and {counted(others, 'more file')}" if others else first

    def batches(
        self, names: Sequence[str], diagnostics: Diagnostics | None = None
    ) -> Iterator[pl.DataFrame]:
        """The named columns, and REASON if the options leave rows out. No row is dropped."""
        for file in (piece.file for piece in self.pieces if piece.file):
            file.check_same_size()
        places = [self.places[name] for name in self.recipe.needs(names)]
        stored = _stored_columns(places)
        with_owners = not all(place.address for place in places)
        batch = self._together(stored, with_owners, names, diagnostics) if self.pieces[1:] else None
        if batch is not None:
            yield batch
            return
        for piece in self.pieces:
            for frame in piece.table.read(stored):
                yield self.recipe.batch(Rows([piece], self.places, frame), names, diagnostics)

    def _together(
        self,
        stored: list[str],
        with_owners: bool,
        names: Sequence[str],
        diagnostics: Diagnostics | None,
    ) -> pl.DataFrame | None:
        """All the pieces as one batch. None on any trouble: one by one, the file gets named."""
        tables = [piece.table for piece in self.pieces]
        with suppress(InputError):
            if read := tables[0].read_together(tables, stored, with_owners):
                rows, seen = Rows(self.pieces, self.places, *read), Diagnostics()
                batch = self.recipe.batch(rows, names, None if diagnostics is None else seen)
                if diagnostics is not None:
                    diagnostics.add(seen)
                return batch
        return None


def _stored_columns(places: Iterable[Place]) -> list[str]:
    return list(dict.fromkeys(place.address[0] for place in places if place.address))


def parts_of(placed: Sequence[tuple[Piece, Mapping[str, Place]]], recipe: Recipe) -> list[Part]:
    """Large tables cut up and small neighbours grouped, in the order of the rows."""
    parts: list[Part] = []
    room, repetitive = 0, recipe.repetitive_columns()
    for piece, places in placed:
        tables = piece.table.with_coded(repetitive).split(_stored_columns(places.values()))
        # Pieces of one layout share their places, so that tells whether they are alike.
        joins = bool(parts) and parts[-1].places is places and len(parts[-1].pieces) < GROUPED_FILES
        if joins and len(tables) == 1 and piece.table.rows <= room:
            parts[-1].pieces.append(replace(piece, table=tables[0]))
        else:
            parts += [Part([replace(piece, table=table)], places, recipe) for table in tables]
            room = GROUPED_ROWS if len(tables) == 1 else 0
        room -= piece.table.rows
    return parts


@dataclass(frozen=True)
class Log:
    name: str
    parts: list[Part]
    files: list[File]
    notes: list[str]
    recipe: Recipe
    has_untyped_keys: bool
    ids_may_repeat: bool
    is_pruned: bool

    @property
    def inputs(self) -> list[str]:
        return [file.name for file in self.files]

    def check_unchanged(self) -> None:
        for file in self.files:
            file.check_unchanged()

    def typed_keys(self, values: pl.Series) -> pl.Series:
        """Keys from CSV or folders' names as numbers or dates, if all of them are such."""
        if self.has_untyped_keys and values.dtype == pl.String:
            return keys.typed(values, self.recipe.calendar)
        return values

    def in_time_order(self, values: pl.Series, column: str) -> pl.Series:
        """A key that says when: a time, or any number that grows with it."""
        if values.dtype != pl.String:
            return values
        if (typed := keys.typed(values, self.recipe.calendar)).dtype != pl.String:
            return typed
        try:
            return self.recipe.calendar.instants(values)
        except Unfit as fault:
            raise InputError(f"{self.name}: --time {column!r} {fault}") from None

    def notes_from(self, diagnostics: Diagnostics) -> list[str]:
        late = self.recipe.late
        joining = late.notes(diagnostics, self.ids_may_repeat, self.is_pruned) if late else ()
        return [*sorted(diagnostics.notes), *joining]
