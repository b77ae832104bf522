"""Large slices: every job beside its peer, and its intervals beside the exact bootstrap's."""

import os
from functools import cache, partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

import fastevals
from bench.measuring import Figure, best_time

POINTS = ["ks", "recall@fpr=0.01", "precision@recall=0.5", "recall@precision=0.8"]
AREAS = ["roc_auc", "average_precision"]
SCORE, PAIR = {"score": "new"}, {"score": ["new", "old"], "baseline": "old"}
NUMBERS = {"prediction": "new", "task": "regression"}


def binary(rows, seed=0, share=0.5, lead=1.0, apart=0.5):
    """`old` sees what `new` does through noise of sd `apart`. A card's rows share an effect."""
    random = np.random.default_rng(seed)
    label, card = (random.random(rows) < share).astype(np.int8), random.integers(0, rows // 5, rows)
    shift = random.normal(0, 0.5, rows // 5)[card]
    signal = lead * (label - 0.5) + shift + random.normal(0, 0.75**0.5, rows)
    scores = {"new": expit(signal), "old": expit(signal + random.normal(0, apart, rows))}
    return pl.DataFrame({"label": label, **scores, "card": card, "w": random.lognormal(0, 1, rows)})


def regression(rows, seed=0, freedom=np.inf, apart=1.0):
    random = np.random.default_rng(seed)
    label = random.normal(100, 15, rows)
    new = label + 0.5 + 5 * random.standard_t(min(freedom, 1e9), rows)
    return pl.DataFrame({"label": label, "new": new, "old": new + random.normal(0, apart, rows)})


def multiclass(rows, seed=0, classes=10):
    random = np.random.default_rng(seed)
    label = random.integers(0, classes, rows)
    logits = random.normal(0, 1, (rows, classes))
    logits[np.arange(rows), label] += 1.5
    scores = {f"p_{number}": column for number, column in enumerate(softmax(logits, axis=1).T)}
    return pl.DataFrame({"label": label, **scores})


# The log, the options, and the most units that the job may take.
JOBS = {
    "balanced labels": (binary, SCORE, 3),
    "log_loss and brier": (binary, SCORE | {"metric": ["log_loss", "brier"]}, 3),
    "regression": (regression, NUMBERS, 3),
    "continuous weights": (binary, SCORE | {"weight": "w"}, 3),
    "ks and three operating points": (binary, SCORE | {"metric": POINTS}, 3),
    "thresholds": (binary, SCORE | {"maximize": "f1"}, 3),
    "200,000 clusters": (binary, SCORE | {"cluster": "card"}, 5),
    "two models with a baseline": (binary, PAIR, 5),
}


def run(log, options, **more):
    command = fastevals.thresholds if "maximize" in options else fastevals.evaluate
    return command(log, label="label", **options, **more)


def large_slices(rows=1_000_000):
    logs = cache(lambda make: make(rows))
    columns = (logs(binary)[name].to_numpy() for name in ("label", "new"))
    unit, auc = best_time(partial(roc_auc_score, *columns), runs=5)
    assert_allclose(run(logs(binary), SCORE, metric="roc_auc").metrics["value"], auc, rtol=1e-9)
    for name, (make, options, most) in JOBS.items():
        seconds, _ = best_time(partial(run, logs(make), options), runs=5)
        yield Figure(f"{name}, {rows:,} rows", seconds, "one bare AUC", unit, at_most=most)

    log, options = multiclass(rows), {"class_scores": "p_{class}", "metric": "roc_auc_ovr"}
    columns = log["label"].to_numpy(), log.drop("label").to_numpy()
    theirs, auc = best_time(partial(roc_auc_score, *columns, multi_class="ovr"), runs=2)
    ours, result = best_time(partial(run, log, options), runs=2)
    assert_allclose(result.metrics["value"], auc, rtol=1e-9)
    yield Figure("roc_auc_ovr of 10 classes", ours, "its bare value", theirs, at_most=2)


def exact_curves(rows=300_000):
    log = binary(rows)
    unit, _ = best_time(partial(roc_auc_score, log["label"].to_numpy(), log["new"].to_numpy()))
    exact = partial(run, log, SCORE, metric=POINTS[1], interval="percentile")
    before, (seconds, _) = os.times(), best_time(exact, runs=2)
    user, system, *_ = np.subtract(os.times(), before)
    work = f"The exact bootstrap of {POINTS[1]}, {rows:,} rows"
    yield Figure(work, seconds, "one bare AUC", unit)
    yield Figure(f"{work}, in the system", system, "in all", user + system, at_most=0.2)


RARE = partial(binary, share=0.01, lead=2)
DESIGNS = {
    "balanced": (binary, SCORE | {"metric": [*AREAS, "log_loss", "brier"]}),
    "operating points": (binary, SCORE | {"metric": [*POINTS, "partial_auc@max_fpr=0.1"]}),
    "AUC near 1": (partial(binary, lead=4.5), SCORE | {"metric": AREAS}),
    "weights": (binary, SCORE | {"metric": [*AREAS, "f1", "brier"], "weight": "w"}),
    "operating points, weights": (binary, SCORE | {"metric": POINTS, "weight": "w"}),
    "weights, 1% positive": (RARE, SCORE | {"metric": [*AREAS, "recall"], "weight": "w"}),
    "clusters": (binary, SCORE | {"metric": [*AREAS, "f1"], "cluster": "card"}),
    "clusters, 1% positive": (RARE, SCORE | {"metric": [*AREAS, "recall"], "cluster": "card"}),
    "two models": (binary, PAIR | {"metric": [*AREAS, "log_loss", *POINTS[:2]]}),
    "near-identical models": (
        partial(binary, apart=0.003),
        PAIR | {"metric": [*AREAS, "log_loss", *POINTS[:2]]},
    ),
    "regression": (regression, NUMBERS),
    "regression, t3 errors": (partial(regression, freedom=3), NUMBERS),
    "near-identical regressions, t3": (
        partial(regression, freedom=3, apart=1e-4),
        NUMBERS | PAIR | {"score": None, "prediction": ["new", "old"]},
    ),
}


# Where a few logs would sway the mean of all.
TRUTHS = {"regression, t3 errors": {"rmse": 75.25**0.5, "r2": 1 - 75.25 / 15**2, "bias": 0.5}}


def intervals(log, options, **more):
    """Of the one model, or of the difference."""
    result = run(log, options, **more)
    if "baseline" in options:
        return result.comparison.rename({"difference": "value"})
    return result.metrics


def large_intervals(rows=60_000, logs=400, compared=10, designs=DESIGNS):
    """Coverage of the mean over the logs, and the mean width over the exact bootstrap's."""
    tables, width = [], pl.col("upper") - pl.col("lower")
    for name, (make, options) in designs.items():
        found, exact = [], []
        for seed in range(logs):
            log = make(rows, seed)
            found.append(intervals(log, options, seed=seed).with_columns(log=seed))
            if seed < compared:
                smooth = not {*POINTS} & {*options.get("metric", ())}
                table = intervals(log, options, interval="bca" if smooth else "percentile")
                exact.append(table.select("metric", log=seed, exact=width))
        both = pl.concat(found).join(pl.concat(exact), ["metric", "log"], "left")
        truth = pl.col("metric").replace_strict(
            TRUTHS.get(name, {}), default=pl.col("value").mean()
        )
        covers = truth.is_between(pl.col("lower"), pl.col("upper"))
        summary = both.group_by("metric").agg(
            method=pl.col("method").mode().first(),
            coverage=covers.mean(),
            width_ratio=(width / pl.col("exact")).mean(),
        )
        tables.append(summary.sort("metric").select(pl.lit(name).alias("design"), pl.all()))
    return pl.concat(tables)
