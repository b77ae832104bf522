"""A Delta table in one version. Polars applies its deletions and its changes of schema."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from fastevals.errors import InputError, import_extra
from fastevals.logs.files import FAILURES, cause_of
from fastevals.logs.formats.reader import BATCH_ROWS, Reader, Schema, batch_rows, only
from fastevals.runtime import s3


@dataclass
class Delta(Reader):
    name: str
    location: str
    schema: Schema
    kept: Mapping[str, pl.Series]  # the partitions' values, if some are pruned
    version: int | None
    rows: int = BATCH_ROWS

    @classmethod
    def open(cls, name: str, may_hold: Callable[[pl.DataFrame], pl.Series] | None) -> Self:
        location = name if s3.is_url(name) else str(Path(name).expanduser().absolute())
        with _opened(name, location, None) as (table, scan):
            schema, kept = scan.collect_schema(), {}
            if may_hold and (keys := table.metadata().partition_columns):
                files = pl.DataFrame(table.get_add_actions(flatten=True))
                found = pl.DataFrame({key: files[f"partition.{key}"] for key in keys}).unique()
                if not (is_kept := may_hold(found)).all():
                    kept = {key: found[key].filter(is_kept).cast(schema[key]) for key in keys}
            return cls(name, location, dict(schema), kept, version=table.version())

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with _opened(self.name, self.location, self.version) as (_, scan):
            for key, values in self.kept.items():
                scan = scan.filter(pl.col(key).is_in(values.implode(), nulls_equal=True))
            scan = only(scan, self.schema, columns)
            yield from scan.collect_batches(chunk_size=batch_rows(columns) // 2)


@contextmanager
def _opened(name: str, location: str, version: int | None) -> Iterator[tuple[Any, pl.LazyFrame]]:
    deltalake, is_remote = import_extra("deltalake", "delta"), s3.is_url(location)
    settings = s3.storage_options(location) if is_remote else None
    try:
        table = deltalake.DeltaTable(location, version, settings)
        yield table, pl.scan_delta(table, credential_provider=None)
    except FAILURES as error:
        # S3's reply may name the access key.
        cause = type(error).__name__ if is_remote else cause_of(error)
        raise InputError(
            f"Cannot read the Delta table {name}: {cause}. Check that its _delta_log and its files "
            "are whole, or export it to Parquet."
        ) from None
