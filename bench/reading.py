"""Reading: late labels, small files, JSON with ever new keys, and Parquet's checksums."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import fastevals
from bench.measuring import Figure, in_turns, timed

BINARY = {"label": "label", "score": "score"}


def _log(rows):
    """One row in a hundred is positive."""
    random = np.random.default_rng(0)
    label = random.random(rows) < 0.01
    score = (random.random(rows) ** (4 - 3.5 * label)).round(6)
    country = random.choice(["DE", "FR", "US"], rows)
    return pl.DataFrame({"label": label.astype(np.int8), "score": score, "country": country})


def _seconds(*works, runs=7):
    return in_turns(*(lambda work=work: timed(work)[0] for work in works), runs=runs)


def text_ids(rows=1_000_000, entries=500_000):
    random = np.random.default_rng(1)
    log = _log(rows).with_columns(
        id="txn-" + pl.Series(random.permutation(rows) + 10**12).cast(str)
    )
    with tempfile.TemporaryDirectory() as folder:
        log.drop("label").write_parquet(scores := Path(folder, "log.parquet"))
        late = log.select("id", "label").sample(entries, shuffle=True, seed=0)
        late.write_parquet(labels := Path(folder, "labels.parquet"))

        def joined():
            both = pl.scan_parquet(scores).join(pl.scan_parquet(labels), on="id", how="left")
            return fastevals.evaluate(both.select("label", "score").collect(), **BINARY)

        ours, theirs = _seconds(
            lambda: fastevals.evaluate(scores, **BINARY, labels=labels, id="id"), joined
        )
    yield Figure(
        f"--labels with {entries:,} text ids", ours, "a Polars join first", theirs, at_most=1.5
    )


def small_files(files=300, rows=1000):
    with tempfile.TemporaryDirectory() as folder:
        for number, part in enumerate(_log(files * rows).iter_slices(rows)):
            part.write_csv(Path(folder, f"{number}.csv"))
        ours, theirs = _seconds(
            lambda: fastevals.evaluate(folder, **BINARY),
            lambda: fastevals.evaluate(pl.scan_csv(f"{folder}/*.csv").collect(), **BINARY),
        )
    yield Figure(f"{files} small CSV files", ours, "read by Polars first", theirs, at_most=2)


def new_keys(rows=20_000):
    """Linear work takes ten times as long on ten times the rows, and quadratic work a hundred."""
    lines = [
        json.dumps(row | {"seen": {f"item{number}": 1}}) + "\n"
        for number, row in enumerate(_log(10 * rows).iter_rows(named=True))
    ]
    with tempfile.TemporaryDirectory() as folder:
        (short := Path(folder, "short.jsonl")).write_text("".join(lines[:rows]))
        (long := Path(folder, "long.jsonl")).write_text("".join(lines))
        ours, theirs = _seconds(
            lambda: fastevals.evaluate(long, **BINARY),
            lambda: fastevals.evaluate(short, **BINARY),
            runs=2,
        )
    work = f"{10 * rows:,} JSON lines, each with a new key"
    yield Figure(work, ours, f"{rows:,} of them", theirs, at_most=15)


def checksums(rows=10_000_000):
    table = _log(rows).to_arrow()
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, checked := Path(folder, "a.parquet"), write_page_checksum=True)
        pq.write_table(table, plain := Path(folder, "b.parquet"))
        counts = BINARY | {"by": "country", "metric": "f1", "resamples": 0}
        ours, theirs = _seconds(
            lambda: fastevals.evaluate(checked, **counts),
            lambda: fastevals.evaluate(plain, **counts),
        )
    yield Figure(
        f"plain counts of {rows:,} rows with checksums", ours, "without", theirs, at_most=1.5
    )
