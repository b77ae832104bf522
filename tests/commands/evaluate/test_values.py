"""--value, with attempts, macro averages and standings."""

from datetime import date
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import fastevals
from bench import values as simulated
from fastevals import InputError
from tests.samples import random_log, row, run

LOG = random_log("regression", 300).drop("label").with_columns(ok=pl.col("new") > pl.col("old"))
ATTEMPTS = {"value": "ok", "id": "item", "repeat": "attempt"}


def evaluate(log, command="evaluate", **options):
    return run(log, command, label=None, **options)


def attempts(**items):
    rows = [(item, n, bool(ok)) for item, each in items.items() for n, ok in enumerate(each)]
    return pl.DataFrame(rows, ["item", "attempt", "ok"], orient="row")


@pytest.mark.parametrize("count", [None, "n"])
def test_values_are_numpys(count):
    metrics = ["mean", "median", "quantile@q=0.95"]
    found = evaluate(LOG, value="new", metric=metrics, by="g", count=count).metrics
    for key in "xy":
        own = LOG.filter(g=key)
        values = np.repeat(own["new"], own["n"] if count else 1)
        expected = [values.mean(), *np.quantile(values, [0.5, 0.95])]
        assert found.filter(by_g=key)["value"].to_list() == pytest.approx(expected)


def test_a_quantiles_interval_is_between_the_binomials_ranks():
    values = np.random.default_rng(0).lognormal(size=200)
    found = fastevals.interval("quantile@q=0.95", values)
    ranks = stats.binom.ppf([0.025, 0.975], 200, 0.95).astype(int)
    assert found[1:] == (*map(pytest.approx, np.sort(values)[ranks - [1, 0]]), "ok")
    assert fastevals.interval("quantile@q=0.95", values[:40]).status == "few_rows"


def test_zeros_and_ones_get_a_proportions_interval_and_an_exact_test(tmp_path):
    text = "a,b\n" + "True,true\n" * 20 + "TRUE,False\n" * 9 + "false,1\n" * 2
    (tmp_path / "log.csv").write_text(text)
    found = evaluate(tmp_path / "log.csv", value=["a", "b"], baseline="b", resamples=20_000)
    ends = stats.beta(29.5, 2.5).ppf([0.025, 0.975])
    assert [row(found.metrics, model="a")[n] for n in ("lower", "upper")] == pytest.approx(
        ends, abs=0.015
    )
    assert row(found.comparison)["p_value"] == pytest.approx(stats.binomtest(2, 11).pvalue)


def test_small_shares_are_not_widened_to_the_bounds():
    costs = np.random.default_rng(0).uniform(0.001, 0.002, 100)
    found = fastevals.interval("mean", costs)
    assert found.upper - found.lower < 1.2 * 2 * 1.96 * stats.sem(costs)


@pytest.mark.parametrize(("is_lower", "finding"), [(False, "better"), (True, "worse")])
def test_the_direction(is_lower, finding):
    log = LOG.with_columns(new=pl.col("old") + 1 + pl.col("w") / 10)
    options = {"baseline": "old", "lower_is_better": is_lower, "metric": ["mean", "median"]}
    found = evaluate(log, value=["new", "old"], standings=True, **options)
    assert finding in str(found)
    assert row(found.standings, model="new", metric="mean")["best_rank"] == 1 + is_lower


def test_pass_at_k_is_a_plain_loop_over_all_choices_of_attempts():
    items = {"a": [1, 0, 0, 1], "b": [0, 0, 0], "c": [1, 1, 1, 1, 0]}
    found = evaluate(attempts(**items), **ATTEMPTS, metric=["mean", "pass@k=2", "pass_all@k=2"])
    expected = [np.mean([np.mean(each) for each in items.values()])] + [
        np.mean([np.mean([join(c) for c in combinations(each, 2)]) for each in items.values()])
        for join in (any, all)
    ]
    assert found.metrics["value"].to_list() == pytest.approx(expected)
    assert found.metrics["rows"].to_list() == [3] * 3


