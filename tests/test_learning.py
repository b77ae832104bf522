import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.tree import DecisionTreeClassifier

from fastevals import folds
from fastevals.commands.split import split
from fastevals.errors import InputError, InputWarning
from fastevals.learning import Splitter, cross_predict
from fastevals.options.declared import Options

X, Y = make_classification(60, n_features=5, random_state=0)
GROUPS = np.arange(60) // 3
LOGISTIC = {"logistic": LogisticRegression()}


def listed(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


@pytest.mark.parametrize(
    ("splitter", "fits"),
    [
        (Splitter("kfold", k=3, repeats=2, stratify=True), 6),
        (Splitter("kx2", k=3), 6),
        (Splitter("holdout", repeats=2, fractions=(0.7, 0.3)), 2),
        (Splitter("bootstrap", repeats=4), 4),
        (Splitter("time", k=3), 3),
        (Splitter("loo"), 20),
    ],
)
def test_every_scheme_serves_as_cv_and_honours_groups(splitter, fits):
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1]}, cv=splitter).fit(X, Y, groups=GROUPS)
    by_hand = []
    for train, test in splitter.split(X, Y, GROUPS):
        assert not set(GROUPS[train]) & set(GROUPS[test])
        by_hand.append(RidgeClassifier().fit(X[train], Y[train]).score(X[test], Y[test]))
    assert search.n_splits_ == len(by_hand) == fits
    assert search.best_score_ == pytest.approx(np.mean(by_hand))


def test_groups_arrive_through_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            RidgeClassifier(), X, Y, cv=Splitter("loo"), params={"groups": GROUPS}
        )
    assert len(scores) == 20


@pytest.mark.parametrize(
    ("ours", "theirs", "groups"),
    [
        (Splitter("loo"), LeaveOneOut(), None),
        (Splitter("loo"), LeaveOneGroupOut(), GROUPS),
        (Splitter("time", k=4), TimeSeriesSplit(4), None),
    ],
)
def test_schemes_without_chance_equal_scikit_learns(ours, theirs, groups):
    assert listed(ours.split(X, Y, groups)) == listed(theirs.split(X, Y, groups))


def test_the_folds_are_those_of_the_split_command():
    options = Options(label="y", cluster="g", stratify=True, k=4, repeats=2, seed=7)
    table = split(pl.DataFrame({"y": Y, "g": GROUPS}), options, None).tables["splits"]
    expected = table.group_by("repeat", "fold").agg("row").sort("repeat", "fold")["row"]
    splitter = Splitter(k=4, repeats=2, stratify=True, seed=7)
    assert [test for _, test in listed(splitter.split(X, Y, GROUPS))] == expected.to_list()


@pytest.mark.parametrize("form", [list, pl.Series, pd.to_datetime, lambda d: np.array(d, "M8[s]")])
def test_dates_as_groups_give_the_order_in_time(form):
    days = np.random.default_rng(0).permutation(GROUPS)
    dates = form([date(2026, 1, 1) + timedelta(int(day)) for day in days])
    for train, test in Splitter("time", k=3).split(X, groups=dates):
        assert days[train].max() + 1 == days[test].min()
        assert len(test) == 15


def test_a_bootstrap_trains_on_repeated_rows_and_tests_the_rest():
    for train, test in Splitter("bootstrap", repeats=3).split(X):
        assert len(train) == 60
        assert set(test) == set(range(60)) - set(train)


def test_validation_rows_are_in_neither_set():
    [(train, test)] = Splitter("holdout", fractions=[0.6, 0.3, 0.1]).split(X)
    assert (len(train), len(test)) == (36, 6)


