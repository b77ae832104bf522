from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from fastevals.read import FILTERED, IMMATURE, Column
from tests.read.reading import key, reasons, refusal, values, write

TIME = Column("ts", "time", "time")
NEW_YORK = {"timezone": "America/New_York"}


@pytest.mark.parametrize(
    "stored",
    [
        "2026-03-14T15:30:00Z",
        "2026-03-14 15:30:00.000",
        "2026-03-14T15:30",
        " 2026-03-14 16:30:00+01 ",
        "2026-03-14 10:30:00 -0500",
        "2026-03-14 15:30:00 UTC",
        "14/03/2026 15:30",
        "3/14/2026 3:30 PM",
        "14.03.2026 15:30:00",
        "14 Mar 2026 15:30",
        1773502200,
        1773502200.0,
        "1773502200000",
        1773502200 * 10**9,
        datetime(2026, 3, 14, 15, 30),
    ],
)
def test_one_instant_in_many_spellings(stored):
    expected = [datetime(2026, 3, 14, 15, 30, tzinfo=UTC), None]
    assert values({"ts": [stored, None]}, TIME, **NEW_YORK) == expected


@pytest.mark.parametrize("stored", [date(2026, 3, 14), "2026-03-14", 20260314, "March 14, 2026"])
def test_a_bare_date_is_in_the_timezone(stored):
    assert values({"ts": [stored]}, TIME, **NEW_YORK) == [datetime(2026, 3, 14, 4, tzinfo=UTC)]
    assert values({"ts": [stored]}, key("ts", "day"), **NEW_YORK) == [date(2026, 3, 14)]


def test_a_day_that_has_no_midnight():
    start = values({"ts": [date(2018, 11, 4)]}, TIME, timezone="America/Sao_Paulo")
    assert start == [datetime(2018, 11, 4, 3, tzinfo=UTC)]


def test_an_ambiguous_date_is_settled_by_its_column_or_a_format():
    assert "--date-format" in refusal({"ts": ["01/02/2026"]}, {"ts": TIME})
    day = key("ts", "day")
    assert values({"ts": ["01/02/2026"]}, day, date_format="%d/%m/%Y") == [date(2026, 2, 1)]
    assert values({"ts": ["01/02/2026", "01/13/2026"]}, day)[0] == date(2026, 1, 2)


@pytest.mark.parametrize("stored", [["soon"], [47], ["14/03/26"], ["13/01/2026", "01/13/2026"]])
def test_what_is_no_time_is_refused(stored):
    assert "--time 'ts'" in refusal({"ts": stored}, {"ts": TIME})


def test_buckets_follow_the_local_calendar():
    log = {"ts": ["2026-03-01T04:59Z", "2026-03-09T03:59Z", "2026-03-09T04:00Z"]}

    def days(bucket):
        return [f"{day:%m-%d}" for day in values(log, key("ts", bucket), **NEW_YORK)]

    assert days("day") == ["02-28", "03-08", "03-09"]
    assert days("week") == ["02-23", "03-02", "03-09"]
    assert days("month") == ["02-01", "03-01", "03-01"]


@pytest.mark.parametrize(
    ("zone", "hours"),
    [
        ("America/New_York", ["01:00-0400", "01:00-0500"]),
        ("Asia/Kolkata", ["11:00+0530", "12:00+0530"]),
    ],
)
def test_hours_are_local_and_a_repeated_one_stays_two(zone, hours):
    log = {"ts": ["2026-11-01T05:45Z", "2026-11-01T06:45Z"]}
    assert [f"{hour:%H:%M%z}" for hour in values(log, key("ts", "hour"), timezone=zone)] == hours


def test_since_is_inclusive_and_until_is_not():
    log = {"ts": ["2026-01-06T04:59Z", "2026-01-06", "2026-01-08T04:59Z", "2026-01-08"]}
    found = reasons(log, time="ts", since="2026-01-06", until="2026-01-08", **NEW_YORK)
    assert found == [FILTERED, 0, 0, FILTERED]


def test_ages_count_back_from_the_start_of_the_day():
    log = {"ts": ["2026-03-04", "2026-03-05", "2026-03-07", "2026-03-07T05:01Z", "2026-03-09"]}
    log["x"] = log["label"] = [1, 1, 1, 1, 0]
    options = {"since": "5d", "mature_after": "3d", "as_of": "2026-03-10", "where": "x = 1"}
    assert reasons(log, time="ts", **options, **NEW_YORK) == [FILTERED, 0, 0, IMMATURE, FILTERED]


def test_a_row_with_no_time_is_refused_unless_it_is_filtered():
    write("a.csv", "ts,x\n,1\nnever,2\n2026-01-01,3\n")
    assert "is empty in 1 row" in refusal(
        "a.csv", {}, time="ts", since="2026-01-01", where="x != 2"
    )
    assert reasons("a.csv", time="ts", since="2026-01-01", where="x = 3") == [FILTERED, FILTERED, 0]


@pytest.mark.parametrize(
    "options", [{"since": "soon"}, {"mature_after": "30"}, {"since": "1d", "until": "2d"}]
)
def test_a_bad_bound_names_its_flag(options):
    assert refusal({"ts": [1]}, {}, time="ts", **options).startswith("--")


def test_a_time_beyond_the_calendar_is_refused():
    log = {"ts": pl.Series([2**62]).cast(pl.Datetime("us"))}
    for column in (key("ts"), key("ts", "day")):
        assert "years 1 to 9999" in refusal(log, {"key": column})


@pytest.mark.parametrize("zone", ["America/Vancouver", "Africa/Casablanca", "America/Santiago"])
@pytest.mark.parametrize("day", [date(2026, 9, 6), date(2026, 12, 1), date(2040, 7, 1)])
def test_a_window_a_filter_and_a_bucket_agree_on_a_day(zone, day):
    hours = pl.datetime_range(day - timedelta(1), day + timedelta(2), "1h", eager=True)
    log = {"ts": hours}
    outside = [int(each != day) for each in values(log, key("ts", "day"), timezone=zone)]
    window = {"time": "ts", "since": day, "until": day + timedelta(1)}
    assert reasons(log, **window, timezone=zone) == outside
    first = hours[outside.index(0)]
    assert reasons(log, where=f"ts = '{first}Z'", timezone=zone).index(0) == outside.index(0)
