"""How the entries of --labels become columns of a batch. `label_join` finds their rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from fastevals.errors import InputError
from fastevals.read.classes import UNLISTED, spellings
from fastevals.read.formats.reader import ParseOptions, Stored
from fastevals.read.fragments import StoredBatch
from fastevals.read.sql import Sql
from fastevals.read.strings import blanked
from fastevals.read.times import Calendar

LABEL = "label"  # what a caller names the column that --labels fills
# Our own columns, under names that no file has.
ID, ZEROS, ROW, HAS_ENTRY = "\0id", "\0zeros", "\0row", "\0has_entry"


@dataclass(frozen=True)
class LabelTime:
    """The column of --label-time, and the moment from which labels are not yet known."""

    column: str
    calendar: Calendar
    unknown_from: datetime

    def is_unknown(self, times: pl.Series) -> pl.Series:
        return (self.calendar.instants(times) >= self.unknown_from).fill_null(False)


@dataclass(frozen=True)
class Unknown:
    """The labels that a run must not use: those from after its day, and blocked rows' own."""

    time: LabelTime | None = None
    blocked: Sql | None = None

    def needs(self) -> dict[str, str]:
        blocked = dict.fromkeys(self.blocked.columns if self.blocked else (), "blocked")
        return blocked | ({self.time.column: "label_time"} if self.time else {})

    def later(self, batch: StoredBatch) -> pl.Series | None:
        if not self.time:
            return None
        with batch.about("label_time", self.time.column):
            return self.time.is_unknown(batch.column(self.time.column)[0])

    def unblocked(
        self, labels: pl.Series, batch: StoredBatch, has_entry: pl.Series | None
    ) -> pl.Series:
        """Return the labels without those of blocked rows that have no entry."""
        if not self.blocked:
            return labels
        with batch.about("blocked", self.blocked.text):
            is_blocked = self.blocked.values(batch.columns(self.blocked.columns), len(labels))
        return blanked(labels, is_blocked if has_entry is None else is_blocked & ~has_entry)


@dataclass(frozen=True)
class LateLabels:
    """The rules that give a row its label. Each part of the log holds its own rows' entries."""

    name: str
    columns: Mapping[str, ParseOptions]  # that only --labels has
    own_label: str | None  # the log's column of labels, which serves a row with no entry
    unlisted_is_negative: bool
    has_only_positives: bool
    time: str | None = None  # that of its columns which says when an entry was made

    def stored(self, entries: pl.DataFrame) -> dict[str, Stored]:
        return {name: (entries[late_name(name)], how) for name, how in self.columns.items()}

    def labels(
        self, entries: pl.DataFrame, own: pl.Series | None, kept: pl.Series | None
    ) -> pl.Series:
        """Return each row's label: its entry's, else its own, else what --unlisted says."""
        labels = entries[LABEL]
        if own is not None:
            labels = labels.cast(own.dtype).fill_null(own)
        is_unlisted = labels.is_null() & entries[HAS_ENTRY].is_null()
        if self.unlisted_is_negative:
            return labels.zip_with(~is_unlisted, pl.Series([UNLISTED], dtype=labels.dtype))
        if self.has_only_positives and (is_unlisted if kept is None else is_unlisted & kept).any():
            raise InputError(
                f"{self.name} holds only positives, so no alert could be found false. If a row "
                "with no entry is a negative, give --unlisted negative. If not, add entries for "
                "the rows that are known to be negative."
            )
        return labels


def late_name(column: str) -> str:
    """Return the name under which entries keep a column that only --labels has."""
    return f"late {column}"


def entries_by_position(entries: pl.DataFrame, start: int, rows: int) -> pl.DataFrame:
    """Return the entry, or nulls, for each of the rows of a part that begin at `start`."""
    inside = entries.filter(pl.col(ROW).is_between(start, start + rows, "left"))
    places = inside[ROW] - start
    return pl.DataFrame(each.clear(rows).scatter(places, each) for each in inside.drop(ROW))


def entries_by_id(entries: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """Return the entry, or nulls, for each id."""
    keys = split_zeros(ids)
    return keys.join(entries, keys.columns, "left", nulls_equal=True, maintain_order="left")


def split_zeros(ids: pl.Series) -> pl.DataFrame:
    """Split each id that is all digits into the zeros in front, counted, and the rest."""
    frame = ids.to_frame(ID)
    if ids.dtype != pl.String or not ids.str.starts_with("0").any():
        return frame.with_columns(pl.lit(0, pl.UInt32).alias(ZEROS))
    rest = ids.str.replace(r"^0+([0-9]+)$", "${1}")
    zeros = (ids.str.len_bytes() - rest.str.len_bytes()).fill_null(0)
    return pl.DataFrame({ID: rest, ZEROS: zeros})


def comparable_labels(labels: pl.Series, are_classes: bool) -> pl.Series:
    """Return labels in one type, whichever file they come from."""
    return spellings(labels) if are_classes else labels.cast(pl.Float64).fill_nan(None)
