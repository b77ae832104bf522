"""The conditions that are tried on one column: its values, and ranges of its numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.count.histograms import Histogram
from fastevals.errors import quoted
from fastevals.features.kinds import IDS, Feature
from fastevals.read.sql import sql_equals, sql_name, sql_value

FEWEST_TRIALS = 10  # of a slice that is tried
ONE_VALUE, FEW_ROWS = "one value", "too few rows"
_FEW_NUMBERS = 50  # up to so many distinct ones, each is tried by itself
_FEWER_NUMBERS = 6  # and up to so many, every range of them
_FEW_EDGES = 30  # which are quicker to compare with than to search
_EPOCH = date(1970, 1, 1)


class Condition(NamedTuple):
    """The rows of a feature whose bins run from `start` to before `stop`."""

    sql: str
    start: int
    stop: int
    is_range: bool = False
    ranks: tuple[int, int] | None = None  # among the column's numbers: its first, and past its last

    def adjoins(self, other: "Condition") -> bool:
        """Tell whether one is a range that the other continues."""
        if not (self.ranks and other.ranks and (self.is_range or other.is_range)):
            return self == other
        return self.ranks[0] <= other.ranks[1] and other.ranks[0] <= self.ranks[1]


@dataclass(frozen=True)
class Binning:
    """A feature's bins. Text has one for each key and one for the others. The last is for nulls."""

    feature: Feature
    edges: pl.Series  # or the keys
    conditions: Sequence[Condition]
    is_alone: bool = False  # its conditions are paired with no others

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def rule(self, bin: int) -> tuple[str | None, str]:
        """Return a bin's key as text, and the SQL that keeps its rows."""
        feature, edges = self.feature, self.edges.to_list()
        if bin > len(edges):
            return None, _is_missing(feature)
        if feature.kind == "text" and bin < len(edges):
            return edges[bin], sql_equals(feature.name, edges[bin])
        if feature.kind == "text" or not edges:
            others = [f"{sql_name(feature.name)} <> {sql_value(key)}" for key in edges]
            return "(others)", " AND ".join(others) or f"NOT ({_is_missing(feature)})"
        low, high = [-math.inf, *edges, math.inf][bin : bin + 2]
        span = _Range(low, high, high == _following(feature, low))
        ends = [_written(feature, end) if math.isfinite(end) else end for end in (low, high)]
        return str(ends[0]) if span.is_value else f"[{ends[0]}, {ends[1]})", _sql(feature, span)

    def bins(self, batch: pl.DataFrame) -> Array:
        values, others = batch[self.feature.key], len(self.edges)
        if self.feature.kind == "text":
            known = values.cast(pl.String).cast(pl.Enum(self.edges), strict=False).to_physical()
            bins = known.cast(pl.UInt16).fill_null(others).to_numpy()
            return np.asarray(bins + values.is_null().to_numpy()) if values.has_nulls() else bins
        numbers, edges = self.feature.numbers(values), self.edges.to_numpy()
        if len(edges) > _FEW_EDGES:
            bins = edges.searchsorted(numbers, "right").astype(np.uint16)
        else:
            bins = np.zeros(len(numbers), np.uint8)
            for edge in edges:
                bins += (numbers >= edge).view(np.uint8)
        bins[np.isnan(numbers)] = others + 1
        return bins


def binning_of(feature: Feature, histogram: Histogram) -> Binning:
    """Bin a feature, keeping the conditions that hold for enough trials and not for all."""
    total = histogram.rows.sum() + histogram.missing
    find = _of_text if feature.kind == "text" else _of_numbers
    edges, conditions = find(feature, histogram, total)
    if FEWEST_TRIALS <= histogram.missing < total and (
        conditions or not _is_id(feature, histogram)
    ):
        conditions.append(Condition(_is_missing(feature), len(edges) + 1, len(edges) + 2))
    return Binning(feature, edges, conditions)


def codes_of(feature: Feature, histogram: Histogram) -> Binning | None:
    """Return a condition for each of many whole numbers, which may name things as well as order."""
    values = histogram.values
    if feature.kind != "number" or feature.is_code or histogram.blur or len(values) <= _FEW_NUMBERS:
        return None
    if not (values % 1 == 0).all():
        return None
    total = histogram.rows.sum() + histogram.missing
    return Binning(feature, *_of_numbers(replace(feature, is_code=True), histogram, total), True)


