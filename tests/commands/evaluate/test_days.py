import warnings
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import fastevals

DAYS = pl.Series([date(2025, 1, 1) + timedelta(days=day) for day in range(30)])


def warned(log, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fastevals.evaluate(log, label="label", prediction="said", **{"resamples": 100, **options})
    return [str(each.message) for each in caught if "--cluster" in str(each.message)]


def decisions(day_effect, seed=0, positives=500, classes=2):
    random = np.random.default_rng(seed)
    caught = random.binomial(positives, expit(1.4 + day_effect * random.normal(size=30)))
    alarms = random.binomial(10_000, 0.0002, 30)
    cells = [(1, 1, caught), (1, 0, positives - caught), (0, 1, alarms), (0, 0, 10_000 - alarms)]
    cells += [(2, 2, 10)] * (classes > 2)
    days = pl.DataFrame({"ts": DAYS.cast(pl.Datetime), "day": DAYS, "shop": np.arange(30) % 2})
    return pl.concat(
        days.with_columns(label=label, said=said, n=np.broadcast_to(n, 30))
        for label, said, n in cells
    )


@pytest.mark.parametrize(("by", "key"), [("ts:day",) * 2, ("day",) * 2, ("shop,day", "day")])
def test_days_that_differ_get_a_warning_whose_advice_works(by, key):
    (message,) = warned(decisions(0.2), count="n", by=by)
    assert "the recall of 'said' varies" in message
    assert message.endswith(f"--cluster {key}.")
    assert not warned(decisions(0.2), count="n", by=by, cluster=key)


def test_only_a_slicing_by_time_is_judged():
    log = decisions(0.5).with_columns(shop=pl.col("day").rank("dense"))
    assert not warned(log, count="n", by="shop")
    assert "30 periods or more" in warned(log, count="n", by="ts:week")[0]


def test_more_classes_are_judged_by_accuracy():
    assert "accuracy" in warned(decisions(0.3, classes=3), count="n", by="day")[0]


@pytest.mark.parametrize("positives", [2, 500])
@pytest.mark.parametrize("weight", [1, 50])
def test_days_that_are_alike_get_none(positives, weight):
    for seed in range(4):
        log = decisions(0, seed, positives).with_columns(w=weight)
        assert not warned(log, count="n", by="day", weight="w", metric="recall")


@pytest.mark.parametrize(("day_effect", "warnings_"), [(0, 0), (0.3, 1)])
def test_a_regression_is_judged_by_its_errors(day_effect, warnings_):
    random, day = np.random.default_rng(0), np.arange(3000) % 30
    said = random.standard_t(4, 3000) + day_effect * random.normal(size=30)[day]
    log = pl.DataFrame({"day": DAYS[day], "label": random.normal(size=3000) / 10, "said": said})
    assert len(warned(log, task="regression", by="day")) == warnings_
