"""Parquet, read by Polars, and by PyArrow where Polars cannot decode it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, cast

import polars as pl

from fastevals.logs.files import FAILURES, File, reading
from fastevals.logs.formats.table import BATCH_ROWS, Schema, Table, Together, only, ranges
from fastevals.logs.strings import CODED

# Below this size a file is not worth opening just to count its rows.
SMALL_BYTES = 256 << 10
_BYTES_A_ROW = 8
_OWNER = "\0file"


@dataclass
class Parquet(Table):
    file: File
    name: str
    schema: Schema
    rows: int
    is_counted: bool
    start: int = 0
    coded: Sequence[str] = ()

    @classmethod
    def open(cls, file: File) -> Self:
        with suppress(*FAILURES):  # never shown, as S3's reply in it may name the access key
            scan = pl.scan_parquet(file.location, **file.scan_options())
            schema = {name: _safe(dtype) for name, dtype in scan.collect_schema().items()}
            is_counted = file.size >= SMALL_BYTES
            rows = (
                scan.select(pl.len()).collect().item() if is_counted else file.size // _BYTES_A_ROW
            )
            return cls(file, file.name, schema, rows, is_counted)
        return cls(file, file.name, *_footer_by_arrow(file), is_counted=True)

    def split(self, columns: Sequence[str]) -> Sequence[Table]:
        if not self.is_counted:
            return [self]
        return [replace(self, start=start, rows=rows) for start, rows in ranges(self.rows)]

    def with_coded(self, columns: Collection[str]) -> Table:
        return replace(self, coded=[name for name in columns if self.schema.get(name) == pl.String])

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        start = self.start
        stop = start + self.rows if self.is_counted else None
        while stop is None or start < stop:
            rows = BATCH_ROWS if stop is None else min(BATCH_ROWS, stop - start)
            with reading(self.name):
                frame = self._slice(columns, start, rows)
                if stop is not None and frame.height != rows:
                    raise ValueError("it holds fewer rows than its footer says")
            yield frame
            if frame.height < rows:
                return
            start += rows

    @classmethod
    def read_together(
        cls, tables: Sequence[Table], columns: Sequence[str], with_owners: bool
    ) -> Together | None:
        alike = cast(Sequence[Parquet], tables)
        first, locations = alike[0], [table.file.location for table in alike]
        with suppress(*FAILURES):  # one by one, the file at fault gets named
            scan = first._scan(locations, [*columns, _OWNER] if with_owners else columns)
            frame = scan.head(BATCH_ROWS + 1).collect()
            if frame.height <= BATCH_ROWS:
                owners = frame[_OWNER].cast(pl.Enum(locations)) if with_owners else None
                return frame, None if owners is None else owners.to_physical()
        return None

    def _slice(self, columns: Sequence[str], start: int, rows: int) -> pl.DataFrame:
        with suppress(*FAILURES):
            return self._scan([self.file.location], columns).slice(start, rows).collect()
        return _slice_by_arrow(self.file, columns or list(self.schema)[:1], start, rows)

    def _scan(self, locations: list[str], columns: Sequence[str]) -> pl.LazyFrame:
        scan = pl.scan_parquet(
            locations,
            schema=dict(self.schema),
            include_file_paths=_OWNER if _OWNER in columns else None,
            cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"),
            **self.file.scan_options(),
        )
        scan = only(scan, [*self.schema, _OWNER], columns)
        coded = [at for at, name in enumerate(columns) if name in self.coded]
        return scan.with_columns(pl.nth(coded).cast(CODED)) if coded else scan


def _safe(dtype: pl.DataType) -> pl.DataType:
    """Microseconds for what may be INT96, whose year 9999 does not fit in nanoseconds."""
    return pl.Datetime("us") if dtype == pl.Datetime("ns") else dtype


def _footer_by_arrow(file: File) -> tuple[dict[str, pl.DataType], int]:
    import pyarrow.parquet as pq

    with file.open() as stream:
        stored = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        schema = pl.DataFrame(stored.schema_arrow.empty_table()).schema
        return dict(schema), stored.metadata.num_rows


def _slice_by_arrow(file: File, columns: Sequence[str], start: int, rows: int) -> pl.DataFrame:
    import pyarrow.parquet as pq

    with file.open() as stream:
        stored = pq.ParquetFile(
            stream, coerce_int96_timestamp_unit="us", page_checksum_verification=True
        )
        groups, first, end = [], 0, 0
        for group in range(stored.num_row_groups):
            begin, end = end, end + stored.metadata.row_group(group).num_rows
            if end <= start:
                first = end
            elif begin < start + rows:
                groups.append(group)
        table = stored.read_row_groups(groups, list(columns), use_threads=False)
        table.validate(full=True)
        if table.num_rows != sum(stored.metadata.row_group(group).num_rows for group in groups):
            raise ValueError("it holds fewer rows than its footer says")
    return pl.DataFrame(table.slice(start - first, rows))
