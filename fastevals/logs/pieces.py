"""A table together with what its folders' names add to it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from fastevals.logs.columns import match
from fastevals.logs.formats.table import Address, Table, Writing, fetch, flattened

FOLDER_NAME = Writing(is_untyped=True)


@dataclass(frozen=True)
class Place:
    """Where a piece keeps a column. With no address it is a partition."""

    dtype: pl.DataType
    address: Address = ()


@dataclass
class Piece:
    table: Table
    partitions: Mapping[str, str | None] = field(default_factory=dict)

    def layout(self) -> Hashable:
        """Equal for pieces that keep their columns in the same places."""
        return self.table.likeness(), tuple(self.partitions)

    def places(self) -> dict[str, Place]:
        stored = flattened(self.table.schema)
        places = {name: Place(dtype, address) for name, (address, dtype) in stored.items()}
        return places | dict.fromkeys(self.partitions, Place(pl.String()))

    def locate(self, names: Iterable[str]) -> dict[str, Place]:
        """The place of each name that the piece has."""
        places = self.places()
        found = {name: match(name, places, self.table.writing.is_untyped) for name in names}
        return {
            name: places[stored]
            for name, stored in found.items()
            if stored == name or (stored is not None and places[stored].address)
        }


@dataclass
class Rows:
    """A batch as it was stored, from one piece or from several that are alike."""

    pieces: list[Piece]
    places: Mapping[str, Place]
    frame: pl.DataFrame
    owners: pl.Series | None = None  # each row's piece

    def column(self, name: str) -> tuple[pl.Series, Writing]:
        if address := self.places[name].address:
            return fetch(self.frame, address).alias("value"), self.pieces[0].table.writing
        values = pl.Series("value", [piece.partitions[name] for piece in self.pieces], pl.String)
        if self.owners is None:
            return values.new_from_index(0, self.frame.height), FOLDER_NAME
        return values.gather(self.owners), FOLDER_NAME
