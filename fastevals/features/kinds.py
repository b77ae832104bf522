"""The kind of each column that is searched. It is read as --where would read it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Floats
from fastevals.count.audit import Audit
from fastevals.count.histograms import Histogram, merged, of_numbers, of_text
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan
from fastevals.errors import InputError
from fastevals.read import Column, Part, Source
from fastevals.read.column_types import LOOKS, Kind, WholeColumn, to_truth
from fastevals.read.conversion import ConversionError
from fastevals.read.numbers import EXACT_INTEGERS, POINT, parse_numbers
from fastevals.read.strings import present
from fastevals.read.times import Calendar
from fastevals.runtime.runner import Runner

IDS = "ids or free text"
_NAMES_A_CODE = re.compile(r"(?i:(^|[\W_])(id|key|code|zip|mcc))$|[a-z]I[dD]$")
_PRECISIONS: dict[Any, Any] = {pl.Float32(): np.float32, pl.Float16(): np.float16}
_MANY_ROWS = 100  # from which numbers without gap or repeat are taken for those of the rows


@dataclass(frozen=True)
class Feature:
    key: str  # its name inside our frames
    name: str
    kind: str  # number, time, truth or text
    stored: pl.DataType
    calendar: Calendar
    is_code: bool = False  # its numbers name things, and have no order
    is_lookalike: bool = False  # its text would pass for another kind, as 007 does
    stray: str = ""  # a value that keeps a column of numbers from being one

    @property
    def column(self) -> Column:
        if self.kind == "number" and self.stored == pl.String:
            return Column(self.name, "number", "search")
        return Column(self.name, "key", "search", "day" if self.kind == "time" else None)

    @property
    def precision(self) -> Any:
        """The type to which an edge is rounded, as a threshold is."""
        return _PRECISIONS.get(self.stored, np.float64)

    def numbers(self, values: pl.Series) -> Floats:
        """Return the values as numbers, with NaN for a missing one.

        A time is the number of its day.
        """
        if self.kind == "truth" and self.stored == pl.String:
            values = to_truth(values.cast(pl.String))
        elif values.dtype in _PRECISIONS and values.dtype != self.stored:
            values = values.cast(pl.String)  # beside other files, SQL goes by its digits
        numbers = values.to_physical() if self.kind == "time" else values
        return numbers.cast(pl.Float64).to_numpy()


class _Seen(NamedTuple):
    """What a column holds in every row, used or not: SQL meets them all."""

    looks: frozenset[str]  # the kinds that its text resembles
    kinds: frozenset[str]  # those that it can be read as
    whole: int = 0  # how many whole numbers
    least: float = np.inf
    most: float = -np.inf
    stray: str = ""

    def __or__(self, other: "_Seen") -> "_Seen":
        ends = min(self.least, other.least), max(self.most, other.most)
        kinds = self.looks & other.looks, self.kinds & other.kinds
        return _Seen(*kinds, self.whole + other.whole, *ends, max(self.stray, other.stray))


_KINDS: tuple[Kind, ...] = ("number", "time", "truth")
_NOTHING = _Seen(frozenset(_KINDS), frozenset(_KINDS))


def features_of(
    source: Source, names: Sequence[str], calendar: Calendar, runner: Runner
) -> tuple[list[Feature], dict[str, str]]:
    """Return the columns that can be searched, and why each other one cannot."""
    variables, reasons = dict[str, WholeColumn](), dict[str, str]()
    for name in sorted(names):
        try:
            variable = source.column(name, "search")
        except InputError:
            reasons[name] = "missing from some files"
            continue
        if _kind_of(variable.dtype) and not _holds_blobs(variable):
            variables[name] = variable
        elif variable.dtype != pl.Struct:  # whose fields are columns of their own
            reasons[name] = "neither numbers nor text"

    doubtful = [n for n, v in variables.items() if v.is_untyped or v.dtype.is_integer()]
    seen, features = _seen(source, doubtful, calendar, runner), list[Feature]()
    for name, variable in variables.items():
        found, kind = seen.get(name, _NOTHING), _kind_of(variable.dtype)
        is_text = variable.is_untyped and kind == "text"
        if is_text:
            kind = next((each for each in _KINDS if each in found.kinds), kind)
        if variable.dtype.is_integer() and max(-found.least, found.most) >= EXACT_INTEGERS:
            reasons[name] = IDS
            continue
        counts_rows = _MANY_ROWS <= found.whole == found.most - found.least + 1
        is_code = kind == "number" and (counts_rows or bool(_NAMES_A_CODE.search(name)))
        is_lookalike = is_text and kind == "text" and bool(found.looks)
        key = f"feature{len(features)}"
        traits = is_code, is_lookalike, found.stray
        features.append(Feature(key, name, kind, variable.dtype, calendar, *traits))
    return features, reasons


def _kind_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    kinds = {pl.Date: "time", pl.Datetime: "time", pl.Boolean: "truth", pl.String: "text"}
    return next((kind for each, kind in kinds.items() if dtype == each), "")


def _holds_blobs(variable: WholeColumn) -> bool:
    """Tell whether a binary column holds more than text, which some programs store as bytes."""
    try:
        next(iter(variable.texts() if variable.has_bytes else ()), None)
    except ConversionError:
        return True
    return False


def _seen(
    source: Source, names: Sequence[str], calendar: Calendar, runner: Runner
) -> Mapping[str, _Seen]:
    if not names:
        return {}
    columns = {f"feature{n}": Column(name, "key", "search") for n, name in enumerate(names)}
    read = partial(_seen_in_part, list(columns), calendar)
    found = runner.reduce("Reading columns", read, source.select(columns).parts, _merged).get()
    return dict(zip(names, found, strict=True))


def _merged(states: Sequence[list[_Seen]]) -> list[_Seen]:
    merged = states[0]
    for state in states[1:]:
        merged = [first | second for first, second in zip(merged, state, strict=True)]
    return merged


def _seen_in_part(keys: list[str], calendar: Calendar, part: Part) -> list[_Seen]:
    batches = ([_seen_in(batch[key], calendar) for key in keys] for batch in part.batches(keys))
    return _merged([[_NOTHING] * len(keys), *batches])


def _seen_in(values: pl.Series, calendar: Calendar) -> _Seen:
    looks, kinds, stray = set(_KINDS), {"number"}, ""
    if not values.dtype.is_numeric():
        text = present(values.cast(pl.String)).drop_nulls()
        for sample in (text.head(100), text):  # the first few settle most columns
            looks = {kind for kind in looks if sample.str.contains(LOOKS[kind]).all()}
        if "number" not in looks and text.head(100).str.contains(LOOKS["number"]).any():
            others = text.filter(~text.str.contains(LOOKS["number"]))
            stray = str(others.max()) if len(others) < len(text) / 2 else ""
        read = {kind: _read_as(kind, text, calendar) for kind in looks}
        kinds = {kind for kind in looks if read[kind] is not None}
        values = pl.Series(dtype=pl.Float64) if (numbers := read.get("number")) is None else numbers
    numbers = values.cast(pl.Float64)
    whole = numbers.filter(numbers % 1 == 0).to_numpy()
    ends = whole.min(initial=np.inf), whole.max(initial=-np.inf)
    return _Seen(frozenset(looks), frozenset(kinds), len(whole), *ends, stray)


def _read_as(kind: str, text: pl.Series, calendar: Calendar) -> pl.Series | None:
    try:
        if kind == "number":
            return None if text.str.contains(r"^0\d").any() else parse_numbers(text, POINT)
        return calendar.instants(text) if kind == "time" else text
    except ConversionError:
        return None


def histograms_of(rows: pl.DataFrame, features: Sequence[Feature]) -> list[Histogram]:
    counts = rows["count"].cast(pl.Float64).to_numpy() if "count" in rows else None
    return [
        of_text(rows.select(pl.col("^count$"), value=feature.key))
        if feature.kind == "text"
        else of_numbers(feature.numbers(rows[feature.key]), counts)
        for feature in features
    ]


@dataclass(frozen=True)
class ValueScan(Scan[list[Histogram]]):
    """A scan that makes a histogram of each feature."""

    plan: Plan
    features: Sequence[Feature]
    stage = "Reading values"

    @property
    def columns(self) -> list[str]:
        return [*self.plan.counted_columns, *(feature.key for feature in self.features)]

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        return histograms_of(rows, self.features)

    def merge(self, states: Sequence[list[Histogram]]) -> list[Histogram]:
        return list(map(merged, zip(*states, strict=True)))

    def size(self, state: list[Histogram]) -> int:
        return sum(len(histogram.rows) + 1000 for histogram in state)
