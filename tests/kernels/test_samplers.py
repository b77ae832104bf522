"""Each sampler against the distribution that it must have."""

import numpy as np
import pytest
from scipy import stats

from fastevals import kernels
from fastevals.intervals import sampler
from fastevals.intervals.sampler import Sampler

REPLICATES = 40_000
SIGNIFICANT = 1e-4


def draw(sizes, *, smooth=False, total=None, first=0, replicates=REPLICATES, key=1):
    sizes = np.array(sizes, float)
    bounds, keys = np.array([0, len(sizes)]), np.array([key], np.uint64)
    totals = np.full((1, replicates), sizes.sum() if total is None else float(total))
    return Sampler(sizes, bounds, keys, np.array([smooth]), totals_vary=False).draw(first, totals)


@pytest.fixture(params=["binomial", "poisson", "overshooting poisson"])
def any_method(request, monkeypatch):
    monkeypatch.setattr(sampler, "_BINOMIAL_COST", 0 if request.param == "binomial" else 1e12)
    monkeypatch.setattr(sampler, "_TABLE_ROOM", np.inf)
    if request.param == "overshooting poisson":
        monkeypatch.setattr(sampler, "_SHORTFALL", 0)


def p_value(counts, distribution):
    """Of a chi-squared test, in about twenty bins of like chance."""
    edges = np.unique(distribution.ppf(np.linspace(0.001, 0.999, 20)))
    chances = np.diff(distribution.cdf(edges), prepend=0, append=1)
    found = np.bincount(np.searchsorted(edges, counts), minlength=len(chances))
    return stats.chisquare(found[chances > 0], chances[chances > 0] * len(counts)).pvalue


@pytest.mark.parametrize(
    "sizes", [[1, 2, 3], [1] * 60, [5, 300, 40, 1, 100_000], [12, 11], [3, 10**9, 10**8, 2000]]
)
def test_each_count_is_binomial(sizes, any_method):
    counts, rows = draw(sizes, replicates=REPLICATES if sum(sizes) < 10**6 else 2000), sum(sizes)
    assert (counts.sum(axis=0) == rows).all()
    for unit in range(min(len(sizes), 5)):
        assert p_value(counts[unit], stats.binom(rows, sizes[unit] / rows)) > SIGNIFICANT


@pytest.mark.parametrize("size", [1, 2, 4, 5])
def test_the_rare_high_counts_of_light_units_come_as_often_as_they_should(size):
    counts = draw([size] * 5000, replicates=4000).astype(np.int64).ravel()
    expected = stats.binom(5000 * size, 1 / 5000).pmf(np.arange(40)) * len(counts)
    highest = np.flatnonzero(expected > 10)[-1]
    assert highest >= kernels.COARSE
    found = np.bincount(np.minimum(counts, highest))
    pooled = np.append(expected[:highest], len(counts) - expected[:highest].sum())
    assert stats.chisquare(found, pooled).pvalue > SIGNIFICANT


@pytest.mark.parametrize("rate", [0, 1e-9, 0.95, 1, 4.5, 4.6, 30, 5000])
def test_the_tables_hold_the_poisson_distribution(rate):
    no_segments = np.zeros(0, np.int64), np.zeros(0)
    lowest, coarse, bounds, limits, _ = sampler._tables(np.array([rate], float), *no_segments)
    chances = np.diff(limits.astype(float), prepend=-1) / 2**32
    chances *= (2**15 - float(coarse[0, -1])) / 2**16
    chances[: kernels.COARSE] += np.diff(coarse[0].astype(float), prepend=-(2**15)) / 2**16
    expected = stats.poisson(rate).pmf(lowest[0] + np.arange(bounds[1]))
    assert chances == pytest.approx(expected, abs=2**-31)


@pytest.mark.parametrize(
    ("sizes", "total"),
    [([1, 2, 9] * 50, None), ([29_000, 1], None), ([32_760, 1], None), ([2] * 100, 4_000_000)],
)
def test_narrow_counts_equal_floats_and_never_overflow(sizes, total, any_method, monkeypatch):
    floats = draw(sizes, total=total, replicates=8)
    monkeypatch.setattr(sampler, "_NARROW_FROM", 0)
    counts = draw(sizes, total=total, replicates=8)
    assert (counts.dtype == np.int16) == (sum(sizes) < 30_000 and total is None)
    assert (counts == floats).all()
    assert (counts.sum(axis=0) == (total or sum(sizes))).all()


def test_very_heavy_units_get_no_tables(monkeypatch):
    monkeypatch.delattr(sampler, "_tables")
    sizes = 50_000 + np.arange(8000)
    assert (draw(sizes, replicates=4).sum(axis=0) == sizes.sum()).all()


def test_the_counts_are_jointly_multinomial(any_method):
    sizes = np.array([5, 9, 6])
    outcomes, found = np.unique(draw(sizes).T, axis=0, return_counts=True)
    expected = stats.multinomial(20, sizes / 20).pmf(outcomes) * REPLICATES
    common = expected > 20
    pooled = [
        np.append(each[common], REPLICATES - each[common].sum()) for each in (found, expected)
    ]
    assert stats.chisquare(*pooled).pvalue > SIGNIFICANT


def test_a_page_can_get_more_or_fewer_draws_than_it_has_rows(any_method):
    for total in (0, 150, 260):
        counts = draw([2] * 100, total=total, replicates=4000)
        assert (counts.sum(axis=0) == total).all()
        assert counts[:50].sum(axis=0).var() == pytest.approx(total / 4, rel=0.1)


def test_resamples_and_keys_are_independent(any_method):
    first, second = (draw([3] * 40, key=key)[0] for key in (1, 2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    for gap in (1, 2, 3, 4):  # four resamples share a random word
        assert abs(np.corrcoef(first[gap:], first[:-gap])[0, 1]) < 0.02


def test_a_resample_does_not_depend_on_its_lane(any_method):
    assert (draw([3] * 40, replicates=50)[:, 12:19] == draw([3] * 40, first=12, replicates=7)).all()


@pytest.mark.parametrize("shape", [0.05, 0.5, 1, 3, 1e6])
def test_pseudo_rows_are_gamma(shape):
    counts = draw([shape, 2], smooth=True, total=0)[0]
    assert stats.kstest(counts, stats.gamma(shape).cdf).pvalue > SIGNIFICANT


def test_a_smooth_draw_is_dirichlet():
    counts = draw([3, 0.5, 7], smooth=True, total=10)
    assert counts.sum(axis=0) == pytest.approx(10)
    assert stats.kstest(counts[0] / 10, stats.beta(3, 7.5).cdf).pvalue > SIGNIFICANT
