from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.multitest import multipletests

import fastevals
from fastevals import InputError, InputWarning
from fastevals.commands.rank.statistics import ranks_of

ROLES = {"dataset": "data", "model_column": "method"}
VALUES = np.random.default_rng(0).normal([[0.8], [0.78], [0.7], [0.79]], 0.02, (4, 14)).round(3)


def exact_p(differences):
    """Wilcoxon's p-value, by trying every pattern of signs."""
    differences = differences[differences != 0]
    sizes = stats.rankdata(abs(differences))
    sums = np.array(list(product([-1, 1], repeat=len(sizes)))) @ sizes
    return np.mean(abs(sums) >= abs(np.sign(differences) @ sizes))


def table_of(values):
    methods, datasets = np.indices(np.shape(values))
    names = [chr(ord("a") + method) for method in methods.ravel()]
    return pl.DataFrame({"data": datasets.ravel(), "method": names, "auc": np.ravel(values)})


def ranks(table, **options):
    if options.get("minimize") == "cost":
        table = table.rename({"auc": "cost"})
    goal = {} if "minimize" in options else {"maximize": "auc"}
    return fastevals.rank(table, **ROLES | goal | options).tables["ranks"].sort("model")


@pytest.mark.parametrize(("baseline", "row"), [(None, 3), ("c", 2)])
def test_the_table_equals_the_references(baseline, row):
    found = ranks(table_of(VALUES), baseline=baseline)
    plain = [[(on > v).sum() + ((on == v).sum() + 1) / 2 for v in on] for on in VALUES.T]
    assert_allclose(found["mean_rank"], np.mean(plain, axis=0))
    assert_allclose(found["mean_value"], VALUES.mean(axis=1))
    assert found.select("baseline", "datasets").unique().rows() == [("abcd"[row], 14)]
    p_values = [exact_p((each - VALUES[row]).round(3)) for each in np.delete(VALUES, row, 0)]
    assert_allclose(found["p_value"].drop_nulls(), p_values)
    holm = multipletests(p_values, method="holm")[1]
    floor = 0 if baseline else found["friedman_p"][0]
    assert_allclose(found["p_adjusted"].drop_nulls(), np.maximum(holm, floor))
    assert_allclose(found["friedman_p"], stats.friedmanchisquare(*VALUES).pvalue)
    assert_allclose(found["critical_difference"], 2.569 * np.sqrt(4 * 5 / (6 * 14)), rtol=1e-3)


def test_direction_order_and_format_change_nothing(tmp_path):
    shuffled = table_of(-VALUES).sample(fraction=1, shuffle=True, seed=0)
    shuffled[0, "method"] += "\xa0"
    shuffled.write_csv(tmp_path / "scores.csv", separator=";", decimal_comma=True)
    lowest = ranks(tmp_path / "scores.csv", minimize="auc").with_columns(-pl.col("mean_value"))
    assert_frame_equal(lowest, ranks(table_of(VALUES)))


@pytest.mark.parametrize("differences", [[1, 2, -3, 4, 5, 6, 7], [0, 1, 1, -1, 2, 2, 3], [0, -1]])
def test_few_data_sets_get_scipys_exact_p_value(differences):
    found = ranks_of(
        np.array([0.5 + np.divide(differences, 100), 0.5 + np.zeros(len(differences))]), 1, 0.95
    )
    assert found.p_value[0] == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_values_equal_but_for_rounding_tie():
    found = ranks(table_of([[0.3] * 8, [0.1 + 0.2] * 8, [0.3] * 8]))
    assert found["mean_rank"].to_list() == [2, 2, 2]
    assert (found["p_adjusted"].to_list(), found["friedman_p"][0]) == ([None, 1, 1], 1)


def test_two_methods_need_no_friedman_test_and_an_infinite_loss_is_the_worst():
    found = ranks(table_of([[1.0] * 6 + [np.inf], [np.inf] * 7]), minimize="cost")
    assert found["p_value"].to_list() == [None, 2 / 2**6]
    assert found["friedman_p"].null_count() == 2


def test_a_data_set_that_lacks_a_value_is_left_out_for_all():
    values = VALUES.copy()
    values[1, 13] = np.nan
    table = table_of(values).filter((pl.col("data") != 12) | (pl.col("method") != "c"))
    with pytest.warns(InputWarning, match="2 data sets. Values of 'b', 'c' .* on '12', '13'"):
        assert_frame_equal(ranks(table), ranks(table_of(VALUES[:, :12])))


