import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fastevals.count.groups import as_plain, count_groups, dense_groups
from tests.samples import assert_same_tables, random_log, run

NAMED = pl.Categorical(pl.Categories("countries"))


@pytest.mark.parametrize(
    ("values", "dtype", "is_dense"),
    [
        ([-128, 0, 127], pl.Int8, True),
        ([-(2**62), 3 - 2**62], pl.Int64, True),
        ([2**32 - 1, 2**32 - 300], pl.UInt32, True),
        ([True], pl.Boolean, True),
        ([20_000, 20_009], pl.Date, True),
        ([7, 9], pl.Datetime("ms", "Asia/Tokyo"), True),
        (["b", "a"], NAMED, True),
        (["b", "a"], pl.Enum(["c", "a", "b"]), True),
        (["only"], pl.String, True),
        (["a", "b"], pl.String, False),
        ([1, None], pl.Int8, False),
        ([0, 2**40], pl.Int64, False),
        ([0.5, float("nan")], pl.Float64, False),
    ],
)
def test_groups_equal_those_of_polars(values, dtype, is_dense):
    random = np.random.default_rng(0)
    key = pl.Series(values).cast(dtype).gather(random.integers(0, len(values), 5000))
    batch = pl.DataFrame(
        {"a": random.integers(-3, 4, 5000), "key": key, "b": random.random(5000) < 0.5}
    )
    expected = as_plain(batch.group_by(batch.columns).agg(count=pl.len().cast(pl.Int64)))
    assert_frame_equal(count_groups(batch, batch.columns), expected, check_row_order=False)
    assert (dense_groups(batch.get_columns()) is not None) == is_dense


def test_text_is_the_same_however_it_is_coded(tmp_path):
    log = random_log("binary", 5000).with_columns(
        pl.col("label").replace_strict({0: "ok", 1: "fraud"})
    )
    log = log.with_columns(pl.when(pl.col("n") > 1).then("label").otherwise(pl.lit(" ")))
    log.write_parquet(tmp_path / "log.parquet")
    options = {"score": "new", "positive": "fraud", "by": ["g", "label,g"], "curves": True}
    expected = run(log, **options)
    assert_same_tables(run(tmp_path / "log.parquet", **options), expected)
    assert_same_tables(run(log.cast({"g": NAMED, "label": NAMED}), **options), expected)
