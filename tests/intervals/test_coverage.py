"""A small, seeded part of the studies in bench/."""

import polars as pl
import pytest

from bench.simulate import Binormal, Classes, Errors, coverage, trials_of

TRIALS = 400
CORE = ["recall", "precision", "f1", "roc_auc"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "metrics"),
    [
        (Binormal(3, auc=0.95, recall=0.95), CORE),
        (Binormal(3, auc=0.5, recall=0.5), CORE),
        (Binormal(10, auc=0.85, recall=0.9), [*CORE, "average_precision"]),
        (Binormal(10, negatives_each=100, kept=0.1), [*CORE, "average_precision"]),
        (Binormal(160, negatives_each=4, cluster_size=8), ["accuracy", "recall", "f1"]),
        (Binormal(3, auc=0.95, recall=0.95, rival_auc=0.85, rival_recall=0.85), CORE),
        (Classes(10), ["accuracy", "f1_macro", "recall"]),
        (Errors(100), ["mae", "rmse", "r2", "bias"]),
    ],
    ids=str,
)
def test_the_automatic_interval_holds(world, metrics):
    assert coverage(world, metrics, TRIALS)["coverage"].min() >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "metrics"),
    [
        (Errors(100, freedom=3), ["rmse"]),
        (Binormal(40, negatives_each=3), ["ece", "profit"]),
        (Binormal(40, 0.95, negatives_each=3, rival_auc=0.7), ["ece", "profit"]),
        (Binormal(100, 0.99, negatives_each=100, kept=0.01), ["brier", "log_loss", "ece"]),
        (Binormal(30, negatives_each=100, kept=0.02), ["average_precision"]),
        (Classes(30, lead=3), ["top_k_accuracy@k=2"]),
    ],
    ids=str,
)
def test_it_holds_where_a_log_may_lack_the_row_that_matters(world, metrics):
    assert coverage(world, metrics, 300, resamples=200)["coverage"].min() >= 0.92


def test_the_percentile_interval_does_not_and_says_so():
    found = coverage(Binormal(3, recall=0.95), ["recall"], TRIALS, interval="percentile").row(
        0, named=True
    )
    assert found["coverage"] < 0.3
    assert found["trusted"] == 0


def test_with_100_positives_it_is_not_much_wider_than_it_must_be():
    found = coverage(
        Binormal(100, negatives_each=5), [*CORE, "average_precision"], TRIALS, resamples=400
    )
    assert found["width"].max() <= 1.25


@pytest.mark.slow
def test_equally_good_models_are_seldom_told_apart():
    found = trials_of(
        Binormal(10, rival_auc=0.85, negatives_each=10),
        ["accuracy", "brier", "profit", *CORE],
        1000,
        resamples=200,
    )
    rates = found.group_by("metric", "test").agg(rate=(pl.col("p_value") < 0.05).mean())
    assert set(rates["test"]) == {"mcnemar", "delong", "bootstrap"}
    assert rates["rate"].max() <= 0.07
