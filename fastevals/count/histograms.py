"""How a column's values are spread, in memory that does not grow with the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, run_starts
from fastevals.count.groups import count_groups
from fastevals.read.bins import quantile_edges

MOST_VALUES = 5000


class Histogram(NamedTuple):
    """Distinct values in order, without the missing one, and the rows of each.

    Numbers that differ only in their last `blur` bits are pooled under the least of them, with
    the least `blur` that leaves MOST_VALUES. More rows can only raise it, so any order of
    batches ends the same. Text cannot be pooled, so past that many values it keeps none.
    """

    values: pl.Series
    rows: Floats
    missing: float
    blur: int = 0

    def edges(self, bins: int) -> list[float]:
        return quantile_edges([(self.values, pl.Series(self.rows))], bins)


def of_numbers(numbers: Array, rows: Array | None, missing: float = 0, blur: int = 0) -> Histogram:
    """Make a histogram of numbers, each of which stands for so many `rows`. NaN is missing."""
    numbers = np.add(numbers, 0.0, dtype=np.float64)  # a copy, in which -0 is 0
    if rows is None:
        numbers.sort()
    else:
        order = numbers.argsort()
        numbers, rows = numbers[order], rows[order]
    known = numbers.searchsorted(np.nan)
    bits = numbers[:known].view(np.uint64)
    starts = run_starts(bits >> np.uint64(blur))
    if len(starts) > MOST_VALUES:
        steps = np.sort(bits[starts[1:]] ^ bits[starts[:-1]])
        blur = int(steps[-MOST_VALUES]).bit_length()
        starts = starts[run_starts(bits[starts] >> np.uint64(blur))]
    bounds = np.append(starts, [known, len(numbers)])
    pooled = np.diff(bounds if rows is None else np.append(0, rows.cumsum())[bounds]) * 1.0
    return Histogram(pl.Series("value", numbers[starts]), pooled[:-1], missing + pooled[-1], blur)


def of_text(table: pl.DataFrame, missing: float = 0, blur: int = 0) -> Histogram:
    """Make a histogram of the column `value`, with `count` if a row stands for several."""
    counted = count_groups(table, ["value"])
    if blur or counted["value"].count() > MOST_VALUES:
        return Histogram(counted["value"].clear(), np.zeros(0), 0, 1)
    missing += float(counted.filter(pl.col("value").is_null())["count"].sum())
    counted = counted.drop_nulls().sort("value")
    return Histogram(counted["value"], counted["count"].to_numpy() * 1.0, missing)


def merged(histograms: Sequence[Histogram]) -> Histogram:
    values, rows, missing, blurs = zip(*histograms, strict=True)
    joined = pl.DataFrame({"value": pl.concat(values), "count": np.concatenate(rows)})
    if joined["value"].dtype == pl.String:
        return of_text(joined, sum(missing), max(blurs))
    return of_numbers(joined["value"].to_numpy(), np.concatenate(rows), sum(missing), max(blurs))
