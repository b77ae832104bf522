"""Numbers cut into bins, at given edges or near quantiles."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from fastevals.logs.strings import CODED

_DIGITS = 6  # that are counted, which bounds the memory
_SLACK = 0.01  # the share of a bin's rows by which an edge may move, so that it reads well


def binned(numbers: pl.Series, edges: Sequence[float]) -> pl.Series:
    """As text such as [10, 100). An edge is rounded to the numbers' own type, as a threshold is."""
    ends = [np.format_float_positional(edge + 0.0, trim="-") for edge in edges]
    names = [f"[{low}, {high})" for low, high in pairwise(["-inf", *ends, "inf"])]
    names[0] = f"({names[0][1:]}"
    values = numbers.to_numpy()
    with np.errstate(over="ignore"):
        bins = np.array(edges, values.dtype).searchsorted(values, side="right")
    return pl.Series([*names, None], dtype=CODED).gather(np.where(np.isnan(values), -1, bins))


def quantile_edges(batches: Iterable[tuple[pl.Series, pl.Series | None]], bins: int) -> list[float]:
    """From numbers, and how many rows each stands for. Ties may leave fewer bins."""
    seen = pl.DataFrame(schema={"value": pl.Float64, "rows": pl.Float64})
    for numbers, counts in batches:
        batch = pl.select(
            value=pl.lit(numbers).cast(pl.Float64).round_sig_figs(_DIGITS),
            rows=pl.lit(1 if counts is None else counts).cast(pl.Float64),
        ).filter(pl.col("value").is_finite() & (pl.col("rows") > 0))
        seen = pl.concat([seen, batch]).group_by("value").sum()
    values, rows = (column.to_numpy() for column in seen.sort("value"))
    below, size = np.append(0, rows.cumsum()), rows.sum() / bins
    edges = set()
    for target in size * np.arange(1, bins if len(values) > 1 else 1):
        at = 1 + np.abs(below[1:-1] - target).argmin()
        for digits in range(1, _DIGITS + 1):
            edge = float(f"{values[at]:.{digits}g}")
            if abs(below[values.searchsorted(edge)] - below[at]) <= _SLACK * size:
                edges.add(edge)
                break
    return sorted(edges)
