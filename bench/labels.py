"""Labels that come late or depend on the alert: how near the truth estimates are, and the cost."""

import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import fastevals
from bench.measuring import Figure, in_turns, timed

START = date(2026, 1, 1)
MEDIANS = (18, 2)  # days until a missed positive is reported, and a caught one
LATE = {"label": "fraud", "score": "score", "id": "id", "time": "day"}
LATE |= {"listed": "positive", "unlisted": "negative"}


def chargebacks(seed, days=120, rows=1000, falls_on=None):
    """Return a log and all its reports. Recall is 0.8, or 0.5 from a day on, and precision 0.69."""
    random, day = np.random.default_rng(seed), np.arange(days * rows) // rows
    is_fraud = random.random(len(day)) < 0.1
    recall = np.where(day >= (falls_on or days), 0.5, 0.8)
    is_alert = random.random(len(day)) < np.where(is_fraud, recall, 0.04)
    delay = random.lognormal(np.log(np.array(MEDIANS))[is_alert * 1], 0.6).round().astype(int)
    start = np.datetime64(START)
    log = pl.DataFrame({"day": start + day, "score": 0.1 + 0.8 * is_alert}).with_row_index("id")
    reports = log.select("id", reported=start + day + delay).filter(is_fraud)
    return log, reports


def with_reports(command, log, reports, **options):
    with tempfile.TemporaryDirectory() as folder:
        reports.write_parquet(path := Path(folder, "reports.parquet"))
        return command(log, **LATE, labels=path, **options)


def late_estimates(logs=200, rows=1000):
    """The last 30 days of 120, against the true rates."""
    truths = {"recall": 0.8, "precision": 0.08 / (0.08 + 0.036)}
    options = {"label_time": "reported", "since": "30d", "as_of": START + timedelta(120)}
    found = pl.concat(
        with_reports(
            fastevals.evaluate, *chargebacks(seed, rows=rows), **options, metric=list(truths)
        ).metrics
        for seed in range(logs)
    ).with_columns(truth=pl.col("metric").replace_strict(truths))
    error = pl.col("value") - pl.col("truth")
    return found.group_by("metric", maintain_order=True).agg(
        bias=error.mean(),
        mean_absolute_error=error.abs().mean(),
        coverage=pl.col("truth").is_between("lower", "upper").mean(),
    )


WAYS = {
    "--label-time": {"label_time": "reported"},
    "--mature-after 60d": {"mature_after": "60d"},
    "complete labels": {"mature_after": "0d"},
}


def _fails(log, reports, night, way, **options):
    as_of = START + timedelta(night)
    if way == "--mature-after 60d":
        reports = reports.filter(pl.col("reported") < as_of)
    log = log.filter(pl.col("day") < as_of)
    found = with_reports(fastevals.monitor, log, reports, as_of=as_of, **WAYS[way], **options)
    return found.verdict == "fail"


def late_monitoring(healthy=200, broken=9):
    """Failed nights on healthy logs, and the median days to see recall fall from 0.8 to 0.5."""
    rows = []
    for way in WAYS:
        failed = np.mean([_fails(*chargebacks(seed, 150), 150, way) for seed in range(healthy)])
        days = []
        for metric in (None, "recall"):
            logs = (chargebacks(seed, 220, falls_on=130) for seed in range(broken))
            nights = [*range(2, 20), *range(60, 80)]
            each = (
                next((n for n in nights if _fails(*log, 130 + n, way, metric=metric)), np.inf)
                for log in logs
            )
            days.append(float(np.median(list(each))))
        rows.append((way, failed, *days))
    return pl.DataFrame(
        rows, ["labels", "failed nights", "days", "days by recall alone"], orient="row"
    )


def label_time(rows=40_000):
    log, reports = chargebacks(0, rows=rows)
    options = {"since": "90d", "as_of": START + timedelta(120)}
    options |= {"by": "country"}
    log = log.with_columns(
        country=pl.col("id") % 20, score=pl.col("score") + (pl.col("id") % 997) / 1e4
    )

    def seconds(**more):
        return lambda: timed(
            lambda: with_reports(fastevals.evaluate, log, reports, **options, **more)
        )[0]

    ours, theirs = in_turns(seconds(label_time="reported"), seconds(mature_after="8d"), runs=3)
    yield Figure(f"--label-time on {len(log):,} rows", ours, "--mature-after", theirs, at_most=1.5)
