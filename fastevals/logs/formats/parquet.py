"""Parquet. Polars starts sooner, and PyArrow reads what Polars would misread or cannot."""

import base64
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self, cast

import polars as pl

from fastevals.logs.files import FAILURES, File, reading
from fastevals.logs.formats.reader import (
    BATCH_ROWS,
    Address,
    Reader,
    Schema,
    Together,
    batch_rows,
    only,
    ranges,
)
from fastevals.logs.strings import CODED
from fastevals.runtime import s3

# Below this size a file is not worth opening just to count its rows.
SMALL_BYTES = 256 << 10
_BYTES_A_ROW = 8
_OWNER = "\0file"
# A page's header begins with three integers in Thrift. A fourth is its checksum.
_CHECKSUM = re.compile(rb"PAR1(\x15[\x80-\xff]*[\x00-\x7f]){4}")
_ODD_ZONE = re.compile(rb"\0[+-]\d\d:?[1-5]\d\0")


def open_parquet(file: File, start: bytes) -> Reader:
    """Polars ignores checksums and a range index, panics at +05:30, and wraps INT96 after 2262."""
    if not _CHECKSUM.match(start) and (not file.is_remote or s3.is_scannable(file.location)):
        with suppress(*FAILURES):  # never shown, as S3's reply in it may name the access key
            footer = pl.read_parquet_metadata(file.location, **file.access())
            has_index = '"kind": "range", "name": "' in footer.get("pandas", "")
            if not (
                has_index or _ODD_ZONE.search(base64.b64decode(footer.get("ARROW:schema", "")))
            ):
                reader = Parquet.open(file)
                if "time_unit='ns'" not in str(reader.schema):  # as which INT96 shows
                    return reader
    return ArrowParquet.open(file)


@dataclass
class ArrowParquet(Reader):
    file: File
    name: str
    schema: Schema
    rows: int
    group_ends: Sequence[int] = ()  # of the row groups
    start: int = 0
    coded: Sequence[str] = ()

    @classmethod
    def open(cls, file: File) -> Self:
        from fastevals.logs.formats.arrow import frame_of

        with _opened(file) as stored:
            schema = dict(frame_of(stored.schema_arrow.empty_table()).schema)
            schema |= dict.fromkeys(_range_index(stored), pl.Int64())
            return cls(file, file.name, schema, stored.metadata.num_rows, _group_ends(stored))

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        coded = [name for name in repetitive if self.schema.get(name) == pl.String]
        spans = self._ranges(batch_rows(needed))
        return [replace(self, start=at, rows=rows, coded=coded) for at, rows in spans]

    def _ranges(self, size: int) -> list[tuple[int, int]]:
        cuts = [0]
        for end, next_end in pairwise(self.group_ends):
            cuts += [end] * (next_end - cuts[-1] > size)
        return [(start, stop - start) for start, stop in pairwise([*cuts, self.rows])]

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._read_by_arrow(columns, self.start, self.start + self.rows)

    def _read_by_arrow(
        self, columns: Sequence[str], start: int, stop: int | None
    ) -> Iterator[pl.DataFrame]:
        from fastevals.logs.formats.arrow import frame_of

        coded = [name for name in columns if name in self.coded]
        with reading(self.name), _opened(self.file, read_dictionary=coded) as stored:
            stop = stored.metadata.num_rows if stop is None else stop
            spans = list(pairwise([0, *_group_ends(stored)]))
            groups = [at for at, (first, end) in enumerate(spans) if first < stop and end > start]
            row = spans[groups[0]][0] if groups else start
            index = _range_index(stored)
            wanted = [name for name in columns if name not in index] or list(self.schema)[:1]
            for batch in stored.iter_batches(batch_rows(wanted), groups, wanted, use_threads=False):
                first, row = row, row + batch.num_rows
                if first < stop and row > start:
                    frame = frame_of(batch[max(start - first, 0) : stop - first], coded)
                    ids = (
                        pl.Series(n, index[n][max(first, start) : min(row, stop)]) for n in index
                    )
                    yield frame.hstack(list(ids))
            if row < stop:
                raise ValueError("it holds fewer rows than its footer says")


@dataclass
class Parquet(ArrowParquet):
    is_counted: bool = True

    @classmethod
    def open(cls, file: File) -> Self:
        scan = pl.scan_parquet(file.location, glob=False, hive_partitioning=False, **file.access())
        is_counted = file.size >= SMALL_BYTES
        rows = scan.select(pl.len()).collect().item() if is_counted else file.size // _BYTES_A_ROW
        return cls(file, file.name, dict(scan.collect_schema()), rows, is_counted=is_counted)

    def _ranges(self, size: int) -> list[tuple[int, int]]:
        return ranges(self.rows, size) if self.is_counted else [(0, self.rows)]

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        start, stop = self.start, self.start + self.rows if self.is_counted else None
        size = batch_rows(columns)
        while True:
            rows, frame = size if stop is None else min(size, stop - start), None
            with reading(self.name), suppress(*FAILURES):
                frame = self._scan([self.file.location], columns).slice(start, rows).collect()
            if frame is None or (stop is not None and frame.height != rows):
                yield from self._read_by_arrow(columns, start, stop)
                return
            yield frame
            if (start := start + rows) == stop or frame.height < rows:
                return

    @classmethod
    def read_together(
        cls, readers: Sequence[Reader], columns: Sequence[str], with_owners: bool
    ) -> Together | None:
        alike = cast(Sequence[Parquet], readers)
        first, locations = alike[0], [each.file.location for each in alike]
        with suppress(*FAILURES):  # one by one, the file at fault gets named
            scan = first._scan(locations, [*columns, _OWNER] if with_owners else columns)
            frame = scan.head(BATCH_ROWS + 1).collect()
            if frame.height <= BATCH_ROWS:
                owners = frame[_OWNER].cast(pl.Enum(locations)) if with_owners else None
                return frame, None if owners is None else owners.to_physical()
        return None

    def _scan(self, locations: list[str], columns: Sequence[str]) -> pl.LazyFrame:
        scan = pl.scan_parquet(
            locations,
            glob=False,
            hive_partitioning=False,
            schema=dict(self.schema),
            include_file_paths=_OWNER if _OWNER in columns else None,
            **self.file.access(),
        )
        scan = only(scan, [*self.schema, _OWNER], columns)
        coded = [at for at, name in enumerate(columns) if name in self.coded]
        return scan.with_columns(pl.nth(coded).cast(CODED)) if coded else scan


@contextmanager
def _opened(file: File, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet as pq

    options |= {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
    with file.open() as stream:
        yield pq.ParquetFile(stream, **options)


def _group_ends(stored: Any) -> list[int]:
    groups = map(stored.metadata.row_group, range(stored.num_row_groups))
    return list(accumulate(group.num_rows for group in groups))


def _range_index(stored: Any) -> dict[str, range]:
    """pandas stores a named RangeIndex as no column, but as its ends."""
    schema, rows = stored.schema_arrow, stored.metadata.num_rows
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *schema.names):
            ids = range(index["start"], index["stop"], index["step"])
            return {str(index["name"]): ids} if len(ids) == rows else {}
    return {}
