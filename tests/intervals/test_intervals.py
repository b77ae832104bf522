import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from fastevals import InputError
from fastevals.intervals import sample
from tests.samples import MODELS, counts, random_log, row, run


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_intervals_equal_scipys(method):
    errors = np.random.default_rng(0).standard_t(4, 80)
    log = {"label": np.zeros(80), "said": errors}
    found = row(
        run(
            log,
            prediction="said",
            task="regression",
            metric="mse",
            interval=method,
            resamples=40_000,
        ).metrics
    )
    expected = stats.bootstrap([errors**2], np.mean, n_resamples=40_000, method=method, rng=0)
    slack = 0.1 * expected.standard_error
    assert (found["lower"], found["upper"]) == pytest.approx(
        expected.confidence_interval, abs=slack
    )
    assert found["std_error"] == pytest.approx(expected.standard_error, rel=0.02)
    assert found["method"] == method


@pytest.mark.parametrize(
    ("task", "metric", "design", "slack"),
    [
        ("binary", "roc_auc", {}, 1e-9),
        ("binary", "roc_auc", {"weight": "w"}, 1e-9),
        ("binary", "average_precision", {}, 0.05),  # this and the next are to first order
        ("binary", "roc_auc", {"cluster": "card"}, 0.1),
        ("binary", "f1", {"cluster": "card"}, 1e-9),
        ("multiclass", "roc_auc_ovo", {}, 1e-9),
    ],
)
def test_the_jackknife_equals_leaving_rows_out(task, metric, design, slack, monkeypatch):
    log, seen, jackknife = random_log(task, 120), [], sample.jackknife
    monkeypatch.setattr(
        sample, "jackknife", lambda *a, **k: seen.append(jackknife(*a, **k)) or seen[-1]
    )
    model = {"score": "new"} if task == "binary" else {"class_scores": "new_{class}"}
    run(log, metric=metric, interval="bca", **model, **design)
    (influence,) = seen[0].values()

    log = log.with_columns(unit=design.get("cluster", np.arange(120)))
    rests = log.join(log.select(out="unit").unique(), how="cross").filter(
        pl.col("unit") != pl.col("out")
    )
    left = run(rests, metric=metric, by="out", resamples=0, **model, **design).metrics["value"][1:]
    drops = left.mean() - left.to_numpy()
    assert influence.variance.item() == pytest.approx((len(drops) - 1) * drops.var(), rel=slack)
    acceleration = (drops**3).sum() / (6 * (drops**2).sum() ** 1.5)
    assert influence.acceleration.item() == pytest.approx(acceleration, abs=slack / 10)


@pytest.mark.parametrize("task", MODELS)
def test_bca_is_never_nan(task):
    log = random_log(task, 60)
    if task != "multiclass":
        log = log.with_columns(new="label")  # a perfect model
    table = run(log, interval="bca", by="card", resamples=100, **MODELS[task]).metrics
    assert table.drop_nulls("value").select(
        pl.col("lower", "upper").is_finite().all(ignore_nulls=False)
    ).row(0) == (True, True)


@pytest.mark.parametrize("hits", [0, 6, 9])
def test_wilson_equals_statsmodels(hits):
    options = {"prediction": "said", "count": "n", "metric": "recall", "confidence": 0.9}
    found = row(run(counts(hits, 9 - hits, 2, 9), interval="wilson", **options).metrics)
    assert (found["lower"], found["upper"]) == pytest.approx(
        proportion_confint(hits, 9, 0.1, "wilson")
    )


def delong_variance(label, *signed_scores):
    """From the table of every positive against every negative."""
    wins = sum(
        sign * (np.sign(s[label == 1, None] - s[label == 0]) + 1) / 2 for sign, s in signed_scores
    )
    return sum(wins.mean(axis=a).var(ddof=1) / wins.shape[1 - a] for a in (0, 1))


