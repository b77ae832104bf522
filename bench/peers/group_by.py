"""The floor for the nightly log's confusion counts: one Polars group-by."""

import sys

import polars as pl

log = pl.scan_parquet(sys.argv[1])
cells = log.group_by("date", "country", "label", alert=pl.col("score") >= 0.5).len().collect()
print(cells.filter(pl.col("label") == pl.col("alert"))["len"].sum() / cells["len"].sum())
