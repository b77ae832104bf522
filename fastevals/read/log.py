"""A log whose columns are chosen and checked, in parts that can be read side by side."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from fastevals.errors import InputError, Note, counted
from fastevals.read import keys
from fastevals.read.catalog import Catalog
from fastevals.read.column_types import ColumnType
from fastevals.read.conversion import ConversionError
from fastevals.read.formats.frames import Frame
from fastevals.read.formats.reader import BATCH_ROWS, Together, batch_rows, outermost, ranges
from fastevals.read.fragments import Fragment, Layout, StoredBatch
from fastevals.read.late_labels import ID, LABEL, ROW, entries_by_id, entries_by_position
from fastevals.read.projection import Projection
from fastevals.read.selection import KEPT, REASON

# Small files are read together until they make a part of this size.
GROUPED_ROWS = BATCH_ROWS // 2
GROUPED_FILES = 500


@dataclass(frozen=True)
class Part:
    """A share of the log, with all that another process needs to read it."""

    fragments: list[Fragment]  # alike, if there are several
    layout: Layout
    projection: Projection
    entries: pl.DataFrame | None = None  # of --labels for its rows, each with a ROW or an ID
    # A log of a few small files is parsed once for all passes, and held here.
    held: dict[tuple[object, ...], Together | None] | None = None

    @property
    def has_fixed_order(self) -> bool:
        """Whether every pass meets its rows in the same order, which a query does not promise."""
        return all(each.file or isinstance(each.reader, Frame) for each in self.fragments)

    @property
    def name(self) -> str:
        first, others = self.fragments[0].reader.name, len(self.fragments) - 1
        return f"{first} and {counted(others, 'more file')}" if others else first

    def batches(
        self, names: Sequence[str], noticed: set[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield the named columns, and REASON if the options leave rows out. No row is dropped."""
        for file in (each.file for each in self.fragments if each.file):
            file.check_same_size()
        addresses = [self.layout[name].address for name in self._needs(names)]
        columns, readers = outermost(addresses), [each.reader for each in self.fragments]
        batch = None
        with suppress(InputError):  # one by one, the file at fault gets named
            held, key = {} if self.held is None else self.held, (*columns, () in addresses)
            if readers[1:] and key not in held:
                held.clear()
                held[key] = readers[0].read_together(readers, columns, () in addresses)
            if read := held.get(key):
                stored = StoredBatch(self.fragments, self.layout, *read)
                batch = self.projection.batch(stored, names, noticed, self._entries_of(stored, 0))
        if batch is not None:
            yield batch
            return
        start = 0
        for fragment in self.fragments:
            for frame in fragment.reader.read(columns):
                for span in ranges(frame.height, batch_rows(names)):  # a list makes many columns
                    stored = StoredBatch([fragment], self.layout, frame.slice(*span))
                    entries = self._entries_of(stored, start)
                    yield self.projection.batch(stored, names, noticed, entries)
                    start += stored.frame.height

    def ids(self) -> Iterator[pl.Series]:
        """Yield the id of every row, whatever the options leave out."""
        part = replace(self, projection=replace(self.projection, selection=None), entries=None)
        return (batch[ID] for batch in part.batches([ID]))

    def _needs(self, names: Sequence[str]) -> list[str]:
        by_id = [ID] if self.entries is not None and ROW not in self.entries else []
        needs, late = list(self.projection.needs([*names, *by_id])), self.projection.late
        own = late.own_label if late and LABEL in names else None
        return [*needs, own] if own and own in self.layout else needs

    def _entries_of(self, batch: StoredBatch, start: int) -> pl.DataFrame | None:
        if self.entries is None:
            return None
        if ROW in self.entries:
            return entries_by_position(self.entries, start, batch.frame.height)
        return entries_by_id(self.entries, self.projection.column(batch, ID))


