"""The stamp by which we know our own files, and the run that a table belongs to."""

import io
import json
from dataclasses import dataclass
from typing import Any, BinaryIO

import polars as pl

FORMAT_VERSION = 1
UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

_PARQUET_KEY = "fastevals"
_MAGIC = b"PAR1"
_TRAILER = 8  # bytes: the footer's length, then the magic
_HTML_MARK = b'<meta name="generator" content="fastevals">'


@dataclass(frozen=True)
class Stamp:
    """What every table of a run carries in its Parquet footer."""

    metadata: dict[str, Any]
    tables: list[str]  # all of the run's, so that a lost one is noticed
    spared: dict[str, str]  # the run id of each older table that stayed because it was an input

    @property
    def run_id(self) -> str:
        return str(self.metadata.get("run_id"))


def stamped(table: pl.DataFrame, stamp: Stamp) -> bytes:
    """The table as a Parquet file."""
    fields = {**stamp.metadata, "tables": stamp.tables, "spared": stamp.spared}
    file = io.BytesIO()
    table.write_parquet(file, metadata={_PARQUET_KEY: json.dumps(fields)})
    return file.getvalue()


def stamp_of(file: BinaryIO) -> Stamp | None:
    """The stamp of a Parquet file. None if it is someone else's, or damaged."""
    try:
        fields = json.loads(pl.read_parquet_metadata(_footer(file))[_PARQUET_KEY])
    except (*UNREADABLE, KeyError, ValueError):
        return None
    if not isinstance(fields, dict) or not isinstance(fields.get("format_version"), int):
        return None
    tables, spared = fields.pop("tables", []), fields.pop("spared", {})
    return Stamp(fields, tables, spared)


def is_our_page(file: BinaryIO) -> bool:
    return _HTML_MARK in file.read(1024)


def _footer(file: BinaryIO) -> BinaryIO:
    """A Parquet file without its rows, so that a large one in S3 is not fetched whole."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - _TRAILER, 0))
    length, magic = file.read(4), file.read(4)
    if magic != _MAGIC:
        raise ValueError("not Parquet")
    file.seek(max(size - _TRAILER - int.from_bytes(length, "little"), 0))
    return io.BytesIO(_MAGIC + file.read())
