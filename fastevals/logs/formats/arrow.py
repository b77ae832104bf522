"""From Arrow's data to Polars', by way of types that Polars can take."""

import re
from typing import Any

import polars as pl
import pyarrow as pa


def frame_of(batch: Any) -> pl.DataFrame:
    """Of an Arrow table or record batch."""
    batch.validate(full=True)  # Polars trusts the offsets that it is handed
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return pl.DataFrame(_series_of(column).alias(name) for name, column in columns)


def _series_of(column: Any) -> pl.Series:
    if (dtype := _portable(column.type)) != column.type:
        column = pa.nulls(len(column)) if dtype == pa.null() else column.cast(dtype)
    return pl.DataFrame(pa.table({"value": column})).to_series()


def _portable(dtype: Any) -> Any:
    """Polars panics at a zone such as +05:30, at a decimal of over 38 digits and at a union."""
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