def test_folds_are_averaged_and_count_as_one_data_set():
    found = ranks(pl.concat([table_of(VALUES - 0.01), table_of(VALUES + 0.01)]))
    assert_frame_equal(found, ranks(table_of(VALUES)))


def test_too_few_data_sets_are_warned_about():
    with pytest.warns(InputWarning, match="at least 7"):
        assert ranks(table_of(VALUES[:, :6]), baseline="c")["p_adjusted"].min() > 0.05
    assert ranks(table_of(VALUES[:, :7]), baseline="c")["p_adjusted"].min() < 0.05


@pytest.fixture(scope="module")
def log():
    random, row = np.random.default_rng(0), np.arange(800)
    scores = {name: random.normal(row % 2, noise) for name, noise in (("old", 2), ("new", 0.5))}
    return pl.DataFrame({"y": row % 2, "data": row // 100, "fold": row % 5, **scores})


@pytest.mark.filterwarnings("ignore::fastevals.InputWarning")
@pytest.mark.parametrize(
    ("command", "options", "name"),
    [("evaluate", {"resamples": 0}, "metrics"), ("folds", {"fold": "fold"}, "summary")],
)
def test_a_result_is_ranked_by_one_of_its_metrics(log, command, options, name, tmp_path):
    roles = {"label": "y", "score": ["old", "new"], "by": ["data", "data,y"], "out": tmp_path}
    run = getattr(fastevals, command)(log, **roles, **options, threshold=0.5)
    own = run.tables[name].filter(slicing="data", metric="recall")
    own = own.filter(estimator="mean") if command == "folds" else own
    expected = ranks(own.select(data="by_data", method="model", auc="value"))
    for table in (run, tmp_path, tmp_path / f"{name}.parquet", run.tables[name]):
        assert_frame_equal(ranks(table, maximize="tpr", model_column=None), expected)
    for wrong, says in [
        ({"maximize": "fpr"}, "worst method first"),
        ({"maximize": "mae"}, "no metric 'mae'"),
        ({"dataset": "shop"}, "sliced by 'data', 'data,y'"),
        ({"out": tmp_path}, "would delete"),
    ]:
        with pytest.raises(InputError, match=says):
            ranks(tmp_path, **{"maximize": "recall"} | wrong)


@pytest.mark.parametrize(
    ("table", "options", "says"),
    [
        (table_of(VALUES), {"maximize": None}, "either --maximize or --minimize"),
        (table_of(VALUES), {"dataset": None}, "needs --dataset"),
        (table_of(VALUES), {"model_column": None}, "needs --model-column"),
        (table_of(VALUES), {"minimize": "auc"}, "worst method first"),
        (table_of(VALUES * [[1], [100], [1], [1]]), {}, "'b' has values that seem to be percent"),
        (table_of(VALUES * [100, *[1] * 13]), {}, "percentages"),
        (table_of(VALUES), {"maximize": "acu"}, "'auc'"),
        (table_of(VALUES), {"baseline": "z"}, "none of the models"),
        (table_of(VALUES), {"where": "method = 'a'"}, "only the model 'a'"),
        (table_of(VALUES), {"where": "auc > 2"}, "no rows"),
        (table_of(VALUES[:, :1]), {}, "two or more data sets"),
        (table_of(VALUES)[[0, *range(56)]], {}, "'a' has 2 values on '0'"),
        (table_of(VALUES).with_columns(pl.col("data").shift()), {}, "empty in 1 row"),
    ],
)
def test_refusals(table, options, says):
    with pytest.raises(InputError, match=says):
        ranks(table, **options)


@pytest.mark.slow
def test_equal_methods_seldom_differ_from_a_named_baseline():
    random = np.random.default_rng(0)
    trials = (ranks_of(random.normal(size=(4, 14)), 0, 0.95) for _ in range(300))
    assert 0.01 < np.mean([np.nanmin(each.p_adjusted) < 0.05 for each in trials]) < 0.08


def findings(values, **options):
    table = table_of(values).with_columns(cost="auc", gain="auc").drop("auc")
    lines = str(fastevals.rank(table, **ROLES, **options)).splitlines()
    return {line.split()[0]: line.split("  ")[-1] for line in lines if line.strip()[1:2] == " "}


def test_the_summary_says_who_is_better_than_the_baseline():
    steps = np.arange(1, 11)
    found = findings(
        [0 * steps, steps, -steps, steps * (-1) ** steps], minimize="cost", baseline="a"
    )
    assert found == {"a": "baseline", "b": "worse", "c": "better", "d": "not distinguishable"}


def test_the_best_is_called_better_only_if_the_methods_differ_at_all():
    steps = np.arange(1, 11)
    erratic = [99 * (-1) ** steps, -99 * (-1) ** steps]
    assert findings([steps, 0 * steps, *erratic], maximize="gain")["b"] == "not distinguishable"
    assert findings([steps, 0 * steps, *erratic], maximize="gain", baseline="a")["b"] == "worse"


CLEAN = table_of(VALUES)
WIDE = CLEAN.pivot("method", index="data", values="auc")


def as_in_a_paper(table, deviation):
    written = table.with_columns(pl.exclude("data").cast(pl.String) + deviation)
    average = table.mean().cast(pl.String).with_columns(data=pl.lit("Avg. rank"))
    return pl.concat([written.cast(pl.String), average])


@pytest.mark.parametrize(
    "table",
    [
        WIDE,
        WIDE.cast({"a": pl.Float32}),
        WIDE.with_columns(n_samples=500, a_std=0.01, domain=pl.lit("text"), tags=[1, 2]),
        WIDE.with_row_index(""),
        pl.concat([WIDE.with_columns(pl.exclude("data") + s / 100, seed=s) for s in (-1, 1)]),
        *(as_in_a_paper(WIDE, each) for each in (" ± 0.01", "+/-0.01", " (0.01)", " $\\pm$ .1")),
    ],
)
def test_a_column_for_each_method_gives_the_same_ranks(table):
    assert_frame_equal(ranks(table, model_column=None), ranks(CLEAN))


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ({"trees": 100}, "'trees' may count"),
        ({"Average": 0.7}, "'Average' may count or sum up"),
        ({"e_auc": 0.7, "e_time": 0.2}, "different metrics"),
        ({"e": pl.Series(["OOM", *["0.7"] * 13])}, "'e' is not a number"),
    ],
)
def test_a_column_that_may_be_no_method_is_refused(more, says):
    with pytest.raises(InputError, match=says):
        ranks(WIDE.with_columns(**more), model_column=None)


