"""A table together with what its folders' names add to it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.columns import match
from fastevals.logs.files import File, cause_of
from fastevals.logs.formats.table import Address, Table, Writing, fetch, flattened
from fastevals.logs.unfit import Unfit
from fastevals.options import flag

Stored = tuple[pl.Series, Writing]
FOLDER_NAME = Writing(is_untyped=True)


@dataclass(frozen=True)
class Place:
    """Where a piece keeps a column. With no address it is a partition."""

    dtype: pl.DataType
    address: Address = ()
    is_untyped: bool = True


@dataclass
class Piece:
    table: Table
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    file: File | None = None

    def layout(self) -> Hashable:
        """Equal for pieces that keep their columns in the same places."""
        return self.table.likeness(), tuple(self.partitions)

    @property
    def places(self) -> dict[str, Place]:
        is_untyped = self.table.writing.is_untyped
        stored = flattened(self.table.schema).items()
        places = {name: Place(dtype, address, is_untyped) for name, (address, dtype) in stored}
        return places | dict.fromkeys(self.partitions, Place(pl.String()))

    def locate(self, names: Iterable[str]) -> dict[str, Place]:
        """The place of each name that the piece has."""
        places = self.places
        typed_by_hand = [name for name, at in places.items() if at.is_untyped and at.address]
        found = {name: name if name in places else match(name, typed_by_hand) for name in names}
        return {name: places[at] for name, at in found.items() if at is not None}


@dataclass
class Rows:
    """A batch as it was stored, from one piece or from several that are alike."""

    pieces: list[Piece]
    places: Mapping[str, Place]
    frame: pl.DataFrame
    owners: pl.Series | None = None  # each row's piece

    def column(self, name: str) -> Stored:
        if address := self.places[name].address:
            return fetch(self.frame, address).alias("value"), self.pieces[0].table.writing
        values = pl.Series("value", [piece.partitions[name] for piece in self.pieces], pl.String)
        if self.owners is None:
            return values.new_from_index(0, self.frame.height), FOLDER_NAME
        return values.gather(self.owners), FOLDER_NAME

    def columns(self, names: Iterable[str]) -> dict[str, Stored]:
        return {name: self.column(name) for name in names}

    @contextmanager
    def about(self, option: str, source: str) -> Iterator[None]:
        """Name the file and the column in a refusal."""
        try:
            yield
        except (Unfit, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            fault = error if isinstance(error, Unfit) else f"cannot be read: {cause_of(error)}."
            place = self.pieces[0].table.name
            raise InputError(f"{place}: {flag(option)} {source!r} {fault}") from None
