"""From a batch as it was stored to the columns that a run asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from fastevals.read.bins import binned
from fastevals.read.classes import to_class
from fastevals.read.column_types import ColumnType, WholeColumn
from fastevals.read.columns import Column
from fastevals.read.conversion import ConversionError
from fastevals.read.formats.reader import Stored
from fastevals.read.fragments import StoredBatch
from fastevals.read.keys import to_id, to_key
from fastevals.read.late_labels import HAS_ENTRY, LABEL, LateLabels, Unknown, comparable_labels
from fastevals.read.selection import KEPT, REASON, Selection
from fastevals.read.sql import Sql
from fastevals.read.strings import TRUTHS, blanked
from fastevals.read.times import Calendar, within_calendar
from fastevals.read.vectors import as_lists, is_vector, one_hot_classes, score_of


def type_of(column: Column, stored: WholeColumn, calendar: Calendar) -> ColumnType:
    """Settle how a column is read in its role."""
    if column.role == "number" or column.edges is not None:
        return stored.of_numbers(calendar)
    if column.role == "time" or column.bucket:
        return stored.of_times(calendar)
    return ColumnType(stored.dtype, calendar)


@dataclass(frozen=True)
class Projection:
    columns: Mapping[str, Column]
    calendar: Calendar
    declared_classes: frozenset[str]
    types: Mapping[str, ColumnType]  # of the columns that are neither classes nor formulas
    classes: Sequence[str] = ()  # in the order of a one-hot label
    formulas: Mapping[str, Sql] = field(default_factory=dict)
    selection: Selection | None = None
    unknown: Unknown = Unknown()
    late: LateLabels | None = None

    def needs(self, names: Iterable[str]) -> dict[str, str]:
        """Return the stored columns that these take, and an option that asks for each."""
        needed: dict[str, str] = {}
        for name in names:
            if name == LABEL:
                needed |= self.unknown.needs()
            if name != LABEL or not self.late:
                needed |= dict.fromkeys(self._inputs(name), self.columns[name].option)
        needed |= self.selection.needs() if self.selection else {}
        return {n: needed[n] for n in needed if not self.late or n not in self.late.columns}

    def repetitive_columns(self) -> set[str]:
        """Return the stored columns that serve only as slices' keys or as classes."""
        few = {
            name
            for name, column in self.columns.items()
            if column.role == "class" or (column.option == "by" and not column.cut)
        }
        few -= {LABEL} if self.late else set()
        others = self.needs(self.columns.keys() - few) | self.unknown.needs()
        return {self.columns[name].name for name in few}.difference(others)

    def batch(
        self,
        batch: StoredBatch,
        names: Sequence[str],
        noticed: set[str] | None,
        entries: pl.DataFrame | None = None,
    ) -> pl.DataFrame:
        """Convert a batch. With --labels, `entries` holds the entry of each of its rows."""
        if self.late and entries is not None:
            batch = replace(batch, joined=self.late.stored(entries))
        reasons = self.selection.reasons(batch) if self.selection else None
        kept = None if reasons is None else reasons == KEPT
        columns = {
            name: self._labels(batch, kept, noticed, entries)
            if name == LABEL
            else self.column(batch, name, kept, noticed)
            for name in names
        }
        if reasons is not None:
            columns[REASON] = reasons
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=batch.frame.height)

    def _inputs(self, name: str) -> Sequence[str]:
        return self.formulas[name].columns if name in self.formulas else [self.columns[name].name]

    def _labels(
        self,
        batch: StoredBatch,
        kept: pl.Series | None,
        noticed: set[str] | None,
        entries: pl.DataFrame | None,
    ) -> pl.Series:
        later = self.unknown.later(batch)
        if not self.late or entries is None:
            labels = self.column(batch, LABEL, kept, noticed)
            return self.unknown.unblocked(
                labels if later is None else blanked(labels, later), batch, None
            )
        own = self._own_labels(batch, kept, noticed)
        if later is not None and later.any():
            entries = pl.DataFrame(blanked(entries[name], later) for name in (LABEL, HAS_ENTRY))
            own = None if own is None else blanked(own, later)
        labels = self.late.labels(entries, own, kept)
        return self.unknown.unblocked(labels, batch, entries[HAS_ENTRY].is_not_null())

    def _own_labels(
        self, batch: StoredBatch, kept: pl.Series | None, noticed: set[str] | None
    ) -> pl.Series | None:
        if not self.late or self.late.own_label not in batch.layout:
            return None
        labels = self.column(batch, LABEL, kept, noticed)
        return comparable_labels(labels, self.columns[LABEL].role == "class")

    def column(
        self,
        batch: StoredBatch,
        name: str,
        kept: pl.Series | None = None,
        noticed: set[str] | None = None,
    ) -> pl.Series:
        column, stored = self.columns[name], batch.columns(self._inputs(name))
        with batch.about(column.option, column.name):
            try:
                return self._converted(name, stored, batch, noticed)
            except ConversionError:
                if kept is None:
                    raise
            # What a row holds does not matter once it is left out.
            stored = {key: (blanked(values, ~kept), how) for key, (values, how) in stored.items()}
            return self._converted(name, stored, batch, noticed)

    def _converted(
        self,
        name: str,
        stored: Mapping[str, Stored],
        batch: StoredBatch,
        noticed: set[str] | None,
    ) -> pl.Series:
        column = self.columns[name]
        if column.role == "sql":
            return self.formulas[name].values(stored, batch.frame.height)
        values, parsing = stored[column.name]
        match column.role:
            case "number" if column.of and (column.option == "class_scores" or is_vector(values)):
                if column.name not in batch.lists:
                    batch.lists[column.name] = as_lists(values)
                return score_of(batch.lists[column.name], column)
            case "number":
                if column.option == "value" and values.dtype == pl.String:
                    words = values.str.strip_chars().str.to_lowercase()
                    values = words.replace_strict(TRUTHS, default=values)
                return self.types[name].numbers(values)
            case "time":
                return self.types[name].calendar.instants(values)
            case "key" if column.edges is not None:
                return binned(self.types[name].numbers(values), column.edges)
            case "key" if column.bucket:
                return self.types[name].calendar.buckets(within_calendar(values), column.bucket)
            case "key":
                return to_key(within_calendar(values), self.types[name])
            case "id":
                return to_id(values, self.types[name].dtype)
        values = one_hot_classes(values, self.classes)
        classes, missing = to_class(values, parsing, self.declared_classes)
        if noticed is not None:
            noticed.update(
                f"{word.strip()!r} in {column.name!r} was read as a missing value. "
                "If it is a class, name it in --classes, --positive or --negative."
                for word in missing
            )
        return classes
