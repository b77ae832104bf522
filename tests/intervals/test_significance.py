import numpy as np
import polars as pl
import pytest
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tests.samples import MODELS, random_log, row, run


@pytest.mark.parametrize("metric", ["f1", "brier"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_plain_gap_is_significant_with_few_resamples_and_many_models(metric, sign):
    random = np.random.default_rng(0)
    label = np.arange(600) % 2
    leads = {"old": 0.3} | {f"new{n}": 0.3 + 0.25 * sign for n in range(5)}
    scores = {m: lead * label + (1 - lead) * random.random(600) for m, lead in leads.items()}
    options = {"score": list(leads), "baseline": "old", "metric": metric, "resamples": 100}
    assert run({"label": label, **scores}, **options).comparison["p_adjusted"].max() < 0.01


def test_a_p_value_beyond_the_resamples_hardly_depends_on_the_seed():
    log, options = random_log("binary", 700, decimals=3), {"metric": "f1", "baseline": "old"}
    runs = (run(log, score=["new", "old"], seed=seed, **options) for seed in range(4))
    found = [each.comparison["p_value"].item() for each in runs]
    assert max(found) < min(0.002, 5 * min(found))


@pytest.mark.parametrize("classes", [2, 3])
def test_paired_proportions_get_mcnemars_test(classes):
    label, new, old = np.random.default_rng(0).integers(0, classes, (3, 300))
    metrics = ["accuracy", "recall", "fnr", "fpr", "specificity", "alert_rate"]
    log = {"label": label, "new": new, "old": old}
    table = run(log, prediction=["new", "old"], baseline="old", metric=metrics).comparison
    assert set(table["test"]) == {"mcnemar"}
    for found in table.filter(pl.col("metric") != "accuracy").to_dicts():
        name = int(found["class_label"] or 1)
        trials = label == name if found["metric"] in ("recall", "fnr") else label != name
        trials |= found["metric"] == "alert_rate"
        pairs = np.bincount(2 * (new == name)[trials] + (old == name)[trials]).reshape(2, 2)
        assert found["p_value"] == pytest.approx(mcnemar(pairs).pvalue)


@pytest.mark.parametrize("command", ["evaluate", "folds"])
def test_p_is_adjusted_over_the_models_and_slices_of_a_slicing(command):
    log = random_log("binary", 900).with_columns(third=1 - pl.col("old"), fold=pl.col("card") % 5)
    options = {"score": ["new", "third", "old"], "baseline": "old", "metric": ["recall", "f1"]}
    options |= {"fold": "fold"} if command == "folds" else {}
    table = run(log, command, by=["g", "w"], **options).comparison
    for family in table.partition_by("slicing", "metric"):
        expected = multipletests(family["p_value"], method="holm")[1]
        assert family["p_adjusted"].to_list() == pytest.approx(expected)


def test_a_disowned_interval_gives_no_finding():
    log = random_log("binary", 3000).with_columns(pl.col("card") % 10)
    result = run(log, score=["new", "old"], baseline="old", metric="f1", cluster="card")
    assert row(result.comparison)["p_adjusted"] < 0.05
    assert "Do not trust" in str(result)
    assert "better" not in str(result)


def test_draws_change_no_interval():
    log, options = random_log("regression", 20_000, decimals=6), {"metric": "mae", "resamples": 50}
    plain, drawn = (
        run(log, draws=each, baseline="old", **MODELS["regression"], **options)
        for each in (False, True)
    )
    assert plain.metrics.equals(drawn.metrics)
    assert plain.comparison.equals(drawn.comparison)
    exact = run(
        log, draws=True, interval="percentile", baseline="old", **MODELS["regression"], **options
    )
    assert drawn.draws.equals(exact.draws)
