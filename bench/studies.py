"""How often intervals hold, how often tests cry wolf, and how much a tuned threshold flatters."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtr

import fastevals
from bench.fraud_draws import MODELS, Amounts, CardFraud
from bench.simulate import Binormal, Classes, Errors, coverage, trials_of

CORE = ["recall", "precision", "f1", "roc_auc", "average_precision"]
RATES = ["accuracy", "balanced_accuracy", "harmonic_accuracy", "fpr", "npv", "mcc", "cohen_kappa"]
CURVES = ["ks", "partial_auc@max_fpr=0.1", "recall@fpr=0.05", "recall@precision=0.2"]
CURVES += ["precision@recall=0.5", "precision@k=20", "recall@k=20"]
SUMS = ["profit", "amount_recall", "log_loss", "brier", "ece"]
MULTICLASS = ["accuracy", "balanced_accuracy", "f1_macro", "mcc", "recall", "precision"]
MULTICLASS += ["roc_auc_ovr", "roc_auc_ovo", "average_precision_macro", "top_k_accuracy@k=2"]
QUALITIES = [(0.5, 0.5), (0.7, 0.8), (0.85, 0.9), (0.95, 0.95)]  # AUC and recall
RIVALS = [(0.85, 0.8, 0.85, 0.8, 0.8), (0.95, 0.9, 0.7, 0.5, 0.5), (0.95, 0.9, 0.93, 0.8, 0.99)]
DAYS_THAT_DIFFER = CardFraud(15_000, days=30, day_effect=0.2)


def _settings():
    """The design's name, its size, the worlds that it covers, the metrics and the trials."""
    for size in (3, 10, 30, 100):
        yield "rows", size, [Binormal(size, *q) for q in QUALITIES], CORE + RATES, 1000
        yield "rows", size, [Binormal(size, *q, 15) for q in QUALITIES[1:]], CURVES + SUMS, 400
        pairs = [
            Binormal(size, a, r, 10, rival_auc=b, rival_recall=s, agreement=c)
            for a, r, b, s, c in RIVALS
        ]
        yield "difference", size, pairs, CORE, 500
    for size in (10, 30, 100):
        thinned = [Binormal(size, 0.85, 0.8, 100, kept) for kept in (0.2, 0.1, 0.02)]
        yield "down-sampled", size, thinned, CORE, 500
        yield (
            "regression",
            size,
            [Errors(size), Errors(size, 5)],
            ["mae", "rmse", "r2", "bias", "mape"],
            1000,
        )
    for size in (10, 50):  # positive clusters, of 100 with 8 rows each
        worlds = [Binormal(8 * size, *q, 100 // size - 1, cluster_size=8) for q in QUALITIES[1:]]
        yield "100 clusters", size, worlds, [*CORE, "accuracy"], 500
    for size in (3, 10, 30):
        yield (
            "four classes",
            size,
            [Classes(size, lead=lead) for lead in (1, 2, 3)],
            MULTICLASS,
            400,
        )


def interval_coverage():
    """Each metric's worst result over the worlds of a setting."""
    tables = []
    for (design, size, worlds, metrics, trials), method in product(
        _settings(), ("auto", "percentile")
    ):
        for world in worlds:
            found = coverage(world, metrics, trials, interval=method)
            is_informative = getattr(world, "auc", 1) >= 0.7 and size >= 100
            labels = {"design": pl.lit(design), "size": size, "method": pl.lit(method)}
            tables.append(found.with_columns(**labels, width=pl.when(is_informative).then("width")))
    worst = pl.concat(tables).group_by("design", "metric", "size", "method", maintain_order=True)
    return worst.agg(pl.min("coverage"), pl.max("misled", "trusted", "width")).sort(
        "design", maintain_order=True
    )


def _hard_settings():
    """The design's name, the worlds that it covers, the metrics and the trials."""
    yield "t3 errors, 100 rows", [Errors(100, 3)], ["rmse", "mse", "r2", "mae"], 2000
    yield "normal errors, 100 rows", [Errors(100)], ["rmse", "r2"], 1000
    yield "amounts as errors, 100 rows", [Amounts(100)], ["rmse"], 1000
    for frauds in (30, 100):
        yield f"{frauds} frauds", [CardFraud(frauds)], ["profit", "ece"], 500
        yield f"{frauds} frauds, difference", [CardFraud(frauds, has_rival=True)], ["profit"], 2000
    yield "100 frauds, difference", [CardFraud(100, has_rival=True)], ["ece"], 300
    for kept in (0.05, 0.01):
        worlds = [CardFraud(kept=kept, model=model) for model in MODELS]
        metrics = ["brier", "log_loss", "ece", "average_precision"]
        yield f"{kept:.0%} of the negatives", worlds, metrics, 500
    days = CardFraud(days=30, is_clustered=True)
    yield "days as clusters", [days], [*CORE, "amount_recall", "brier"], 400
    yield "days as clusters, difference", [replace(days, has_rival=True)], CORE, 200
    yield "days that differ", [DAYS_THAT_DIFFER], ["recall"], 400
    clustered = replace(DAYS_THAT_DIFFER, is_clustered=True)
    yield "days that differ, as clusters", [clustered], CORE[:3], 400


def hard_coverage():
    """Where the rare large row, a weight or the day decides. The worst of a design's worlds."""
    tables = [
        coverage(world, metrics, trials).with_columns(design=pl.lit(design))
        for design, worlds, metrics, trials in _hard_settings()
        for world in worlds
    ]
    worst = pl.concat(tables).group_by("design", "metric", maintain_order=True)
    return worst.agg(pl.min("coverage"), pl.max("width"))


def far_false_alarms(trials=20_000):
    """The bootstrap test's rate at levels that 100 resamples cannot count, over that level."""
    world = Binormal(30, negatives_each=4, rival_auc=0.85)
    metrics = ["accuracy", "f1", "average_precision", "profit", "brier"]
    found = trials_of(world, metrics, trials, test="bootstrap", resamples=100)
    rates = {str(level): (pl.col("p_value") < level).mean() / level for level in (0.01, 0.001)}
    return found.group_by("metric", maintain_order=True).agg(**rates)


def false_alarms(trials=2000):
    """How often each test rejects at 5% when the two models are equally good."""
    tables = []
    for size, auc, test in product((10, 30, 100), (0.7, 0.95), ("auto", "bootstrap")):
        world = Binormal(size, auc, negatives_each=10, rival_auc=auc)
        metrics = (
            ["accuracy", "roc_auc"]
            if test == "auto"
            else ["accuracy", *CORE, "brier", "profit", "ece"]
        )
        found = trials_of(world, metrics, trials, test=test, resamples=0 if test == "auto" else 400)
        rates = found.group_by("test", "metric", maintain_order=True).agg(
            rate=(pl.col("p_value") < 0.05).mean()
        )
        tables.append(rates.with_columns(positives=size))
    return pl.concat(tables).group_by("test", "metric", "positives", maintain_order=True).max()


def _cross_validated(trials, repeats, k, random, rows=200, features=10):
    """Two nearest-centroid learners on different features that are equally telling."""
    label = np.tile(np.arange(rows) % 2, (trials, 1))
    data = random.normal(size=(2, trials, rows, features)) + 0.3 * label[..., None]
    for repeat in range(repeats):
        fold = random.permuted(np.tile(np.arange(rows) % k, (trials, 1)), axis=1)
        said = np.empty((2, trials, rows))
        for tested in (fold == number for number in range(k)):
            trains = [~tested & (label == c) for c in (0, 1)]
            low, high = (
                np.einsum("mtrf,tr->mtf", data, t / t.sum(axis=1, keepdims=True)) for t in trains
            )
            margin = np.einsum("mtrf,mtf->mtr", data - (low + high)[:, :, None] / 2, high - low)
            said[:, tested] = margin[:, tested] > 0
        columns = {"label": label, "fold": fold, "a": said[0], "b": said[1]}
        flat = {name: values.ravel() for name, values in columns.items()}
        yield pl.DataFrame(flat).with_columns(
            trial=np.repeat(np.arange(trials), rows), repeat=repeat
        )


def fold_false_alarms(trials=2000):
    """The same for tests between learning methods, beside the plain t-test that we do not offer."""
    random, rates = np.random.default_rng(0), []
    options = {"label": "label", "prediction": ["a", "b"], "baseline": "a", "metric": "accuracy"}
    options |= {"by": "trial", "fold": "fold", "repeat": "repeat"}
    for repeats, k, tests in (
        (1, 10, ["corrected_t"]),
        (10, 10, ["corrected_t"]),
        (5, 2, ["5x2_f", "5x2_t"]),
    ):
        log, design = pl.concat(_cross_validated(trials, repeats, k, random)), f"{repeats} x {k}"
        for test in tests:
            found = fastevals.folds(log, test=test, **options).comparison.filter(slicing="trial")
            rates.append((design, test, (found["p_value"] < 0.05).mean()))
            if test == "corrected_t":
                plain = found["statistic"].to_numpy() * np.sqrt(1 + repeats * k / (k - 1))
                rates.append(
                    (design, "plain t", (2 * stdtr(repeats * k - 1, -np.abs(plain)) < 0.05).mean())
                )
    return pl.DataFrame(rates, ["folds", "test", "rate"], orient="row")


def threshold_errors(positives, trials, shift=1.5, negatives_each=10):
    """The tuned and the corrected F1, less what the chosen threshold really scores."""
    label = np.tile(np.arange(positives * (1 + negatives_each)) < positives, trials)
    score = np.random.default_rng(0).normal(size=len(label)) + shift * label
    log = {"label": label, "score": score, "trial": np.arange(len(label)) * trials // len(label)}
    table = fastevals.thresholds(
        log, label="label", score="score", maximize="f1", by="trial"
    ).thresholds
    threshold, tuned, corrected = (
        table[1:].select("threshold", "value", "corrected_value").to_numpy().T
    )
    tp, fp = ndtr(shift - threshold), negatives_each * ndtr(-threshold)
    truth = 2 * tp / (1 + tp + fp)
    return tuned - truth, corrected - truth


def optimism(trials=1000):
    rows = [
        (positives, name, errors.mean(), np.sqrt((errors**2).mean()))
        for positives in (10, 30, 100)
        for name, errors in zip(
            ("value", "corrected_value"), threshold_errors(positives, trials), strict=True
        )
    ]
    return pl.DataFrame(rows, ["positives", "column", "bias", "rms_error"], orient="row")
