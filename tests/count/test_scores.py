"""Scores that would give a misleading number without a word."""

import numpy as np
import polars as pl
import pytest

import fastevals
from tests.samples import random_log, run

PAIR = {"score": ["new", "old"], "baseline": "old"}


def notes(log, command="evaluate", **options):
    return "\n".join(run(log, command, **options).metadata["notes"])


def without(log, **lacking):
    row = pl.int_range(pl.len())
    return log.with_columns(pl.when(~lacks(row)).then(name) for name, lacks in lacking.items())


@pytest.mark.parametrize("command", ["evaluate", "folds"])
@pytest.mark.parametrize("missing_score", [None, "drop", "lowest"])
def test_two_arms_are_never_compared_as_a_pair(command, missing_score):
    log = without(random_log("binary"), new=lambda r: r < 40, old=lambda r: r >= 40)
    own = {"fold": "n"} if command == "folds" else {}
    with pytest.raises(fastevals.InputError, match=r"No row has a score of both.*--against"):
        run(log, command, **PAIR | own, missing_score=missing_score)


def test_rows_ranked_lowest_are_counted_for_each_model():
    log = without(random_log("binary"), new=lambda r: r < 7, old=lambda r: r % 25 == 0)
    lacking = [log.filter(pl.col(name).is_null())["n"].sum() for name in ("new", "old")]
    said = notes(log, **PAIR, missing_score="lowest", count="n")
    assert f"'new' has no score in {lacking[0]} rows" in said
    assert f"'old' has no score in {lacking[1]} rows" in said
    assert "partly" not in said


@pytest.mark.parametrize("old", [lambda r: r < 0, lambda r: r > 100], ids=["fewer", "other rows"])
def test_models_that_scored_different_rows_get_a_warning(old):
    log = without(random_log("binary"), new=lambda r: r < 100, old=old)
    with pytest.warns(fastevals.InputWarning) as caught:
        fastevals.evaluate(log, label="label", **PAIR, missing_score="lowest")
    assert any("which rows each one scored" in str(each.message) for each in caught)


def test_classes_given_as_scores_are_noticed_in_any_batch(tmp_path):
    log = random_log("binary", decimals=0)
    assert "only 0 and 1" in notes(log, "folds", score="new", fold="n")
    log.write_parquet(tmp_path / "a.parquet")
    log.head(1).with_columns(new=0.3).write_csv(tmp_path / "b.csv")
    assert "only 0 and 1" not in notes(tmp_path, score="new", resamples=0)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_many_ties_with_the_threshold_are_counted(dtype):
    log = random_log("binary")
    options = {"score": "new", "threshold": 0.7, "resamples": 0}
    tied = np.isclose(log["new"], 0.7).sum()
    assert f"in {tied} rows. Those count as alerts" in notes(log.cast({"new": dtype}), **options)
    assert notes(random_log("binary", decimals=4), **options) == ""


def test_pooled_data_sets_and_a_whole_k_get_a_note():
    said = notes(random_log("binary"), "folds", score="new", fold="n", by="g", metric="recall@k=9")
    assert "pool all the slices of --by g" in said
    assert "the whole k" in said


def test_ids_may_restart_in_each_data_set():
    one = random_log("binary").with_row_index("id")
    log = pl.concat(
        [one.with_columns(g=pl.lit("x")), one.with_columns(g=pl.lit("y"), n=3 - pl.col("n"))]
    )
    options = {"score": "new", "fold": "n", "id": "id", "cluster": "id"}
    assert run(log, "folds", by="g", **options).summary.height
    for leaky, by in ((log, None), (log, "n"), (pl.concat([log, log.head(1)]), "g")):
        with pytest.raises(fastevals.InputError, match="Leakage"):
            run(leaky, "folds", by=by, **options)
