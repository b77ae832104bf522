"""The jobs for which a peer is at its fastest, and those that are measured in bare AUCs."""

import warnings
from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fastevals
from bench import logs
from bench.in_memory import CONFUSION, RESAMPLES, check
from bench.measuring import Figure, in_turns, timed

_PEER_NAMES = ["acc", "ba", "ppv", "tpr", "fpr", "f1", "mcc"]


def _race(*works, runs=15):
    return in_turns(*(lambda work=work: timed(work)[0] for work in works), runs=runs)


def _prob_conf_mat(label, score):
    """The counting is NumPy's, which is faster than its own."""
    from prob_conf_mat import Study

    matrix = np.bincount(2 * label + (score >= 0.5), minlength=4).reshape(2, 2)
    study = Study(seed=0, num_samples=RESAMPLES, ci_probability=0.95)
    study.add_experiment("log/model", matrix, prevalence_prior=0, confusion_prior=0)
    for name in _PEER_NAMES:
        study.add_metric(name)
    drawn = (study.get_metric_samples(n, "log/model", "posterior").values for n in _PEER_NAMES)
    return [np.quantile(each, [0.025, 0.975], axis=0)[:, -1] for each in drawn]


def _scors(label, score, resamples):
    """It sorts once, and each resample is a set of weights."""
    import scors

    random, order = np.random.default_rng(0), np.argsort(-score)
    label, score, rows = label[order], score[order], len(order)
    drawn = []
    for _ in range(resamples):
        weights = np.bincount(random.integers(0, rows, rows, np.uint32), minlength=rows)
        drawn.append(scors.roc_auc(label, score, weights.astype(float), scors.Order.DESCENDING))
    return list(np.quantile(drawn, [0.025, 0.975]))


def fastest_peers():
    log = logs.card_fraud()
    label, score = log["label"].to_numpy().astype(np.uint8), log["logistic"].to_numpy()
    ours = partial(fastevals.evaluate, log, label="label", score="logistic")

    with warnings.catch_warnings(action="ignore"):
        table, ends = ours(metric=CONFUSION).metrics, _prob_conf_mat(label, score)
        times = _race(
            partial(ours, metric=CONFUSION), partial(_prob_conf_mat, label, score), runs=60
        )
    for metric, interval in zip(CONFUSION, ends, strict=True):
        check(table, metric, table.filter(metric=metric)["value"].item(), list(interval))
    work = "Seven confusion metrics, card fraud"
    yield Figure(work, times[0], "prob-conf-mat", times[1], at_least=3)

    theirs, interval = min(
        (timed(partial(_scors, label, score, RESAMPLES)) for _ in range(3)), key=lambda run: run[0]
    )
    check(ours(metric="roc_auc").metrics, "roc_auc", roc_auc_score(label, score), interval)
    (seconds,) = _race(partial(ours, metric="roc_auc"), runs=60)
    yield Figure("ROC AUC, card fraud", seconds, "scors", theirs, at_least=500)

    few = [each.to_numpy() for each in logs.balanced(200)]
    assert_allclose(fastevals.interval("roc_auc", *few).value, roc_auc_score(*few))
    times = _race(
        partial(fastevals.interval, "roc_auc", *few), partial(roc_auc_score, *few), runs=200
    )
    yield Figure("interval of 200 rows", times[0], "scikit-learn's bare AUC", times[1], at_most=1)


def _models(rows, share, models):
    random = np.random.default_rng(0)
    label = (random.random(rows) < share).astype(np.int8)
    shared, lead = random.normal(size=rows), 1 if share == 0.5 else 4
    scores = {
        f"m{n}": expit(shared + lead * (label - 0.5) + random.normal(0, 0.5, rows))
        for n in range(models)
    }
    more = {"w": random.uniform(0.5, 2, rows), "card": random.integers(0, 200_000, rows)}
    return pl.DataFrame({"label": label, **scores, **more})


UNIT_JOBS = {
    "a continuous --weight, 0.2% positives": (0.002, 1, {"weight": "w"}, 1),
    "200,000 clusters, 0.2% positives": (0.002, 1, {"cluster": "card"}, 1),
    "two models with --baseline": (0.5, 2, {"baseline": "m0"}, 2),
    "30 models with --baseline": (0.5, 30, {"baseline": "m0"}, 40),
    "--curves --cluster": (0.5, 1, {"curves": True, "cluster": "card"}, 3),
}


def unit_job(name, rows=1_000_000):
    share, models, options, _ = UNIT_JOBS[name]
    log, scores = _models(rows, share, models), [f"m{n}" for n in range(models)]
    return partial(fastevals.evaluate, log, label="label", score=scores, **options)


def units(rows=1_000_000):
    bare = partial(roc_auc_score, *(each.to_numpy() for each in logs.balanced(rows)))
    for name, (_, models, _, most) in UNIT_JOBS.items():
        ours, unit = _race(unit_job(name, rows), bare, runs=2 if models > 2 else 5)
        yield Figure(f"{name}, {rows:,} rows", ours, "one bare AUC", unit, at_most=most)