def test_delong_equals_the_quadratic_formula():
    log = random_log("binary")
    y, new, old = (log[name].to_numpy() for name in ("label", "new", "old"))
    result = run(log, score=["new", "old"], baseline="old", metric="roc_auc", interval="delong")
    found, paired = row(result.metrics, model="new"), row(result.comparison)
    error = np.sqrt(delong_variance(y, (1, new)))
    assert (found["lower"], found["upper"]) == pytest.approx(
        stats.norm(roc_auc_score(y, new), error).interval(0.95)
    )
    z = (roc_auc_score(y, new) - roc_auc_score(y, old)) / np.sqrt(
        delong_variance(y, (1, new), (-1, old))
    )
    assert (paired["statistic"], paired["p_value"]) == pytest.approx((z, 2 * stats.norm.sf(abs(z))))


def test_three_of_three_is_not_certainty():
    log = {"label": [1, 1, 1, 0, 0, 0, 0], "s": [0.9, 0.8, 0.7, 0.4, 0.3, 0.2, 0.1]}
    table = run(log, score="s", resamples=300_000).metrics
    recall, area = row(table, metric="recall"), row(table, metric="roc_auc")
    assert recall["lower"] == pytest.approx(stats.beta(3.5, 1).ppf(0.025), abs=0.004)
    assert (recall["upper"], recall["method"], recall["status"]) == (1, "dirichlet", "ok")
    assert area["lower"] < 0.6 < area["upper"] == 1
    assert row(table, metric="average_precision")["status"].startswith("few_positives")


def test_with_many_rows_the_automatic_interval_is_the_usual_one():
    log = random_log("binary", 9000, decimals=9)
    auto, usual = (
        run(log, score="new", interval=i, resamples=4000).metrics for i in ("auto", "percentile")
    )
    assert row(auto, metric="average_precision")["value"] == pytest.approx(
        average_precision_score(log["label"], log["new"])
    )
    assert row(auto, metric="roc_auc")["method"] == "smoothed"
    for end in ("lower", "upper"):
        assert ((auto[end] - usual[end]).abs() < 0.3 * usual["std_error"]).all()


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, "ok"),
        ({"cluster": "g"}, "few_clusters"),
        ({"resamples": 20}, "few_resamples"),
        ({"metric": "ece"}, "ok"),
        ({"metric": "ece", "interval": "bca"}, "biased_resamples"),
        ({"metric": "ks", "interval": "percentile"}, "biased_resamples"),
        ({"metric": "prevalence", "stratify": True}, "no_spread"),
        ({"interval": "percentile", "where": "label = 0 or amount < 5"}, "few_positives"),
    ],
)
def test_status_disowns_an_interval_that_may_not_hold(options, status):
    assert (
        row(run(random_log("binary"), score="new", **{"metric": "f1", **options}).metrics)["status"]
        == status
    )


def test_a_perfect_top_k_accuracy_gets_clopper_and_pearsons_end():
    label = np.arange(300) % 3
    log = {"label": label} | {f"p{c}": np.where(label == c, 0.8, 0.1) for c in range(3)}
    found = row(run(log, class_scores="p{class}", metric="top_k_accuracy@k=2").metrics)
    assert found["lower"] == pytest.approx(proportion_confint(300, 300, method="beta")[0], abs=3e-4)
    assert (found["upper"], found["method"], found["status"]) == (1, "worst_row", "ok")


def test_a_binary_brier_score_ends_at_1():
    assert row(run({"label": [1], "s": [0.9]}, score="s", metric="brier").metrics)["upper"] == 1


@pytest.mark.parametrize(("positives", "least", "most"), [(250, 0, 0), (400, 0.11, 0.13)])
def test_ece_is_told_from_0_only_where_the_scores_are_off(positives, least, most):
    log = {"label": [1, 0], "s": [0.25, 0.25], "n": [positives, 1000 - positives]}
    found = row(run(log, score="s", count="n", metric="ece").metrics)
    assert least <= found["lower"] <= most
    radius = 1.96 * np.sqrt(positives * (1000 - positives) / 1000**3)
    assert found["upper"] - found["value"] == pytest.approx(radius, rel=0.02)


