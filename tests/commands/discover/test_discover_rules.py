"""Every rule, given to --where, selects exactly the rows that it reports."""

import tempfile
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastevals import InputError
from tests.samples import run

ROWS = 12
ODD = ["it's", 'a "b"', "a,b", "x<1", "007", "7", "1.10", "1.2.3", "NA", "", " ", "true", "null"]
ODD += ["2026-03-01", "--", "\\", "%", "日本", "a\nb", "0.5", "DATE(x)", "in (1)"]
NAMES = ["x", "my col", 'a"b', "it's", "select", "a.b", "a,b", "x:q4", "1.5", "größe", "shop_id"]
NAMES += ["true", "2026-03-01", "*", "^x$", "a<b"]
DAYS = {"min_value": date(1990, 1, 1), "max_value": date(2040, 1, 1)}
TIMES = st.datetimes(datetime(2026, 3, 1), datetime(2026, 3, 12))
TYPES = [
    (pl.String, st.sampled_from(ODD)),
    (pl.String, st.sampled_from(["007", "7", "NA", "1.2.3"])),
    (pl.String, st.sampled_from(["1", "1.0", "2.5", "NA", " 3", "1e3"])),
    (pl.String, st.sampled_from(["yes", "No", "TRUE", "NA"])),
    (pl.String, st.dates(**DAYS).map(str)),
    (pl.Categorical, st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=3)),
    (pl.Boolean, st.booleans()),
    (pl.Int8, st.integers(-5, 5)),
    (pl.Int64, st.integers(-(2**52), 2**52)),
    (pl.UInt64, st.integers(0, 2**64 - 1)),
    (pl.Float64, st.floats()),
    (pl.Float64, st.floats(-1, 1)),
    (pl.Float32, st.floats(width=32)),
    (pl.Float32, st.integers(0, 20).map(lambda tenths: tenths / 10)),
    (pl.Decimal(12, 2), st.decimals(-100, 100, places=2)),
    (pl.Date, st.dates(**DAYS) | st.just(date.max)),
    (pl.Datetime("us"), TIMES),
    (pl.Datetime("ns", "Asia/Tokyo"), TIMES),
]


def repeated(values, rows=ROWS):
    return st.lists(values, min_size=rows, max_size=rows)


@st.composite
def logs(draw):
    """Some rows are missed positives, some are found ones, and some are negatives."""
    columns = []
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=2, unique=True)):
        dtype, values = draw(st.sampled_from(TYPES))
        pool = draw(st.lists(values, min_size=2, max_size=ROWS, unique=True))
        column = pl.Series(draw(repeated(st.sampled_from([*pool, None]))), dtype=dtype)
        columns.append(column.alias(name))
    kinds = pl.Series([0, 1, *draw(repeated(st.integers(0, 2), ROWS - 2))])
    # Each count has a bit of its own, so their sum tells which rows a rule holds.
    counts = [2**20 + 2**row for row in range(ROWS)]
    outcome = {"label": kinds < 2, "said": kinds == 1, "n": counts}
    return pl.DataFrame([*columns, *pl.DataFrame(outcome)])


@pytest.mark.slow
@settings(max_examples=30)
@given(logs(), st.sampled_from(["csv", "parquet"]), st.sampled_from(["UTC", "America/New_York"]))
def test_a_rule_selects_the_rows_that_it_reports(log, form, timezone):
    options = {"prediction": "said", "count": "n", "metric": "recall", "timezone": timezone}
    with tempfile.TemporaryDirectory() as folder:
        getattr(log, f"write_{form}")(path := Path(folder, f"log.{form}"))
        try:
            found = run(path, "discover", **options).discoveries
        except InputError as error:
            assert "no column to search" in str(error)  # noqa: PT017
            return
        for row in found.to_dicts():
            metrics = run(path, **options, where=row["rule"], resamples=0).metrics
            reported = row["rows"], row["positives"], row["value"]
            assert metrics.select("rows", "positives", "value").row(0) == reported, row["rule"]
