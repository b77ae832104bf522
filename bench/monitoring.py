"""`monitor`'s false alarms and delays on simulated logs, and what it costs."""

from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, logit

import fastevals
from bench import logs
from bench.measuring import FASTEVALS, Figure, side_by_side

START, REFERENCE = date(2024, 1, 1), 56
POSITIVES = np.geomspace(5, 500, 50)  # a day, in each slice
BROKEN = int(np.abs(POSITIVES - 50).argmin())
POSITIVES[BROKEN] = 50
SERIES = ["slicing", "by_segment", "metric"]


class World(NamedTuple):
    """How a healthy log moves. Day effects are on the logit."""

    own: float = 0.15
    shared: float = 0.05
    freedom: float | None = None  # of Student's t, scaled to the same variance
    correlation: float = 0  # of one day's effect with the next
    reference: int = REFERENCE  # days from which the usual rule learns


WORLDS = {
    "normal day effects": World(),
    "heavy tails (t, 4 degrees of freedom)": World(freedom=4),
    "lasting (correlation 0.5)": World(correlation=0.5),
    "mostly shared by the slices": World(own=0.05, shared=0.15),
    "a past of 14 days": World(reference=0),
}


def simulated(world, days, seed, recall=None, since=None):
    """A log of counts: recall 0.8, 0.5% positives, and weekends that are quieter and harder.

    From the day `since`, the slice BROKEN has another recall.
    """
    random = np.random.default_rng(seed)
    is_weekend = (np.arange(days) % 7 >= 5)[:, None]

    def effects(columns):
        shape, freedom, rho = (days + 20, columns), world.freedom, world.correlation
        noise = random.normal(size=shape)
        if freedom:
            noise = random.standard_t(freedom, shape) * np.sqrt(1 - 2 / freedom)
        return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=0)[20:]

    def rate(usual, weekend):
        moved = world.own * effects(len(POSITIVES)) + world.shared * effects(1)
        return expit(logit(usual) + weekend * (is_weekend - 2 / 7) + moved)

    usual = np.full((days, len(POSITIVES)), 0.8)
    if recall:
        usual[since:, BROKEN] = recall
    volume = np.where(is_weekend, 0.6, 1) / (1 - 0.4 * 2 / 7)
    rows = random.poisson(200 * POSITIVES * volume)
    positives = random.binomial(rows, rate(0.005, 0.2))
    caught = random.binomial(positives, rate(usual, -0.2))
    false_alerts = random.binomial(rows - positives, rate(0.001, 0.2))
    counts = np.stack([rows - positives - false_alerts, false_alerts, positives - caught, caught])
    outcome, day, segment = np.indices(counts.shape).reshape(3, -1)
    return pl.DataFrame(
        {
            "day": np.datetime64(START) + day,
            "segment": segment,
            "label": outcome // 2,
            "alert": outcome % 2,
            "n": counts.ravel(),
        }
    )


def monitored(log, world, **options):
    columns = {"label": "label", "prediction": "alert", "count": "n", "time": "day"}
    return fastevals.monitor(log, **columns, by="segment", threads=1, **options)


def three_sigma(series, world):
    """The periods over three standard deviations from their reference's mean, on the bad side."""
    is_reference = pl.col("period") < START + timedelta(world.reference)
    past = pl.col("value").filter(is_reference)
    z = ((pl.col("value") - past.mean()) / past.std()).over(SERIES)
    return series.filter(~is_reference & ((z < -3) | (z > 3) & (pl.col("metric") == "alert_rate")))


def monitor_false_alarms(years=40):
    """Incidents in a log's first year. A night revises nothing, so nightly runs give the same."""
    rows = []
    for name, world in list(WORLDS.items())[:4]:
        runs = (monitored(simulated(world, 365, n), world) for n in range(years))
        ours, usual = np.array(
            [(len(r.incidents), len(three_sigma(r.series, world))) for r in runs]
        ).T
        rows.append((name, ours.mean(), ours.std(ddof=1) / np.sqrt(years), usual.mean()))
    return pl.DataFrame(rows, ["world", "a year", "std_error", "three sigma"], orient="row")


