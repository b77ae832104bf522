"""A fragment: one file or frame of a log, with the columns that its folders' names add."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

import polars as pl

from fastevals.errors import InputError, quoted
from fastevals.options import flag
from fastevals.read.columns import match
from fastevals.read.conversion import ConversionError
from fastevals.read.files import File, cause_of
from fastevals.read.formats.reader import Address, ParseOptions, Reader, Stored, fetch, flattened

FOLDER_NAME = ParseOptions(is_untyped=True)


@dataclass(frozen=True)
class StoredColumn:
    dtype: pl.DataType
    address: Address = ()  # none for a partition, or a column that a JSON file lacks
    is_untyped: bool = True


Layout = Mapping[str, StoredColumn]


@dataclass
class Fragment:
    reader: Reader
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    file: File | None = None

    def likeness(self) -> Hashable:
        """Return a key that is equal for fragments which can be read together."""
        reader = self.reader
        return type(reader), reader.parsing, tuple(reader.schema.items()), tuple(self.partitions)

    @property
    def layout(self) -> dict[str, StoredColumn]:
        is_untyped = self.reader.parsing.is_untyped
        stored = flattened(self.reader.schema).items()
        layout = {name: StoredColumn(dtype, at, is_untyped) for name, (at, dtype) in stored}
        return layout | dict.fromkeys(self.partitions, StoredColumn(pl.String()))

    def locate(self, names: Iterable[str]) -> Layout:
        """Return the given columns that this fragment contains."""
        layout = self.layout
        typed_by_hand = [name for name, each in layout.items() if each.is_untyped and each.address]
        found = {name: name if name in layout else match(name, typed_by_hand) for name in names}
        return {name: layout[own] for name, own in found.items() if own is not None}


@dataclass
class StoredBatch:
    """Rows as they were stored, from one fragment or from several that are alike."""

    fragments: list[Fragment]
    layout: Layout
    frame: pl.DataFrame
    owners: pl.Series | None = None  # each row's fragment
    joined: Mapping[str, Stored] = field(default_factory=dict)  # from --labels
    lists: dict[str, pl.Series] = field(default_factory=dict)  # parsed once for all their classes

    def column(self, name: str) -> Stored:
        if name in self.joined:
            return self.joined[name]
        if address := self.layout[name].address:
            return fetch(self.frame, address), self.fragments[0].reader.parsing
        texts = [each.partitions.get(name) for each in self.fragments]
        values = pl.Series("value", texts, self.layout[name].dtype)
        if self.owners is None:
            return values.new_from_index(0, self.frame.height), FOLDER_NAME
        return values.gather(self.owners), FOLDER_NAME

    def columns(self, names: Iterable[str]) -> dict[str, Stored]:
        return {name: self.column(name) for name in names}

    def about(self, option: str, column: str) -> AbstractContextManager[None]:
        return about(self.fragments[0].reader.name, option, column)


@contextmanager
def about(file: str, option: str, column: str) -> Iterator[None]:
    """Name the file and the column in a refusal."""
    subject = f"{file}: {flag(option)} {quoted(column)}"
    try:
        yield
    except ConversionError as error:
        raise InputError(f"{subject} {error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{subject} cannot be read: {cause_of(error)}.") from None
