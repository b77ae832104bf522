import numpy as np
import polars as pl
import pytest
from scipy import stats

from fastevals import InputError
from tests.reference import REFERENCES
from tests.samples import MODELS, random_log, row, run

FOLDED = {"fold": "fold", "repeat": "rep"}


def folded(task, repeats=2, k=5, rows=200):
    return pl.concat(
        random_log(task, rows, seed).with_columns(
            id=np.arange(rows), fold=np.arange(rows) % k + 8, rep=seed
        )
        for seed in range(repeats)
    )


def values(log, task, model, metric, *keys):
    parts = log.sort(keys).partition_by(keys)
    return np.array([REFERENCES[task](part, model, np.ones(part.height))[metric] for part in parts])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "metric"),
    [("binary", "average_precision"), ("multiclass", "f1_macro"), ("regression", "r2")],
)
def test_folds_and_their_summary_equal_a_loop(task, metric):
    log, (new, old) = folded(task, rows=400), next(iter(MODELS[task].values()))
    result = run(
        log, "folds", metric=metric, by="g", baseline=old, id="id", **FOLDED, **MODELS[task]
    )
    part = log.filter(g="y")
    each, rival = (values(part, task, model, metric, "rep", "fold") for model in (new, old))
    table = result.folds.filter(by_g="y", model=new)
    assert table["value"].to_numpy() == pytest.approx(each)
    assert table.select("repeat", "fold").rows() == [
        (r, f) for r in "01" for f in ("8", "9", "10", "11", "12")
    ]

    factor = np.sqrt(1 / 10 + 1 / 4)
    mean = row(result.summary, by_g="y", model=new, estimator="mean")
    assert (mean["value"], mean["std"], mean["folds"]) == pytest.approx(
        (each.mean(), each.std(ddof=1), 10)
    )
    assert mean["lower"] == pytest.approx(
        stats.t(9, each.mean(), factor * each.std(ddof=1)).ppf(0.025)
    )
    pooled = row(result.summary, by_g="y", model=new, estimator="pooled")
    assert pooled["value"] == pytest.approx(values(part, task, new, metric, "rep").mean())

    t = (each - rival).mean() / (factor * (each - rival).std(ddof=1))
    found = row(result.comparison, by_g="y")
    assert (found["statistic"], found["p_value"]) == pytest.approx((t, 2 * stats.t(9).sf(abs(t))))


def test_an_undefined_fold_is_left_out_and_counted():
    log = {"label": [1, 0, 1, 1, 0, 0], "said": [1, 0, 1, 0, 0, 1], "fold": [0, 0, 1, 1, 2, 2]}
    result = run(log, "folds", prediction="said", fold="fold", metric="recall")
    assert result.folds["status"].to_list() == ["ok", "ok", "no_positives"]
    mean = row(result.summary, estimator="mean")
    assert (mean["value"], mean["folds"], mean["status"]) == (0.75, 2, "undefined_folds")


def test_leave_one_out_is_pooled():
    log = folded("binary", repeats=1)
    summary = run(log, "folds", score="new", fold="id", metric="roc_auc").summary
    assert row(summary, estimator="mean")["value"] is None
    assert row(summary, estimator="pooled")["value"] == pytest.approx(
        values(log, "binary", "new", "roc_auc", "rep")[0]
    )


def test_holdout_needs_its_fraction_for_an_interval():
    log, options = folded("binary", repeats=4), {"score": "new", "repeat": "rep", "metric": "f1"}
    without = row(run(log, "folds", **options).summary, estimator="mean")
    assert (without["lower"], without["status"]) == (None, "no_test_fraction")
    given = row(run(log, "folds", test_fraction=0.2, **options).summary, estimator="mean")
    assert given["value"] - given["lower"] == pytest.approx(
        stats.t(3).ppf(0.975) * given["std"] * np.sqrt(1 / 4 + 1 / 4)
    )


def test_five_by_two_tests_equal_their_formulas():
    log = folded("regression", repeats=5, k=2).with_columns(pl.col("rep") * 3 + 1)
    new, old = (
        values(log, "regression", m, "mae", "rep", "fold").reshape(5, 2) for m in ("new", "old")
    )
    gaps = new - old
    variances = ((gaps - gaps.mean(axis=1, keepdims=True)) ** 2).sum(axis=1)
    f, t = (gaps**2).sum() / (2 * variances.sum()), gaps[0, 0] / np.sqrt(variances.mean())
    options = {"baseline": "old", "metric": "mae", **FOLDED, **MODELS["regression"]}
    for test, expected in (
        ("5x2_f", (f, stats.f(10, 5).sf(f))),
        ("5x2_t", (t, 2 * stats.t(5).sf(abs(t)))),
    ):
        found = row(run(log, "folds", test=test, **options).comparison)
        assert (found["statistic"], found["p_value"]) == pytest.approx(expected)


