"""What is watched: each model's metrics, and the rows, scores and labels that the log holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fastevals.arrays import Array, Bools, Floats
from fastevals.commands.monitor.expectation import Series
from fastevals.commands.monitor.timeline import PERIOD, Timeline
from fastevals.count.counts import Counts
from fastevals.intervals.families import BINOMIAL, POISSON, Family
from fastevals.metrics import Metric

WORSE, SILENT, VOLUME = "worse", "silent", "volume"
MISSING_SCORES, NO_LABELS = "missing_scores", "no_labels"
_LARGE_LOSS = 0.4  # of rows or labels. Holidays take less
_LOST_SCORES = 0.05


@dataclass(frozen=True)
class Signal:
    """One quantity in every slice. Arrays are by series (class and slice) and period."""

    kind: str  # of the incidents that it opens
    title: str
    model: str | None
    family: Family
    series: Series
    rows: Floats
    is_whole: Bools  # by period
    min_change: float
    sides: tuple[int, ...] = (-1,)  # on which it alarms
    metric: Metric | None = None
    classes: tuple[str | None, ...] = (None,)
    positives: Floats | None = None

    @property
    def needs_labels(self) -> bool:
        return self.metric is not None and self.metric.needs_labels


@dataclass(frozen=True)
class Grid:
    """The slices and the periods of a log. Keys have the names that they have in the tables."""

    slices: pl.DataFrame
    timeline: Timeline

    def filled(self, keys: pl.DataFrame, values: Array, empty: float) -> Floats:
        """Return values by slice and period, from a last axis that has one for each row of keys."""
        numbered, periods = self.slices.with_row_index("number"), self.timeline.periods
        slices = keys.join(
            numbered, self.slices.columns, "left", nulls_equal=True, maintain_order="left"
        )
        is_inside = (keys[PERIOD] >= periods[0]).to_numpy()
        where = slices["number"].to_numpy(), periods.search_sorted(keys[PERIOD]).to_numpy()
        grid = np.full((*values.shape[:-1], len(self.slices), len(periods)), empty)
        grid[..., where[0][is_inside], where[1][is_inside]] = values[..., is_inside]
        return grid.reshape(-1, len(periods))

    @cached_property
    def slicings(self) -> Array:
        """The number of each slice's slicing. The whole log's is 0."""
        return self.slices["slicing"].rle_id().to_numpy()


def volumes_of(counts: Counts) -> pl.DataFrame:
    """Count each slice's rows in each period: all, `mature`, `labelled` and each model's scored."""
    plan, rows = counts.plan, pl.col("count")
    is_mature = ~pl.col("immature")
    parts = {"mature": is_mature, "labelled": is_mature & ~pl.col("unlabelled")}
    parts |= {model.key: ~pl.col(model.key) for model in plan.models}
    used = pl.Series(counts.sizes(counts.metrics[0])["rows"][0]).cast(pl.Int64)
    tables = [counts.slices.table.with_columns(**dict.fromkeys(["count", *parts], used))]
    for slicing in plan.slicings if counts.incomplete else ():
        sums = {name: (rows * holds).sum() for name, holds in parts.items()}
        table = pl.concat(counts.incomplete).group_by(slicing.keys).agg(rows.sum(), **sums)
        table = table.sort(slicing.keys).rename(plan.titles, strict=False)
        tables.append(table.with_columns(slicing=pl.lit(slicing.title)))
    keys = counts.slices.table.columns
    volumes = pl.concat(tables, how="diagonal").group_by(keys, maintain_order=True).sum()
    order = pl.Enum([slicing.title for slicing in plan.slicings])
    return volumes.sort(pl.col("slicing").cast(order), maintain_order=True)


def outage_signals(
    volumes: pl.DataFrame, counts: Counts, grid: Grid, is_mature: Bools
) -> Iterator[Signal]:
    """Yield the number of rows, each model's share of scored rows, and the share with labels."""

    def of(column: str) -> Floats:
        return grid.filled(volumes, volumes[column].to_numpy(), 0.0)

    def share(part: Floats, whole: Floats) -> Series:
        return Series(np.where(whole > 0, part / whole.clip(1), np.nan), whole, whole * np.nan)

    rows, is_whole = of("count"), grid.timeline.is_whole
    has_begun = rows.cumsum(axis=1) > 0
    series = Series(np.where(has_begun, rows, np.nan), has_begun.astype(float), rows * np.nan)
    yield Signal(VOLUME, "rows", None, POISSON, series, rows, is_whole, _LARGE_LOSS)
    for model in counts.plan.models:
        if ((scored := of(model.key)) < rows).any():
            found = model.name, BINOMIAL, share(scored, rows), rows
            yield Signal(MISSING_SCORES, "scored_share", *found, is_whole, _LOST_SCORES)
    if ((labelled := of("labelled")) < (mature := of("mature"))).any():
        series = share(labelled, mature)
        yield Signal(
            NO_LABELS, "labelled_share", None, BINOMIAL, series, rows, is_mature, _LARGE_LOSS
        )