@dataclass(frozen=True, kw_only=True)
class _HeldPart(Part):
    """Rows that were worked out from the log's own."""

    log: str
    frame: pl.DataFrame

    @property
    def name(self) -> str:
        return self.log

    def batches(
        self, names: Sequence[str], noticed: set[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        yield self.frame


def parts_of(located: Sequence[tuple[Fragment, Layout]], projection: Projection) -> list[Part]:
    """Cut large files up and group small neighbours into parts, in the order of the rows."""
    parts: list[Part] = []
    room, repetitive = 0, projection.repetitive_columns()
    for fragment, layout in located:
        readers = fragment.reader.split([each.address for each in layout.values()], repetitive)
        shares = [replace(fragment, reader=reader) for reader in readers]
        # Fragments that are alike share one layout.
        joins = parts and parts[-1].layout is layout and len(parts[-1].fragments) < GROUPED_FILES
        if joins and len(shares) == 1 and fragment.reader.rows <= room:
            parts[-1].fragments.extend(shares)
        else:
            parts += [Part([share], layout, projection) for share in shares]
            room = GROUPED_ROWS if len(shares) == 1 else 0
        room -= fragment.reader.rows
    return [replace(parts[0], held={})] if len(parts) == 1 else parts


@dataclass(frozen=True)
class Log:
    name: str
    parts: Sequence[Part]
    fragments: list[Fragment]  # with those of --labels
    notes: list[Note]
    projection: Projection
    has_untyped_keys: bool
    is_pruned: bool
    catalog: Catalog  # for a look at columns that the run does not read
    audit: Mapping[str, int] | None = None  # of the rows beneath, if its own are groups of them

    @property
    def name_with_labels(self) -> str:
        """The log's name and that of --labels, for a message on a class that either may hold."""
        late = self.projection.late
        return f"{self.name} with {late.name}" if late else self.name

    @property
    def inputs(self) -> list[str]:
        return [*self.versions, *(each.file.name for each in self.fragments if each.file)]

    @property
    def versions(self) -> dict[str, int]:
        """The version that was read of each of the log's Delta tables."""
        readers = (each.reader for each in self.fragments)
        return {reader.name: reader.version for reader in readers if reader.version is not None}

    def check_unchanged(self) -> None:
        for file in (each.file for each in self.fragments if each.file):
            file.check_unchanged()

    def kept(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the rows that no option leaves out, read by the caller's own thread."""
        for batch in (batch for part in self.parts for batch in part.batches(names)):
            yield batch.filter(batch[REASON] == KEPT) if REASON in batch else batch

    def holding(self, frames: Sequence[pl.DataFrame]) -> "Log":
        """Return the log with these rows in place of its own. A batch is of one frame, whole."""
        projection = replace(self.projection, late=None)
        parts = [
            _HeldPart([], {}, projection, log=self.name, frame=frame.slice(*span))
            for frame in frames
            for span in ranges(len(frame))
        ]
        return replace(self, parts=parts, projection=projection)

    def collect(self, names: Sequence[str] = (), noticed: set[str] | None = None) -> pl.DataFrame:
        """Return every row with its REASON, each column in a type that holds all files' values."""
        names, calendar = names or list(self.projection.columns), self.projection.calendar
        batches = [batch for part in self.parts for batch in part.batches(names, noticed)]
        dtypes = {
            name: keys.common_type(b[name].dtype for b in batches) for name in batches[0].columns
        }
        rows = pl.concat(
            pl.DataFrame(
                keys.to_key(c, ColumnType(dtypes[c.name], calendar)).cast(dtypes[c.name])
                for c in batch
            )
            for batch in batches
        )
        return rows if REASON in rows else rows.with_columns(pl.lit(KEPT, pl.UInt8).alias(REASON))

    def typed_keys(self, values: pl.Series) -> pl.Series:
        """Return keys from CSV or folders' names as numbers or dates, if all are such.

        A bin becomes its lower end.
        """
        if values.dtype != pl.String:
            return values
        if (starts := keys.interval_starts(values)) is not None:
            return starts
        return keys.typed(values, self.projection.calendar) if self.has_untyped_keys else values

    def in_time_order(self, values: pl.Series, column: str) -> pl.Series:
        """Return a key in a type that sorts by time: a time, or any number that grows with it."""
        if values.dtype != pl.String:
            return values
        if (typed := keys.typed(values, self.projection.calendar)).dtype != pl.String:
            return typed
        try:
            return self.projection.calendar.instants(values)
        except ConversionError as fault:
            raise InputError(f"{self.name}: --time {column!r} {fault}") from None

    def notes_from(self, noticed: set[str]) -> list[Note]:
        return [Note(text, kind="log") for text in sorted(noticed)]
