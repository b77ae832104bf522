"""What every format offers: a schema, and chosen columns in batches."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass

import polars as pl

from fastevals.read.conventions import Choice
from fastevals.read.numbers import POINT

BATCH_ROWS = 1 << 20
_BATCH_VALUES = 8 << 20

# A column's name, and then those of the struct fields that lead down from it.
Address = tuple[str, ...]
Schema = Mapping[str, pl.DataType]
Together = tuple[pl.DataFrame, pl.Series | None]


@dataclass(frozen=True)
class ParseOptions:
    """How a file writes its values."""

    is_untyped: bool = False  # numbers, times and missing values are text too, as in CSV
    decimal_mark: Choice | None = POINT  # None where the file does not show it


Stored = tuple[pl.Series, ParseOptions]


class Reader(ABC):
    """Reads one file or frame. It can be pickled and sent to a worker."""

    name: str
    schema: Schema
    rows: int  # a guess will do: it only decides how the work is shared out
    parsing = ParseOptions()
    notes: Sequence[str] = ()
    hint: str | None = None  # why it may lack a column
    omits_nulls = False  # a column that it lacks is null, as in JSON
    version: int | None = None  # of a Delta table

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield at least these columns, in frames of about `batch_rows` at most."""

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence["Reader"]:
        """Return readers that can run side by side. They may give repetitive text as CODED."""
        return [self]

    @classmethod
    def read_together(
        cls, readers: Sequence["Reader"], columns: Sequence[str], with_owners: bool
    ) -> Together | None:
        """Return small files as one frame, with each row's reader. None if they are not small."""
        frames, owners, rows = [], [], 0
        for number, reader in enumerate(readers):
            for frame in reader.read(columns):
                if (rows := rows + frame.height) > BATCH_ROWS:
                    return None
                frames.append(frame)
                if with_owners:
                    owners.append(pl.Series([number]).new_from_index(0, frame.height))
        if not frames:
            return None
        return pl.concat(frames, how="vertical_relaxed"), pl.concat(owners) if owners else None


def batch_rows(columns: Sized) -> int:
    return min(BATCH_ROWS, _BATCH_VALUES // max(len(columns), 1))


def ranges(rows: int, size: int = BATCH_ROWS) -> list[tuple[int, int]]:
    """Return the start and the length of each batch. An empty file has one, of no rows."""
    return [(start, min(size, rows - start)) for start in range(0, rows or 1, size)]


def rebatched(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small frames and cut large ones, so that each is worth a batch."""
    held, rows = [], 0
    for frame in frames:
        held.append(frame)
        if (rows := rows + frame.height) >= batch_rows(frame.columns) // 4:
            yield from pl.concat(held, rechunk=True).iter_slices(BATCH_ROWS)
            held, rows = [], 0
    if held:
        yield pl.concat(held, rechunk=True)


def only(frame: pl.LazyFrame, names: Iterable[str], columns: Sequence[str]) -> pl.LazyFrame:
    """Select the columns, or else the first, by position, as a name may look like a pattern."""
    positions = {name: position for position, name in enumerate(names)}
    return frame.select(pl.nth([positions[name] for name in columns] or [0]))


def flattened(schema: Schema) -> dict[str, tuple[Address, pl.DataType]]:
    """Return every column, and every field of a struct as `a.b` unless a column has that name."""
    columns: dict[str, tuple[Address, pl.DataType]] = {
        name: ((name,), dtype) for name, dtype in schema.items()
    }
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            fields = flattened(pl.Schema(dtype))
            for inner, (address, inner_type) in fields.items():
                columns.setdefault(f"{name}.{inner}", ((name, *address), inner_type))
    return columns


def outermost(addresses: Iterable[Address]) -> list[str]:
    return list(dict.fromkeys(address[0] for address in addresses if address))


def fetch(frame: pl.DataFrame, address: Address) -> pl.Series:
    """Return a column or a field under a plain name, as Polars takes some names for patterns."""
    values = frame.get_column(address[0]).alias("value")
    for field in address[1:]:
        values = values.struct.unnest().get_column(field).alias("value")
    return values
