"""A threshold for each slice, as an earlier run chose them, and which of them a row gets."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastevals.arrays import Bools, Floats
from fastevals.count.groups import as_plain, key_text
from fastevals.errors import InputError, counted, quoted


@dataclass(frozen=True, eq=False)
class SliceThresholds:
    slicing: str
    keys: pl.DataFrame  # a row for each slice, under the names of the plan's columns
    thresholds: pl.Series
    overall: float | None  # for any other slice

    def of_rows(self, batch: pl.DataFrame) -> Floats:
        """Return each row's threshold: its slice's own, or else the overall one.

        Without an overall threshold, `note` refuses a log in which a row lacks its own.
        """
        return (
            self._own(batch)
            .fill_null(math.inf if self.overall is None else self.overall)
            .to_numpy()
        )

    def lacks(self, batch: pl.DataFrame) -> Bools:
        return self._own(batch).is_null().to_numpy()

    def note(self, model: str, lacking: int, rows: int) -> str:
        problem = (
            f"For {counted(lacking)} of {rows:,}, --thresholds-from has no threshold of "
            f"{quoted(model)} by {self.slicing}"
        )
        if self.overall is None:
            raise InputError(
                f"{problem}, and no overall one. Choose anew, or leave them out with --where."
            )
        return f"{problem}. They get the overall one, {self.overall!r}."

    @property
    def facts(self) -> dict[str, Any]:
        """What the thresholds add to a run's metadata."""
        keys = pl.DataFrame(map(key_text, self.keys)).rows()
        slices = [[*key, each] for key, each in zip(keys, self.thresholds, strict=True)]
        return {"slicing": self.slicing, "overall": self.overall, "slices": slices}

    def _own(self, batch: pl.DataFrame) -> pl.Series:
        keys = batch.select(self.keys.columns)
        distinct = keys.unique()
        ours, theirs = zip(*map(_comparable, self.keys, as_plain(distinct)), strict=True)
        known = pl.DataFrame([*ours, self.thresholds]).unique(keys.columns, keep="none")
        found = _looked_up(pl.DataFrame(theirs), known)
        return _looked_up(keys, distinct.with_columns(found))


def _looked_up(keys: pl.DataFrame, table: pl.DataFrame) -> pl.Series:
    joined = keys.join(table, keys.columns, "left", nulls_equal=True, maintain_order="left")
    return joined.to_series(-1)


def _comparable(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return two columns of keys in one type.

    A key may be text in one log and typed in the next, as when a CSV gives way to Parquet.
    """
    return (ours, theirs) if ours.dtype == theirs.dtype else (_as_value(ours), _as_value(theirs))


def _as_value(keys: pl.Series) -> pl.Series:
    """Return the keys as text in which 7, 007 and 7.0 agree, and so do True and true."""
    text = key_text(keys).str.strip_chars().str.to_lowercase()
    return text.str.replace(r"^\+?(-?)0*(\d+)(?:(\.\d*[1-9])0*|\.0*)?$", "${1}${2}${3}")
