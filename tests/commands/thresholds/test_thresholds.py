import math
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from bench import decisions
from bench.studies import threshold_errors
from fastevals import InputError
from fastevals.cells.binning import coarsened
from fastevals.cells.cells import Cells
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
        ({"maximize": "f1", "subject_to": "gap(f1)>0"}, "Leave out gap"),
        ({"gain": "money=sum(amount)"}, "does not follow from a threshold"),
        ({"maximize": "f1", "gain": "hits=tp"}, "never used"),
    ],
)
def test_an_unfit_goal_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), "thresholds", score="new", **options)


@pytest.mark.parametrize("goal", [{"maximize": "recall"}, {"maximize": "alert_rate"}])
def test_a_row_without_a_score_is_never_an_alert(goal):
    log = {"label": [1, 0, 1, 1, 0], "s": [0.9, 0.5, 0.2, None, None], "g": list("aaaab")}
    result = run(log, "thresholds", score="s", missing_score="lowest", by="g", **goal)
    assert result.thresholds["threshold"].to_list()[:2] == [0.2, 0.2]
    assert result.sweep["threshold"].min() > -math.inf
    short = run(
        log, "thresholds", score="s", missing_score="lowest", subject_to="recall>0.9", **goal
    )
    assert row(short.thresholds)["status"] == "rules_not_met"


@pytest.mark.parametrize(("rows", "weight"), [(90, "w"), (9000, None)])
def test_the_sweep_holds_exact_values_around_the_chosen(rows, weight):
    log = random_log("binary", rows, decimals=7)
    options = {"maximize": "profit", "subject_to": "fpr<=0.5", "weight": weight, **MONEY}
    result = run(log, "thresholds", score="new", by="g", resamples=40, **options)
    for number, chosen in enumerate(result.thresholds.to_dicts()):
        part = log.filter(g=chosen["by_g"]) if chosen["by_g"] else log
        sweep = result.sweep.filter(pl.col("by_g").eq_missing(chosen["by_g"]))
        mass = part[weight].to_numpy() if weight else np.ones(part.height)
        assert sweep.height <= 200
        assert sweep["threshold"].to_list() == sorted(set(sweep["threshold"]), reverse=True)
        best = sweep.filter("is_chosen", "is_near_best").row(named=True)
        assert all(best[name] == chosen[name] for name in ("threshold", "value", "tp", "tn"))
        for each in sweep[::7].to_dicts():
            values, alerts = at(part, each["threshold"], mass), part["new"] >= each["threshold"]
            assert each["value"] == pytest.approx(values["profit"])
            assert each["lower"] <= each["value"] <= each["upper"]
            assert (each["tp"], each["tn"]) == (
                part["label"].filter(alerts).sum(),
                (1 - part["label"].filter(~alerts)).sum(),
            )
            assert values["fpr"] <= 0.5 or not each["is_near_best"]
        reached = result.metadata["reached"]["new"]["fpr<=0.5"][number][0]
        assert reached == pytest.approx(at(part, chosen["threshold"], mass)["fpr"])


def test_the_interval_of_a_proportion_is_close_to_clopper_and_pearsons():
    log = {"label": [1, 0, 1, 0, 0], "s": [3, 2, 1, 1, 0], "n": [30, 4, 30, 30, 900]}
    sweep = run(
        log, "thresholds", score="s", count="n", maximize="precision", resamples=20_000
    ).sweep
    for each in sweep.drop_nulls("value").to_dicts():
        expected = binomtest(each["tp"], each["tp"] + each["fp"]).proportion_ci()
        assert (each["lower"], each["upper"]) == pytest.approx(expected, abs=0.012)


def test_without_resamples_the_sweep_has_only_values():
    sweep = run(random_log("binary"), "thresholds", score="new", maximize="f1", resamples=0).sweep
    assert sweep["is_chosen"].sum() == 1
    assert sweep["lower"].count() == sweep["is_near_best"].count() == 0


@pytest.mark.slow
def test_the_sweep_covers_the_truth():
    shares = decisions.sweep_shares(decisions.binormal(30), "f1", trials=150, resamples=200)
    assert min(shares.values()) >= 0.9


