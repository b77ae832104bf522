"""From a frame in memory to finished tables, against other libraries. Their results must agree."""

from functools import cache, partial

import numpy as np
import polars as pl
import rapidstats
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics as sk

import fastevals
from bench import logs
from bench.measuring import Figure, best_time, timed

RESAMPLES = 1000
CONFUSION = ["accuracy", "balanced_accuracy", "precision", "recall", "fpr", "f1", "mcc"]
AREAS = ["roc_auc", "average_precision"]


def evaluate(log, **options):
    return best_time(lambda: fastevals.evaluate(log, label="label", **options).metrics)


def check(table, metric, value, interval=None):
    """The values are equal, and the intervals' ends within a standard error of each other."""
    (ours,) = table.filter(metric=metric).to_dicts()
    assert_allclose(ours["value"], value, rtol=1e-9)
    if interval:
        assert_allclose([ours["lower"], ours["upper"]], interval, rtol=0, atol=ours["std_error"])


def rapidstats_at_best(method, *columns):
    """Its settings are tried on 100 resamples. Without chunks it crashes or takes gigabytes."""

    def run(iterations, sampler, chunk):
        bootstrap = rapidstats.Bootstrap(
            iterations, sampling_method=sampler, chunksize=chunk, seed=0
        )
        return timed(lambda: getattr(bootstrap, method)(*columns))

    settings = [(sampler, chunk) for sampler in ("poisson", "multinomial") for chunk in (10, 50)]
    best = min(settings, key=lambda setting: run(100, *setting)[0])
    return min((run(RESAMPLES, *best) for _ in range(2)), key=lambda found: found[0])


def scipy_at_best(columns, statistic, resamples=100, batches=(1, 4, 16), vectorized=True):
    """The time is scaled to 1,000 resamples."""
    settings = {"paired": True, "vectorized": vectorized, "method": "percentile", "rng": 0}
    run = partial(stats.bootstrap, columns, statistic, n_resamples=resamples, **settings)
    seconds = min(timed(partial(run, batch=batch))[0] for batch in batches)
    return seconds * RESAMPLES / resamples


def confusion():
    log = logs.card_fraud()
    ours, table = evaluate(log, score="logistic", metric=CONFUSION)
    label, alert = log["label"] == 1, log["logistic"] >= 0.5
    theirs, found = rapidstats_at_best("confusion_matrix", label, alert)
    for metric, (lower, value, upper) in {
        "recall": found.tpr,
        "f1": found.fbeta,
        "mcc": found.mcc,
    }.items():
        check(table, metric, value, (lower, upper))
    work = "Seven confusion metrics, card fraud"
    yield Figure(work, ours, "rapidstats", theirs, at_least=200)
    check(table, "f1", sk.f1_score(label, alert))
    theirs = scipy_at_best((label.to_numpy(), alert.to_numpy()), sk.f1_score, 20, [1], False)
    yield Figure(work, ours, "SciPy with scikit-learn, F1 alone, scaled from 20 resamples", theirs)


@cache
def _rapidstats_on_cards():
    return rapidstats_at_best("roc_auc", logs.card_fraud()["label"], logs.card_fraud()["logistic"])


def ranking():
    log, peer = logs.card_fraud(), "rapidstats, AUC alone"
    theirs, (lower, value, upper) = _rapidstats_on_cards()
    ours, table = evaluate(log, score="logistic", metric=AREAS)
    check(table, "roc_auc", value, (lower, upper))
    work = "AUC and average precision, card fraud"
    yield Figure(work, ours, peer, theirs, at_least=300)
    columns = log["label"].to_numpy(), log["logistic"].to_numpy()
    check(table, "average_precision", sk.average_precision_score(*columns))
    slow = scipy_at_best(columns, sk.roc_auc_score, 20, [1], False)
    yield Figure(work, ours, "SciPy with scikit-learn, AUC alone, scaled from 20 resamples", slow)

    ours, table = evaluate(log, score="logistic", metric=AREAS, cluster="card")
    check(
        table, "roc_auc", value, (lower, upper)
    )  # the cards are random, so the rows' interval holds
    yield Figure(f"{work}, 50,000 clusters", ours, f"{peer}, by rows", theirs, at_least=20)

    log = logs.balanced(300_000)
    theirs, (lower, value, upper) = rapidstats_at_best("roc_auc", log["label"], log["score"])
    ours, table = evaluate(log, score="score", metric=AREAS)
    check(table, "roc_auc", value, (lower, upper))
    yield Figure(
        "AUC and average precision, 300,000 balanced rows", ours, peer, theirs, at_least=50
    )


def sums():
    def four(label, said, axis=-1):
        error = said - label
        squared = (error**2).mean(axis)
        r2 = 1 - squared / label.var(axis)
        return np.stack([np.abs(error).mean(axis), np.sqrt(squared), r2, error.mean(axis)])

    log, peer = logs.regression(300_000), "SciPy on a NumPy statistic, scaled from 100 resamples"
    columns = log["label"].to_numpy(), log["score"].to_numpy()
    ours, table = evaluate(log, prediction="score", task="regression")
    assert_allclose(table["value"], four(*columns), rtol=1e-9)
    yield Figure(
        "Four regression metrics, 300,000 rows",
        ours,
        peer,
        scipy_at_best(columns, four),
        at_least=20,
    )

    def profit(label, alert, amount, axis=-1):
        return (alert * (label * amount - 5)).sum(axis)

    log = logs.card_fraud()
    columns = [c.to_numpy() for c in (log["label"] == 1, log["logistic"] >= 0.5, log["amount"])]
    ours, table = evaluate(
        log, score="logistic", profit=["tp=amount - 5", "fp=-5"], metric="profit"
    )
    check(table, "profit", profit(*columns))
    yield Figure(
        "Per-row profit, card fraud", ours, peer, scipy_at_best(columns, profit), at_least=100
    )


def folds():
    random, rows = np.random.default_rng(0), logs.card_fraud().select("label", score="logistic")
    log = pl.concat(
        rows.with_columns(repeat=repeat, fold=random.permutation(rows.height) % 10)
        for repeat in range(10)
    ).rechunk()
    of_classes = [
        sk.accuracy_score,
        sk.balanced_accuracy_score,
        sk.precision_score,
        sk.recall_score,
    ]
    of_classes += [
        lambda y, p: 1 - sk.recall_score(y, p, pos_label=0),
        sk.f1_score,
        sk.matthews_corrcoef,
    ]

    def loop():
        for fold in log.sort("repeat", "fold").partition_by("repeat", "fold"):
            label, score = fold["label"].to_numpy(), fold["score"].to_numpy()
            yield from (metric(label, score >= 0.5) for metric in of_classes)
            yield from (
                metric(label, score) for metric in (sk.roc_auc_score, sk.average_precision_score)
            )

    options = {"label": "label", "score": "score", "repeat": "repeat", "fold": "fold"}
    ours, table = best_time(lambda: fastevals.folds(log, **options).folds)
    theirs, expected = best_time(lambda: list(loop()), runs=2)
    assert_allclose(table["value"], expected, rtol=1e-9)
    yield Figure(
        "10 x 10 folds, 2.8 million rows", ours, "a loop over scikit-learn", theirs, at_least=10
    )
