from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.metrics import f1_score, r2_score

from fastevals import InputError
from tests.reference import regression
from tests.samples import counts, random_log, row, run


@pytest.mark.parametrize(
    ("cells", "metric", "status"),
    [
        ((0, 3, 0, 5), "precision", "no_alerts"),
        ((0, 3, 0, 5), "mcc", "empty_margin"),
        ((0, 0, 2, 5), "recall", "no_positives"),
        ((0, 0, 2, 5), "balanced_accuracy", "one_class"),
        ((0, 0, 2, 5), "harmonic_accuracy", "one_class"),
        ((0, 0, 0, 5), "f1", "no_positives_or_alerts"),
        ((2, 1, 0, 0), "fpr", "no_negatives"),
        ((2, 0, 1, 0), "npv", "only_alerts"),
    ],
)
def test_what_is_undefined_is_null_with_a_reason(cells, metric, status):
    found = row(run(counts(*cells), prediction="said", count="n", metric=metric).metrics)
    assert (found["value"], found["lower"], found["method"]) == (None, None, None)
    assert found["status"] == status


def test_a_slice_of_no_weight_says_so():
    log = random_log("binary").with_columns(w=pl.col("g") == "x")
    table = run(log, score="new", weight="w", by="g").metrics
    assert table.filter(by_g="y")["status"].unique().to_list() == ["no_weight"]


def test_mcc_does_not_overflow():
    cells = np.array([3, 1, 0.5, 5.5])
    small, large = (
        row(run(counts(*cells * scale), prediction="said", count="n", metric="mcc").metrics)
        for scale in (2, 1e12)
    )
    assert large["value"] == pytest.approx(small["value"], rel=1e-14)
    assert large["rows"] == 10**13


def test_an_average_says_that_it_left_a_class_out():
    log = {"label": ["cat", "cat", "dog"], "said": ["cat", "fox", "dog"]}
    table = run(log, prediction="said", metric=["recall_macro", "f1_macro"], resamples=0).metrics
    assert table.select("value", "status").rows() == [
        (0.75, "classes_left_out"),
        (pytest.approx(5 / 9), "ok"),
    ]


def test_a_thousand_classes():
    random = np.random.default_rng(0)
    label = np.arange(20_000) % 1000
    said = np.where(random.random(20_000) < 0.7, label, random.integers(0, 1000, 20_000))
    result = run(
        {"label": label, "said": said}, prediction="said", task="multiclass", resamples=100
    )
    found = row(result.metrics, metric="f1_macro")
    assert found["value"] == pytest.approx(f1_score(label, said, average="macro"))
    assert found["lower"] < found["value"] < found["upper"]
    assert result.confusion.height == len(set(zip(label, said, strict=True)))


def test_a_large_regression_equals_its_reference():
    log = random_log("regression", 20_000, decimals=6)
    table = run(log, prediction="new", task="regression", weight="w", resamples=200).metrics
    expected = regression(log, "new", log["w"].to_numpy())
    assert table["value"].to_list() == pytest.approx([expected[name] for name in table["metric"]])
    assert table["value"].is_between(table["lower"], table["upper"], closed="none").all()


def test_r2_keeps_its_digits_far_from_zero():
    log = random_log("regression")
    far = log.with_columns(pl.col("label", "new") + 1e9)
    found = row(run(far, prediction="new", task="regression").metrics, metric="r2")
    near = row(run(log, prediction="new", task="regression").metrics, metric="r2")
    assert found["value"] == pytest.approx(r2_score(far["label"], far["new"]), rel=1e-12)
    assert found["lower"] == pytest.approx(near["lower"], rel=1e-6)


@pytest.mark.parametrize(
    ("label", "metric", "status"),
    [
        ([0.1] * 3, "r2", "constant_label"),
        ([1e9 + 0.1] * 3, "r2", "constant_label"),
        ([0, 1, 2], "mape", "zero_label"),
    ],
)
def test_undefined_regression_metrics(label, metric, status):
    log = {"label": label, "said": [0.2, 0.1, 0.0]}
    found = row(run(log, prediction="said", task="regression", metric=metric).metrics)
    assert (found["value"], found["status"]) == (None, status)


def test_tables_hold_the_name_and_the_parameter_as_typed():
    table = run(
        random_log("binary"), score="new", metric=["TPR", "recall", "auc", "fbeta@beta=0.50"]
    ).metrics
    assert table["metric"].to_list() == ["recall", "roc_auc", "fbeta@beta=0.50"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "precison"}, "Did you mean 'precision'"),
        ({"metric": "fbeta"}, "needs a parameter.*fbeta@beta=X"),
        ({"metric": "recall@fpx=0.1"}, "no parameter 'fpx'"),
        ({"metric": "recall@fpr=2"}, "fpr must be from 0 to 1"),
        ({"metric": "profit"}, "needs --profit"),
        ({"metric": "amount_recall"}, "needs --amount"),
        ({"metric": "mae"}, "--task regression"),
        ({"metric": "f1_macro"}, "multiclass task, and this one is binary"),
        ({"metric": "roc_auc", "score": [], "prediction": "label"}, "needs scores.*--score"),
        (
            {"metric": "log_loss", "score": "amount"},
            r"outside \[0, 1\].*log_loss needs probabilities",
        ),
    ],
)
def test_a_metric_that_cannot_be_given_says_what_is_needed(options, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), **{"score": "new", **options})


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_probabilities_end_exactly_at_0_and_1(dtype):
    def brier(score):
        log = {"label": [1, 0, 1], "s": np.array([1, 0, score], dtype)}
        return row(run(log, score="s", metric="brier", resamples=0).metrics)["value"]

    assert (brier(1), brier(-0.0)) == (0, 1 / 3)
    for beyond in (np.nextafter(dtype(1), dtype(2)), np.nextafter(dtype(0), dtype(-1)), np.inf):
        with pytest.raises(InputError, match=r"outside \[0, 1\]"):
            brier(beyond)


@pytest.mark.parametrize("power", [-1.5, 0, 1, 1.5, 2, 3])
@pytest.mark.parametrize(("label", "said"), [(2, 3), (0, 3), (-0.5, 3), (2, 0), (2, -1), (-1, 1)])
def test_a_loss_is_undefined_where_scikit_learn_refuses_the_row(power, label, said):
    log = {"label": [1.0, 4.0, label], "p": [1.5, 2.5, said]}
    references = {
        "msle": sk.mean_squared_log_error,
        f"tweedie_deviance@power={power}": partial(sk.mean_tweedie_deviance, power=power),
    }
    table = run(log, prediction="p", task="regression", metric=list(references)).metrics
    for found, reference in zip(table.to_dicts(), references.values(), strict=True):
        try:
            assert found["value"] == pytest.approx(reference(*log.values()))
        except ValueError:
            assert found["value"] is None
            assert found["status"].startswith("outside_domain")


@pytest.mark.parametrize(
    ("metric", "expected"), [("precision_macro", 0.3), ("precision_weighted", 0.81)]
)
def test_a_class_that_is_never_predicted_has_precision_0_in_an_average(metric, expected):
    log = {"label": ["a"] * 18 + ["b", "c"], "p": ["a"] * 20}
    table = run(log, prediction="p", metric=metric, classes="a,b,c,absent").metrics
    assert table["value"].item() == pytest.approx(expected)