@pytest.mark.slow
def test_rules_are_met_with_confidence_only_when_it_is_given():
    design = decisions.binormal(50), "recall", ["precision>=0.6"], 150
    assert decisions.broken_rules(*design, resamples=0)[1] > 0.25
    found, broken = decisions.broken_rules(*design, confidence=0.9, resamples=200)
    assert found > 0.8
    assert broken <= 0.1


def test_a_few_clean_alerts_do_not_make_a_precision_sure():
    log = {"label": [1, 0], "s": [0.9, 0.1], "n": [20, 500]}
    options = {"score": "s", "count": "n", "maximize": "recall", "subject_to": "precision>=0.9"}
    assert row(run(log, "thresholds", resamples=0, **options).thresholds)["threshold"] == 0.9
    result = run(log, "thresholds", **options)
    assert row(result.thresholds)["status"] == "rules_not_met"
    assert "whole interval" in str(result)


@pytest.mark.parametrize(
    ("n", "objective", "status"),
    [
        ([6, 5, 0, 50], "f1", "few_positives"),
        ([1, 5, 50, 50], "precision", "few_positives"),  # it rests on the one at the top
        ([50, 1, 0, 1], "f1", "few_negatives"),
        ([20, 5, 5, 50], "f1", "ok"),
    ],
)
def test_a_threshold_chosen_on_few_rows_says_so(n, objective, status):
    log = {"label": [1, 0, 1, 0], "s": [4, 3, 2, 1], "n": n}
    result = run(log, "thresholds", score="s", count="n", maximize=objective)
    assert row(result.thresholds)["status"] == status


@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_the_corrected_value_is_never_the_better(goal, sign):
    log = random_log("binary", 400).with_columns(g=pl.int_range(400) // 5)
    table = run(
        log, "thresholds", score="new", by="g", resamples=50, **{goal: "profit"}, **MONEY
    ).thresholds
    assert (sign * (table["value"] - table["corrected_value"])).min() == 0


def test_a_formula_of_counts_may_be_best_at_any_score():
    log = random_log("binary", 60, decimals=2)
    found = row(run(log, "thresholds", score="new", loss="off=(fp - 7) * (fp - 7)").thresholds)
    assert (found["fp"], found["value"]) == (7, 0)


def test_the_summary_gives_the_interval_the_range_and_the_rules():
    options = {"maximize": "f1", "subject_to": "old:fpr<=0.2", "by": "g"}
    result = run(random_log("binary"), "thresholds", score=["new", "old"], **options)
    chosen, text = row(result.sweep, model="old", is_chosen=True), str(result)
    near = result.sweep.filter("is_near_best", slicing="overall", model="old")["threshold"]
    assert re.search(rf"overall +old .* \[{chosen['lower']:.3f}, {chosen['upper']:.3f}\]", text)
    assert re.search(rf"overall +old +{near.min()} +{near.max()} ", text)
    assert re.search(rf"overall +old +{chosen['fp'] / (chosen['fp'] + chosen['tn']):.3f} \[", text)


def test_coarse_cells_keep_each_bins_sums_and_nearly_its_variance():
    random, rows = np.random.default_rng(0), 20_000
    bins, weight, money = np.arange(rows) // 5000, random.random(rows), random.lognormal(0, 2, rows)
    side = {"rank_bins": bins, "alert": money}
    cells = Cells(0 * bins, random.integers(1, 4, rows), bins % 2, weight, None, (side,))

    def sums(cells, power):
        side = cells.sides[0]
        addends = cells.weight, cells.weight * side["alert"]
        return np.array([np.bincount(side["rank_bins"], cells.count * a**power) for a in addends])

    coarse = coarsened(cells)
    assert len(coarse) < rows / 50
    assert sums(coarse, 1) == pytest.approx(sums(cells, 1))
    assert sums(coarse, 2) == pytest.approx(sums(cells, 2), rel=0.03)


@pytest.mark.slow
def test_a_large_slice_is_resampled_like_the_whole():
    ratios = decisions.binned_against_exact(rows=18_000, resamples=1000, goals=["profit"])
    assert ratios["width"].item() == pytest.approx(1, abs=0.1)
    assert ratios["optimism"].item() == pytest.approx(1, abs=0.4)
