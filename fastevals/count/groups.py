"""Grouping a batch by its keys. Small whole numbers need no hashing, which is most of the cost."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Ints, tally

_WORTH_IT = 100  # rows


class CodedGroups(NamedTuple):
    of_row: Array  # each row's code
    codes: Array  # those that occur
    keys: pl.DataFrame  # a row for each of those
    rows: Ints


class _Digit(NamedTuple):
    """A column whose values are stored as the whole numbers from `lowest` to `lowest + span`."""

    column: pl.Series
    numbers: Array
    lowest: int
    span: int

    def add_to(self, code: Array) -> None:
        if self.span > 1:
            code *= code.dtype.type(self.span)
            # Both steps wrap around, and their sum fits.
            np.add(code, self.numbers, out=code, dtype=code.dtype, casting="unsafe")
            if self.lowest:
                code -= np.array(self.lowest).astype(code.dtype)

    def values(self, digits: Array) -> pl.Series:
        if self.span == 1:
            return self.column.new_from_index(0, len(digits))
        dtype = self.column.dtype
        numbers = pl.Series(self.column.name, (digits + self.lowest).astype(self.numbers.dtype))
        is_text = isinstance(dtype, pl.Categorical | pl.Enum)
        return numbers.cat.to(dtype) if is_text else numbers.cast(dtype)


def count_groups(batch: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return each distinct combination of the keys, with its rows as `count`."""
    is_counted = "count" in batch.columns
    if not is_counted and (groups := dense_groups([batch[key] for key in keys])):
        return groups.keys.hstack([pl.Series("count", groups.rows)])
    count = (pl.sum("count") if is_counted else pl.len()).cast(pl.Int64).alias("count")
    return as_plain(batch.group_by(keys).agg(count)) if keys else batch.select(count)


def dense_groups(columns: list[pl.Series]) -> CodedGroups | None:
    """Code the groups directly, if the columns are whole numbers of a small range without nulls."""
    if not columns or (rows := len(columns[0])) < _WORTH_IT:
        return None
    digits = [digit for column in columns if (digit := _digit(column))]
    spans = [digit.span for digit in digits]
    if len(digits) < len(columns) or math.prod(spans) > 8 * rows:
        return None
    code = np.zeros(rows, np.min_scalar_type(max(math.prod(spans), 256)))
    for digit in digits:
        digit.add_to(code)
    sizes = tally(code, math.prod(spans))
    codes = np.flatnonzero(sizes)
    found = np.unravel_index(codes, spans)
    keys = pl.DataFrame([digit.values(each) for digit, each in zip(digits, found, strict=True)])
    return CodedGroups(code, codes, as_plain(keys), sizes[codes])


def _digit(column: pl.Series) -> _Digit | None:
    dtype = column.dtype
    if column.has_nulls():
        return None
    if dtype == pl.Boolean:
        return _Digit(column, column.to_numpy().view(np.uint8), 0, 2)
    stored = (
        column
        if dtype.is_integer()
        else column.cast(pl.Int32)
        if dtype == pl.Date
        else column.to_physical()
    )
    if not stored.dtype.is_integer() or stored.dtype in (pl.UInt64, pl.Int128, pl.UInt128):
        is_constant = stored[0] == stored[-1] and (stored == stored.head(1)).all()
        return _Digit(column, np.zeros(0), 0, 1) if is_constant else None
    ends: Any = stored.min(), stored.max()
    numbers = stored.to_numpy() if ends[0] < ends[1] else np.zeros(0)
    return _Digit(column, numbers, ends[0], ends[1] - ends[0] + 1)


def as_plain(table: pl.DataFrame) -> pl.DataFrame:
    """Turn categorical columns into text, since their codes hold only in this process."""
    is_coded = [isinstance(dtype, pl.Categorical) for dtype in table.dtypes]
    if not any(is_coded):
        return table
    return pl.DataFrame(
        [c.cast(pl.String) if coded else c for c, coded in zip(table, is_coded, strict=True)]
    )


def varies_within(rows: pl.DataFrame, keys: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether some rows that share the keys differ in the named columns."""
    others = [name for name in names if name not in keys]
    return bool(others) and rows.n_unique([*keys, *others]) > rows.n_unique(list(keys))


def key_text(keys: pl.Series) -> pl.Series:
    return keys.dt.to_string() if keys.dtype == pl.Duration else keys.cast(pl.String)
