import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.studies import threshold_errors
from fastevals import InputError
from tests.samples import assert_same_tables, random_log, row, run

MONEY = {"amount": "amount", "profit": ["tp=amount - 5", "fp=amount / 10 - 4", "tn=-1"]}


def at(log, threshold, mass):
    y, amount, alert = (
        log["label"].to_numpy() == 1,
        log["amount"].to_numpy(),
        (log["new"] >= threshold).to_numpy(),
    )
    tp, fp, fn, tn = (mass @ cell for cell in (y & alert, ~y & alert, y & ~alert, ~y & ~alert))
    with np.errstate(invalid="ignore"):
        return {
            "recall": tp / (tp + fn),
            "precision": tp / (tp + fp),
            "fpr": fp / (fp + tn),
            "npv": tn / (tn + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
            "alert_rate": (tp + fp) / mass.sum(),
            "profit": mass @ np.select([y & alert, alert, ~y], [amount - 5, amount / 10 - 4, -1]),
            "amount_recall": mass @ (amount * y * alert) / (mass @ (amount * y)),
        }


def best_by_loop(log, mass, objective, sign, holds):
    best = None, None
    for threshold in [math.inf, *log["new"].unique().sort(descending=True)]:
        values = at(log, threshold, mass)
        value = values[objective]
        if (
            holds(values)
            and not np.isnan(value)
            and (best[0] is None or sign * (value - best[1]) > 1e-11)
        ):
            best = threshold, value
    return best


@pytest.mark.parametrize(
    ("objective", "sign", "rule", "holds"),
    [
        ("f1", 1, [], lambda v: True),
        ("mcc", 1, [], lambda v: True),
        ("npv", 1, [], lambda v: True),
        ("profit", 1, [], lambda v: True),
        ("profit", -1, [], lambda v: True),
        ("recall", 1, "fpr<=0.21", lambda v: v["fpr"] <= 0.21),
        ("precision", 1, "alert_rate<0.11", lambda v: v["alert_rate"] < 0.11),
        ("precision", 1, "alert_rate>=0.61", lambda v: v["alert_rate"] >= 0.61),
        ("amount_recall", 1, "precision>=0.71", lambda v: v["precision"] >= 0.71),
        ("fpr", -1, "profit>=50.01", lambda v: v["profit"] >= 50.01),
    ],
)
@settings(max_examples=10)
@given(
    rows=st.integers(6, 60),
    seed=st.integers(0, 2**32),
    weight=st.sampled_from([None, "w", "n"]),
    is_blind=st.booleans(),
)
def test_the_threshold_is_the_best_of_all(
    objective, sign, rule, holds, rows, seed, weight, is_blind
):
    log = random_log("binary", rows, seed, decimals=2)
    log = log.with_columns(pl.col("new").shuffle(0)) if is_blind else log
    log = log.with_columns(pl.col("n") - 1)  # some rows weigh nothing
    goal = {"maximize" if sign > 0 else "minimize": objective, "subject_to": rule}
    table = run(
        log, "thresholds", score="new", by="g", weight=weight, resamples=0, **goal, **MONEY
    ).thresholds
    for found in table.iter_rows(named=True):
        part = log.filter(g=found["by_g"]) if found["by_g"] else log
        mass = part[weight].to_numpy().astype(float) if weight else np.ones(part.height)
        expected = best_by_loop(part, mass, objective, sign, holds)
        assert (found["threshold"], found["value"]) == pytest.approx(expected)
        if found["threshold"] is not None:
            alerts = part.filter(pl.col("new") >= found["threshold"])
            assert (found["tp"], found["tp"] + found["fp"]) == (
                alerts["label"].sum(),
                alerts.height,
            )
            assert found["tp"] + found["fp"] + found["fn"] + found["tn"] == part.height


def test_no_alert_can_be_best_and_no_threshold_can_be_enough():
    log, options = (
        random_log("binary"),
        {"score": "new", "maximize": "profit", "profit": ["tp=-1", "fp=-1"]},
    )
    assert row(run(log, "thresholds", **options).thresholds)["threshold"] == math.inf
    found = row(run(log, "thresholds", subject_to=["recall>0.9", "fpr<0.01"], **options).thresholds)
    assert (found["threshold"], found["tp"], found["status"]) == (None, None, "rules_not_met")


def test_a_weightless_top_score_hides_no_threshold():
    log = {"label": [0, 0, 0, 1, 1], "s": [0.9, 0.8, 0.7, 0.4, 0.1], "w": [0, 1, 2, 1, 2]}
    found = row(run(log, "thresholds", score="s", weight="w", maximize="mcc").thresholds)
    assert (found["threshold"], found["value"]) == pytest.approx((0.8, -(0.2**0.5)))


def test_profit_cells_can_name_the_classes():
    log = {"label": ["fraud", "ok", "fraud"], "s": [0.9, 0.5, 0.2]}
    options = {
        "positive": "fraud",
        "profit": ["fraud->fraud=4", "ok->fraud=-5"],
        "maximize": "profit",
    }
    found = row(run(log, "thresholds", score="s", **options).thresholds)
    assert (found["threshold"], found["value"]) == (0.9, 4)


def test_an_infinite_score_cannot_be_silenced():
    log = {"label": [0, 1], "s": [math.inf, 0.5]}
    assert row(run(log, "thresholds", score="s", minimize="alert_rate").thresholds)["fp"] == 1


def test_the_optimism_is_that_of_a_row_bootstrap():
    log, random = random_log("binary", 45), np.random.default_rng(0)
    gaps = []
    for mass in random.multinomial(45, np.ones(45) / 45, 400):
        threshold, value = best_by_loop(log, mass, "f1", 1, lambda v: True)
        gaps.append(value - at(log, threshold, np.ones(45))["f1"])
    found = row(run(log, "thresholds", score="new", maximize="f1", resamples=10_000).thresholds)
    assert found["value"] - found["corrected_value"] == pytest.approx(
        np.mean(gaps), abs=3 * np.std(gaps) / 20
    )


def test_the_corrected_value_is_nearer_the_truth():
    tuned, corrected = threshold_errors(positives=20, trials=300)
    assert abs(corrected.mean()) < tuned.mean() / 2


def test_threads_change_nothing():
    options = {"score": ["new", "old"], "maximize": "profit", "by": "g", "cluster": "card", **MONEY}
    assert_same_tables(
        *(run(random_log("binary"), "thresholds", threads=n, **options) for n in (1, 3))
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "--maximize"),
        ({"maximize": "roc_auc"}, "does not follow from a threshold"),
        ({"maximize": "profit"}, "needs --profit"),
        ({"maximize": "f1", "subject_to": "delta(f1)>0"}, "no baseline"),
    ],
)
def test_an_unfit_goal_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), "thresholds", score="new", **options)
