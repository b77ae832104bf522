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
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    LeavePOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fastevals import Splitter, cross_predict, folds
from fastevals.commands import COMMANDS
from fastevals.commands.split.run import run as split
from fastevals.errors import InputError, InputWarning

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
        (Splitter("time", k=4, gap=5), TimeSeriesSplit(4, gap=5), None),
    ],
)
def test_schemes_without_chance_equal_scikit_learns(ours, theirs, groups):
    assert listed(ours.split(X, Y, groups)) == listed(theirs.split(X, Y, groups))


def test_the_folds_are_those_of_the_split_command():
    options = COMMANDS["split"].own_options(
        label="y", cluster="g", stratify=True, k=4, repeats=2, seed=7
    )
    table = split(pl.DataFrame({"y": Y, "g": GROUPS}), options, None).tables["splits"]
    expected = table.group_by("repeat", "fold").agg("row").sort("repeat", "fold")["row"]
    splitter = Splitter(k=4, repeats=2, stratify=True, seed=7)
    assert [test for _, test in listed(splitter.split(X, Y, GROUPS))] == expected.to_list()


def written(form):
    return lambda dates: [day.strftime(form) for day in dates]


def periods(dates, unit="M"):
    return pd.to_datetime(dates).to_period(unit)


@pytest.mark.parametrize(
    "form",
    [
        list,
        pl.Series,
        pd.to_datetime,
        lambda dates: np.array(dates, "M8[s]"),
        *map(written, ["%Y-%m-%d", "%Y-%m-%dT09:00Z", "%m/%d/%Y", "%d %b %Y", "%Y%m%d", "%Y-%m"]),
        lambda dates: np.array(written("%Y%m%d")(dates), int),
        lambda dates: pd.Series(written("%d.%m.%Y")(dates), dtype="category"),
        lambda dates: pl.Series(written("%Y-%m-%d")(dates), dtype=pl.Categorical),
        periods,
        lambda dates: list(periods(dates)),
        lambda dates: pd.Series(periods(dates, "Q")),
        lambda dates: pd.Series(periods(dates), dtype="category"),
        lambda dates: periods(dates, "Q").astype(str),
        lambda dates: periods(dates, "W").astype(str),
    ],
)
@pytest.mark.parametrize("steps", [GROUPS[::-1], np.random.default_rng(0).permutation(GROUPS)])
def test_dates_as_groups_give_the_order_in_time(form, steps):
    dates = form([date(2020 + step // 4, 1 + 3 * (step % 4), 20) for step in steps])
    for train, test in Splitter("time", k=3).split(X, groups=dates):
        assert steps[train].max() + 1 == steps[test].min()
        assert len(test) == 15


@pytest.mark.parametrize("ids", [2_000_000_000 - GROUPS, [f"user {19 - g}" for g in GROUPS]])
def test_other_groups_must_be_in_the_order_of_the_rows(ids):
    with pytest.raises(InputError, match="holds no dates"):
        next(Splitter("time", k=3).split(X, groups=ids))
    splits = listed(Splitter("time", k=3).split(X, groups=pd.factorize(np.array(ids))[0]))
    assert splits == listed(TimeSeriesSplit(3).split(X))


@pytest.mark.parametrize(
    ("gap", "days"), [("3d", 3), ("72h", 3), (timedelta(3), 3), (pd.Timedelta("50h"), 2), (0, 0)]
)
def test_a_gap_leaves_out_the_last_days_before_each_fold(gap, days):
    dates = [date(2026, 1, 1) + timedelta(int(day)) for day in GROUPS]
    for train, test in Splitter("time", k=3, gap=gap).split(X, groups=dates):
        assert_array_equal(train, np.flatnonzero(GROUPS[test].min() - days > GROUPS))


def test_a_gap_takes_whole_groups():
    train, test = next(Splitter("time", k=3, gap=4).split(X, groups=GROUPS))
    assert (train.max(), test.min()) == (8, 15)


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
    assert log.columns == [
        "row",
        "repeat",
        "fold",
        "role",
        "label",
        "logistic",
        "ridge",
        "ridge_decision",
    ]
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


@pytest.mark.parametrize(
    ("labels", "positive"), [(Y, None), (1 - Y, 0), (np.where(Y, "fraud", "genuine"), "fraud")]
)
def test_a_model_without_probabilities_also_logs_its_margin(labels, positive):
    models = {"svm": LinearSVC(), **LOGISTIC}
    log = cross_predict(models, X, labels, Splitter(k=3), positive=positive).sort("row")
    assert log.columns[5:] == ["svm", "logistic", "svm_decision"]
    margins = cross_val_predict(LinearSVC(), X, Y, cv=Splitter(k=3), method="decision_function")
    assert_allclose(log["svm_decision"], margins, atol=1e-6)
    assert_array_equal(log["svm"], cross_val_predict(LinearSVC(), X, labels, cv=Splitter(k=3)))


def test_a_margin_needs_a_positive_class_and_takes_no_models_name():
    with pytest.warns(InputWarning, match="positive="):
        log = cross_predict({"svm": LinearSVC()}, X, np.where(Y, "a", "b"), Splitter(k=2))
    assert log.columns[5:] == ["svm"]
    log = cross_predict({"a": LinearSVC(), "a_decision": LogisticRegression()}, X, Y, Splitter(k=2))
    assert log.columns[5:] == ["a", "a_decision", "a_decision_"]


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, list])
def test_a_precomputed_kernel_is_cut_both_ways(form):
    log = cross_predict({"svm": SVC(kernel="precomputed")}, form(X @ X.T), Y, Splitter(k=3))
    expected = cross_predict({"svm": SVC(kernel="linear")}, X, Y, Splitter(k=3))
    assert_allclose(log["svm_decision"], expected["svm_decision"], atol=1e-6)


@pytest.mark.parametrize("routing", [True, False])
@pytest.mark.parametrize("wrap", [lambda s: s, lambda s: make_pipeline(StandardScaler(), s)])
@pytest.mark.parametrize("learner", [RidgeClassifier(), AdaBoostClassifier(n_estimators=1)])
def test_an_inner_search_gets_the_groups_of_its_training_rows(routing, wrap, learner):
    seen = []

    class Recording(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(list(groups))
            return super().split(X, y, groups)

    search = wrap(GridSearchCV(learner, {"random_state": [1]}, cv=Recording(2)))
    models = {"search": search, "plain": AdaBoostClassifier(n_estimators=1), **LOGISTIC}
    groups = pd.Series(GROUPS, index=np.arange(60)[::-1])
    with sklearn.config_context(enable_metadata_routing=routing):
        cross_predict(models, X, Y, Splitter(k=2), groups)
    assert seen == [list(GROUPS[train]) for train, _ in Splitter(k=2).split(X, Y, GROUPS)]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("splitter", "rows", "design"),
    [
        (KFold(3), 60, [(0, 0), (0, 1), (0, 2)]),
        (GroupKFold(2), 60, [(0, 0), (0, 1)]),
        (TimeSeriesSplit(2, gap=3), 60, [(0, 0), (0, 1)]),
        (PredefinedSplit(np.arange(60) % 3 - 1), 60, [(0, 0), (0, 1)]),
        (
            RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
            60,
            [(0, 0), (0, 1), (1, 0), (1, 1)],
        ),
        (ShuffleSplit(2, test_size=2, random_state=0), 60, [(0, None), (1, None)]),
        (LeavePOut(2), 4, [(repeat, None) for repeat in range(6)]),
        ([(GROUPS < 10, GROUPS >= 10)], 60, [(0, None)]),
    ],
)
def test_any_splitter_gives_its_repeats_and_folds(splitter, rows, design):
    features, targets, groups = X[:rows], X[:rows, 0] ** 2, GROUPS[:rows]
    log = cross_predict({"line": LinearRegression()}, features, targets, splitter, groups)
    errors = log.group_by("repeat", "fold", maintain_order=True).agg(
        error=(pl.col("line") - pl.col("label")).abs().mean()
    )
    assert errors.drop("error").rows() == design
    expected = cross_val_score(
        LinearRegression(),
        features,
        targets,
        groups=groups,
        cv=splitter,
        scoring="neg_mean_absolute_error",
    )
    assert_allclose(errors["error"], -expected)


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
        (lambda: cross_predict(LOGISTIC, X, Y, iter([])), "no split"),
        (lambda: cross_predict({"svm": SVC(kernel="precomputed")}, X, Y, KFold()), "square"),
        (lambda: next(Splitter("time").split(X, groups=["01/02/2026"] * 60)), "month first"),
        (lambda: next(Splitter("time").split(X, groups=["2026-01-02", "soon"] * 30)), "'soon'"),
        (lambda: next(Splitter("time", gap="3d").split(X)), "no dates"),
        (lambda: Splitter("time", gap=-1), "must be an age"),
    ],
)
def test_refusals(call, says):
    with pytest.raises(InputError, match=says):
        call()


