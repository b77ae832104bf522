"""Where the time and the bytes go in the largest run."""

from time import perf_counter

import polars as pl
import pyarrow.parquet as pq

from bench import logs
from fastevals.commands import COMMANDS
from fastevals.resolve import resolve
from fastevals.runtime.runner import Threads


def stages():
    """Of the 100-million-row nightly log. A stage lasts until the next one begins."""
    folder, begins = logs.nightly(100), {}
    options = {"label": "label", "score": "score", "by": ["date", "country"]}
    runner = Threads(progress=lambda stage, *_: begins.setdefault(stage, perf_counter()))
    COMMANDS["evaluate"].run(*resolve(COMMANDS["evaluate"], folder, options), runner)
    seconds = pl.Series([*begins.values(), perf_counter()]).diff().drop_nulls()

    footers = [pq.read_metadata(path).to_dict() for path in folder.iterdir()]
    chunks = (chunk for f in footers for group in f["row_groups"] for chunk in group["columns"])
    read = sum(c["total_compressed_size"] for c in chunks if c["path_in_schema"] != "id") / 1e6
    megabytes = [0.0 if stage == "Resampling" else read for stage in begins]
    return pl.DataFrame({"stage": list(begins), "seconds": seconds, "megabytes_read": megabytes})
