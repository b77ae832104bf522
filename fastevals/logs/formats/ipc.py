"""Arrow IPC, as a file (Feather) or as a stream."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import polars as pl
from pyarrow import ipc

from fastevals.logs.files import File, reading
from fastevals.logs.formats.arrow import frame_of
from fastevals.logs.formats.table import BATCH_ROWS, Schema, Table

FILE_MARK, STREAM_MARK = b"ARROW1", b"\xff\xff\xff\xff"
_STREAM_END = STREAM_MARK + bytes(4)
_BYTES_A_ROW = 16


@dataclass
class Ipc(Table):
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
            held: list[pl.DataFrame] = []
            rows = 0
            for batch in batches:
                held.append(frame_of(batch))
                if (rows := rows + batch.num_rows) >= BATCH_ROWS // 4:
                    yield from pl.concat(held, rechunk=True).iter_slices(BATCH_ROWS)
                    held, rows = [], 0
            if held:
                yield pl.concat(held, rechunk=True)


@contextmanager
def _opened(file: File, fields: list[int]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The Arrow schema, and the record batches with these fields, or with all."""
    options = ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    with file.open() as stream:
        is_file = stream.read(len(FILE_MARK)) == FILE_MARK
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
