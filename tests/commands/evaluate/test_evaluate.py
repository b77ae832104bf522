import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tests.reference import REFERENCES
from tests.samples import CLASSES, MODELS, assert_same_tables, random_log, row, run

PAIR = {"score": ["new", "old"], "baseline": "old"}


def test_the_card_fraud_log_equals_scikit_learn(public_data):
    path = public_data / "card_fraud.parquet"
    table, log = run(path, score="boosted", by="fold").metrics, pl.read_parquet(path).filter(fold=2)
    for metric, function in (
        ("roc_auc", sk.roc_auc_score),
        ("average_precision", sk.average_precision_score),
    ):
        expected = function(log["label"], log["boosted"])
        assert row(table, by_fold=2, metric=metric)["value"] == pytest.approx(expected, rel=1e-12)


def test_rows_come_by_slicing_then_key_then_model_then_metric():
    log = random_log("binary").with_columns(k=pl.Series([10, 9, None, 9] * 50))
    table = run(log, score=["old", "new"], by=["k", "g,k"], metric=["recall", "f1"]).metrics
    assert table.select("model", "metric").rows()[:4] == [
        (m, t) for m in ("old", "new") for t in ("recall", "f1")
    ]
    assert table.select("slicing", "by_k", "by_g").rows()[::4] == [
        ("overall", None, None),
        *(("k", k, None) for k in (9, 10, None)),
        *(("g,k", k, g) for g in "xy" for k in (9, 10, None)),
    ]


@pytest.mark.parametrize("task", MODELS)
def test_the_schema_does_not_depend_on_the_values(task):
    log = random_log(task)
    full, tiny = (run(part, by="g", **MODELS[task]) for part in (log, log.head(1)))
    assert {n: t.schema for n, t in full.tables.items()} == {
        n: t.schema for n, t in tiny.tables.items()
    }


def test_the_confusion_table_equals_scikit_learns():
    log = random_log("multiclass").with_columns(said=pl.col("label").shuffle(0))
    table = run(log, prediction="said", weight="w", count="n").confusion
    for column, weight in (("count", log["n"]), ("weight", log["n"] * log["w"])):
        expected = sk.confusion_matrix(log["label"], log["said"], sample_weight=weight)
        assert table[column].to_list() == expected.ravel().tolist()
    assert table["predicted"][:4].to_list() == CLASSES


def test_confusion_tables_roll_up_as_a_log():
    log = random_log("binary")
    nights = pl.concat(
        run(night, score="new", by="card").confusion for _, night in log.group_by("g")
    )
    options = {"label": "actual", "prediction": "predicted", "count": "count"}
    rolled = run(nights, where="slicing = 'overall'", **options).metrics
    assert rolled.drop("model").equals(run(log, score="new").metrics.drop("model").head(7))


def test_a_model_without_scores_gets_the_metrics_that_it_can():
    log = random_log("binary").with_columns(rule=pl.col("old") >= 0.5)
    mixed = run(log, score="new", prediction="rule", baseline="rule")
    assert mixed.metrics["model"].value_counts(sort=True).rows() == [("new", 9), ("rule", 7)]
    assert mixed.comparison["difference"].equals(run(log, **PAIR).comparison["difference"][:7])


@pytest.mark.parametrize("weight", [None, "w"])
def test_curves_hold_every_corner_and_their_area_is_the_auc(weight):
    log = random_log("binary", decimals=2)
    result = run(log, score=["old", "new"], curves=True, by="g", weight=weight, count="n")
    curve, rows = result.curves.filter(by_g="x", model="new"), log.filter(g="x")
    area = row(result.metrics, by_g="x", model="new", metric="roc_auc")["value"]
    assert np.trapezoid(curve["recall"], curve["fpr"]) == pytest.approx(area)
    assert curve.select("threshold", "tp", "fp", "precision").row(0) == (np.inf, 0, 0, None)
    assert curve.select("recall", "fpr", "fn", "tn").row(-1) == (1, 1, 0, 0)
    mass = rows["n"] * (rows["w"] if weight else 1)
    for point in curve[1:].iter_rows(named=True):
        alerts = rows["new"] >= point["threshold"]
        cells = sk.confusion_matrix(rows["label"], alerts, sample_weight=rows["n"]).ravel()
        assert [point[name] for name in ("tn", "fp", "fn", "tp")] == cells.tolist()
        assert point["precision"] == pytest.approx(
            sk.precision_score(rows["label"], alerts, sample_weight=mass)
        )


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": "card"}])
def test_a_difference_is_the_model_less_the_baseline(task, design):
    log, (new, old) = random_log(task), next(iter(MODELS[task].values()))
    weights = log["w"].to_numpy() if "weight" in design else np.ones(log.height)
    table = run(log, baseline=old, resamples=200, **MODELS[task], **design).comparison
    ours, theirs = (REFERENCES[task](log, model, weights) for model in (new, old))
    for (metric,), found in table.group_by("metric"):
        assert found["difference"].to_numpy() == pytest.approx(
            np.atleast_1d(ours[metric] - theirs[metric]), abs=1e-9
        )
    assert table["difference"].is_between(table["lower"], table["upper"]).all()
    assert table["p_value"].min() > 0
    assert (set(table["test"]) == {"bootstrap"}) == bool(design or task == "regression")


def test_both_models_see_the_same_resample():
    log = random_log("regression").with_columns(old=pl.col("new") - 1)
    found = row(run(log, baseline="old", metric="bias", **MODELS["regression"]).comparison)
    assert (found["lower"], found["upper"]) == pytest.approx((1, 1))


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"test": "bootstrap"}])
def test_identical_models_do_not_differ_and_are_not_known_to_be_equal(design):
    log = random_log("binary", 12).with_columns(old="new")
    table = run(log, **PAIR, **design).comparison
    assert set(table.select("difference", "p_value", "p_adjusted").rows()) == {(0, 1, 1)}
    assert (table["lower"] < -0.02).all()
    assert (table["upper"] > 0.02).all()


def test_mcnemar_and_holm_equal_statsmodels():
    log = random_log("binary").with_columns(
        third=pl.col("old").shuffle(1), fourth=(pl.col("old") + 0.1).clip(0, 1)
    )
    table = run(
        log, score=["new", "third", "fourth", "old"], baseline="old", metric="accuracy"
    ).comparison
    right = {name: (log[name] >= 0.5) == log["label"] for name in ("old", *table["model"])}
    expected = [mcnemar(sk.confusion_matrix(right[name], right["old"])) for name in table["model"]]
    assert table["statistic"].to_list() == [test.statistic for test in expected]
    assert table["p_value"].to_list() == pytest.approx([test.pvalue for test in expected])
    assert table["p_adjusted"].to_numpy() == pytest.approx(
        multipletests(table["p_value"], method="holm")[1]
    )


def test_delong_is_read_on_t_with_few_positives():
    found = row(run(random_log("binary", 30), metric="roc_auc", **PAIR).comparison)
    assert found["p_value"] == pytest.approx(2 * stats.t(9).sf(abs(found["statistic"])))


def test_the_bootstrap_test_needs_resamples_and_the_exact_ones_do_not():
    table = run(random_log("binary"), resamples=0, **PAIR).comparison
    assert table.drop_nulls("p_value")["test"].to_list() == ["mcnemar"] * 3 + ["delong"]
    assert row(table, metric="f1")["status"] == "no_resamples"


def test_a_baseline_leaves_each_models_own_rows_alone():
    log = random_log("binary")
    assert_same_tables(run(log, score=["new", "old"]), run(log, **PAIR))
