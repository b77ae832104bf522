from datetime import UTC, date, datetime

import polars as pl
import pytest

from fastevals.read import Column, sql_equals
from tests.read.reading import SCORE, reasons, refusal, values, write

LOG = pl.DataFrame(
    {
        "n": pl.Series([9, 10, None], dtype=pl.Int8),
        "m": [10.0, 9.5, float("nan")],
        "zip": ["007", "7", "x"],
        "day": [date(2026, 3, 1), date(2026, 3, 2), None],
        "ts": [datetime(2026, 3, 2, hour, tzinfo=UTC) for hour in (4, 5, 6)],
        "live": [True, False, None],
        "odd name": ["a", "b", "NA"],
    }
)


@pytest.mark.parametrize("form", ["frame", "csv", "json"])
@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("n >= 10", [1]),
        ("n < m", [0]),
        ("m > 9.7", [0]),
        ("n * 100 = 900", [0]),
        ("n / 2 = 4.5", [0]),
        ("n IN (9, 11) OR n IS NULL", [0, 2]),
        ("zip = '007'", [0]),
        ("zip LIKE '0%'", [0]),
        ("day >= '2026-03-02'", [1]),
        ("day IN ('2026-03-01')", [0]),
        ("day BETWEEN DATE '2026-02-01' AND '2026-03-01'", [0]),
        ("ts >= '2026-03-02'", [1, 2]),
        ("ts > '2026-03-02T06:00:00+01:00'", [2]),
        ("CAST(ts AS DATE) = '2026-03-01'", [0]),
        ("EXTRACT(hour FROM ts) = 23", [0]),
        ("DATE(day) = '2026-03-02'", [1]),
        ("live", [0]),
        ("NOT live", [1]),
        ("live = true", [0]),
        ("\"odd name\" = 'NA' -- Namibia", [2]),
        ("1 = 1", [0, 1, 2]),
    ],
)
def test_where_means_the_same_in_every_format(form, where, kept):
    log = (
        LOG
        if form == "frame"
        else write("a", LOG.write_csv() if form == "csv" else LOG.write_ndjson())
    )
    found = reasons(log, where=where, timezone="America/New_York")
    assert [row for row, reason in enumerate(found) if not reason] == kept


@pytest.mark.parametrize(
    ("where", "says"),
    [
        ("n >", "not an SQL expression"),
        ("n = 1 garbage", "not an SQL expression"),
        ("zap = 1", "Did you mean 'zip'"),
        ("n", "not true or false"),
        ("n > avg(n)", "other rows"),
        ("count(*) > 1", "other rows"),
        ("m > QUANTILE_CONT(m, 0.5)", "other rows"),
        ("CORR(n, m) < 0", "other rows"),
        ("APPROX_COUNT_DISTINCT(zip) > 1", "other rows"),
        ("m = ANY(m)", "other rows"),
        ("n = max(n) OVER (PARTITION BY zip)", "other rows"),
        ("row_number() OVER () < 3", "--where"),
        ("zip > 5", "'x'"),
        ("day > 'soon'", "--where"),
    ],
)
def test_a_bad_where_is_refused(where, says):
    assert says in refusal(LOG, {}, where=where)


def test_numbers_are_never_ordered_as_text():
    write("a.csv", "a,b\n9,10\n8,10\noops,1\n")
    assert "'oops'" in refusal("a.csv", {}, where="a < b")
    assert "--where" in refusal("a.csv", {}, where="b > '9'")


@pytest.mark.parametrize(
    "where",
    [
        "coalesce(version, 'none') = '1.10'",
        "CAST(version AS TEXT) = '1.10'",
        "live = 'True'",
        "live = true AND version != 'x'",
        "live AND version != 'x'",
        "seen = 'yes'",
        "seen = true",
        "day >= '20260302'",
        "day >= 20260302 AND hour < limit_hour AND version LIKE '1%'",
        "coalesce(unset, hour) = 9",
    ],
)
def test_text_is_seen_as_the_sql_uses_it(where):
    header = "version,live,seen,day,hour,limit_hour,unset\n"
    write("a.csv", header + "1.10,True,yes,20260302,9,10,\n1.1,False,no,20260301,08,7,\n")
    assert reasons("a.csv", where=where) == [0, 1]