def test_splitting_needs_no_scikit_learn():
    program = """
import sys; sys.modules["sklearn"] = None
from fastevals import Splitter, cross_predict
print(len(list(Splitter().split(range(10)))))
cross_predict({"model": object()}, [[0]], [0], Splitter())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "5\n"
    assert "pip install scikit-learn" in done.stderr


def test_a_splitter_that_groups_cannot_reach_is_refused():
    stack = StackingClassifier([("ridge", RidgeClassifier())], cv=Splitter(k=2))
    with pytest.raises(InputError, match="cannot pass groups"):
        cross_predict({"stack": stack}, X, Y, Splitter(k=2), GROUPS)


@pytest.mark.parametrize(
    "model",
    [
        TunedThresholdClassifierCV(LogisticRegression(), scoring="recall", cv=2),
        make_pipeline(StandardScaler(), FixedThresholdClassifier(SVC(), threshold=0.9)),
        make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.99)),
    ],
)
def test_a_models_own_threshold_keeps_its_decisions(model):
    log = cross_predict({"a": model}, X, Y, KFold(2))
    decisions = log["a_prediction" if hasattr(model, "predict_proba") else "a"]
    assert_array_equal(decisions, cross_val_predict(model, X, Y, cv=KFold(2)))


def test_the_fitted_model_says_whether_it_has_probabilities():
    stack = StackingClassifier([("ridge", RidgeClassifier())], cv=2)
    pipeline = make_pipeline(LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression": [RidgeClassifier()]}, cv=2)
    log = cross_predict({"gains": stack, "loses": search}, X, Y, KFold(2))
    assert_allclose(log["gains"][:30], stack.fit(X[30:], Y[30:]).predict_proba(X[:30])[:, 1])
    assert_array_equal(log["loses"], cross_val_predict(search, X, Y, cv=KFold(2)))


@pytest.mark.filterwarnings("ignore")
def test_several_classes_have_a_probability_each_even_if_a_fit_lacks_one():
    labels = np.array([*"bcd" * 19, *"aaa"])
    log = cross_predict(LOGISTIC, X, labels, KFold(2))
    expected = cross_val_predict(
        LogisticRegression(), X, labels, cv=KFold(2), method="predict_proba"
    )
    assert_allclose(log.select(f"logistic_p_{name}" for name in "abcd"), expected)
    roles = {"label": "label", "class_scores": "logistic_p_{class}", "fold": "fold"}
    found = folds(log, **roles, metric="accuracy").summary["value"][0]
    assert found == pytest.approx((log["logistic"] == log["label"]).mean())


def test_the_logs_of_data_sets_of_different_types_stack():
    models = {"ridge": RidgeClassifier(), **LOGISTIC}
    narrow = cross_predict(models, X.astype(np.float32), Y.astype(np.int8), KFold(2))
    assert pl.concat([narrow, cross_predict(models, X, Y, Splitter("holdout"))]).height == 72
