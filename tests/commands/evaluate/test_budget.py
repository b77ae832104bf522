"""--budget and --thresholds-from: thresholds that are not typed in."""

import math
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastevals
from fastevals import InputError, InputWarning
from tests.samples import assert_same_tables, random_log, row, run

SCORES = st.floats(allow_nan=False, max_value=1e308) | st.sampled_from(
    [0.5, 0.5 + 2**-53, 0.5 + 2**-30, 0.5 + 2**-12, 0.0, -0.0, -0.5, -0.5 - 2**-53, -math.inf]
)


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(SCORES, st.integers(0, 9), st.integers(1, 3)), min_size=2, max_size=25),
    percent=st.integers(1, 100),
)
def test_a_budget_gives_the_lowest_threshold_that_it_pays_for(rows, percent):
    limit = Fraction(percent, 100) * sum(w * n for _, w, n in rows)
    paid = [t for t, _, _ in rows if sum(w * n for s, w, n in rows if s >= t) <= limit]
    log = pl.DataFrame(rows, ["s", "w", "n"], orient="row")
    log = log.with_columns(w=pl.col("w") / 10, label=pl.int_range(pl.len()) % 2)
    options = {"weight": "w", "count": "n", "metric": "recall", "resamples": 0}
    found = run(log, score="s", budget=f"{percent}%", **options).metadata["thresholds"]
    assert found == {"s": min(set(paid) - {-math.inf}, default=math.inf)}


def test_everything_follows_at_the_budgets_thresholds(tmp_path):
    log = random_log("binary", 600, decimals=3)
    for number, part in enumerate(log.iter_slices(250)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    options = {"score": ["new", "old"], "baseline": "old", "by": "g", "resamples": 50}
    budgeted = run(tmp_path, budget=0.1, **options)
    assert len(set(thresholds := budgeted.metadata["thresholds"].values())) == 2
    assert_same_tables(budgeted, run(log, threshold=budgeted.metadata["thresholds"], **options))
    assert all(repr(threshold) in str(budgeted) for threshold in thresholds)


def test_a_budget_that_ties_leave_unspent_is_reported():
    log = {"label": ["bad", "bad", "ok", "ok"], "s": [0.9, 0.6, 0.6, 0.1]}
    with pytest.warns(InputWarning, match="only 25% of the log"):
        result = fastevals.evaluate(log, label="label", positive="bad", score="s", budget=0.5)
    assert re.search(r"s +0.9 +1 +25%", str(result))
    assert re.search(r"s +0.6\n", str(run(log, label=None, score="s", budget=0.75)))


def test_a_folder_of_the_first_release_can_be_applied():
    folder = Path(__file__).parents[2] / "data" / "format-1"
    stored = fastevals.load(folder / "thresholds")
    result = run(folder / "log.csv", score="new", thresholds_from=folder / "thresholds")
    threshold = stored.thresholds["threshold"].item()
    assert result.metadata["thresholds"] == {"new": threshold}
    assert repr(threshold) in str(stored)


def test_files_of_two_float_types_do_not_overspend(tmp_path):
    log = pl.DataFrame({"label": [1, 0], "s": [0.7, 0.1]})
    log.write_parquet(tmp_path / "wide.parquet")
    log.cast({"s": pl.Float32}).write_parquet(tmp_path / "narrow.parquet")
    result = run(tmp_path, score="s", budget=0.25, metric="alert_rate", resamples=0)
    assert row(result.metrics)["value"] <= 0.25


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"budget": bad}, "share of the log") for bad in (0, 5, "-1%", "101%", "some", "nan")),
        ({"budget": 0.5, "threshold": 0.3}, "Keep one"),
        ({"budget": 0.5, "prediction": "said"}, "'said' has none"),
        ({"budget": 0.1}, "is infinite"),
        ({"budget": 0.5, "where": "s < 0"}, "no rows"),
        ({"thresholds_from": 0.5}, "use --threshold"),
        ({"thresholds_from": "nowhere"}, "nowhere"),
    ],
)
def test_what_cannot_set_a_threshold_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        run({"label": [0, 1], "s": [0.2, math.inf], "said": [0, 1]}, score="s", **options)