@pytest.mark.parametrize("test", ["corrected_t", "5x2_f", "5x2_t"])
def test_identical_methods_do_not_differ(test):
    log = folded("binary", repeats=5, k=2).with_columns(old="new")
    table = run(log, "folds", score=["new", "old"], baseline="old", test=test, **FOLDED).comparison
    assert set(table.select("difference", "p_value").rows()) == {(0, 1)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "metric", "sign"),
    [
        ("binary", "error_rate", 1),
        ("binary", "roc_auc", -1),
        ("binary", "brier", 1),
        ("multiclass", "f1_macro", -1),
        ("multiclass", "roc_auc_ovo", -1),
        ("regression", "mae", 1),
        ("regression", "mape", 1),
        ("regression", "r2", -1),
    ],
)
def test_the_632_estimates_equal_efron_and_tibshiranis(task, metric, sign):
    apparent, model = random_log(task, 40), next(iter(MODELS[task].values()))[0]
    said = [name for name in apparent.columns if name.startswith("new")]
    out_of_bag = (
        folded(task, repeats=3)
        .drop(said)
        .rename(lambda name: name.replace("old", "new") if name != "fold" else name)
    )
    log = pl.concat(
        [
            apparent.with_columns(role=pl.lit("Apparent"), rep=0),
            out_of_bag.with_columns(role=pl.lit("test")),
            out_of_bag.with_columns(role=pl.lit("train"), label=pl.col("label").reverse()),
        ],
        how="diagonal",
    )
    options = MODELS[task] | {next(iter(MODELS[task])): model}
    result = run(log, "folds", repeat="rep", role="role", metric=metric, **options)

    every_pair = apparent.drop(said).join(apparent.select(said), how="cross")
    fitted, chance = (
        REFERENCES[task](t, model, np.ones(t.height))[metric] for t in (apparent, every_pair)
    )
    oob = values(out_of_bag, task, model, metric, "rep").mean()
    capped = sign * min(sign * oob, sign * chance)
    rate = max((capped - fitted) / (chance - fitted), 0)
    plain = 0.368 * fitted + 0.632 * oob
    plus = plain + (capped - fitted) * 0.368 * 0.632 * rate / (1 - 0.368 * rate)
    assert rate > 0 or task == "multiclass"
    found = dict(result.summary.select("estimator", "value").rows())
    assert (found["oob"], found[".632"], found[".632+"]) == pytest.approx((oob, plain, plus))
    assert row(result.summary, estimator="mean")["status"] == "bootstrap_roles"
    assert row(result.audit, reason="filtered")["rows"] == out_of_bag.height


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fold": "fold", "id": "id"}, "share their 'id' differ.*--repeat"),
        ({"fold": "rep", "id": "id"}, "Leakage.*'id' is tested more than once.*200 values"),
        ({**FOLDED, "cluster": "card"}, "Leakage.*'card' lies in more than one fold"),
        ({**FOLDED, "baseline": "old", "test": "5x2_f"}, "five repeats of two folds"),
        ({**FOLDED, "baseline": "old", "test": "t"}, "no --test t"),
        ({"repeat": "rep", "baseline": "old", "test": "corrected_t"}, "--test-fraction"),
        ({**FOLDED, "role": "g"}, "'g' is none of test"),
        ({"fold": "gappy"}, "'gappy' is empty for some"),
        ({}, "needs --fold"),
    ],
)
def test_leakage_and_unfit_designs_are_refused(options, words):
    log = folded("binary").with_columns(gappy=pl.col("fold").replace(8, None))
    with pytest.raises(InputError, match=words):
        run(log, "folds", score=["new", "old"], **options)


def test_columns_called_role_and_repeat_need_no_option():
    tested = folded("binary").rename({"rep": "repeat"}).with_columns(role=pl.lit("test"))
    others = (tested.with_columns(role=pl.lit(role), label=1) for role in ("Train", "gap"))
    log = pl.concat([tested, *others], how="vertical_relaxed")
    options = {"fold": "fold", "id": "id", **MODELS["binary"]}
    expected = run(tested.drop("role"), "folds", repeat="repeat", **options)
    assert run(log, "folds", **options).summary.equals(expected.summary)
    with pytest.raises(InputError, match="give --repeat repeat"):
        run(log[1:], "folds", **options)


@pytest.mark.parametrize(("role", "repeat"), [(None, None), (["admin", "guest"], ["yes", "no"])])
def test_such_columns_are_ignored_if_they_are_empty_or_mean_something_else(role, repeat):
    log, options = folded("binary", repeats=1), {"fold": "fold", **MODELS["binary"]}
    more = log.with_columns(
        role=role and pl.Series(role * 100), repeat=repeat and pl.Series(repeat * 100)
    )
    assert run(more, "folds", **options).summary.equals(run(log, "folds", **options).summary)
