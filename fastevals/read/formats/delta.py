"""A Delta table in one version. deltalake applies its deletions and its changes of schema."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from fastevals.errors import InputError, import_extra
from fastevals.read.files import FAILURES, cause_of
from fastevals.read.formats.reader import BATCH_ROWS, Reader, Schema, rebatched
from fastevals.read.sql import sql_name, sql_value
from fastevals.runtime import s3


@dataclass
class Delta(Reader):
    name: str
    location: str
    uri: str  # the same for every spelling of the location
    schema: Schema
    predicate: str | None  # SQL that keeps the partitions which are not pruned
    version: int | None
    rows: int = BATCH_ROWS

    @classmethod
    def open(cls, name: str, may_hold: Callable[[pl.DataFrame], pl.Series] | None) -> Self:
        location = name if s3.is_url(name) else str(Path(name).expanduser().resolve())
        with _opened(name, location, None) as table:
            schema, predicate = dict(pl.Schema(table.schema().to_arrow())), None
            if may_hold and (keys := table.metadata().partition_columns):
                files = pl.DataFrame(table.get_add_actions(flatten=True))
                found = pl.DataFrame({key: files[f"partition.{key}"] for key in keys}).unique()
                if not (is_kept := may_hold(found)).all():
                    predicate = " AND ".join(map(_is_among, found.filter(is_kept)))
            return cls(name, location, table.table_uri, schema, predicate, version=table.version())

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with _opened(self.name, self.location, self.version) as table:
            batches = table.scan(list(columns or list(self.schema)[:1]), self.predicate)
            yield from rebatched(map(pl.DataFrame, batches))


def _is_among(values: pl.Series) -> str:
    name, known = sql_name(values.name), ", ".join(map(sql_value, values.drop_nulls().unique()))
    return f"({name} IS NULL OR {name} IN ({known}))" if known else f"{name} IS NULL"


@contextmanager
def _opened(name: str, location: str, version: int | None) -> Iterator[Any]:
    deltalake, is_remote = import_extra("deltalake", "delta"), s3.is_url(location)
    settings = s3.storage_options(location) if is_remote else None
    try:
        yield deltalake.DeltaTable(location, version, settings)
    except FAILURES as error:
        # S3's reply may name the access key.
        cause = type(error).__name__ if is_remote else cause_of(error)
        raise InputError(
            f"Cannot read the Delta table {name}: {cause}. Check that its _delta_log and its files "
            "are whole, or export it to Parquet."
        ) from None
