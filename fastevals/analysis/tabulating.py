"""From arrays by class and slice to long tables."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.analysis.findings import Findings
from fastevals.counting import Codebook, Task
from fastevals.inference.status import status
from fastevals.logs import Log
from fastevals.metrics import Metric
from fastevals.schemas import SLICED, UNSLICED, slice_columns
from fastevals.tallies import Array


class Block(NamedTuple):
    """One metric's rows. Its arrays are by class and slice, or broadcast to that."""

    metric: Metric
    labels: Mapping[str, str | None]
    arrays: Mapping[str, Array]  # with `doubts`, which become `status`


def long_table(blocks: Sequence[Block], slices: pl.DataFrame, task: Task) -> pl.DataFrame:
    """Slice by slice, and within each in the blocks' order. `slice` numbers the slices."""
    classes = [task.names if b.metric.per_class and not task.is_binary else [None] for b in blocks]
    lines = pl.DataFrame(
        [
            {**block.labels, "metric": block.metric.title, "class_label": name}
            for block, names in zip(blocks, classes, strict=True)
            for name in names
        ],
        dict.fromkeys([*blocks[0].labels, "metric", "class_label"], pl.String),
    )

    heights = [len(names) for names in classes]
    spans = [slice(*ends) for ends in pairwise([0, *accumulate(heights)])]

    def column(name: str) -> Array:
        arrays = [block.arrays[name] for block in blocks]
        values = np.empty((slices.height, lines.height), np.result_type(*arrays))
        by_line = values.T
        for array, span in zip(arrays, spans, strict=True):
            by_line[span] = array
        return values

    numbers = {name: column(name).ravel() for name in blocks[0].arrays if name != "doubts"}
    reasons = [block.metric.undefined for block in blocks]
    block_of_line = np.arange(len(blocks), dtype=np.uint32).repeat(heights)
    codes = (column("doubts") * len(blocks) + block_of_line).ravel()
    distinct = np.unique(codes)
    statuses = [
        status(code // len(blocks), reasons[code % len(blocks)]) for code in distinct.tolist()
    ]
    slice_of = pl.Series("slice", np.arange(slices.height, dtype=np.uint32).repeat(lines.height))
    line_of = pl.Series(np.tile(np.arange(lines.height, dtype=np.uint32), slices.height))
    return pl.DataFrame(
        [
            slice_of,
            *(each[slice_of] for each in slices),
            *(each[line_of] for each in lines),
            *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
            text("status", statuses, distinct.searchsorted(codes)),
        ]
    )


def text(column: str, names: Sequence[str | None], numbers: Array) -> pl.Series:
    """The names that the numbers index."""
    return pl.Series(column, names, pl.String)[pl.Series(numbers.astype(np.uint32, copy=False))]


def named(table: pl.DataFrame, column: str, names: Sequence[str | None]) -> pl.DataFrame:
    """Replace a column of numbers by their names."""
    names_of_rows = text(column, names, table[column].to_numpy())
    return table.clone().replace_column(table.get_column_index(column), names_of_rows)


def with_slices(columns: Iterable[pl.Series], slice_of: pl.Series, book: Codebook) -> pl.DataFrame:
    """A table of the columns, beside those of each row's slice."""
    return pl.DataFrame([*(each[slice_of] for each in book.slices.table), *columns])


def findings(
    tables: Mapping[str, pl.DataFrame], log: Log, book: Codebook, notes: Sequence[str]
) -> Findings:
    """Each table in its schema, with the audit and the date."""
    audit = pl.DataFrame(list(book.audit.items()), UNSLICED["audit"], orient="row").get_columns()
    final = {name: _in_schema(table, name) for name, table in tables.items()} | {"audit": audit}
    as_of = pl.Series("as_of", [book.plan.options.as_of], pl.Date)
    dated = {
        name: pl.DataFrame([*columns, as_of.new_from_index(0, len(columns[0]))])
        for name, columns in final.items()
    }
    return Findings(
        dated,
        list(log.inputs),
        [*book.notes, *notes],
        {"task": book.task.kind, "positive": book.task.positive},
    )


def _in_schema(table: pl.DataFrame, name: str) -> list[pl.Series]:
    own = (table[column].cast(dtype) for column, dtype in SLICED[name].items())
    return [*(table[column] for column in slice_columns(table)), *own]
