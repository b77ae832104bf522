"""The nightly log's bare AUCs from polars-ds, read eagerly or lazily."""

import json
import sys

import polars as pl
import polars_ds

log = pl.scan_parquet(sys.argv[1]).select("date", "country", "label", "score")
if sys.argv[2] == "eager":
    log = log.collect().lazy()
auc = polars_ds.query_roc_auc("label", "score").alias("auc")
queries = [log.select(auc), *(log.group_by(key).agg(auc).sort(key) for key in ("date", "country"))]
print(json.dumps([value for table in pl.collect_all(queries) for value in table["auc"]]))