def test_a_dash_is_a_missing_value():
    table = CLEAN.cast({"auc": pl.String})
    table[13, "auc"] = "\u2013"
    with pytest.warns(InputWarning, match="1 data set"):
        assert_frame_equal(ranks(table), ranks(table_of(VALUES[:, :13])))


@pytest.mark.parametrize(
    ("column", "kept", "other"),
    [("what", "auc", "seconds"), ("split", "test", "train"), ("depth", 3, 9)],
)
def test_rows_that_measure_different_things_are_refused_with_a_way_out(column, kept, other):
    parts = [(CLEAN, kept), (table_of(VALUES[::-1]), other)]
    table = pl.concat(t.with_columns(pl.lit(v).alias(column)) for t, v in parts)
    table = table.with_row_index("run")
    with pytest.raises(InputError, match=f"differ in '{column}'") as refusal:
        ranks(table)
    way_out = str(refusal.value).split('"')[1]
    assert_frame_equal(ranks(table, where=way_out), ranks(CLEAN))


@pytest.mark.parametrize("column", ["Metric", "what"])
def test_data_sets_with_different_metrics_are_refused(column):
    names = pl.Series(column, ["roc_auc", "log_loss"] * 28)
    with pytest.raises(InputError, match="different metrics"):
        ranks(CLEAN.with_columns(names))


def test_methods_may_have_different_seeds_but_not_different_folds():
    again = CLEAN.filter(method="a").with_columns(seed=1)
    table = pl.concat([CLEAN.with_columns(seed=0), again])
    assert_frame_equal(ranks(table), ranks(CLEAN))
    with pytest.raises(InputError, match="same folds"):
        ranks(table.rename({"seed": "fold"}))


def test_a_data_sets_unit_decides_nothing():
    losses = np.random.default_rng(1).lognormal([[1], [1.2]], 0.2, (2, 12))
    expected = stats.wilcoxon(*np.log(losses)).pvalue
    for units in (1, 10.0 ** np.arange(12), 10.0 ** -np.arange(12)):
        assert ranks_of(-losses * units, 0, 0.95).p_value[1] == pytest.approx(expected)


def test_draws_add_no_evidence():
    gains = np.array([[0.5] * 20, [0.6] * 4 + [0.5] * 16])
    assert ranks_of(gains, 0, 0.95).p_value[1] == 2 / 2**4