MARCH = pl.DataFrame(
    {
        "shop": [1, 1, 2, 2, None, None, 3],
        "label": [1, 0, 1, 0, 1, 0, 0],
        "s": [0.7, 0.65, 0.3, 0.2, 0.6, 0.5, 0.55],
    }
)


def chosen(log=MARCH, **options):
    defaults = {"score": "s", "by": "shop", "maximize": "recall", "resamples": 0}
    return run(log, "thresholds", **defaults | options)


@pytest.mark.parametrize("keys", [pl.Int8, pl.Float64, pl.String, pl.Categorical])
@pytest.mark.parametrize("scores", [pl.Float32, pl.Float64])
def test_each_row_gets_its_slices_threshold_or_the_overall_one(keys, scores):
    stored = chosen(maximize="f1", subject_to="recall>0.6")
    own = {1: 0.7, 2: 0.3, None: 0.6}  # shop 3 had none, and 4 is new
    overall, random = row(stored.thresholds)["threshold"], np.random.default_rng(0)
    shops, s = random.choice([1, 2, 3, 4, None], 200).tolist(), random.integers(0, 11, 200) / 10
    shop = pl.Series(shops).cast(pl.String).cast(keys)
    log = pl.DataFrame({"shop": shop, "s": pl.Series(s).cast(scores), "label": [0, 1] * 100})
    lacking = sum(each not in own for each in shops)
    with pytest.warns(InputWarning, match=f"For {lacking} rows of 200"):
        result = fastevals.evaluate(
            log, label="label", score="s", thresholds_from=stored, metric="alert_rate", resamples=0
        )
    expected = np.mean(s >= [own.get(each, overall) for each in shops])
    assert row(result.metrics)["value"] == pytest.approx(expected)
    assert result.metadata["thresholds"] == {"s": None}
    assert ["2", 0.3] in result.metadata["slice_thresholds"]["s"]["slices"]


def test_a_folder_serves_as_its_result_does(tmp_path):
    log = random_log("binary").with_columns(h=pl.col("n") > 1)
    log.write_csv(tmp_path / "log.csv")
    stored = chosen(tmp_path / "log.csv", score="new", by="g,h", maximize="f1", out=tmp_path / "t")
    options = {"score": "new", "by": "g,h", "weight": "w", "resamples": 0}
    result = run(log, thresholds_from=tmp_path / "t", **options)
    assert_same_tables(result, run(log, thresholds_from=stored, **options))
    caught = result.confusion.filter(slicing="g,h", actual="1", predicted="1")["count"]
    assert caught.to_list() == stored.thresholds["tp"][1:].to_list()
    with pytest.raises(InputError, match="another --out"):
        run(log, thresholds_from=tmp_path / "t", out=tmp_path / "t", **options)


def test_a_baseline_may_keep_its_own_threshold():
    log = random_log("binary")
    stored = chosen(log, score="new", by=None, maximize="f1")
    options = {"score": ["new", "old"], "thresholds_from": stored, "resamples": 0}
    result = run(log, threshold="old=0.25", baseline="new", **options)
    assert result.metadata["thresholds"] == {"new": stored.thresholds["threshold"][0], "old": 0.25}
    with pytest.raises(InputError, match="no threshold for 'old'"):
        run(log, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": ["shop", "label"]}, "one --by"),
        ({"subject_to": "recall>0.99", "resamples": 100}, "rules_not_met"),
        ({"subject_to": ["recall>=1", "precision>=1"]}, "For 1 row of 7.*no overall one"),
    ],
)
def test_thresholds_that_leave_a_row_in_doubt_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        run(MARCH, score="s", thresholds_from=chosen(**options))


def test_a_run_of_another_command_is_refused():
    with pytest.raises(InputError, match="one of `evaluate`"):
        run(MARCH, score="s", thresholds_from=run(MARCH, score="s", resamples=0))
