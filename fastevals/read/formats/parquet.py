"""Parquet, read by Polars, which starts sooner, or by PyArrow where Polars is wrong.

Polars 2.2 ignores page checksums and pandas' range index, wraps INT96 times after 2262, panics at
a zone such as +05:30, and cannot decode some encodings. tests/read/test_types.py has each case.
"""

import base64
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self, cast

import polars as pl

from fastevals.read.files import FAILURES, File, reading
from fastevals.read.formats.reader import (
    BATCH_ROWS,
    Address,
    Reader,
    Schema,
    Together,
    batch_rows,
    only,
    ranges,
)
from fastevals.read.strings import CODED
from fastevals.runtime import s3

# Below this size a file is not worth opening just to count its rows.
SMALL_BYTES = 256 << 10
_BYTES_A_ROW = 8
_OWNER = "\0file"
# A page's header begins with three integers in Thrift. A fourth is its checksum.
_CHECKSUM = re.compile(rb"PAR1(\x15[\x80-\xff]*[\x00-\x7f]){4}")
_ODD_ZONE = re.compile(rb"\0[+-]\d\d:?[1-5]\d\0")


@dataclass
class Parquet(Reader):
    file: File
    name: str
    schema: Schema
    rows: int
    is_counted: bool = True  # or else `rows` is a guess
    group_ends: Sequence[int] | None = None  # of the row groups, if PyArrow must read the file
    start: int = 0
    coded: Sequence[str] = ()

    @classmethod
    def open(cls, file: File, start: bytes) -> Self:
        with suppress(*FAILURES):  # never shown, as S3's reply in it may name the access key
            if _suits_polars(file, start):
                scan = _scan([file])
                schema, is_counted = dict(scan.collect_schema()), file.size >= SMALL_BYTES
                if "time_unit='ns'" not in str(schema):  # as which INT96 shows
                    guess = file.size // _BYTES_A_ROW
                    rows = scan.select(pl.len()).collect().item() if is_counted else guess
                    return cls(file, file.name, schema, rows, is_counted)
        from fastevals.read.formats.arrow import frame_of

        with _opened(file) as stored:
            schema = dict(frame_of(stored.schema_arrow.empty_table()).schema)
            schema |= dict.fromkeys(_range_index(stored), pl.Int64())
            return cls(file, file.name, schema, stored.metadata.num_rows, True, _group_ends(stored))

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        coded = [name for name in repetitive if self.schema.get(name) == pl.String]
        cuts, size = [0], batch_rows(needed)
        if self.group_ends is None and self.is_counted:
            cuts = [start for start, _ in ranges(self.rows, size)]
        for end, next_end in pairwise(self.group_ends or ()):
            if next_end - cuts[-1] > size:
                cuts.append(end)
        spans = pairwise([*cuts, self.rows])
        return [replace(self, start=at, rows=stop - at, coded=coded) for at, stop in spans]

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        start, stop = self.start, self.start + self.rows if self.is_counted else None
        size = batch_rows(columns)
        while self.group_ends is None:
            rows, frame = size if stop is None else min(size, stop - start), None
            with reading(self.name), suppress(*FAILURES):
                frame = self._select([self.file], columns).slice(start, rows).collect()
            if frame is None or (stop is not None and frame.height != rows):
                break
            yield frame
            if (start := start + rows) == stop or frame.height < rows:
                return
        yield from self._read_by_arrow(columns, start, stop)

    @classmethod
    def read_together(
        cls, readers: Sequence[Reader], columns: Sequence[str], with_owners: bool
    ) -> Together | None:
        alike = cast(Sequence[Parquet], readers)
        if any(each.group_ends is not None for each in alike):
            return super().read_together(readers, columns, with_owners)
        files = [each.file for each in alike]
        with suppress(*FAILURES):  # read one by one, the file at fault gets named
            scan = alike[0]._select(files, [*columns, _OWNER] if with_owners else columns)
            if (frame := scan.head(BATCH_ROWS + 1).collect()).height <= BATCH_ROWS:
                locations = pl.Enum(file.location for file in files)
                return frame, frame[_OWNER].cast(locations).to_physical() if with_owners else None
        return None

    def _select(self, files: list[File], columns: Sequence[str]) -> pl.LazyFrame:
        owner = _OWNER if _OWNER in columns else None
        scan = _scan(files, schema=dict(self.schema), include_file_paths=owner)
        scan = only(scan, [*self.schema, _OWNER], columns)
        coded = [at for at, name in enumerate(columns) if name in self.coded]
        return scan.with_columns(pl.nth(coded).cast(CODED)) if coded else scan

    def _read_by_arrow(
        self, columns: Sequence[str], start: int, stop: int | None
    ) -> Iterator[pl.DataFrame]:
        from fastevals.read.formats.arrow import frame_of

        coded = [name for name in columns if name in self.coded]
        with reading(self.name), _opened(self.file, read_dictionary=coded) as stored:
            stop = stored.metadata.num_rows if stop is None else stop
            spans, index = list(pairwise([0, *_group_ends(stored)])), _range_index(stored)
            groups = [at for at, (first, end) in enumerate(spans) if first < stop and end > start]
            row = spans[groups[0]][0] if groups else start
            wanted = [name for name in columns if name not in index] or list(self.schema)[:1]
            for batch in stored.iter_batches(batch_rows(wanted), groups, wanted, use_threads=False):
                first, row = row, row + batch.num_rows
                if (low := max(first, start)) < (high := min(row, stop)):
                    ids = [pl.Series(name, index[name][low:high]) for name in index]
                    yield frame_of(batch[low - first : high - first], coded).hstack(ids)
            if row < stop:
                raise ValueError("it holds fewer rows than its footer says")


def _suits_polars(file: File, start: bytes) -> bool:
    if _CHECKSUM.match(start) or (file.is_remote and not s3.is_scannable(file.location)):
        return False
    footer = pl.read_parquet_metadata(file.location, **file.access())
    has_index = '"kind": "range", "name": "' in footer.get("pandas", "")
    return not (has_index or _ODD_ZONE.search(base64.b64decode(footer.get("ARROW:schema", ""))))


def _scan(files: list[File], **options: Any) -> pl.LazyFrame:
    options |= {"glob": False, "hive_partitioning": False, **files[0].access()}
    return pl.scan_parquet([file.location for file in files], **options)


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
    """Return pandas' named RangeIndex, which it stores not as a column but as its ends."""
    schema, rows = stored.schema_arrow, stored.metadata.num_rows
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"] not in (None, *schema.names):
            ids = range(index["start"], index["stop"], index["step"])
            return {str(index["name"]): ids} if len(ids) == rows else {}
    return {}
