import numpy as np
import polars as pl
import pytest

import fastevals
from fastevals.read import Column, ReadOptions, Source
from fastevals.read.bins import quantile_edges
from tests.read.reading import values, write


def bins(log, text, **options):
    (column,) = Source(log, ReadOptions()).slicing(text)
    return values(log, column, **options)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64, pl.String])
def test_a_bin_holds_its_lower_edge(dtype):
    log = {"x": pl.Series([-np.inf, -1, 0.7, 99.9, 100, np.nan, None]).cast(dtype)}
    low, middle, high = "(-inf, 0.7)", "[0.7, 100)", "[100, inf)"
    assert bins(log, "x:0.7/1e2") == [low, low, middle, middle, high, None, None]


@pytest.mark.parametrize("text", ["x:5/5", "x:9/1", "x:q1", "x:q101", "x:1/", "x:nan"])
def test_bad_edges_are_refused(text):
    with pytest.raises(fastevals.InputError, match="rising edges"):
        bins({"x": [1]}, text)


def test_edges_with_commas_are_refused():
    with pytest.raises(fastevals.InputError, match="slashes"):
        bins({"x": [1]}, "x:10,100")


def test_quantiles_have_short_edges_and_are_those_of_the_kept_rows():
    x = np.random.default_rng(0).lognormal(3, 2, 20_000)
    for number, part in enumerate(np.array_split(np.sort(x), 3)):
        write(f"logs/{number}.parquet", {"x": part})
    found = pl.Series("bin", bins("logs", "x:q4", where="x > 20"))
    assert sorted(bins({"x": x}, "x:q4", where="x > 20")) == sorted(found)
    sizes = found.filter(np.sort(x) > 20).value_counts()
    assert sizes["count"].to_list() == pytest.approx([(x > 20).sum() / 4] * 4, rel=0.021)
    assert sizes["bin"].str.len_chars().max() <= len("[12.3, 1230)")


def test_ties_leave_fewer_bins():
    assert set(bins({"x": [0] * 90 + [5] * 10}, "x:q4")) == {"(-inf, 5)", "[5, inf)"}
    assert bins({"x": [3, None]}, "x:q4") == ["(-inf, inf)", None]


def test_bins_are_listed_in_order_and_count_each_row_that_is_stood_for():
    log = {"y": [1, 0, 1, 0], "s": [0.9, 0.1, 0.4, 0.6], "x": [100, 9, 20, 1], "n": [5, 2, 2, 1]}
    options = {"label": "y", "score": "s", "metric": "accuracy", "resamples": 0, "count": "n"}
    found = fastevals.evaluate(log, **options, by="x:5/10/100").metrics["by_x_bin"]
    assert found.to_list() == [None, "(-inf, 5)", "[5, 10)", "[10, 100)", "[100, inf)"]
    assert fastevals.evaluate(log, **options, by="x:q2").metrics["rows"].to_list() == [10, 5, 5]


def test_a_cluster_may_be_a_bucket_of_time():
    log = {"ts": ["2026-03-01T01:00", "2026-03-01T23:00", "2026-03-02T00:00"]}
    assert [day.day for day in values(log, Column("ts:day", "key", "cluster"))] == [1, 1, 2]


@pytest.mark.parametrize("most", [1 << 18, 500])
def test_quantiles_tell_close_numbers_apart_in_any_batches(most, monkeypatch):
    monkeypatch.setattr("fastevals.read.bins._MOST_VALUES", most)
    seconds = pl.Series(1_770_000_000.0 + np.arange(6000))
    edges = quantile_edges([(seconds, None)], 4)
    assert edges == pytest.approx([1_770_001_500, 1_770_003_000, 1_770_004_500], abs=15)
    assert quantile_edges([(seconds[at::7], None) for at in range(7)], 4) == edges
    assert quantile_edges([(pl.Series([0.1, 0.7], dtype=pl.Float32), None)], 2) == [0.7]


def test_a_key_of_many_numbers_points_to_bins():
    log = {"y": [1, 0] * 60, "s": [0.9, 0.1] * 60, "x": np.arange(120) / 8}
    write("a.csv", pl.DataFrame(log).write_csv())
    for each in (log, "a.csv"):
        with pytest.warns(fastevals.InputWarning, match="x:q4"):
            fastevals.evaluate(each, label="y", score="s", by="x", metric="f1", resamples=0)
