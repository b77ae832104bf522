"""Pooling equal rows. Columns of cells add, so batches, files and workers merge in any order."""

import bisect
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastevals.arrays import Array, summed, tally
from fastevals.cells.sorting import WORD, Field, packed, sorted_rows, unpacked
from fastevals.runtime import memory

# Arrays of one length, to be sorted by in their order. Without "count", each row counts once.
Columns = dict[Any, Array]

CHUNK = 1 << 18  # rows that are sorted at once
_FEW_WORDS = 4096  # that are quicker to tally than any rows are to sort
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
    """Return the distinct rows in ascending order, with their counts."""
    columns, counts, rows = _keys(table), table.get("count"), height(table)
    if rows == 0:
        return {**columns, "count": np.zeros(0, np.uint8)}
    are_whole = all(column.dtype.kind in "iu" for column in table.values())
    fields = list(map(Field.of, columns.values())) if are_whole else []
    bits = sum(field.bits for field in fields)
    of_counts = [Field.of(counts)] if are_whole and counts is not None else []
    if are_whole and 1 << bits <= max(rows, _FEW_WORDS):
        totals = tally(packed(fields), 1 << bits, counts)
        words = np.flatnonzero(totals)
        pooled, totals = unpacked(words, fields), totals[words]
    elif are_whole and bits + sum(field.bits for field in of_counts) <= WORD:
        pooled, totals = _pooled_by_sorting(fields, of_counts)
    else:
        order, begins = sorted_rows(list(columns.values()))
        totals = np.ones(rows, np.uint8) if counts is None else counts.take(order)
        if not begins.all():
            starts = np.flatnonzero(begins)
            order, totals = order[starts], np.add.reduceat(totals, starts, dtype=np.int64)
        pooled = [column.take(order) for column in columns.values()]
    count = totals.astype(np.min_scalar_type(int(totals.max())), copy=False)
    return dict(zip(columns, pooled, strict=True)) | {"count": count}


def _pooled_by_sorting(keys: list[Field], of_counts: list[Field]) -> tuple[list[Array], Array]:
    """Return the distinct keys and their totals. A row's count rides in its word's low bits."""
    (words := packed(keys + of_counts)).sort()
    counts = unpacked(words, of_counts)
    words >>= sum(field.bits for field in of_counts)
    if (begins := words[1:] != words[:-1]).all():
        return unpacked(words, keys), counts[0] if counts else np.ones(len(words), np.uint8)
    lasts = np.flatnonzero(np.append(begins, True))
    running = counts[0].astype(np.int64).cumsum().take(lasts) if counts else lasts + 1
    return unpacked(words.take(lasts), keys), np.diff(running, prepend=0)


def numbered(columns: Sequence[Array]) -> tuple[list[Array], Array]:
    """Return the distinct rows of whole numbers in ascending order, and each row's number."""
    fields, rows = list(map(Field.of, columns)), len(columns[0])
    if (span := 1 << sum(field.bits for field in fields)) <= max(2 * rows, _FEW_WORDS):
        is_present = tally(words := packed(fields), span) > 0
        numbers = (np.cumsum(is_present) - 1).astype(np.uint32).take(words)
        return unpacked(np.flatnonzero(is_present), fields), numbers
    (order, begins), numbers = sorted_rows(columns), np.empty(rows, np.uint32)
    numbers[order] = np.cumsum(begins) - 1
    return [column.take(order[begins]) for column in columns], numbers


def totalled(table: Columns, keys: Sequence[str], lowest: Sequence[str] = ()) -> Columns:
    """Return the distinct keys in order, with the sum of each other column or its `lowest`."""
    distinct, numbers = numbered([table[key] for key in keys])
    found, numbers = dict(zip(keys, distinct, strict=True)), numbers.astype(np.intp)
    for name in lowest:
        found[name] = np.full(len(distinct[0]), np.inf)
        np.minimum.at(found[name], numbers, table[name])
    return found | {name: summed(numbers, table[name]) for name in table if name not in found}


def _keys(table: Columns) -> Columns:
    return {name: column for name, column in table.items() if name != "count"}


def merge(tables: Sequence[Columns]) -> Columns:
    """Merge condensed tables. Large ones go range by range, so only the result is allocated."""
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
    """Return the rows that cut the tables' union into ranges of about CHUNK rows."""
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
