"""Calls from Python: an interval of two arrays, a user's own metrics, and ranks."""

from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

import fastevals
from bench import logs
from bench.measuring import Figure, in_turns, timed
from fastevals.intervals.significance import holm


def _seconds(*works, runs):
    return in_turns(*(lambda work=work: timed(work)[0] for work in works), runs=runs)


def two_arrays():
    random = np.random.default_rng(0)
    for share in (0.5, 0.1, 0.02):
        y_true = (random.random(1000) < share).astype(int)
        y_score = 1 / (1 + np.exp(-random.normal(y_true)))
        ours = partial(fastevals.interval, "roc_auc", y_true, y_score)
        theirs = partial(roc_auc_score, y_true, y_score)
        assert_allclose(ours().value, theirs())
        first, second = _seconds(ours, theirs, runs=50)
        work = f"interval of roc_auc on 1,000 rows, {share:.0%} positive"
        yield Figure(work, first, "scikit-learn's value alone", second, at_most=5)


def own_metrics(rows=1_000_000):
    scored = {"log": logs.card_fraud(), "label": "label", "score": "logistic"}
    numbers = {"log": logs.regression(rows), "label": "label", "prediction": "score"}
    cost = "mine=(5*fp + 100*fn) / (tp + fp + fn + tn)"
    wape = "mine=sum(abs(score - label)) / sum(abs(label))"
    for work, call, option, formula, built_in in (
        ("counts", partial(fastevals.evaluate, **scored), "metric", cost, "error_rate"),
        (
            "counts, in thresholds",
            partial(fastevals.thresholds, **scored),
            "minimize",
            cost,
            "error_rate",
        ),
        ("sums", partial(fastevals.evaluate, **numbers, task="regression"), "metric", wape, "mae"),
    ):
        ours, theirs = (
            partial(call, **{option: "mine"}, loss=formula),
            partial(call, **{option: built_in}),
        )
        first, second = _seconds(ours, theirs, runs=7)
        yield Figure(f"a formula of {work}", first, built_in, second, at_most=2)


def own_coverage(trials=2000):
    """How often the 95% interval of a formula holds the truth. Each trial is a slice."""
    random, rows = np.random.default_rng(0), []

    def cover(name, size, log, truth, **options):
        log = pl.DataFrame(log).with_columns(trial=pl.int_range(pl.len()) // size)
        roles = {"label": "y", "prediction": "p", "by": "trial", "metric": name}
        table = fastevals.evaluate(log, **roles, **options).metrics.filter(slicing="trial")
        covers = (table["lower"] <= float(truth)) & (table["upper"] >= float(truth))
        rows.append({"metric": name, "rows": size, "coverage": covers.mean()})

    recall, fpr = 0.8, 0.05
    for size, share in ((100, 0.1), (1000, 0.02), (1000, 0.3)):
        y = random.random(trials * size) < share
        log = {"y": y, "p": random.random(len(y)) < np.where(y, recall, fpr)}
        cost = size * (5 * (1 - share) * fpr + 100 * share * (1 - recall))
        cover("cost", size, log, cost, loss="cost=5*fp + 100*fn")
        gmean = "gmean=sqrt(tp / (tp + fn) * tn / (tn + fp))"
        cover("gmean", size, log, np.sqrt(recall * (1 - fpr)), gain=gmean)
        cover("positive_likelihood_ratio", size, log, recall / fpr)
        cover("negative_likelihood_ratio", size, log, (1 - recall) / (1 - fpr))
    for size in (30, 100):
        y = random.exponential(10, trials * size)
        log = {"y": y, "p": y + random.laplace(0, 2, len(y))}
        cover("wape", size, log, 0.2, task="regression", loss="wape=sum(abs(p - y)) / sum(y)")
    return pl.DataFrame(rows)


def rank_false_alarms(trials=4000):
    """How often equal methods are told apart at the 5% level, with each choice of baseline."""
    random, rows = np.random.default_rng(0), []
    for methods, datasets in ((4, 14), (10, 30)):
        gains = random.normal(size=(trials, methods, datasets))
        best = np.lexsort((-gains.mean(axis=2), stats.rankdata(-gains, axis=1).mean(axis=2)))[:, 0]
        found = {}
        for name, baseline in (("named", 0 * best), ("best", best)):
            differences = gains - gains[np.arange(trials), baseline][:, None]
            others = differences[np.arange(methods) != baseline[:, None]]
            p_values = stats.wilcoxon(others, axis=1).pvalue.reshape(trials, -1)
            found[name] = holm(p_values.T).min(axis=0) < 0.05
        differ = stats.friedmanchisquare(*gains.transpose(1, 0, 2), axis=1).pvalue < 0.05
        found["best_with_friedman"] = found["best"] & differ
        rates = {name: alarms.mean() for name, alarms in found.items()}
        rows.append({"methods": methods, "datasets": datasets, **rates})
    return pl.DataFrame(rows)
