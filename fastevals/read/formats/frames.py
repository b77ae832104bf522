"""Logs that Python hands over: Polars, Arrow and pandas frames, and dicts of arrays."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any
from uuid import UUID

import polars as pl

from fastevals.errors import InputError, listing
from fastevals.read.files import reading
from fastevals.read.formats.reader import (
    BATCH_ROWS,
    Address,
    ParseOptions,
    Reader,
    batch_rows,
    only,
    outermost,
    ranges,
)

NAME = "the log"
_WAY_OUT = "Give each column one type, and all the same length."


class Frame(Reader):
    """Rows in memory: a caller's frame, or a file that had to be read whole."""

    def __init__(self, frame: pl.DataFrame, name: str = NAME) -> None:
        self.name, self.frame, self.rows = name, frame, frame.height
        self.parsing = ParseOptions(is_untyped=name != NAME)
        self.schema = dict(zip(frame.columns, frame.dtypes, strict=True))

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield self.frame

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        columns = [self.frame[name] for name in outermost(needed)]
        frame = pl.DataFrame(columns or None, height=self.rows)
        spans = ranges(self.rows, batch_rows(needed))
        return [Frame(frame.slice(*span), self.name) for span in spans]


class Query(Reader):
    """A LazyFrame. It runs once for each pass, and is never held whole."""

    def __init__(self, query: pl.LazyFrame) -> None:
        self.name, self.query, self.rows = NAME, query, BATCH_ROWS
        self.schema = query.collect_schema()

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with reading(self.name, "Check the LazyFrame's query."):
            query = only(self.query, self.schema, columns)
            yield from query.collect_batches(chunk_size=batch_rows(columns) // 2)


def reader_of(log: Any) -> Reader:
    with reading(NAME, _WAY_OUT):
        if isinstance(log, pl.DataFrame):
            return Frame(log)
        if isinstance(log, pl.LazyFrame):
            return Query(log)
        if isinstance(log, Mapping):
            return Frame(from_columns(log))
        if _is_pandas(log) and hasattr(log, "columns"):
            return Frame(_from_pandas(log))
        if hasattr(log, "__arrow_c_stream__") and hasattr(log, "schema"):
            import pyarrow as pa

            from fastevals.read.formats.arrow import frame_of

            return Frame(frame_of(pa.table(log)))
    raise InputError(
        f"A log cannot be of the type {type(log).__name__}. Give a path, a list of paths, "
        "a Polars or pandas frame, an Arrow table or a dict of arrays."
    )


def from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    return pl.DataFrame([_series(str(name), values) for name, values in columns.items()])


def _is_pandas(value: object) -> bool:
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)


def _from_pandas(frame: Any) -> pl.DataFrame:
    names = [str(name) for name in frame.columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The log has several columns called {listing(repeated)}. Rename them.")
    columns = [_series(name, frame.iloc[:, at]) for at, name in enumerate(names)]
    levels = [name for name in frame.index.names if name is not None and str(name) not in names]
    columns += [_series(str(name), frame.index.get_level_values(name)) for name in levels]
    return pl.DataFrame(columns)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InputError(f"The log's column {name!r} is a single value. Give one for each row.")
    try:
        series = pl.from_pandas(_plain(values)) if _is_pandas(values) else pl.Series(values)
        if isinstance(series, pl.Series) and series.dtype != pl.Object:
            return series.alias(name)
    except (TypeError, ValueError, OverflowError):
        pass
    return _from_objects(name, list(values))


def _plain(values: Any) -> Any:
    """Return a pandas column in a type that Polars can take."""
    kind = getattr(getattr(values.dtype, "categories", None), "dtype", values.dtype)
    if str(kind).startswith(("interval", "period")):
        return values.astype(object).map(str).where(values.notna(), None)
    if re.fullmatch(r"UTC[+-]\d\d:[1-5]\d", str(getattr(values.dtype, "tz", ""))):
        return values.astype(f"datetime64[{values.dtype.unit}, UTC]")
    return values


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    """Convert Python objects of mixed types, where NaN stands for a missing value of any type."""
    present = [None if _is_missing(each) else each for each in values]
    kinds = {type(each) for each in present if each is not None}
    if kinds & {str, UUID}:
        return pl.Series(name, [None if each is None else str(each) for each in present])
    if len(kinds) > 1 and all(issubclass(kind, Real) for kind in kinds):
        return pl.Series(name, [None if each is None else float(each) for each in present])
    try:
        return pl.Series(name, present)
    except (TypeError, ValueError, OverflowError):
        return pl.Series(name, present, pl.Object)  # refused only if the run uses it


def _is_missing(value: object) -> bool:
    return type(value).__name__ in ("NAType", "NaTType") or (
        isinstance(value, float) and math.isnan(value)
    )
