"""A column is read in one way in the whole log, however its files differ."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

import fastevals
from fastevals.read import Column
from tests.read.reading import LABEL, SCORE, key, reasons, refusal, values, write

DAY = key("ts", "day")


def logs(*texts):
    for number, text in enumerate(texts):
        write(f"logs/{number}.csv", text)
    return "logs"


def test_a_later_file_settles_the_order_of_day_and_month():
    log = logs("ts,x\n02/01/2026,1\n", "ts,x\n2026-01-03,1\n", "ts,x\n25/01/2026,1\n")
    assert values(log, DAY) == [date(2026, 1, day) for day in (2, 3, 25)]
    assert reasons(log, where="ts < '2026-01-04'") == [0, 0, 1]
    assert reasons(log, time="ts", until="2026-01-04") == [0, 0, 1]


def test_the_last_row_of_a_long_file_settles_the_order():
    write("a.csv", "ts,x\n" + "01/02/2026,1\n" * 30_000 + "13/02/2026,1\n")
    assert set(values("a.csv", DAY)) == {date(2026, 2, 1), date(2026, 2, 13)}


def test_another_file_settles_the_decimal_mark():
    log = logs('score,x\n"1,234",1\n', 'score,y\n"12,5",1\n')
    assert values(log, SCORE) == [1.234, 12.5]
    assert reasons(log, where="score > 2") == [1, 0]


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        (DAY, "25/01/2026", "02/25/2026"),
        (DAY, "2026-03-01T09:05", "2026-03-01T14:30+09:00"),
        (Column("ts", "number", "score"), '"12,5"', "12.5"),
        (Column("ts", "number", "score"), "12.5", '"12,5"'),
    ],
)
def test_two_files_that_contradict_each_other_are_both_named(column, first, second):
    message = refusal(logs(f"ts,x\n{first},1\n", f"ts,x\n{second},1\n"), {"value": column})
    assert "0.csv" in message
    assert "1.csv" in message


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        ("202603011230", {}, datetime(2026, 3, 1, 12, 30)),
        (20260301123005, {}, datetime(2026, 3, 1, 12, 30, 5)),
        (2026030112, {"date_format": "%Y%m%d%H"}, datetime(2026, 3, 1, 12)),
        (2026030112, {"date_format": "%s"}, datetime(2034, 3, 15, 10, 8, 32)),
        (46082, {}, datetime(2026, 3, 1)),
        ("46082.75", {}, datetime(2026, 3, 1, 18)),
        ("2026-03", {}, datetime(2026, 3, 1)),
        (202603, {}, datetime(2026, 3, 1)),
        ("03/2026", {"date_format": "%m/%Y"}, datetime(2026, 3, 1)),
    ],
)
def test_times_in_digits_and_months(stored, options, expected):
    found = values({"ts": [stored]}, Column("ts", "time", "time"), **options)
    assert found == [expected.replace(tzinfo=UTC)]


def test_ten_digits_that_may_be_an_hour_are_refused():
    assert "%Y%m%d%H" in refusal({"ts": [2026030112]}, {"day": DAY})


@pytest.mark.parametrize("stored", [datetime(2026, 3, 1), "2026-03-01 00:00:00", 46082])
def test_dates_stored_as_midnights_keep_their_day(stored):
    assert values({"ts": [stored]}, DAY, timezone="America/Chicago") == [date(2026, 3, 1)]


def test_a_midnight_among_other_times_is_in_utc():
    log = logs("ts,x\n2026-03-01 00:00:00,1\n", "ts,x\n2026-03-01 12:00:00,1\n")
    assert values(log, DAY, timezone="America/Chicago") == [date(2026, 2, 28), date(2026, 3, 1)]


def test_a_key_with_and_without_a_decimal_is_one_slice():
    assert values(logs("k,x\n0,1\n1,1\n", "k,x\n0.0,1\n,1\n"), key("k")) == ["0", "1", "0", None]
    with pytest.raises(fastevals.InputError, match="split one group"):
        fastevals.evaluate({"y": [0, 1], "k": ["0", "0.0"]}, label="y", prediction="y", by="k")


def test_a_division_of_decimals_is_exact():
    formula = Column("amount*(1/1300000.0)", "sql", "profit")
    assert values({"amount": [2_600_000]}, formula) == [pytest.approx(2, rel=1e-15)]


def test_a_quoted_date_is_text_beside_text_and_a_time_beside_a_time():
    write("a.csv", "day,version\n2026-03-02,2026-01-01\n2026-03-02,beta\n2026-03-01,2026-01-01\n")
    assert reasons("a.csv", where="day >= '2026-03-02' AND version = '2026-01-01'") == [0, 1, 1]


@pytest.mark.parametrize("labels", [[[0, 1, 0], [1, 0, 0]], ["[0. 1. 0.]", "[1, 0, 0]"]])
def test_one_hot_labels_are_classes(labels):
    assert values({"label": labels}, LABEL) == ["1", "0"]
    assert values({"label": labels}, LABEL, classes="c,a,b") == ["a", "c"]


def test_a_list_of_several_labels_is_refused():
    assert "single 1" in refusal(pl.DataFrame({"label": [[1, 1, 0]]}), {"label": LABEL})
