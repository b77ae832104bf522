"""One incident for each thing that broke, under one name, until it is mended or accepted."""

from datetime import date, timedelta

import polars as pl
import pytest

import fastevals
from bench import monitoring
from fastevals import InputError
from tests.commands.monitor.test_monitor import (
    COUNTRY,
    DAY,
    IN_BR,
    ON_APP,
    day,
    monitor,
    payments,
    printed,
)
from tests.samples import row

EVERY_WAY = ["channel", "country", "country,channel"]
LATE = DAY >= 40


def opened(result):
    return result.incidents.filter(state="open").select("incident", "kind").rows()


@pytest.mark.parametrize(
    ("broken", "names"),
    [
        (IN_BR & ON_APP, ["country=BR,channel=app"]),
        (IN_BR, ["country=BR"]),
        (ON_APP, ["channel=app"]),
        (True, ["overall"]),
        (IN_BR | ((COUNTRY == "US") & ON_APP), ["country=BR", "country=US,channel=app"]),
    ],
)
def test_each_break_is_one_incident_in_the_slice_that_broke(broken, names):
    result = monitor(payments(LATE & broken, rows=1500), by=EVERY_WAY)
    assert sorted(opened(result)) == [(f"{name}@2026-04-11", "worse") for name in names]
    assert set(result.incidents["metric"]) == {"recall"}
    assert len(printed(result, quiet=True).splitlines()) == 1 + len(names)


def test_slices_of_two_slicings_that_share_their_rows_are_one_incident():
    log = payments(LATE & IN_BR).with_columns(currency=COUNTRY.replace({"BR": "BRL"}))
    assert len(opened(monitor(log, by=["country", "currency", "channel"]))) == 1


def test_the_cost_is_the_positives_that_were_missed():
    healthy, broken = (payments(each).filter(label=1) for each in (None, LATE & IN_BR))
    missed = (healthy["score"] >= 0.5).sum() - (broken["score"] >= 0.5).sum()
    (facts,) = monitor(payments(LATE & IN_BR)).metadata["incidents"]
    assert int(facts["cost"].split()[1]) == pytest.approx(missed, rel=0.1)


def test_a_break_keeps_its_name_and_stays_open_beyond_the_window():
    log = payments(LATE & IN_BR, days=130, rows=200)
    for night in (44, 51, 75, 130):
        result = monitor(log, since="30d", as_of=day(night))
        assert opened(result) == [("country=BR@2026-04-11", "worse")]
        assert result.series["period"].min() == day(night - 30)


@pytest.mark.parametrize(
    ("fault", "name", "kind"),
    [
        (lambda log: log.filter(~(LATE & IN_BR)), "country=BR", "silent"),
        (lambda log: log.filter(~LATE), "overall", "silent"),
        (lambda log: log.filter(~LATE | (pl.col("id") % 10 == 0)), "overall", "volume"),
        (
            lambda log: log.with_columns(pl.when(~(LATE & IN_BR)).then("score")),
            "country=BR",
            "missing_scores",
        ),
        (lambda log: log.with_columns(pl.when(~LATE).then("label")), "overall", "no_labels"),
    ],
)
def test_an_outage_is_an_incident_within_days(fault, name, kind, tmp_path):
    result = monitor(fault(payments()), as_of=day(43), by=EVERY_WAY, out=tmp_path, report=True)
    assert opened(result) == [(f"{name}@2026-04-11", kind)]
    assert "1 incident is open" in (tmp_path / "report.html").read_text()


def test_the_end_of_a_log_is_judged_only_when_the_run_is_dated():
    assert monitor(payments(), as_of=None).verdict == "pass"
    assert monitor(payments(), as_of=day(70)).verdict == "fail"
    assert monitor(payments(), as_of=day(70), until="10d").verdict == "pass"


def test_slices_that_come_and_go_or_are_small_raise_nothing():
    visitor = pl.when(DAY.is_between(20, 27) & (pl.col("id") % 50 == 0)).then(pl.lit("XX"))
    rare = visitor.when(pl.col("id") % 700 == 1).then(pl.lit("IS"))
    log = payments().filter(~((COUNTRY == "DE") & (DAY % 7 >= 5)))
    result = monitor(log.with_columns(country=rare.otherwise(COUNTRY)))
    assert result.verdict == "pass"
    assert "country=IS is too small for recall" in " ".join(printed(result).split())


@pytest.mark.parametrize(
    ("is_broken", "found"), [(False, []), (True, [("country=NG@2026-04-21", "worse")])]
)
def test_a_new_slice_is_judged_against_the_others(is_broken, found):
    is_new = (DAY >= 50) & (pl.col("id") % 6 == 0)
    log = payments(is_new & is_broken).with_columns(
        country=pl.when(is_new).then(pl.lit("NG")).otherwise(COUNTRY)
    )
    assert opened(monitor(log, as_of=day(55))) == found


