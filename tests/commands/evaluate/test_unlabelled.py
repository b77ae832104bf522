"""`evaluate` on a log with no labels."""

import numpy as np
import polars as pl
import pytest

from fastevals import InputError
from tests.samples import random_log, row, run

LOG = random_log("binary").with_columns(
    ts=pl.Series(["2026-01-01", "2026-03-01"] * 100), label=pl.when(g="x").then("label")
)
LATE = {"score": "new", "time": "ts", "mature_after": "30d", "as_of": "2026-03-02"}


def test_every_row_counts_in_the_alert_rate_and_the_mean_score():
    result = run(LOG, label=None, weight="w", **LATE)
    score = LOG["new"].to_numpy()
    assert result.metrics["metric"].to_list() == ["alert_rate", "mean_score"]
    for found, values in zip(result.metrics.to_dicts(), (score >= 0.5, score), strict=True):
        assert found["value"] == pytest.approx(np.average(values, weights=LOG["w"]))
        assert found["lower"] < found["value"] < found["upper"]
        assert (found["rows"], found["positives"]) == (len(LOG), None)
    assert result.confusion.is_empty()


def test_with_a_label_they_count_the_unlabelled_and_immature_rows_too():
    found = row(run(LOG, metric="alert_rate", **LATE).metrics)
    assert (found["rows"], found["value"]) == (len(LOG), pytest.approx((LOG["new"] >= 0.5).mean()))


def test_predicted_classes_give_their_shares():
    metrics = run(pl.DataFrame({"said": list("aabc")}), label=None, prediction="said").metrics
    assert metrics.select("class_label", "value").rows() == [("a", 0.5), ("b", 0.25), ("c", 0.25)]


@pytest.mark.parametrize(
    "options", [{"metric": "recall"}, {"require": "recall>0.5"}, {"curves": True}]
)
def test_whatever_needs_labels_asks_for_them(options):
    with pytest.raises(InputError, match="--label"):
        run(LOG, label=None, score="new", **options)


@pytest.mark.parametrize(("odd", "words"), [(None, "no lowest"), (np.inf, "is infinite")])
def test_the_mean_score_needs_finite_scores(odd, words):
    log = pl.DataFrame({"label": [0, 1], "score": [0.5, odd]})
    with pytest.raises(InputError, match=words):
        run(log, score="score", metric="mean_score", missing_score="lowest")
