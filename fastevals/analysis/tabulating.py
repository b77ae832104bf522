"""From arrays by class and slice to long tables."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.analysis.findings import Findings
from fastevals.counting import Codebook, Task
from fastevals.inference.status import status
from fastevals.logs import Log
from fastevals.metrics import Request
from fastevals.schemas import AUDIT, SLICED, slice_columns
from fastevals.tallies import Array


class Block(NamedTuple):
    """One metric's rows. Its arrays are by class and slice, or broadcast to that."""

    request: Request
    labels: Mapping[str, str | None]
    arrays: Mapping[str, Array]  # with `doubts`, which become `status`


def long_table(blocks: Sequence[Block], slices: pl.DataFrame, task: Task) -> pl.DataFrame:
    """Slice by slice, and within each in the blocks' order. `slice` numbers the slices."""
    classes = [
        task.names if b.request.metric.per_class and not task.is_binary else [None] for b in blocks
    ]
    lines = pl.DataFrame(
        [
            {**block.labels, "metric": block.request.title, "class_label": name}
            for block, names in zip(blocks, classes, strict=True)
            for name in names
        ],
        dict.fromkeys([*blocks[0].labels, "metric", "class_label"], pl.String),
    )

    def column(arrays: Sequence[Array]) -> Array:
        values, line = np.empty((slices.height, lines.height), np.result_type(*arrays)), 0
        for array, names in zip(arrays, classes, strict=True):
            values[:, line : line + len(names)] = np.transpose(array)
            line += len(names)
        return values.ravel()

    numbers = {name: column([block.arrays[name] for block in blocks]) for name in blocks[0].arrays}
    reasons = [block.request.metric.undefined for block in blocks]
    codes = numbers.pop("doubts") * len(blocks) + column(
        [np.array(n, np.uint32) for n in range(len(blocks))]
    )
    distinct = np.unique(codes)
    statuses = [
        status(code // len(blocks), reasons[code % len(blocks)]) for code in distinct.tolist()
    ]
    slice_of, line_of, status_of = (
        pl.Series("slice", index)
        for index in (
            np.repeat(np.arange(slices.height, dtype=np.uint32), lines.height),
            np.tile(np.arange(lines.height, dtype=np.uint32), slices.height),
            np.searchsorted(distinct, codes).astype(np.uint32),
        )
    )
    return pl.DataFrame(
        [
            slice_of,
            *slices[slice_of],
            *lines[line_of],
            *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
            pl.Series("status", statuses, pl.String)[status_of],
        ]
    )


def named(table: pl.DataFrame, column: str, names: Sequence[str | None]) -> pl.DataFrame:
    """Replace a column of numbers by the names that they index."""
    text = pl.Series(column, names, pl.String)[table[column]]
    return table.clone().replace_column(table.get_column_index(column), text)


def with_slices(table: pl.DataFrame, book: Codebook) -> pl.DataFrame:
    """Give a table with a `slice` number the slices' own columns."""
    return table.hstack(book.slices.table[table["slice"]])


def findings(
    tables: Mapping[str, pl.DataFrame], log: Log, book: Codebook, notes: Sequence[str]
) -> Findings:
    """Each table in its schema, with the audit and the date."""
    audit = pl.DataFrame(list(book.audit.items()), AUDIT, orient="row")
    final = {name: _in_schema(table, name) for name, table in tables.items()} | {"audit": audit}
    as_of = pl.Series("as_of", [book.plan.options.as_of], pl.Date)
    dated = {name: t.hstack([as_of.new_from_index(0, t.height)]) for name, t in final.items()}
    return Findings(
        dated, list(log.inputs), [*book.notes, *notes], book.task.kind, book.task.positive
    )


def _in_schema(table: pl.DataFrame, name: str) -> pl.DataFrame:
    own = (table[column].cast(dtype) for column, dtype in SLICED[name].items())
    return pl.DataFrame([*(table[column] for column in slice_columns(table)), *own])