def test_models_may_make_different_numbers_of_attempts_but_lose_none():
    log = pl.concat(
        attempts(a=each, b=each).with_columns(model=pl.lit(name))
        for name, each in (("few", [1]), ("many", [1, 0, 0, 0]))
    )
    found = evaluate(log, **ATTEMPTS, model_column="model")
    assert found.metrics["value"].to_list() == [1, 0.25]
    failed = log.with_columns(ok=pl.when(pl.col("attempt") < 3).then("ok"))
    with pytest.raises(InputError, match="no value in 2 attempts"):
        evaluate(failed, **ATTEMPTS, model_column="model")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"value": "ok", "id": "item"}, "--repeat attempt"),  # though the attempts are all alike
        ({"value": "ok", "metric": "pass@k=2"}, "--repeat"),
        ({"prediction": "ok", "id": "item", "repeat": "attempt"}, "--repeat needs --value"),
        (ATTEMPTS | {"metric": "pass@k=3"}, "at most 2"),
        (ATTEMPTS | {"value": "attempt", "id": None}, "needs --id"),
        ({"value": "ok", "metric": "recall"}, "--score"),
        ({"value": "ok", "score": "attempt"}, "Leave out --score"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        evaluate(attempts(a=[1, 1], b=[0, 0]), **options)


def test_a_macro_average_draws_within_each_stratum():
    random, sizes = np.random.default_rng(0), (2000, 400, 100)
    tasks = [
        random.random(size) < chance for size, chance in zip(sizes, (0.9, 0.5, 0.2), strict=True)
    ]
    log = {"task": np.repeat([0, 1, 2], sizes), "ok": np.concatenate(tasks)}
    found = row(evaluate(log, value="ok", macro="task").metrics)
    assert found["value"] == pytest.approx(np.mean([each.mean() for each in tasks]))
    error = np.linalg.norm([stats.sem(each) for each in tasks]) / 3
    assert (found["upper"] - found["lower"]) / 3.92 == pytest.approx(error, rel=0.1)


def test_a_macro_average_of_any_metric_and_its_standings():
    log = random_log("binary", 3000)
    options = {"metric": "roc_auc", "macro": "g", "standings": True, "baseline": "old"}
    found = run(log, score=["new", "old"], **options)
    each = [roc_auc_score(part["label"], part["new"]) for part in log.partition_by("g")]
    assert row(found.metrics, model="new")["value"] == pytest.approx(np.mean(each))
    assert row(found.comparison)["p_value"] < 1e-6
    assert found.standings.select("rank", "best_rank", "worst_rank").rows() == [(1,) * 3, (2,) * 3]


@pytest.mark.parametrize("design", [{"cluster": "day"}, {"time": "day"}])
def test_standings_allow_for_rows_that_move_together(design):
    random, day = np.random.default_rng(0), np.arange(4000) // 100
    luck = random.normal(size=40)
    log = {"day": np.datetime64("2026-01-01") + day, "a": random.normal(size=4000)}
    log["b"] = log["a"] + (luck - luck.mean() + 0.1)[day]
    for options, worst in (({}, 1), (design, 2)):
        found = evaluate(log, value=["a", "b"], standings=True, **options)
        assert row(found.standings, model="b")["worst_rank"] == worst


def test_the_other_commands_take_values():
    random, day = np.random.default_rng(0), np.arange(12_000) // 200
    shop = random.choice(list("abcd"), len(day))
    ok = random.random(len(day)) < np.where((shop == "c") & (day >= 45), 0.2, 0.7)
    log = pl.DataFrame({"ts": np.datetime64("2026-01-01") + day, "shop": shop, "ok": ok})
    watched = evaluate(log, "monitor", value="ok", time="ts", by="shop")
    assert watched.incidents.select("by_shop", "since").rows() == [("c", date(2026, 2, 15))]
    found = evaluate(log, "discover", value="ok", search="shop")
    assert found.discoveries["rule"].to_list() == ["\"shop\" = 'c'"]
    why = evaluate(log, "explain", value="ok", time="ts", at="2026-02-15")
    assert "got worse in shop = 'c'" in " ".join(str(why).split())


def test_published_figures(public_data):
    options = {"value": "reward", "id": "task", "repeat": "trial", "metric": "pass_all@k=2"}
    assert evaluate(public_data / "tau_airline.csv", **options).metrics["value"][
        0
    ] == pytest.approx(0.273, abs=0.001)
    options = {"value": "win", "id": "item", "model_column": "model", "standings": True}
    found = row(
        evaluate(public_data / "alpaca_items.parquet", **options).standings, model="claude-2"
    )
    assert (found["rank"], found["best_rank"], found["worst_rank"]) == (5, 5, 8)


@pytest.mark.slow
def test_intervals_and_ranges_of_ranks_hold():
    found = pl.concat(
        [simulated.attempts_coverage(400, 2, 2), simulated.latency_coverage(400, 200)]
    )
    assert found["coverage"].min() >= 0.92
    assert 0.92 <= simulated.tied_ranges(400, 5, 50, is_binary=False) < 0.99


def test_rank_averages_the_items_of_each_data_set():
    log = simulated.leaderboard(models=3, items=800, tasks=8)
    options = {"dataset": "task", "model_column": "model", "lower_is_better": True}
    found = run(log.cast({"ok": pl.Float64}), "rank", value="ok", **options).ranks
    expected = log.group_by("model").agg(pl.mean("ok")).sort("model")["ok"]
    assert found.sort("model")["mean_value"].to_list() == pytest.approx(expected.to_list())
