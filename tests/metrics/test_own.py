"""The user's own metrics. Most are checked against the built-in metric of the same formula."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fastevals
from fastevals import InputError
from fastevals.cells.confusion import Outcomes
from fastevals.metrics import own_metrics
from tests.samples import random_log, run

pytestmark = pytest.mark.filterwarnings("ignore::fastevals.InputWarning")

COUNTS = Outcomes(*np.array([[2.0], [1], [4], [8]]))
_RANDOM = np.random.default_rng(0)
_LABEL, _SALES = _RANDOM.integers(2, size=300), _RANDOM.gamma(3, 10, 300)
SHARED = {"g": _RANDOM.choice(["x", "y"], 300), "w": _RANDOM.uniform(1, 2, 300)}
SHARED |= {"card": np.arange(300) // 3, "fold": np.arange(300) // 60}
BINARY = pl.DataFrame(
    {"label": _LABEL, **SHARED, **{m: (_LABEL + _RANDOM.uniform(0, 3, 300)) / 4 for m in "ab"}}
)
SALES = pl.DataFrame({"label": _SALES, **SHARED, **{m: _RANDOM.normal(_SALES, 5) for m in "ab"}})
SCORES, FORECASTS = {"score": ["a", "b"]}, {"prediction": ["a", "b"], "task": "regression"}
TWINS = [
    (BINARY, SCORES, "fnr", "fn / (tp + fn)"),
    (SALES, FORECASTS, "rmse", "sqrt(avg(power(prediction - label, 2)))"),
]


def defined(text):
    return own_metrics([], [f"mine={text}"])[0]


def assert_twins(table, twin, columns=None, **tolerance):
    ours, theirs = (table.filter(metric=name).drop("metric") for name in ("mine", twin))
    assert ours.height
    columns = columns or ours.columns
    assert_frame_equal(ours[columns], theirs[columns], **tolerance)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("5*fp + 100*fn", 405),
        (" TP - -fp\n/ 4 ", 2.25),
        ("3 * tp^2 + tp**3", 20),
        ("sqrt(fn) + abs(fp - tn) + least(tp, fp) + greatest(tp, 1e1) + ln(exp(fn))", 24),
        ("tp / (fp - 1)", np.nan),
        ("1 / (tp / (fp - 1))", np.nan),
        ("tp * 9^9^9", np.nan),
    ],
)
def test_arithmetic(text, value):
    assert defined(text)(COUNTS).item() == pytest.approx(value, nan_ok=True)


factors = st.lists(st.integers(-3, 3), min_size=5, max_size=5)


@given(factors, factors, st.lists(st.integers(0, 9), min_size=4, max_size=4))
def test_what_is_deduced_of_a_ratio_holds(above, below, counts):
    linear = "({} * tp + fp * {} - {} * fn / 2 + {} * tn + {})".format
    metric = defined(f"{linear(*above)} / {linear(*below)}")
    before, after = metric.formula(Outcomes(*np.c_[counts, np.add(counts, [0, 1, 0, -1])] + 0.0))
    assert not before < metric.bounds[0] - 1e-9
    assert not before > metric.bounds[1] + 1e-9
    assert not (metric.is_monotone and counts[3] and after < before - 1e-9)


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": "card"}])
@pytest.mark.parametrize(("log", "models", "twin", "text"), TWINS)
def test_slices_intervals_comparisons_and_gates(log, models, twin, text, design):
    rules = [f"delta({name})<0.2" for name in ("mine", twin)]
    options = {"by": "g", "baseline": "a", "require": rules, **design, **models}
    result = run(log, **options, metric=twin, loss=f"mine={text}")
    assert_twins(result.metrics, twin, ["model", "value", "method", "status"])
    assert_twins(result.metrics, twin, ["lower", "upper"], rel_tol=0.03)
    assert_twins(result.comparison, twin, ["difference"])
    assert_twins(result.comparison, twin, ["p_value"], abs_tol=0.15)  # the twin's may be exact
    assert_twins(result.gates, twin, ["value", "verdict"])


@pytest.mark.parametrize(("log", "models", "twin", "text"), TWINS)
def test_folds(log, models, twin, text):
    options = {"label": "label", "fold": "fold", "baseline": "a", **models}
    result = fastevals.folds(log, **options, metric=twin, loss={"mine": text})
    for table in (result.folds, result.summary, result.comparison):
        assert_twins(table, twin)


@pytest.mark.parametrize(
    "text", ["2*tp / (2*tp + fp + fn)", "tp / fp", "-abs(fp - 17)", "tp - 2*fp"]
)
def test_thresholds_finds_the_best_of_all(text):
    options = {"label": "label", "score": "a", "resamples": 0, "maximize": "mine"}
    found = fastevals.thresholds(BINARY, **options, gain=f"mine={text}").thresholds
    alerts = BINARY["a"].to_numpy() >= BINARY["a"].to_numpy()[:, None]
    counts = [(said & (y == _LABEL)).sum(axis=1) for said in (alerts, ~alerts) for y in (1, 0)]
    assert found["value"].item() == pytest.approx(np.nanmax(defined(text)(Outcomes(*counts))))


@pytest.mark.parametrize(("log", "models", "twin", "text"), TWINS)
def test_monitor(log, models, twin, text):
    days = pl.date_range(date(2026, 1, 1), date(2026, 3, 1), eager=True).to_frame("day")
    log = log.join(days, how="cross").sample(6000, seed=0)
    is_broken = pl.col("day") > date(2026, 2, 20)
    log = log.with_columns(a=pl.when(is_broken).then(pl.col("a") / 2).otherwise("a"))
    options = {"time": "day", "as_of": "2026-03-01", "metric": twin, "loss": f"mine={text}"}
    result = run(log, "monitor", **models, **options)
    assert_twins(result.series, twin, ["model", "period", "value"])
    assert_twins(result.changes, twin, ["model", "since", "until"])


@pytest.mark.slow
def test_a_large_log_on_threads_and_on_dask():
    from distributed import Client, LocalCluster

    random = np.random.default_rng(0)
    log = pl.DataFrame({"label": (sales := random.gamma(3, 10, 50_000)), "a": random.gamma(sales)})
    options = {
        "prediction": "a",
        "task": "regression",
        "metric": ["rmse", "msle"],
        "by": "label:q2",
    }
    options["loss"] = f"mine={TWINS[1][-1]}"
    table = run(log, **options).metrics
    assert_twins(table, "rmse", ["value"])
    assert_twins(table, "rmse", ["lower", "upper"], rel_tol=0.003)
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **loopback) as cluster, Client(cluster) as client:
        assert_frame_equal(run(log, **options, scheduler=client).metrics, table)


def test_a_formula_of_counts_is_per_class():
    log = random_log("multiclass")
    result = run(log, class_scores="new_{class}", metric="fnr", loss="mine=fn/(fn+tp)")
    assert_twins(result.metrics, "fnr")


@pytest.mark.parametrize(
    ("text", "models", "says"),
    [
        ("avg(abs(prediction - label))", "ab", None),
        ('AVG(abs("b" - label))', "ab", "stands for each model"),
        ("sum(CASE WHEN g <> 'a) (' THEN abs(a - label) END) / sum(1)", "ab", "stands for each"),
        ("avg(abs(a - label) + 0 * b)", "aa", "the same for every model"),
    ],
)
def test_which_column_is_the_models(text, models, says):
    result = run(SALES, **FORECASTS, metric="mine", loss=f"mine={text}")
    expected = [(SALES[model] - SALES["label"]).abs().mean() for model in models]
    assert result.metrics["value"].to_list() == pytest.approx(expected)
    assert [says in note for note in result.metadata["notes"]] == [True] * bool(says)


def test_in_a_long_log_a_sum_reads_each_models_rows():
    long = SALES.with_row_index("id").unpivot(["a", "b"], index=["id", "label"])
    options = {"task": "regression", "metric": "mine", "baseline": "a"}
    options["loss"] = "mine=avg(abs(prediction - label))"
    found = run(long, prediction="value", model_column="variable", id="id", **options)
    assert_frame_equal(found.comparison, run(SALES, prediction=["a", "b"], **options).comparison)
    assert not found.metadata["notes"]


@pytest.mark.slow
def test_a_config_file_defines_it_and_a_stored_run_remembers_its_direction(tmp_path):
    (tmp_path / "run.toml").write_text('[loss]\ncost = "5*fp + 100*fn"\n')
    log = BINARY.with_columns(b=pl.col("label").cast(float))
    run(
        log, **SCORES, metric="cost", baseline="a", config=tmp_path / "run.toml", out=tmp_path / "o"
    )
    stored = fastevals.load(tmp_path / "o")
    assert "better" in next(
        line for line in str(stored).splitlines() if " -" in line and "cost" in line
    )
    stored.write(tmp_path / "again", report=True)
    assert "cost" in (tmp_path / "again" / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("tp + fp", "NAME=EXPR"),
        ("recall=tp", "metric of ours"),
        (["x=tp", "X=fp"], "twice"),
        ("x=", "cannot be read"),
        ("x=3", "is a constant"),
        ("x=__import__(1)", "no function '__import__'"),
        ("x=tp.real", "cannot use 'tp.real'"),
        ("x=tp # + fp", "cannot use '#'"),
        ("x=tp > fp", "cannot use"),
        ("x=sqrt(tp, fp)", "one value"),
        ("x=a * tp", "cannot use 'a'"),
        ("x=sum(a) / weight", "cannot use 'weight'"),
        ("x=sum(a) / tp", "mixes tp with sums"),
        ("x=sum(a", "does not close"),
        ("x=sum(avg(a))", "other rows"),
        ("x=sum(lable)", "Did you mean 'label'"),
        ("x=sum(1 / label)", "missing or infinite"),
        ("x=avg(CASE WHEN label = 1 THEN a END)", "missing or infinite"),
        ("x=" + "-" * 5000 + "tp", "limit"),
        ("x=" + "(" * 999 + "tp" + ")" * 999, "cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(text, says):
    with pytest.raises(InputError, match=says):
        run(BINARY, score="a", gain=text)
