"""Intervals, comparisons and gates allow for days that differ, and for many looks."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from bench import days, gates
from tests.samples import row, run

OPTIONS = {"prediction": "said", "count": "n", "metric": "recall"}


def daily(caught):
    """A log with 500 positives a day, of which so many are caught."""
    dates = pl.DataFrame({"day": [date(2026, 1, 1) + timedelta(n) for n in range(len(caught))]})
    cells = [(1, np.array(caught)), (0, 500 - np.array(caught))]
    return pl.concat(dates.with_columns(label=1, said=said, n=n) for said, n in cells)


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
def test_intervals_hold_where_days_differ(paired):
    found = days.coverage(14, 0.5, 300, ["recall", "roc_auc"], paired=paired)
    assert found["covered"].min() >= 0.9
    assert found["covered_without"].max() < 0.88


@pytest.mark.slow
def test_intervals_are_hardly_wider_where_days_are_alike():
    assert days.coverage(14, 0, 200, ["recall", "brier"])["width"].max() <= 1.15


def test_the_interval_is_students_over_days_that_differ_widely():
    caught = np.random.default_rng(0).integers(200, 300, 30)
    result = run(daily(caught), time="day", **OPTIONS)
    found, error = row(result.metrics), np.std(caught / 500, ddof=1) / np.sqrt(30)
    assert found["upper"] - found["lower"] == pytest.approx(2 * 2.045 * error, rel=0.05)
    assert "Days widened the intervals" in str(result)


def test_four_days_are_too_few_to_compare():
    log = daily([100, 400, 100, 400])
    assert run(log, time="day", **OPTIONS).metrics.equals(run(log, **OPTIONS).metrics)


def test_a_slice_of_one_day_keeps_its_interval_over_rows():
    log = daily(np.random.default_rng(0).integers(200, 300, 30))
    found = run(log, by="day", **OPTIONS).metrics
    alone = row(run(log.filter(day=date(2026, 1, 5)), **OPTIONS).metrics)
    day = row(found, slicing="day", by_day=date(2026, 1, 5))
    assert day["upper"] - day["lower"] == pytest.approx(alone["upper"] - alone["lower"], rel=0.1)
    whole = row(run(log, time="day", **OPTIONS).metrics)
    assert row(found)["upper"] == whole["upper"]


def test_a_break_does_not_hide_from_fail_if_as_variance():
    log = daily([425] * 25 + [0] * 5)
    result = run(log, time="day", fail_if="recall<0.8", **OPTIONS)
    assert row(result.metrics)["upper"] > 0.8
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("options", "looks"),
    [
        ({}, 1),
        ({"since": "90d"}, 365),
        ({"since": "2026-01-01"}, 1),
        ({"since": "9w", "looks": 4}, 4),
    ],
)
def test_a_window_that_slides_is_looked_at_every_night(options, looks):
    options |= {"time": "day", "as_of": "2026-02-01", "require": "recall>=0.79"}
    result = run(daily([400] * 30), **options, **OPTIONS)
    assert result.metadata["options"]["looks"] == looks
    assert result.verdict == ("inconclusive" if looks == 365 else "pass")


@pytest.mark.slow
def test_an_equal_challenger_seldom_ships_in_a_year_of_nights():
    assert gates._years_passed(30, 100, 0, 60, looks=365) <= 0.05
    assert gates._years_passed(30, 100, 0, 60, looks=1) > 0.5
