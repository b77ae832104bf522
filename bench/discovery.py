"""`discover`: false findings, power and coverage by simulation, and its speed and memory."""

import tempfile
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtri

import fastevals
from bench.measuring import FASTEVALS, Figure, in_turns, process, timed

MODEL = {"label": "label", "score": "score"}
NAMES = [f"x{number}" for number in range(20)]
# Two independent columns, which hold 6% of the rows between them: 24% of a quarter.
PAIR = pl.sql_expr("x0 = 'a' AND x10 = 'a'")
_CUTS = [(0.25, 0.5, 0.75), (0.5,), (0.1, 0.3, 0.5, 0.7, 0.9), (0.24, 0.6), (0.3, 0.6, 0.8, 0.9)]


def columns(rows, random):
    """Ten of text and ten of numbers. Within each half of them, any two correlate at 0.5."""
    shared = random.normal(size=(2, rows)).repeat(10, axis=0)
    latent = (shared + random.normal(size=(20, rows))) / np.sqrt(2)
    cuts = {0: _CUTS[0], 10: _CUTS[3]} | {
        n: _CUTS[n // 2 % 5] for n in (2, 4, 6, 8, 12, 14, 16, 18)
    }
    letters = pl.Series(list("abcdef"))
    return pl.DataFrame(
        {
            name: letters[ndtri(cuts[n]).searchsorted(values)]
            if n in cuts
            else np.exp(3 + values).round(2)
            for n, (name, values) in enumerate(zip(NAMES, latent, strict=True))
        }
    )


def scored(log, chance, random, label=1):
    """The model is right with this chance."""
    is_right = random.random(log.height) < chance
    return log.with_columns(label=label, score=np.where(is_right == label, 0.9, 0.1))


def _weak(random, rows=2000, weak=120):
    """Positives, of which exactly so many lie in the pair, with a recall of 0.5."""
    log = columns(3 * rows, random)
    log = pl.concat([log.filter(PAIR).head(weak), log.filter(~PAIR).head(rows - weak)])
    return scored(log, np.where(np.arange(rows) < weak, 0.5, 0.8), random)


def _healthy(random, rows=2000, recall=0.8):
    return scored(columns(rows, random), recall, random), {}


def _rival(random):
    log = _healthy(random)[0]
    is_alike = random.random(log.height) < 0.7
    old = np.where(is_alike, log["score"], scored(log, 0.8, random)["score"])
    return log.with_columns(old=old), {"score": ["score", "old"], "baseline": "old"}


def _cards(random):
    """A card has about four rows, which share its own recall and half of their columns."""
    cards = np.repeat(np.arange(500), random.geometric(0.25, 500))
    own = columns(len(cards), random).select(NAMES[10:])
    log = columns(500, random).select(NAMES[:10])[cards].hstack(own).with_columns(card=cards)
    return scored(log, random.beta(0.4, 0.1, 500)[cards], random), {"cluster": "card"}


def _thinned(random):
    """Precision is 0.5 everywhere, but in one slice only a fifth of the false alerts is logged."""
    log = columns(4000, random).with_columns(label=random.integers(2, size=4000), score=0.9)
    is_thinned = (pl.col("label") == 0) & (pl.col("x2") == "a")
    log = log.with_columns(weight=pl.when(is_thinned).then(5).otherwise(1))
    kept = log.filter(random.random(4000) * log["weight"].to_numpy() < 1)
    return kept, {"weight": "weight", "metric": "precision"}


def _regression(random):
    log = columns(2000, random).with_columns(label=0.0, said=random.standard_t(3, 2000))
    return log, {"score": None, "prediction": "said", "task": "regression"}


HEALTHY = {
    "2,000 positives": _healthy,
    "200 positives": lambda random: _healthy(random, 200),
    "2,000 positives, recall 0.98": lambda random: _healthy(random, recall=0.98),
    "an equal baseline": _rival,
    "500 cards, --cluster": _cards,
    "thinned negatives, --weight": _thinned,
    "a regression": _regression,
}


def _found(log, **options):
    with warnings.catch_warnings(action="ignore", category=fastevals.InputWarning):
        return fastevals.discover(log, **MODEL | options).discoveries


def false_discoveries(logs=200):
    """The share of logs without a weak slice that give any finding. It should be 5% at most."""
    rows = []
    for design, draw in HEALTHY.items():
        drawn = (draw(np.random.default_rng(seed)) for seed in range(logs))
        share = np.mean([_found(log, **options).height > 0 for log, options in drawn])
        rows.append({"design": design, "logs": logs, "any finding": share})
    return pl.DataFrame(rows)


def discovery_power(logs=200):
    """Recall 0.5 against 0.8, in a pair that holds 120 of 2,000 positives."""
    rows = []
    for seed in range(logs):
        found = _found(log := _weak(np.random.default_rng(seed)))
        first = found.row(0, named=True) if found.height else None
        share = first and log.filter(pl.sql_expr(first["rule"])).select(PAIR.mean()).item()
        rows.append(
            {
                "the pair itself": bool(first and share == 1 and first["rows"] == 120),
                "any finding": bool(first),
                "rows": found.height,
                "covered": first and first["lower"] <= 0.8 - 0.3 * share <= first["upper"],
            }
        )
    return pl.DataFrame(rows).mean()


def _large(rows):
    """Accuracy is searched, as then every row is a trial."""
    log, random = columns(rows, np.random.default_rng(0)), np.random.default_rng(1)
    chance = np.where(log.select(PAIR).to_series(), 0.5, 0.8)
    return scored(log, chance, random, (random.random(rows) < 0.2).astype(np.int8))


def _binned(log):
    """The peers are given their quartiles, and their errors, for nothing."""
    bins = (
        log[name].rank("dense") - 1
        if log[name].dtype == pl.String
        else log[name].rank() * 4 // (log.height + 1)
        for name in NAMES
    )
    wrong = (log["score"] > 0.5) != log["label"].cast(bool)
    return pl.DataFrame([each.cast(pl.UInt8) for each in bins]).with_columns(wrong=wrong)


def discovery_speed(rows=300_000):
    from sliceline import Slicefinder

    binned = _binned(log := _large(rows))

    def group_bys():
        for pair in combinations(NAMES, 2):
            binned.group_by(pair).agg(pl.len(), pl.sum("wrong"))

    works = (lambda: _found(log, metric="accuracy"), group_bys)
    ours, theirs = in_turns(*(lambda work=work: timed(work)[0] for work in works))
    work = f"discover in {rows:,} rows by 20 columns"
    yield Figure(work, ours, "a Polars group-by for each pair", theirs, at_least=1)

    # It needs some 3 GB for each 100,000 rows, so it gets no more than that many.
    few = binned.head(100_000)
    finder = Slicefinder(alpha=0.95, k=1, max_l=2, min_sup=10, verbose=False)
    theirs, _ = timed(lambda: finder.fit(few.select(NAMES).to_numpy(), few["wrong"].to_numpy()))
    against = f"sliceline, scaled up from {few.height:,} rows"
    yield Figure(work, ours, against, theirs * rows / few.height, at_least=50)


def discovery_memory(rows=500_000):
    log, megabytes = _large(rows), []
    options = "--label", "label", "--score", "score", "--metric", "accuracy"
    with tempfile.TemporaryDirectory() as folder:
        for files in (8, 32):
            for number in range(files):
                log.write_parquet(Path(folder, f"{number}.parquet"))
            megabytes.append(process(FASTEVALS, "discover", folder, *options).megabytes)
    work, against = f"discover in {32 * rows:,} rows", f"in {8 * rows:,}"
    yield Figure(work, megabytes[1], against, megabytes[0], "MB", at_most=1.25)
