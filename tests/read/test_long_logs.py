"""A log with a row for each model and event gives the tables of one with a column for each."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fastevals
from tests.read.reading import write

pytestmark = pytest.mark.filterwarnings("ignore::fastevals.InputWarning")

RANDOM = np.random.default_rng(0)
WIDE = pl.DataFrame(
    {
        "id": range(60),
        "y": RANDOM.integers(2, size=60),
        "g": RANDOM.choice(["a", "b"], 60),
        "n": RANDOM.integers(1, 4, 60),
        "fold": np.arange(60) % 3,
        "new": RANDOM.random(60),
        "old": RANDOM.random(60),
    }
)
LONG = {"score": "p", "model_column": "m", "id": "id"}


def lengthened(wide):
    others = [name for name in wide.columns if name not in ("new", "old")]
    long = wide.unpivot(index=others, variable_name="m", value_name="p").drop_nulls("p")
    return long.sample(fraction=1, shuffle=True, seed=0)


def assert_alike(command, long, wide, **options):
    options = {"label": "y", "baseline": "old"} | options
    found, expected = (
        command(long, **LONG, **options),
        command(wide, score=["new", "old"], **options),
    )
    assert list(found.tables) == list(expected.tables)
    for name in expected.tables:
        assert_frame_equal(found.tables[name], expected.tables[name])


@pytest.mark.parametrize(
    "options",
    [
        {"by": "g", "threshold": "old=0.3"},
        {"where": "n > 1", "count": "n"},
        {"cluster": "fold", "weight": "n", "profit": "tp=n"},
    ],
)
def test_each_value_is_a_model(options):
    long = lengthened(WIDE)
    write("logs/a.parquet", long[:70])
    write("logs/b.csv", long[70:].with_columns(pl.col("y") == 1).write_csv())
    log = long if "cluster" in options else "logs"
    assert_alike(fastevals.evaluate, log, WIDE, resamples=50, **options)


def test_folds_and_data_sets_may_use_the_same_ids():
    assert_alike(fastevals.folds, lengthened(WIDE), WIDE, fold="fold")
    wide = WIDE.with_columns(id=pl.int_range(pl.len()).over("g"))
    assert_alike(fastevals.evaluate, lengthened(wide), wide, by="g", resamples=0)


@pytest.mark.parametrize("how", ["drop", "lowest"])
def test_a_missing_row_is_a_missing_score(how):
    wide = WIDE.with_columns(new=pl.when(pl.col("id") > 4).then("new"))
    assert_alike(fastevals.evaluate, lengthened(wide), wide, missing_score=how, resamples=0)


def test_where_may_choose_the_models_and_labels_may_come_late():
    long = lengthened(WIDE)
    long = pl.concat([long, long.filter(m="old").with_columns(m=pl.lit("third"))]).drop("y")
    late = {"labels": write("labels", WIDE.select("id", "y")), "label": "y", "resamples": 0}
    found = fastevals.evaluate(long, **LONG, **late, where="m != 'third'")
    expected = fastevals.evaluate(WIDE, label="y", score=["new", "old"], resamples=0)
    assert_frame_equal(found.metrics, expected.metrics)


@pytest.mark.parametrize(
    ("change", "options", "says"),
    [
        ({"y": [1, 0, 0, 0]}, {}, "the labels disagree for 1 id, such as id 1 with 0, 1"),
        ({"g": ["a", "a", "a", "b"]}, {"by": "g"}, "the values of 'g' disagree"),
        ({"id": [1, 1, 1, 2]}, {}, "'a' has several rows for id 1"),
        ({"id": [1, 2, 1, 3]}, {}, "--missing-score"),
        ({"id": [1, 2, 1, None]}, {}, "--id 'id' is empty in 1 row"),
        ({"m": ["a", "a", "b", None]}, {}, "--model-column 'm' is empty"),
        ({}, {"id": None}, "needs --id"),
        ({}, {"by": "m"}, "no slice"),
        ({}, {"model_column": None, "by": "m", "baseline": "a"}, "--model-column"),
    ],
)
def test_what_pairs_no_rows_is_refused(change, options, says):
    log = {"id": [1, 2, 1, 2], "m": ["a", "a", "b", "b"], "y": [1, 0, 1, 0], "p": [0.9] * 4}
    with pytest.raises(fastevals.InputError) as raised:
        fastevals.evaluate(log | change, label="y", **LONG | options)
    assert says in str(raised.value)
