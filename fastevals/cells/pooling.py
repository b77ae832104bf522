"""Pooling equal rows. Columns of cells add, so batches, files and workers merge in any order."""

import bisect
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastevals.arrays import Array, Ints, run_starts
from fastevals.runtime import memory

# Arrays of one length, to be sorted by in their order. Without "count", each row counts once.
Columns = dict[Any, Array]

CHUNK = 1 << 18  # rows that are sorted at once
TOO_MANY_CELLS = (
    "Nearly every row is a cell of its own. Use fewer --by, round the scores or weights, "
    "or keep a sample with --where."
)


def height(table: Columns) -> int:
    return len(next(iter(table.values())))


def take(table: Columns, rows: Array | slice) -> Columns:
    return {name: column[rows] for name, column in table.items()}


def concat(tables: Sequence[Columns]) -> Columns:
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def condense(table: Columns) -> Columns:
    """The distinct rows in ascending order, with their counts."""
    columns, counts, rows = _keys(table), table.get("count"), height(table)
    if rows == 0:
        return {**columns, "count": np.zeros(0, np.uint8)}
    key, span = _sort_key(list(columns.values()))
    if span <= 4 * rows:
        totals = np.bincount(key, counts)
        found = np.flatnonzero(totals)
        a_row_of = np.empty(span, np.uint32)
        a_row_of[key] = np.arange(rows, dtype=np.uint32)
        examples, totals = a_row_of[found].astype(np.int64), totals[found]
    else:
        # Sorting values is several times faster than argsort, so the row rides in the low bits.
        bits = rows.bit_length()
        key <<= bits
        key |= np.arange(rows)
        key.sort()
        order, starts = key & ((1 << bits) - 1), run_starts(key >> bits)
        examples = order[starts]
        if counts is None:
            totals = np.diff(starts, append=rows)
        else:
            totals = np.add.reduceat(counts[order], starts, dtype=np.int64)
    pooled = {name: column[examples] for name, column in columns.items()}
    return pooled | {"count": totals.astype(np.min_scalar_type(int(totals.max())))}


def _keys(table: Columns) -> Columns:
    return {name: column for name, column in table.items() if name != "count"}


def _sort_key(columns: list[Array]) -> tuple[Ints, int]:
    """One integer that sorts as the row does, and a bound on it."""
    rows = len(columns[0])
    key, span = np.zeros(rows, np.int64), 1
    for column in columns:
        codes, size = _codes(column)
        if (span * size * rows).bit_length() > 62:
            key, span = _ranks(key)
        if size > 1:
            key *= size
            key += codes
            span *= size
        if size == rows and column.dtype.kind == "f":
            break  # every row differs already
    return (key, span) if (span * rows).bit_length() <= 62 else _ranks(key)


def _codes(column: Array) -> tuple[Array, int]:
    if column.dtype.kind == "f":
        return _ranks(column)
    lowest, highest = column.min(), column.max()
    return (column - lowest if lowest else column), int(highest) - int(lowest) + 1


def _ranks(values: Array) -> tuple[Ints, int]:
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks.astype(np.int64, copy=False), len(distinct)


def merge(tables: Sequence[Columns]) -> Columns:
    """Condensed tables as one. Large ones go range by range, so only the result is allocated."""
    tables = [table for table in tables if height(table)] or tables[:1]
    rows = sum(map(height, tables))
    if len(tables) == 1:
        return tables[0]
    if rows <= 2 * CHUNK:
        return condense(concat(tables))

    dtypes = {name: np.result_type(*(table[name] for table in tables)) for name in tables[0]}
    dtypes["count"] = np.min_scalar_type(sum(int(table["count"].max()) for table in tables))
    size = rows * sum(dtype.itemsize for dtype in dtypes.values())
    memory.require(2 * size, f"Merging {rows:,} cells", TOO_MANY_CELLS)
    merged, filled = {name: np.empty(rows, dtype) for name, dtype in dtypes.items()}, 0
    pivots = _pivots(tables)
    for ranges in zip(*(_ranges(table, pivots) for table in tables), strict=True):
        chunk = condense(concat(ranges))
        for name, column in chunk.items():
            merged[name][filled : filled + len(column)] = column
        filled += height(chunk)
    return {name: column[:filled] for name, column in merged.items()}


def _pivots(tables: Sequence[Columns], samples_a_chunk: int = 64) -> list[tuple[float, ...]]:
    """Rows that part the tables' union into ranges of about CHUNK rows."""
    step = max(1, CHUNK // samples_a_chunk)
    sample = [
        row
        for table in tables
        for row in zip(*(column[::step].tolist() for column in _keys(table).values()), strict=True)
    ]
    return sorted(sample)[samples_a_chunk::samples_a_chunk]


def _ranges(table: Columns, pivots: list[tuple[float, ...]]) -> list[Columns]:
    columns, rows = list(_keys(table).values()), range(height(table))

    def row(index: int) -> tuple[float, ...]:
        return tuple(column.item(index) for column in columns)

    edges = [0, *(bisect.bisect_left(rows, pivot, key=row) for pivot in pivots), len(rows)]
    return [take(table, slice(a, b)) for a, b in pairwise(edges)]