def test_an_instant_in_an_hour_that_comes_twice_is_refused():
    where = "ts >= '2026-11-01T06:00Z'"
    assert "--since" in refusal(LOG, {}, where=where, timezone="America/New_York")


def test_a_filtered_row_causes_no_refusal():
    write("a.csv", "score,status\n0.5,ok\ntimeout,failed\n")
    assert values("a.csv", SCORE, where="status = 'ok'") == [0.5, None]
    assert values("a.csv", SCORE, where="score != 'timeout'") == [0.5, None]


@pytest.mark.parametrize(
    ("formula", "numbers"),
    [("-a", [-200, -1]), ("a * a - b", [39990, 0.5]), ("2.5", [2.5, 2.5]), ("b + b", [20, 1])],
)
def test_a_formula_is_worked_out_in_floats(formula, numbers):
    frame = pl.DataFrame({"a": pl.Series([200, 1], dtype=pl.UInt8), "b": [10.0, 0.5]})
    for log in (frame, write("a.csv", frame.write_csv())):
        assert values(log, Column(formula, "sql", "profit")) == numbers


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(3, 1), pl.String])
@pytest.mark.parametrize(
    "where",
    [
        "x BETWEEN 0.7 AND 0.9",
        "NOT x NOT BETWEEN .7 AND .9",
        "x IN (0.7, 0.9)",
        "coalesce(x, 0.5) >= 0.7",
        "CASE x WHEN 0.1 THEN false ELSE true END",
    ],
)
def test_a_number_equals_its_digits_in_any_type(dtype, where):
    assert reasons({"x": pl.Series([0.7, 0.9, 0.1]).cast(dtype)}, where=where) == [0, 0, 1]


def test_text_has_one_type_in_the_whole_log():
    write("logs/a.csv", "a,b,c\n007,7,NA\n")
    write("logs/b.csv", "a,b,c\n1,1.0,0.5\n")
    assert reasons("logs", where="a = b") == [0, 0]
    assert reasons("logs", where="c IS NULL AND a != 'x'") == [0, 1]
    write("logs/c.csv", "a,b,c\nx,x,DE\n")
    assert reasons("logs", where="a = b") == [1, 1, 0]
    assert reasons("logs", where="c IS NULL") == [1, 1, 1]


@pytest.mark.parametrize("days", [[20260301, 20260302], [1772323200, 1772409600]])
def test_a_number_beside_a_time_is_one(days):
    frame = pl.DataFrame({"day": days})
    for log in (frame, write("a.csv", frame.write_csv())):
        assert reasons(log, where="day >= '2026-03-02'") == [1, 0]


def test_a_column_called_true_is_not_taken_for_the_constant():
    write("a.csv", "True,live\nelm,true\nash,false\n")
    assert 'Write "True"' in refusal("a.csv", {}, where="true <> 'elm'")
    assert reasons("a.csv", where="\"true\" = 'elm' AND live IS TRUE") == [0, 1]


@pytest.mark.parametrize(
    "keys",
    [
        ["it's", "a\\", "-- x", "007", "7", "", None],
        ["2026-03-01", "2026-03-02"],
        [0.1, -1e-30, 1e300, float("inf"), None],
        pl.Series([0.7, 0.1], dtype=pl.Float32),
        [2**62 + 1, 2**62, -1],
        [True, False, None],
        [date(2026, 3, 1), date(2026, 3, 2)],
        [datetime(2026, 3, 1, 1), datetime(2026, 3, 1, 1, 0, 0, 5)],
    ],
)
def test_a_key_is_written_as_sql_that_keeps_just_its_rows(keys):
    name = '^it\'s "true", 0.5$'
    log = pl.DataFrame({name: keys})
    for at, value in enumerate(log.to_series()):
        found = reasons(log, where=sql_equals(name, value), timezone="Asia/Tokyo")
        assert found == [int(row != at) for row in range(log.height)]


@pytest.mark.parametrize("form", ["%d %b %Y", "%B %d, %Y", "%d.%m.%Y", "%y%j"])
@pytest.mark.parametrize("where", ["day >= '2026-03-15'", "day = '2026-03-15'"])
def test_a_date_in_any_spelling_compares_as_a_date(form, where):
    write("a.csv", f'day,x\n"{date(2026, 2, 28):{form}}",1\n"{date(2026, 3, 15):{form}}",1\n')
    assert reasons("a.csv", where=where, date_format=form if "j" in form else None) == [1, 0]
