"""From arrays by class and slice to long tables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.count.slices import Slices
from fastevals.count.task import Task
from fastevals.intervals.significance import holm
from fastevals.intervals.status import status_text
from fastevals.metrics import Metric


class MetricRows(NamedTuple):
    """One metric's rows. Its arrays are by class and slice, or broadcast to that."""

    metric: Metric
    labels: Mapping[str, str | None]
    arrays: Mapping[str, Array]  # with `status` as flags, which become text


def long_table(parts: Sequence[MetricRows], slices: pl.DataFrame, task: Task) -> pl.DataFrame:
    """Return the parts as one table, slice by slice and in their order.

    `slice` numbers the slices.
    """
    classes = [task.class_labels_of(part.metric) for part in parts]
    lines = [
        {**part.labels, "metric": part.metric.title, "class_label": name}
        for part, names in zip(parts, classes, strict=True)
        for name in names
    ]
    heights = [len(names) for names in classes]
    spans = [slice(*ends) for ends in pairwise([0, *accumulate(heights)])]

    def column(name: str) -> Array:
        arrays = [part.arrays[name] for part in parts]
        values = np.empty((slices.height, len(lines)), np.result_type(*arrays))
        by_line = values.T
        for array, span in zip(arrays, spans, strict=True):
            by_line[span] = array
        return values

    numbers = {name: column(name).ravel() for name in parts[0].arrays if name != "status"}
    reasons = [part.metric.undefined for part in parts]
    part_of_line = np.arange(len(parts), dtype=np.uint32).repeat(heights)
    codes = (column("status") * len(parts) + part_of_line).ravel()
    distinct = np.unique(codes)
    statuses = [
        status_text(code // len(parts), reasons[code % len(parts)]) for code in distinct.tolist()
    ]
    slice_of = pl.Series("slice", np.arange(slices.height, dtype=np.uint32).repeat(len(lines)))
    line_of = pl.Series(np.tile(np.arange(len(lines), dtype=np.uint32), slices.height))
    return pl.DataFrame(
        [
            slice_of,
            *(each[slice_of] for each in slices.get_columns()),
            *(text(name, [line[name] for line in lines], line_of) for name in lines[0]),
            *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
            text("status", statuses, distinct.searchsorted(codes)),
        ]
    )


def text(column: str, names: Sequence[str | None], numbers: Array | pl.Series) -> pl.Series:
    """Return the names that the numbers index."""
    if not isinstance(numbers, pl.Series):
        numbers = pl.Series(numbers.astype(np.uint32, copy=False))
    return _names(column, tuple(names))[numbers]


@lru_cache(maxsize=256)
def _names(column: str, names: tuple[str | None, ...]) -> pl.Series:
    """Return the names as a series, cached since that takes longer than a small table's column."""
    return pl.Series(column, names, pl.String)


def named(table: pl.DataFrame, column: str, names: Sequence[str | None]) -> pl.DataFrame:
    """Replace a column of numbers by their names."""
    names_of_rows = text(column, names, table[column].to_numpy())
    return table.clone().replace_column(table.get_column_index(column), names_of_rows)


def with_slices(columns: Iterable[pl.Series], slice_of: pl.Series, slices: Slices) -> pl.DataFrame:
    """Return a table of the columns, beside those of each row's slice."""
    return pl.DataFrame([*(each[slice_of] for each in slices.table), *columns])


def adjusted(parts: Sequence[MetricRows], slices: pl.DataFrame) -> list[MetricRows]:
    """Add `p_adjusted`: Holm's correction over all models and all slices of a slicing.

    Each metric, and each of its classes, is corrected by itself.
    """
    found = list(parts)
    edges = slices["slicing"].rle().struct.field("len").cum_sum().to_list()[:-1]
    for metric in {part.metric for part in parts}:
        family = [number for number, part in enumerate(parts) if part.metric == metric]
        by_slice = np.stack([parts[number].arrays["p_value"].T for number in family], axis=1)
        slicings = [
            holm(each.reshape(-1, each.shape[-1])).reshape(each.shape)
            for each in np.split(by_slice, edges)
        ]
        p_values = np.concatenate(slicings).transpose(1, 2, 0)  # models, classes, slices
        for number, p_adjusted in zip(family, p_values, strict=True):
            arrays = {**parts[number].arrays, "p_adjusted": p_adjusted}
            found[number] = parts[number]._replace(arrays=arrays)
    return found