@pytest.mark.parametrize("metric", ["ece", "brier", "profit"])
def test_a_p_value_is_small_just_where_the_interval_leaves_out_0(metric):
    random = np.random.default_rng(0)
    label, part = random.integers(0, 2, 6000), np.arange(6000) % 60
    new = 0.3 * label + 0.7 * random.random(6000)
    log = {"label": label, "part": part, "new": new, "old": new * (1 - part / 60)}
    options = {"score": ["new", "old"], "baseline": "old", "profit": ["tp=3", "fp=-1"]}
    table = run(log, metric=metric, by="part", **options).comparison
    table = table.filter(~pl.col("p_value").is_between(0.04, 0.06))
    assert set(table["p_value"] < 0.05) == {True, False}
    assert ((table["p_value"] < 0.05) == (table["lower"] * table["upper"] > 0)).all()


def test_one_huge_row_does_not_hide_a_plain_win_in_profit():
    amount = np.append(np.full(399, 40.0), 8000)
    log = {"label": [1] * 400, "amount": amount, "new": [0.9] * 400, "old": [0.9, 0.1] * 200}
    options = {"score": ["new", "old"], "baseline": "old", "profit": "tp=amount"}
    assert row(run(log, metric="profit", **options).comparison)["p_value"] < 0.05


def test_near_identical_models_get_a_narrow_difference_in_brier():
    log = random_log("binary").with_columns(old=pl.col("new") * 0.999)
    found = row(run(log, score=["new", "old"], baseline="old", metric="brier").comparison)
    assert found["upper"] - found["lower"] < 0.0002


def test_clusters_of_independent_rows_cost_little_width():
    log = random_log("binary", 6000).with_columns(day=np.arange(6000) % 30)
    rows, days = (
        run(log, score="new", metric=["precision", "recall", "roc_auc"], **design).metrics
        for design in ({}, {"cluster": "day"})
    )
    assert ((days["upper"] - days["lower"]) / (rows["upper"] - rows["lower"])).max() < 1.4


def test_one_heavy_negative_does_not_sink_average_precision():
    log = pl.DataFrame({"label": [1] * 300 + [0] * 50, "s": np.linspace(1, 0, 350)})
    log = log.with_columns(w=pl.when(pl.col("label") == 1).then(1).otherwise(50))
    assert 0.8 < row(run(log, score="s", weight="w", metric="ap").metrics)["lower"] < 0.99


def test_no_resamples_means_no_interval():
    found = row(run(random_log("binary"), score="new", metric="f1", resamples=0).metrics)
    assert [found[name] for name in ("lower", "upper", "std_error", "method")] == [None] * 4
    assert found["status"] == "ok"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"interval": "wilson", "metric": "f1"}, "wilson does not fit f1"),
        ({"interval": "wilson", "metric": "recall", "weight": "w"}, "wilson does not fit --weight"),
        ({"interval": "wilson", "metric": "recall", "baseline": "old"}, "--baseline"),
        ({"interval": "delong", "metric": "recall"}, "delong does not fit recall"),
        ({"interval": "delong", "metric": "roc_auc", "cluster": "card"}, "does not fit --cluster"),
        ({"interval": "bca", "metric": "ks"}, "bca does not fit ks"),
        ({"stratify": True, "cluster": "card"}, "--stratify"),
        ({"test": "mcnemar", "baseline": "old"}, "mcnemar does not fit balanced_accuracy"),
        ({"test": "5x2_f", "baseline": "old"}, "no --test 5x2_f"),
        ({"test": "delong"}, "needs --baseline"),
        ({"baseline": "olde"}, "Did you mean 'old'"),
    ],
)
def test_a_method_that_does_not_fit_is_refused_by_name(options, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), score=["new", "old"], **options)
