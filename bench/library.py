"""Calls from Python: an interval of two arrays, and a user's own metrics."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import fastevals
from bench import logs
from bench.measuring import Figure, in_turns, timed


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
