"""Numbers cut into bins, at given edges or near quantiles."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from fastevals.arrays import truncated
from fastevals.read.strings import CODED

_MOST_VALUES = 1 << 18  # that are counted. Beyond that, their last bits are dropped
_SLACK = 0.01  # the share of a bin's rows by which an edge may move, so that it reads well


def binned(numbers: pl.Series, edges: Sequence[float]) -> pl.Series:
    """Return each number's bin as text such as [10, 100).

    An edge is rounded to the numbers' own type, as a threshold is.
    """
    ends = [np.format_float_positional(edge + 0.0, trim="-") for edge in edges]
    names = [f"[{low}, {high})" for low, high in pairwise(["-inf", *ends, "inf"])]
    names[0] = f"({names[0][1:]}"
    values = numbers.to_numpy()
    with np.errstate(over="ignore"):
        bins = np.array(edges, values.dtype).searchsorted(values, side="right")
    return pl.Series([*names, None], dtype=CODED).gather(np.where(np.isnan(values), -1, bins))


def quantile_edges(batches: Iterable[tuple[pl.Series, pl.Series | None]], bins: int) -> list[float]:
    """Return the edges of equal bins, from numbers with their rows. Ties may leave fewer bins."""
    seen, dropped = pl.DataFrame(schema={"value": pl.Float64, "rows": pl.Float64}), 0
    for numbers, counts in batches:
        value = pl.lit(numbers).cast(pl.Float64)
        batch = pl.select(
            value=value.round_sig_figs(7) if numbers.dtype == pl.Float32 else value,
            rows=pl.lit(1 if counts is None else counts).cast(pl.Float64),
        ).filter(pl.col("value").is_finite() & (pl.col("rows") > 0))
        seen = pl.concat([seen, batch])
        while True:
            coarse = seen.with_columns(value=truncated(seen["value"].to_numpy(), dropped))
            if (seen := coarse.group_by("value").sum()).height <= _MOST_VALUES:
                break
            dropped += 4
    values, rows = (column.to_numpy() for column in seen.sort("value"))
    below, size = np.append(0, rows.cumsum()), rows.sum() / bins
    edges = set()
    for target in size * np.arange(1, bins if len(values) > 1 else 1):
        at = 1 + np.abs(below[1:-1] - target).argmin()
        rounded = np.array([float(f"{values[at]:.{digits}g}") for digits in range(1, 18)])
        moved = below[values.searchsorted(truncated(rounded, dropped))] - below[at]
        edges.add(float(rounded[np.abs(moved) <= _SLACK * size][0]))
    return sorted(edges)