def test_a_break_in_the_second_week_is_not_learned():
    assert opened(monitor(payments(IN_BR & (DAY >= 9)))) == [("country=BR@2026-03-11", "worse")]


def test_an_accepted_level_is_normal_and_a_further_fall_is_new():
    log = payments(LATE & IN_BR, days=90, rows=1500)
    options = {"as_of": day(90), "by": EVERY_WAY, "accept": "country=BR@2026-04-12"}
    result = monitor(log, **options)
    assert (result.verdict, row(result.incidents, by_country="BR")["state"]) == ("pass", "accepted")
    dead = log.with_columns(pl.col("score") * ~(IN_BR & (DAY >= 75)))
    assert opened(monitor(dead, **options)) == [("country=BR@2026-05-16", "worse")]
    both = options | {"accept": [options["accept"], "country=BR@2026-05-16"]}
    assert monitor(dead, **both).verdict == "pass"
    far = monitor(log, **options | {"accept": "country=BR@2026-03-12"})
    assert (far.verdict, "matches no incident" in far.metadata["notes"][-1]) == ("fail", True)


def steady(recalls, positives=100_000):
    days = pl.DataFrame({"day": [day(n) for n in range(len(recalls))], "recall": recalls})
    cells = [(1, pl.col("recall")), (0, 1 - pl.col("recall"))]
    return pl.concat(
        days.with_columns(label=1, said=s, n=(n * positives).round()) for s, n in cells
    )


COUNTED = {"label": "label", "prediction": "said", "count": "n", "time": "day", "metric": "recall"}


@pytest.mark.parametrize(("share", "verdict"), [(None, "pass"), ("1%", "fail")])
def test_a_change_must_be_large_as_well_as_sure(share, verdict):
    log = steady([0.8] * 40 + [0.77] * 20)
    assert fastevals.monitor(log, **COUNTED, min_change=share).verdict == verdict


def test_the_reference_follows_slow_drift():
    assert fastevals.monitor(
        steady([0.85 - n / 2000 for n in range(500)]), **COUNTED
    ).incidents.is_empty()


def test_the_alert_rate_opens_an_incident_only_until_labels_come():
    log = payments()
    log = log.filter(~(LATE & IN_BR & (pl.col("label") == 1) & (pl.col("id") % 5 > 0)))
    options = {"metric": None, "false_alarms": 0.01}
    waiting = monitor(log, **options, as_of=day(48), mature_after="10d")
    assert waiting.incidents["metric"].to_list() == ["alert_rate"]
    assert "alert_rate" not in monitor(log, **options, as_of=day(48)).incidents["metric"]


def test_a_date_of_1970_blinds_nothing():
    log = payments(LATE & IN_BR)
    result = monitor(pl.concat([log.head(1).with_columns(ts=pl.lit(0).cast(log["ts"].dtype)), log]))
    assert opened(result) == [("country=BR@2026-04-11", "worse")]
    assert "1 row dated from 1970-01-01" in result.metadata["notes"][-1]


def test_batches_are_refused_by_the_day_and_watched_by_the_week_or_month():
    log = steady([0.8] * 20 + [0.4] * 5, 500)
    weeks = log.with_columns(day=pl.lit(day(0)) + (pl.col("day") - day(0)) * 7)
    with pytest.raises(InputError, match="--every"):
        fastevals.monitor(weeks, **COUNTED)
    assert fastevals.monitor(weeks, **COUNTED, every="week").incidents["since"].item() == day(140)
    number = (pl.col("day") - day(0)).dt.total_days()
    months = log.with_columns(day=pl.date(2023 + number // 12, 1 + number % 12, 15))
    assert fastevals.monitor(months, **COUNTED, every="month").incidents["since"].item() == date(
        2024, 9, 1
    )


@pytest.mark.slow
def test_healthy_logs_raise_about_one_alarm_a_year_and_a_fall_shows_in_days():
    world = monitoring.World()
    logs = (monitoring.simulated(world, 183, seed) for seed in range(6))
    assert sum(len(monitoring.monitored(log, world).incidents) for log in logs) <= 6
    assert sorted(monitoring._delays(world, 0.65, seed)[0] for seed in range(7))[3] <= 8


@pytest.mark.slow
def test_on_real_flights_few_incidents_open_and_the_real_fall_is_among_them(public_data):
    options = {"label": "late", "score": "gate", "time": "ts", "timezone": "America/New_York"}
    night = date(2013, 12, 31)
    found = fastevals.monitor(
        public_data / "flights.parquet",
        **options,
        by=["origin", "carrier"],
        since="300d",
        as_of=night,
    ).incidents
    assert found.height <= 9
    assert found.filter(state="open")["by_carrier"].to_list() == ["VX"]
    assert found.filter(by_carrier="VX")["since"].max() < night - timedelta(30)