def test_a_rare_class_is_warned_about():
    with pytest.warns(InputWarning, match=r"'rare' \(2 rows\)"):
        next(Splitter(stratify=True).split(X, ["rare"] * 2 + ["common"] * 58))


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, pl.DataFrame, sparse.coo_matrix, list])
def test_the_log_equals_cross_val_predict(form):
    splitter = Splitter(k=3, stratify=True)
    log = cross_predict(LOGISTIC | {"ridge": RidgeClassifier()}, form(X), Y, splitter).sort("row")
    chances = cross_val_predict(LogisticRegression(), X, Y, cv=splitter, method="predict_proba")
    assert log.columns == ["row", "repeat", "fold", "role", "label", "logistic", "ridge"]
    assert_array_equal(log["label"], Y)
    assert_allclose(log["logistic"], chances[:, 1])
    assert_array_equal(log["ridge"], cross_val_predict(RidgeClassifier(), X, Y, cv=splitter))
    assert not hasattr(LOGISTIC["logistic"], "coef_")


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (Y == 1, None),
        (2.0 * Y - 1, None),
        (np.where(Y, "Yes", "no"), None),  # the positive class sorts first
        (pd.Series(np.where(Y, "fraud", "genuine"), index=np.arange(60)[::-1]), "fraud"),
        (pd.Series(np.where(Y, "fraud", "genuine"), dtype="category"), "fraud"),
        (1 - Y, 0),
    ],
)
def test_the_score_is_the_positive_classes_probability(labels, positive):
    expected = cross_predict(LOGISTIC, X, Y, Splitter(k=2))
    log = cross_predict(LOGISTIC, X, labels, Splitter(k=2), positive=positive)
    assert_allclose(log["logistic"], expected["logistic"], atol=1e-6)


def test_a_fit_that_saw_no_positive_gives_it_no_chance():
    labels = np.arange(60) == 59
    log = cross_predict({"tree": DecisionTreeClassifier()}, X, labels, Splitter("time", k=2))
    assert log["tree"].to_list() == [0.0] * 40


@pytest.mark.parametrize(
    ("model", "labels"),
    [(LinearRegression(), X[:, 0] ** 2), (LogisticRegression(), np.array(list("abc") * 20))],
)
def test_other_tasks_log_the_prediction(model, labels):
    log = cross_predict({"model": model}, X, labels, Splitter()).sort("row")
    assert_array_equal(log["model"], cross_val_predict(model, X, labels, cv=Splitter()))


def test_a_bootstrap_log_has_one_apparent_block():
    log = cross_predict(LOGISTIC, X, Y, Splitter("bootstrap", repeats=3))
    blocks = log.select("repeat", "fold", "role").unique(maintain_order=True).rows()
    assert blocks == [*((repeat, None, "test") for repeat in range(3)), (-1, None, "apparent")]
    expected = LogisticRegression().fit(X, Y).predict_proba(X)[:, 1]
    assert_allclose(log.filter(role="apparent")["logistic"], expected)


@pytest.mark.filterwarnings("ignore::fastevals.InputWarning")
@pytest.mark.parametrize(
    "splitter",
    [
        Splitter("kx2", k=2),
        Splitter("holdout", repeats=3),
        Splitter("bootstrap", repeats=3),
        Splitter("time", k=3),
        Splitter("loo"),
    ],
)
def test_folds_reads_the_log_of_every_scheme(splitter):
    log = cross_predict(LOGISTIC, X, Y, splitter)
    design = {"repeat": "repeat", "fold": "fold", "role": "role", "id": "row"}
    summary = folds(log, label="label", score="logistic", metric="accuracy", **design).summary
    expected = cross_val_score(LogisticRegression(), X, Y, cv=splitter).mean()
    assert summary.filter(estimator="mean")["value"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: Splitter("kfolds"), "must be one of"),
        (lambda: Splitter("loo", k=3), "does not fit"),
        (lambda: Splitter("loo").get_n_splits(), "Pass X"),
        (lambda: next(Splitter(stratify=True).split(X)), "Pass y"),
        (lambda: next(Splitter().split(X, Y, GROUPS[1:])), "each of 60 rows"),
        (lambda: next(Splitter().split(X, Y, [np.nan, *GROUPS[1:]])), "missing in 1 row"),
        (lambda: cross_predict(LOGISTIC, X, Y + 1, Splitter()), "positive="),
        (lambda: cross_predict(LOGISTIC, X, Y, Splitter(), positive=2), "no class '2'"),
        (lambda: cross_predict({"label": RidgeClassifier()}, X, Y, Splitter()), "Rename"),
        (lambda: cross_predict(RidgeClassifier(), X, Y, Splitter()), "by name"),
        (lambda: cross_predict(LOGISTIC, X, Y, 5), "fastevals.Splitter"),
    ],
)
def test_refusals(call, says):
    with pytest.raises(InputError, match=says):
        call()


def test_splitting_needs_no_scikit_learn():
    program = """
import sys; sys.modules["sklearn"] = None
from fastevals.learning import Splitter, cross_predict
print(len(list(Splitter().split(range(10)))))
cross_predict({"model": object()}, [[0]], [0], Splitter())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "5\n"
    assert "pip install scikit-learn" in done.stderr