def _is_missing(feature: Feature) -> str:
    # Beside a text, SQL takes the column for text, in which NA is a value.
    is_null = f"({sql_name(feature.name)} = '') IS NULL"
    return is_null if feature.is_lookalike else sql_equals(feature.name, None)


def _following(feature: Feature, value: float) -> float:
    return value + 1 if feature.kind == "time" else math.nextafter(value, math.inf)


def why_not_tried(feature: Feature, histogram: Histogram) -> str:
    if _is_id(feature, histogram):
        return f"numbers among text such as {quoted(feature.stray)}" if feature.stray else IDS
    return ONE_VALUE if len(histogram.rows) + bool(histogram.missing) == 1 else FEW_ROWS


def _is_id(feature: Feature, histogram: Histogram) -> bool:
    """Tell whether its values have no order, and are too many to count or hardly repeat."""
    is_rare = len(histogram.rows) > max(FEWEST_TRIALS, histogram.rows.sum() / 2)
    return (feature.kind == "text" or feature.is_code) and (is_rare or histogram.blur > 0)


Found = tuple[pl.Series, list[Condition]]


def _of_text(feature: Feature, histogram: Histogram, total: float) -> Found:
    keys = histogram.values.filter((histogram.rows >= FEWEST_TRIALS) & (histogram.rows < total))
    return keys, [Condition(sql_equals(feature.name, key), n, n + 1) for n, key in enumerate(keys)]


def _of_numbers(feature: Feature, histogram: Histogram, total: float) -> Found:
    values, below = histogram.values.to_numpy(), np.append(0, histogram.rows.cumsum())
    distinct: dict[tuple[int, int], _Range] = {}  # by the trials that they hold
    for each in _ranges(feature, histogram):
        first = int(values.searchsorted(each.low))
        stop = len(values) if each.high == math.inf else int(values.searchsorted(each.high))
        if FEWEST_TRIALS <= below[stop] - below[first] < total:
            distinct.setdefault((first, stop), each)
    edges = np.unique([end for each in distinct.values() for end in each[:2] if math.isfinite(end)])
    conditions = [
        Condition(
            _sql(feature, each),
            int(edges.searchsorted(each.low, "right")),
            int(edges.searchsorted(each.high)) + 1,
            not each.is_value or feature.kind == "time",
            ranks,
        )
        for ranks, each in distinct.items()
    ]
    return pl.Series(edges, dtype=pl.Float64), conditions


class _Range(NamedTuple):
    low: float
    high: float  # which it does not hold, unless it is infinite
    is_value: bool = False


def _ranges(feature: Feature, histogram: Histogram) -> Iterator[_Range]:
    """Yield single values, every run of quartiles, and the lowest and highest tenth."""
    values = histogram.values.filter(histogram.values.is_finite())
    if not histogram.blur and (len(values) <= _FEW_NUMBERS or feature.is_code):
        for value in values:
            yield _Range(value, _following(feature, value), True)
    if feature.is_code or feature.kind == "truth":
        return

    def rounded(edges: Sequence[float]) -> list[float]:
        inside = (min(edge, values[-1]) for edge in edges)
        return sorted({float(feature.precision(edge)) for edge in inside})

    is_short = len(values) <= _FEWER_NUMBERS
    edges = values.to_list()[1:] if is_short else rounded(histogram.edges(4))
    for low, high in combinations([-math.inf, *edges, math.inf], 2):
        if math.isfinite(low) or math.isfinite(high):
            yield _Range(low, high)
    if tenths := [] if is_short else rounded(histogram.edges(10)):
        yield from (_Range(-math.inf, tenths[0]), _Range(tenths[-1], math.inf))


def _sql(feature: Feature, span: _Range) -> str:
    if span.is_value and feature.kind != "time":
        return sql_equals(feature.name, _written(feature, span.low))
    last = (date.max - _EPOCH).days if feature.kind == "time" else math.inf
    return " AND ".join(
        f"{sql_name(feature.name)} {sign} {sql_value(_written(feature, end))}"
        for sign, end in ((">=", span.low), ("<", span.high))
        if math.isfinite(end) and end <= last
    )


def _written(feature: Feature, number: float) -> object:
    """Return the number with the fewest digits that tell it apart in the column's own type."""
    if feature.kind == "time":
        return _EPOCH + timedelta(number)
    if feature.kind == "truth":
        return bool(number)
    shortest = float(str(feature.precision(number)))
    is_whole = shortest == number and number.is_integer() and abs(number) < 1e16
    return int(number) if is_whole else shortest
