"""How the entries of --labels become columns of a batch. `label_join` finds their rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from fastevals.errors import InputError
from fastevals.read.classes import UNLISTED, spellings
from fastevals.read.formats.reader import ParseOptions, Stored

LABEL = "label"  # what a caller names the column that --labels fills
# Our own columns, under names that no file has.
ID, ZEROS, ROW, HAS_ENTRY = "\0id", "\0zeros", "\0row", "\0has_entry"


@dataclass(frozen=True)
class LateLabels:
    """The rules that give a row its label. Each part of the log holds its own rows' entries."""

    name: str
    columns: Mapping[str, ParseOptions]  # that only --labels has
    own_label: str | None  # the log's column of labels, which serves a row with no entry
    unlisted_is_negative: bool
    has_only_positives: bool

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
    found = pl.Series([None], dtype=pl.UInt32).new_from_index(0, rows)
    found.scatter(inside[ROW] - start, pl.int_range(inside.height, dtype=pl.UInt32, eager=True))
    return inside.drop(ROW).select(pl.all().gather(found))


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
