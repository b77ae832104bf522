"""Arrow's data in types that Polars can take, and Arrow IPC as a file (Feather) or a stream."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
import pyarrow as pa
from pyarrow import ipc

from fastevals.read.files import File, reading
from fastevals.read.formats.reader import Reader, Schema, rebatched
from fastevals.read.strings import CODED

_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"
_BYTES_A_ROW = 16


def frame_of(batch: Any, coded: Collection[str] = ()) -> pl.DataFrame:
    """Convert an Arrow table or record batch. `coded` columns must be dictionaries of text."""
    batch.validate(full=True)  # Polars trusts the offsets that it is handed
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return pl.DataFrame(
        (_coded(column) if name in coded else _series_of(column)).alias(name)
        for name, column in columns
    )


def _coded(column: Any) -> pl.Series:
    return _series_of(column.dictionary).cast(CODED).gather(_series_of(column.indices))


def _series_of(column: Any) -> pl.Series:
    if (dtype := _portable(column.type)) != column.type:
        column = pa.nulls(len(column)) if dtype == pa.null() else column.cast(dtype)
    return pl.DataFrame(pa.table({"value": column})).to_series()


def _portable(dtype: Any) -> Any:
    """Return a type that Polars can take in place of an Arrow type.

    Polars panics at a zone such as +05:30, at a decimal of over 38 digits and at a union.
    """
    if pa.types.is_timestamp(dtype) and re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", dtype.tz or ""):
        return pa.timestamp(dtype.unit, "UTC")
    if pa.types.is_decimal256(dtype):
        return pa.string()
    if pa.types.is_struct(dtype):
        return pa.struct([each.with_type(_portable(each.type)) for each in dtype])
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        inner = _portable(dtype.value_type)
        return dtype if inner == dtype.value_type else pa.large_list(inner)
    return pa.null() if pa.types.is_union(dtype) or pa.types.is_interval(dtype) else dtype


@dataclass
class Ipc(Reader):
    file: File
    name: str
    schema: Schema
    rows: int

    @classmethod
    def open(cls, file: File) -> Self:
        with _opened(file, []) as (stored, _):
            schema = dict(frame_of(stored.empty_table()).schema)
        return cls(file, file.name, schema, file.size // _BYTES_A_ROW)

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        fields = sorted(map(list(self.schema).index, columns)) or [0]
        with reading(self.name), _opened(self.file, fields) as (_, batches):
            yield from rebatched(map(frame_of, batches))


@contextmanager
def _opened(file: File, fields: list[int]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Yield the Arrow schema, and the record batches with these fields, or with all."""
    options = ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    with file.open() as stream:
        is_file = stream.read(5) == b"ARROW"
        stream.seek(-len(_STREAM_END), os.SEEK_END)
        if not is_file and stream.read() != _STREAM_END:
            raise ValueError("the stream is cut short")
        stream.seek(0)
        if is_file:
            reader = ipc.open_file(stream, options=options)
            yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = ipc.open_stream(stream, options=options)
            yield reader.schema, iter(reader)
