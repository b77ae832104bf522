"""Input that could be read in two ways gives the right numbers, or is refused."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as reference

import fastevals
from fastevals import InputError
from fastevals.read.classes import spelling


def value(result, metric, **where):
    return result.metrics.filter(slicing="overall", metric=metric, **where)["value"].item()


@pytest.mark.parametrize("number", [1e-20, 2.5e-07, -1e-05])
def test_a_tiny_number_has_one_spelling(number):
    assert spelling(number) == spelling(f"{number:.6e}") == repr(number)


@pytest.mark.parametrize("by", ["amount:q2", "shop,amount:q2"])
def test_stored_thresholds_keep_their_bin_edges(by, tmp_path):
    def log(small, large):
        rows = [(1, 0.3, 1.5), (0, 0.1, 1.5)] * small + [(1, 0.9, 100.25), (0, 0.7, 100.25)] * large
        frame = pl.DataFrame(rows, schema=["label", "score", "amount"], orient="row")
        return frame.with_columns(shop=pl.lit("a"))

    columns = {"label": "label", "score": "score"}
    fastevals.thresholds(log(20, 20), maximize="f1", by=by, out=tmp_path / "tuned", **columns)
    later = log(5, 35).with_columns(pl.col("amount") + np.arange(80) / 100)
    result = fastevals.evaluate(later, thresholds_from=tmp_path / "tuned", **columns)
    assert value(result, "accuracy") == 1


LOGITS = {"y": [1, 1, 0, 1, 0, 0, 0, 1], "s": [1.7, 0.2, 0.4, 0.1, -2.0, -0.3, -0.1, 3.0]}
LOGITS |= {"p": [0.9, 0.6, 0.7, 0.2, 0.1, 0.3, 0.4, 0.8], "fold": [1, 2] * 4, "day": "2026-03-01"}
LOGITS = pl.DataFrame(LOGITS)


def test_logits_get_the_ranking_metrics_and_nulls():
    result = fastevals.evaluate(
        LOGITS, label="y", score=["s", "p"], baseline="p", by="fold", draws=True, resamples=50
    )
    expected = reference.roc_auc_score(LOGITS["y"], LOGITS["s"])
    assert value(result, "roc_auc", model="s") == pytest.approx(expected)
    assert value(result, "recall", model="p") == 0.75
    for table in (result.metrics, result.comparison):
        rows = table.filter(model="s", metric="recall")
        assert rows["status"].to_list() == ["no_threshold"] * 3
        assert rows["lower"].is_null().all()
    assert value(result, "recall", model="s") is None
    assert set(result.confusion["model"]) == set(result.metadata["thresholds"]) == {"p"}
    assert set(result.draws.filter(model="s")["metric"]) == {"roc_auc", "average_precision"}


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("evaluate", {"metric": "f1"}),
        ("evaluate", {"require": "recall>=0.1"}),
        ("evaluate", {"fail_if": "recall<0.1"}),
        ("evaluate", {"gain": "hits=tp/(tp+fn)"}),
        ("evaluate", {"by": "fold", "against": "rest"}),
        ("folds", {"fold": "fold"}),
        ("monitor", {"time": "day"}),
        ("discover", {"search": "fold"}),
    ],
)
def test_logits_are_refused_where_a_threshold_is_needed(command, options):
    with pytest.raises(InputError, match=r"'s' is outside \[0, 1\] in 5 rows.*--threshold"):
        getattr(fastevals, command)(LOGITS, label="y", score="s", **options)


def test_the_summary_of_logits_ranks_slices_by_a_metric_that_has_values():
    days = pl.DataFrame({"day": [f"2026-03-0{n}" for n in range(1, 8)]})
    log = LOGITS.drop("day").join(days, how="cross")
    result = fastevals.evaluate(log, label="y", score="s", by="fold", time="day", resamples=50)
    assert "worst average_precision first" in str(result)


def test_logits_serve_where_no_default_threshold_is_needed():
    def run(**options):
        return fastevals.evaluate(LOGITS, label="y", score="s", **options)

    assert value(run(threshold=0), "precision") == value(run(budget="63%"), "precision") == 0.8
    assert run(metric="roc_auc").confusion.is_empty()
    assert value(run(metric="mean_s", gain="mean_s=avg(s)"), "mean_s") == pytest.approx(3 / 8)


def test_rounding_and_infinite_scores_keep_the_default_threshold():
    log = {"y": [1, 0, 1, 0], "s": [1.0000001, -1e-7, np.inf, -np.inf]}
    assert value(fastevals.evaluate(log, label="y", score="s"), "accuracy") == 1


CONFIDENT = {"y": [1, 0, 1, 0, 1], "s": [0.9, 0.8, 0.6, 0.55, 0.7]}


@pytest.mark.parametrize("options", [{}, {"metric": "roc_auc"}, {"budget": "50%"}])
@pytest.mark.parametrize(
    "beside", [{"y_pred": [1, 0, 0, 1, 1]}, {"label": ["LABEL_1", "LABEL_0"] * 2 + ["LABEL_1"]}]
)
def test_a_confidence_is_refused_as_a_score(beside, options):
    with pytest.raises(InputError, match=f"'{next(iter(beside))}' predicts both classes"):
        fastevals.evaluate(CONFIDENT | beside, label="y", score="s", **options)


@pytest.mark.parametrize(
    ("beside", "options"),
    [
        ({"is_mobile": [1, 0, 0, 1, 1]}, {}),
        ({"pred": [1] * 5}, {}),
        ({"pred": [1, 0, 0, 1, 1]}, {"threshold": 0.5}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*every row is an alert")
def test_a_queue_of_alerts_is_no_confidence(beside, options):
    result = fastevals.evaluate(CONFIDENT | beside, label="y", score="s", **options)
    assert value(result, "precision") == 0.6


def test_a_filtered_row_shows_that_a_column_is_a_score():
    log = {"y": [1, 0, 0], "s": [0.9, 0.8, 0.1], "pred": [1, 1, 0]}
    result = fastevals.evaluate(log, label="y", score="s", where="s >= 0.5")
    assert value(result, "precision") == 0.5


def test_class_logits_predict_but_do_not_rank():
    log = {"y": [1, 1, 0], "z_0": [-3.0, 0.0, 3.0], "z_1": [-1.0, 1.0, 2.0]}
    options = {"label": "y", "class_scores": "z_{class}"}
    assert value(fastevals.evaluate(log, metric="accuracy", **options), "accuracy") == 1
    with pytest.raises(InputError, match="softmax"):
        fastevals.evaluate(log, **options)


COUNTS = {"y": list(range(30)), "said": [n + n % 3 for n in range(30)]}


@pytest.mark.parametrize("options", [{"metric": "mae"}, {"require": "mae<5"}])
def test_a_metric_of_a_regression_tells_the_task(options):
    assert value(fastevals.evaluate(COUNTS, label="y", prediction="said", **options), "mae") == 1


@pytest.mark.parametrize("text", ["y,said\n1.5,1\n4,3\n", "y;said\n1,5;1\n4;3\n"])
def test_fractions_in_the_label_tell_the_task(text, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    result = fastevals.evaluate(tmp_path / "log.csv", label="y", prediction="said")
    assert value(result, "mae") == 0.75


def test_a_filtered_fraction_does_not_tell_the_task():
    log = {"y": [1, 0, 0.5], "said": [1, 1, 0]}
    result = fastevals.evaluate(log, label="y", prediction="said", where="y != 0.5")
    assert value(result, "accuracy") == 0.5


UNKNOWN = {"y": [1, 0, -1, 1], "said": [1, 0, 0, 0]}
CASES = {"y": ["Cat", "cat", "dog", "dog"], "said": ["cat", "cat", "dog", "cat"]}


@pytest.mark.parametrize(
    ("log", "words", "ways_out"),
    [
        (COUNTS, "counts or classes", [{"metric": "accuracy"}, {"classes": list(range(32))}]),
        (UNKNOWN, "holds -1 in 1 row", [{"metric": ["accuracy", "f1_macro"]}]),
        (CASES, "'Cat', 'cat' differ only in case", [{"classes": "Cat,cat,dog"}]),
    ],
)
def test_ambiguous_labels_are_refused_until_they_are_settled(log, words, ways_out):
    with pytest.raises(InputError, match=words):
        fastevals.evaluate(log, label="y", prediction="said")
    for options in [{"task": "multiclass"}, *ways_out]:
        result = fastevals.evaluate(log, label="y", prediction="said", **options)
        assert value(result, "accuracy") == pytest.approx(reference.accuracy_score(*log.values()))


@pytest.mark.parametrize(
    ("options", "accuracy"), [({"where": "y != -1"}, 2 / 3), ({"negative": [0, -1]}, 3 / 4)]
)
def test_minus_one_may_be_unknown_or_negative(options, accuracy):
    result = fastevals.evaluate(UNKNOWN, label="y", prediction="said", **options)
    assert value(result, "accuracy") == pytest.approx(accuracy)
