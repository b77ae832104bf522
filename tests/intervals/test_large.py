"""A large slice resamples a model of bounded size: with exact values, and like intervals."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.stats import rankdata
from sklearn import metrics as sk

from bench.large import (
    DESIGNS,
    PAIR,
    POINTS,
    binary,
    intervals,
    large_intervals,
    multiclass,
    regression,
)
from fastevals import kernels
from tests.samples import row, run

ROWS = 36_000
NUMBERS = {"prediction": "new", "task": "regression"}


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_values_are_exact_and_widths_near_the_exact_bootstraps(design):
    make, options = DESIGNS[design]
    log = make(2 * ROWS if "1%" in design else ROWS)
    found, exact = intervals(log, options), intervals(log, options, interval="percentile")
    assert {"summarized", "binned"} & set(found["method"])
    assert set(exact["method"]) == {"percentile"}
    assert_allclose(found["value"], exact["value"], rtol=1e-6 if "identical" in design else 1e-11)
    # What `auto` adds in a slice of any size: a pseudo-row at each end, or the optimism of `ks`.
    if "baseline" in options:
        added = pl.col("metric").is_in(POINTS) * 2 / log["label"].sum()
    else:
        added = (pl.col("metric") == "ks") * 0.75 * pl.col("std_error")
    exact = exact.with_columns(pl.col("lower") - added)
    ratios = (found["upper"] - found["lower"]) / (exact["upper"] - exact["lower"])
    # Heavy tails hide errors that no resample of this log can show, so `auto` reaches further.
    assert ratios.is_between(0.75, 2 if "t3" in design else 1.25).all()


@pytest.mark.parametrize("share", [0.45, 0.55])
def test_close_models_keep_a_narrow_gap_whichever_class_is_rarer(share):
    log, options = binary(ROWS, share=share, apart=0.003), PAIR | {"metric": "average_precision"}
    found, exact = intervals(log, options), intervals(log, options, interval="percentile")
    assert_allclose(*(table["upper"] - table["lower"] for table in (found, exact)), rtol=0.25)


@pytest.mark.slow
def test_the_intervals_cover():
    designs = {name: DESIGNS[name] for name in ("regression", "balanced")}
    coverage = large_intervals(25_000, logs=60, compared=1, designs=designs)["coverage"]
    assert 0.9 <= coverage.mean() <= 0.99


@pytest.mark.parametrize("offset", [0, 1e9])
def test_summaries_keep_the_values_of_each_slice(offset):
    log = regression(ROWS, freedom=3).with_columns(pl.all() + offset, g=pl.int_range(ROWS) % 50 > 0)
    log = log.with_columns(w=np.random.default_rng(0).lognormal(0, 1, ROWS), n=1 + pl.col("g"))
    table = run(log, **NUMBERS, by="g", weight="w", count="n").metrics
    for (key,), own in log.group_by("g"):
        columns, weights = (own["label"], own["new"]), {"sample_weight": own["w"] * own["n"]}
        for name, reference in (("mae", sk.mean_absolute_error), ("r2", sk.r2_score)):
            found = row(table, by_g=key, metric=name)
            assert found["value"] == pytest.approx(reference(*columns, **weights), rel=1e-10)
            assert (found["method"] == "summarized", found["rows"]) == (key, own["n"].sum())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log", "options"),
    [
        (regression(ROWS, freedom=3), NUMBERS | {"prediction": ["new", "old"], "baseline": "old"}),
        (binary(ROWS), {"score": "new", "metric": ["log_loss", "auc", "ks"], "weight": "w"}),
        (multiclass(ROWS), {"class_scores": "p_{class}", "metric": ["brier", "roc_auc_ovr"]}),
    ],
    ids=["regression", "binary", "multiclass"],
)
def test_files_and_the_order_of_rows_change_no_bit(log, options, tmp_path):
    log = pl.concat([log, log.head(500)])
    alone = run(log, threads=1, **options)
    shuffled, edges = log.sample(fraction=1, shuffle=True, seed=0), [0, 7, 900, 21_000, log.height]
    for number in range(4):  # formats take turns, so that no two files are read as one batch
        write = (pl.DataFrame.write_parquet, pl.DataFrame.write_ipc)[number % 2]
        write(shuffled[edges[number] : edges[number + 1]], tmp_path / f"{number}")
    for name, table in run(tmp_path, threads=3, **options).tables.items():
        # The calibration's means are summed in the order of the rows.
        assert_frame_equal(table, alone.tables[name], check_exact=name != "calibration")


def test_many_rows_in_few_cells_keep_their_method():
    log = regression(ROWS).with_columns((pl.all() / 10).round())
    assert not {"summarized", "binned"} & set(run(log, **NUMBERS).metrics["method"])


def test_a_ranking_of_few_positives_is_resampled_whole():
    table = run(binary(ROWS, share=0.001), score="new", weight="w", resamples=50).metrics
    assert row(table, metric="average_precision")["method"] == "smoothed"


def test_equal_models_do_not_differ():
    log = regression(ROWS).with_columns(old="new")
    table = run(log, **NUMBERS | {"prediction": ["new", "old"]}, baseline="old").comparison
    assert (table["difference"] == 0).all()
    assert (table["p_value"] == 1).all()


def test_delongs_test_stays_exact():
    log = binary(ROWS)
    is_positive = log["label"].to_numpy() == 1

    def placements(scores, group):
        return (rankdata(scores)[group] - rankdata(scores[group])) / (~group).sum()

    gaps = [
        placements(log["new"].to_numpy(), group) - placements(log["old"].to_numpy(), group)
        for group in (is_positive, ~is_positive)
    ]
    z = gaps[0].mean() / math.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
    table = run(log, score=["new", "old"], baseline="old", metric="roc_auc").comparison
    assert table["statistic"].item() == pytest.approx(z, rel=1e-7)


@given(st.lists(st.floats(-1e200, 1e200), min_size=1, max_size=20), st.randoms())
def test_digits_add_up_alike_in_any_order(values, random):
    def digits(each):
        return kernels.digits_of(np.array([each]), np.full(len(each), 3.0))

    assert (digits(values) == digits(random.sample(values, len(values)))).all()
    total, largest = kernels.totals_of(digits(values)).item(), max(map(abs, values))
    assert total == pytest.approx(3 * math.fsum(values), abs=1e-13 * largest)
