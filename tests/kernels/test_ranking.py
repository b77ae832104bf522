"""The ranking kernels against plain references."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastevals import kernels
from fastevals.cells.accumulators import running_sums
from fastevals.count.rank_bins import thresholds_of
from fastevals.count.slices import KeyIndex, Slices
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED

any_scores = st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, 0.5, 1.0]), max_size=30)


@given(positives=any_scores, negatives=any_scores)
def test_rank_bins_equal_a_linear_search(positives, negatives):
    found = pl.DataFrame({"score": np.array(positives) + 0.0})
    thresholds = thresholds_of([found], Slices(None, [KeyIndex(pl.DataFrame())]), rankings=1)
    scores, steps = np.array(positives + negatives), set(positives)
    is_positive = np.arange(len(scores)) < len(positives)
    expected = [
        BINS_A_STEP * (1 + sum(step > score for step in steps))
        + (POSITIVE if positive else TIED if score in steps else ABOVE)
        for score, positive in zip(scores, is_positive, strict=True)
    ]
    slices = np.zeros(len(scores), np.uint32)
    assert thresholds.rank_bins(slices, scores, is_positive).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float64, np.int16])
def test_areas_equal_sums_over_pairs(dtype):
    bins = np.random.default_rng(0).integers(0, 3, (7, BINS_A_STEP, 5)).astype(float)
    sums = np.zeros((4, 1, 5))
    for block in (bins[:3], bins[3:]):  # the second carries on from the first
        rank_bins = np.repeat(np.arange(len(block) * BINS_A_STEP), 2)  # two cells share each bin
        cells = rank_bins, np.full(len(rank_bins), 0.5), rank_bins, np.array([0, len(rank_bins)])
        kernels.sweep_areas(block.reshape(-1, 5).astype(dtype), *cells, np.zeros((2, 5)), sums)

    above, tied, found = bins[:, ABOVE], bins[:, TIED], bins[:, POSITIVE]
    concordant = sum(
        found[i] * (tied[i] / 2 + (above + tied)[i + 1 :].sum(axis=0)) for i in range(7)
    )
    precision = found.cumsum(axis=0) / np.maximum(bins.sum(axis=1).cumsum(axis=0), 1)
    expected = [
        found.sum(axis=0),
        (above + tied).sum(axis=0),
        concordant,
        (found * precision).sum(axis=0),
    ]
    assert_allclose(sums[:, 0], expected)


def test_running_sums_begin_anew_in_each_run():
    assert running_sums(np.ones(5), np.array([0, 2, 2, 5])).tolist() == [1, 2, 1, 2, 3]
