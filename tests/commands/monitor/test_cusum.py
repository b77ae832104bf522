import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import chi2_contingency

from fastevals.commands.monitor.cusum import changes_in, limit_for
from fastevals.commands.monitor.expectation import Rhythm, Series, expect
from fastevals.intervals.families import BINOMIAL, family_of

DAYS = np.arange(56 + 365)
RHYTHM = Rhythm(DAYS, (DAYS % 7,), lags=3)


def test_a_proportion_s_score_is_the_root_of_the_g_test():
    known = 400
    z = BINOMIAL.z(*np.array([30 / 50, 50, 0.8]), spread=1 / (known * 0.8 * 0.2))
    g = chi2_contingency([[30, 20], [320, 80]], correction=False, lambda_="log-likelihood")
    assert z == pytest.approx(-np.sqrt(g.statistic))


def test_the_first_alarm_is_that_of_a_plain_loop():
    z = np.random.default_rng(0).normal(0.8, 1, (50, 100)).clip(-3, 3)
    first = {}
    for change in changes_in(z, 5, 56):
        first.setdefault(change.series, change.detected)
    expected = {}
    for series, scores in enumerate(z):
        total = 0
        for period, score in enumerate(scores):
            if (total := max(0, total + score - 1)) > 5:
                expected.setdefault(series, period)
    assert first == expected
    assert len(first) > 20


def test_one_period_neither_raises_an_alarm_nor_ends_one():
    assert not list(changes_in(np.array([[0, 0, 99, 0, 0.0]]), 5, 56))
    (change,) = changes_in(np.array([[0, 9, 9, 9, -9, 9, 0.0]]), 5, 56)
    assert change == (0, 1, 2, None)


def test_a_lasting_change_is_nearly_always_one_change():
    z = np.random.default_rng(0).normal(2, 1, (300, 64))
    changes = list(changes_in(z, 6, 56))
    assert len(changes) <= 305
    assert sum(change.until is None for change in changes) >= 298


def healthy(kind, random, slices=40):
    shape = slices, len(DAYS)
    size = (
        random.poisson(np.geomspace(3, 300, slices)[:, None] * np.where(DAYS % 7 > 4, 0.5, 1)) + 2
    )
    effects = (
        random.normal(0, 0.15, shape) + random.normal(0, 0.1, len(DAYS)) + 0.3 * (DAYS % 7 > 4)
    )
    if kind == "gamma":
        value = random.gamma(size, np.exp(effects) / size)
        return Series(value, size, value**2 / size), (0, np.inf)
    if kind == "normal":
        units = np.geomspace(1, 1e6, slices)[:, None]
        value = units * random.normal(effects, size**-0.5)
        return Series(value, size, units**2 / size), (-np.inf, np.inf)
    rate = expit(effects + {"common": 1.4, "rare": -5}[kind])
    return Series(random.binomial(size, rate) / size, size, np.full(shape, np.nan)), (0, 1)


@pytest.mark.parametrize("kind", ["common", "rare", "gamma", "normal"])
def test_healthy_years_keep_to_their_false_alarms(kind):
    random, years, limit = np.random.default_rng(0), 10, limit_for(1 / 365 / 80, 56)
    alarms = 0
    for _ in range(years):
        series, bounds = healthy(kind, random)
        z = expect(series, family_of(bounds), DAYS < 56, RHYTHM).z[:, 56:]
        alarms += len(list(changes_in(np.vstack([z, -z]), limit, 56)))
        assert np.std(z) > 0.7  # and not by being blind
    assert alarms <= years
