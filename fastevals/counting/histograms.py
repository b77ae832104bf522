"""How a column's values are spread over the trials, in memory that does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Floats, run_starts
from fastevals.counting.audit import Audit
from fastevals.counting.features import Feature
from fastevals.counting.groups import count_groups
from fastevals.counting.plan import Plan
from fastevals.counting.scan import Scan
from fastevals.counting.trials import Trials, errors, ones_or
from fastevals.logs.bins import quantile_edges

MOST_VALUES = 5000


class Histogram(NamedTuple):
    """Distinct values in order, without the missing one, and the rows of each.

    Numbers that differ only in their last `blur` bits are pooled under the least of them, with
    the least `blur` that leaves MOST_VALUES. Text cannot be pooled, so past that it keeps none.
    """

    values: pl.Series
    rows: Floats
    missing: float
    blur: int = 0

    def edges(self, bins: int) -> list[float]:
        return quantile_edges([(self.values, pl.Series(self.rows))], bins)


def of_numbers(
    numbers: Floats, rows: Floats | None, missing: float = 0, blur: int = 0
) -> Histogram:
    if rows is None:
        numbers = np.sort(numbers)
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


def _of_text(table: pl.DataFrame, missing: float = 0, blur: int = 0) -> Histogram:
    """From `value`, and `count` if a row stands for several."""
    counted = count_groups(table, ["value"])
    if blur or counted["value"].count() > MOST_VALUES:
        return Histogram(counted["value"].clear(), np.zeros(0), 0, 1)
    missing += ones_or(counted.filter(pl.col("value").is_null()), "count").sum()
    counted = counted.drop_nulls().sort("value")
    return Histogram(counted["value"], ones_or(counted, "count"), missing)


def _merged(histograms: Sequence[Histogram]) -> Histogram:
    values, rows, missing, blurs = zip(*histograms, strict=True)
    joined = pl.DataFrame({"value": pl.concat(values), "count": np.concatenate(rows)})
    if joined["value"].dtype == pl.String:
        return _of_text(joined, sum(missing), max(blurs))
    return of_numbers(joined["value"].to_numpy(), np.concatenate(rows), sum(missing), max(blurs))


@dataclass(frozen=True)
class HistogramScan(Scan[list[Histogram]]):
    """One for each feature."""

    plan: Plan
    trials: Trials
    features: Sequence[Feature] = ()
    stage = "Reading values"

    @property
    def columns(self) -> list[str]:
        return [*self.plan.counted_columns, *(feature.key for feature in self.features)]

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        rows, _ = self.trials.of(rows)
        return [
            _of_text(rows.select(*self.plan.present(["count"]), value=feature.key))
            if feature.kind == "text"
            else of_numbers(feature.numbers(rows[feature.key]), _counts(rows))
            for feature in self.features
        ]

    def merge(self, states: Sequence[list[Histogram]]) -> list[Histogram]:
        return list(map(_merged, zip(*states, strict=True)))

    def size(self, state: list[Histogram]) -> int:
        return sum(len(histogram.rows) + 1000 for histogram in state)


class ErrorScan(HistogramScan):
    """One of a regression's errors: the baseline's, if there is one."""

    stage = "Reading errors"

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        return [of_numbers(errors(self.trials.rows(rows), self.trials.models[-1]), _counts(rows))]


def _counts(rows: pl.DataFrame) -> Floats | None:
    return ones_or(rows, "count") if "count" in rows else None