def monitor_min_change(years=10, runs=40):
    """What each --min-change costs in false alarms, and in days to see recall fall to 0.65."""
    rows, world = [], World()
    for share in (0.05, 0.1, 0.2):
        logs = (simulated(world, 365, seed) for seed in range(years))
        alarms = np.mean([len(monitored(log, world, min_change=share).incidents) for log in logs])
        days = np.median([_delays(world, 0.65, seed, min_change=share)[0] for seed in range(runs)])
        rows.append((share, alarms, days))
    return pl.DataFrame(rows, ["min_change", "a year", "median days"], orient="row")


def monitor_delays(runs=100):
    """Days of data from a break to its alarm, the first counted, and how that night dates it."""
    cases = [(name, recall) for name in list(WORLDS)[:3] for recall in (0.65, 0.3)]
    rows = []
    for name, recall in cases + [(name, 0.65) for name in list(WORLDS)[4:]]:
        found = np.array([_delays(WORLDS[name], recall, seed) for seed in range(runs)])
        ours, error = found.T
        dated = np.mean(error[np.isfinite(ours)] <= 2)
        seen = np.mean(ours <= 2), np.isfinite(ours).mean()
        rows.append((name, recall, np.median(ours), *seen, dated))
    names = ["world", "recall", "median days", "in 2 days", "in 30", "dated"]
    return pl.DataFrame(rows, names, orient="row")


def _delays(world, recall, seed, **options):
    first = world.reference + 14 + seed % 7
    log, since = simulated(world, first + 30, seed, recall, first), START + timedelta(first)
    found = monitored(log, world, **options).incidents.filter(by_segment=BROKEN)
    if (found := found.filter(pl.col("detected") >= since).sort("detected")).is_empty():
        return np.inf, np.inf
    return (found["detected"][0] - since).days + 1, abs((found["since"][0] - since).days)


def _long_log(rows):
    """Daily files over 120 days, with 50 slices and times to the microsecond."""

    def write(folder):
        folder.mkdir(exist_ok=True)
        names, each = pl.Series([f"S{number:02}" for number in range(50)]), rows // 120
        for day in range(120):
            random = np.random.default_rng(day)
            label = (random.random(each) < 0.02).astype(np.int8)
            start = np.datetime64(datetime(2024, 1, 1) + timedelta(day), "us")
            columns = {
                "ts": start + np.sort(random.integers(0, 86_400_000_000, each)),
                "segment": names.gather(random.choice(50, each, p=POSITIVES / POSITIVES.sum())),
                "label": label,
                "score": expit(2 * random.normal(3.5 * label) - 5.5).astype(np.float32),
            }
            pl.DataFrame(columns).write_parquet(folder / f"{day:03}.parquet")

    return logs.made_once(f"monitored-{rows}", write)


def monitor_speed(rows=10_000_000, runs=7):
    """Whole processes. With --mature-after the alert rate takes a pass of its own."""
    log = [_long_log(rows), "--label", "label", "--score", "score", "--quiet"]
    dated = [*log, "--time", "ts", "--as-of", "2024-04-30", "--since", "120d"]
    for more in ([], ["--mature-after", "30d"]):
        ours, theirs = side_by_side(
            [FASTEVALS, "monitor", *dated, *more, "--by", "segment"],
            [FASTEVALS, "evaluate", *dated, *more, "--by", "segment,ts:day", "--resamples", "0"],
            runs=runs,
        )
        work = " ".join([f"monitor on {rows:,} rows, 120 days and 50 slices", *more])
        against = "evaluate --resamples 0 by slice and day"
        yield Figure(work, ours.seconds, against, theirs.seconds, at_most=2)
