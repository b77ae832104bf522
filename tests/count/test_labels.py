"""Labels that depend on the alert, blocked rows, and labels that are still coming."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

import fastevals
from bench.labels import START, chargebacks, late_estimates, with_reports
from fastevals import InputError
from tests.samples import row, run


def reviewed(chance, rows=60_000, seed=0):
    """A log whose rows keep their `label` with a chance that is an expression."""
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.1
    old = random.normal(2.5 * truth - 2)
    columns = {"truth": truth * 1, "old": expit(old), "new": expit(old + random.normal(size=rows))}
    columns |= {"shop": random.integers(0, 3, rows), "luck": random.random(rows)}
    day = np.datetime64(START) + np.arange(rows) * 40 // rows
    return pl.DataFrame(columns | {"day": day}).with_columns(
        label=pl.when(pl.col("luck") < chance).then("truth")
    )


def above(cut, others, model="old"):
    return pl.when(pl.col(model) >= cut).then(1).otherwise(others)


def values(result, **where):
    return dict(
        result.metrics.filter(**where or {"slicing": "overall"}).select("metric", "value").rows()
    )


@pytest.mark.parametrize("cut", [0.5, 0.7312])
def test_labelled_rows_are_weighed_by_the_side_of_productions_cut(cut):
    log = reviewed(above(cut, 0.1))
    result = run(log, score=["new", "old"], metric=["recall", "precision", "roc_auc", "alert_rate"])
    side = pl.col("old") >= cut
    seen = log.with_columns(w=(pl.len() / pl.col("label").count()).over(side)).drop_nulls()
    weights, said = {"sample_weight": seen["w"]}, seen["new"] >= 0.5
    expected = {
        "recall": recall_score(seen["label"], said, **weights),
        "precision": precision_score(seen["label"], said, **weights),
        "roc_auc": roc_auc_score(seen["label"], seen["new"], **weights),
        "alert_rate": (log["new"] >= 0.5).mean(),
    }
    assert values(result, model="new") == pytest.approx(expected, abs=2e-3)
    assert "Labels depend on old" in str(result)


def test_labels_that_are_missing_at_random_change_nothing():
    log = reviewed(0.3)
    assert run(log, score="old").metrics.equals(run(log.drop_nulls(), score="old").metrics)


def test_each_slice_has_its_own_shares():
    chance = pl.when(shop=0).then(1).when(shop=1).then(above(0.5, 0.2)).otherwise(0)
    log = reviewed(chance)
    result = run(log, score="old", by="shop", metric=["recall", "alert_rate"])
    whole, kept = log.filter(shop=0), log.filter(pl.col("shop") < 2)
    assert values(result, by_shop=0)["recall"] == pytest.approx(
        recall_score(whole["truth"], whole["old"] >= 0.5)
    )
    assert values(result)["recall"] == pytest.approx(
        recall_score(kept["truth"], kept["old"] >= 0.5), abs=0.03
    )
    assert list(values(result, by_shop=2)) == ["alert_rate"]


def test_a_side_with_no_label_makes_its_metrics_null_and_their_gates_inconclusive():
    log = reviewed(above(0.5, 0))
    result = run(log, score="old", require="recall>=0.5")
    found = row(result.metrics, metric="recall")
    assert (found["value"], found["status"], result.verdict) == (
        None,
        "unlabelled_side",
        "inconclusive",
    )
    assert values(result)["precision"] == pytest.approx(
        precision_score(log["truth"], log["old"] >= 0.5)
    )
    with pytest.raises(InputError, match="no row has a label"):
        run(log, "thresholds", score="old", maximize="f1")


@pytest.mark.parametrize(
    "chance", [pl.col("old"), pl.max_horizontal(above(0.5, 0.1), above(0.5, 0.1, "new"))]
)
def test_shares_that_cannot_be_told_are_refused(chance):
    log = reviewed(chance)
    with pytest.raises(InputError, match="--weight"):
        run(log, score=["old", "new"])
    assert "reviews" not in run(log.with_columns(w=1), score="old", weight="w").metadata


def test_thresholds_and_monitor_use_the_weights():
    log = reviewed(above(0.5, pl.when(pl.col("day") < date(2026, 1, 28)).then(0.2).otherwise(0.8)))
    found = row(run(log, "thresholds", score="old", maximize="f1", resamples=0).thresholds)
    assert found["value"] == pytest.approx(
        f1_score(log["truth"], log["old"] >= found["threshold"]), abs=0.03
    )
    watched = run(log, "monitor", score="old", time="day")
    assert watched.verdict == "pass"
    assert watched.series.filter(metric="recall")["value"].mean() == pytest.approx(0.69, abs=0.02)


@pytest.mark.slow
def test_intervals_hold_under_review():
    logs = pl.concat(
        reviewed(above(0.5, 0.1), 3000, seed).with_columns(shop=seed) for seed in range(300)
    )
    found = run(logs, score="old", by="shop", metric="recall").metrics.filter(slicing="shop")
    assert found.select(pl.lit(0.6915).is_between("lower", "upper").mean()).item() >= 0.92


def test_alerts_that_were_let_through_stand_for_the_blocked():
    log, reports = chargebacks(0, 40)
    log = log.with_columns(stopped=(pl.col("score") > 0.5) & (pl.col("id") % 5 > 0))
    options = {"mature_after": "0d", "metric": ["recall", "precision"]}
    reports = reports.join(log.filter(~pl.col("stopped")), "id", "semi")
    result = with_reports(fastevals.evaluate, log, reports, blocked="stopped", **options)
    assert values(result) == pytest.approx({"recall": 0.8, "precision": 0.69}, abs=0.03)
    missed = reports.join(log.filter(score=0.1), "id", "semi")
    with pytest.raises(InputError, match="--blocked"):
        with_reports(fastevals.evaluate, log, missed, **options)
    assert (
        values(with_reports(fastevals.evaluate, log, missed, blocked="false", **options))["recall"]
        == 0
    )
    watched = with_reports(fastevals.monitor, log, missed, **options)
    assert (watched.verdict, watched.incidents["kind"][0]) == ("fail", "no_labels")


NIGHT = {
    "label_time": "reported",
    "as_of": START + timedelta(120),
    "metric": ["recall", "precision"],
}


def test_a_backfill_gives_what_that_night_would_have(tmp_path):
    log, reports = chargebacks(0, 140)
    known = reports.filter(pl.col("reported") <= NIGHT["as_of"])
    twice = pl.concat([reports.with_columns(pl.col("reported") + timedelta(3)), reports])
    then = with_reports(fastevals.evaluate, log, known, **NIGHT, out=tmp_path, report=True)
    assert with_reports(fastevals.evaluate, log, twice, **NIGHT).metrics.equals(then.metrics)
    curves = then.metadata["delays"]["curves"]
    assert (curves["alerts"]["median"], curves["other rows"]["median"]) == (
        2,
        pytest.approx(18, abs=1),
    )
    assert "Share of the positives that are reported" in (tmp_path / "report.html").read_text()


def test_no_gate_passes_on_a_log_too_short_to_show_the_delays():
    options = NIGHT | {"as_of": START + timedelta(30), "require": "recall>=0.1"}
    for resamples in (0, 200):
        result = with_reports(
            fastevals.evaluate, *chargebacks(0, 30), **options, resamples=resamples
        )
        assert (result.verdict, set(result.metrics["status"])) == ("inconclusive", {"short_log"})


@pytest.mark.slow
def test_young_rows_give_the_true_rates_with_intervals_that_hold():
    found = late_estimates(40, 300)
    assert found["bias"].abs().max() <= 0.015
    assert found["coverage"].min() >= 0.9


def test_monitor_sees_a_fall_while_most_of_its_labels_are_out():
    options = NIGHT | {"metric": "recall"}
    assert with_reports(fastevals.monitor, *chargebacks(0), **options).verdict == "pass"
    found = with_reports(fastevals.monitor, *chargebacks(0, falls_on=103), **options).incidents
    assert found.select("metric", "state").rows() == [("recall", "open")]


def test_a_stray_class_names_the_file_of_labels(tmp_path):
    (late := tmp_path / "late.csv").write_text("id,label\na,1\nb,0\nc,0\nd,maybe\n")
    log = pl.DataFrame({"id": list("abcd"), "score": [0.9, 0.2, 0.1, 0.4]})
    with pytest.raises(InputError, match=r"late\.csv: 'label' holds 'maybe'"):
        run(log, score="score", labels=late, id="id")
