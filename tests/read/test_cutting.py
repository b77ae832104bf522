"""No option's result depends on how the rows are cut into files."""

import tempfile
import warnings
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fastevals
from tests.read.reading import write

MIXED = ["007", "7", "7.00", "10", "x", "NA", "true", "2026-03-01", None]
VALUES = {
    "y": ["1", "0", "1.0", "true", "no", None],
    "s": ["0.9", "0.5", "0.25", "1", "0"],
    "t": ["0.7", "0,2", "NA"],
    "a": MIXED,
    "b": MIXED,
    "n": ["1", "2", "10", "3.0"],
    "ts": ["2026-03-01", "2026-03-01T23:30:00Z", "2026-03-09 04:00", "1772409600", "14 Mar 2026"],
    "card": ["1", "01", "2", "c"],
}
FILTERS = ["a = b", "a < b", "a IS NULL", "a = '7'", "a = 7", "a > '07'", "a = true", "n / 2 > 1"]
FILTERS += ["a >= '2026-03-01'", "coalesce(a, b) = b", "a = b OR s BETWEEN 0.25 AND 0.5"]
OPTIONS = [
    *({"where": where} for where in FILTERS),
    *({"by": by} for by in ("a", "a,n", "ts:day", "n:2/5", "s:q2")),
    {"score": ["s", "t"], "baseline": "s", "missing_score": "drop"},
    {"score": "t", "missing_score": "lowest"},
    {"count": "n"},
    {"weight": "n"},
    {"amount": "n", "profit": ["tp=n * s", "fp=-1"]},
    {"profit": "tp=CASE WHEN a = b THEN n ELSE 0 END"},
    {"cluster": "card"},
    {"cluster": "ts:day"},
    {"stratify": True, "curves": True},
    {"time": "ts", "since": "2026-03-02", "timezone": "Europe/Paris"},
    {"time": "ts", "mature_after": "5d"},
    {"labels": "labels.csv", "id": "card"},
    {"labels": "labels.csv", "id": "a", "unlisted": "negative"},
]
WRITERS = {"csv": pl.DataFrame.write_csv, "json": pl.DataFrame.write_ndjson, "parquet": lambda f: f}
row = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in VALUES.items()})


def tables(files, form, options):
    """None for a refusal."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for number, rows in enumerate(files):
            frame = pl.DataFrame(rows, dict.fromkeys(VALUES, pl.String))
            write(Path(folder, str(number)), WRITERS[form](frame))
        usual = {"label": "y", "score": "s", "resamples": 20, "as_of": "2026-03-12"}
        try:
            return fastevals.evaluate(folder, **usual | options).tables
        except fastevals.InputError:
            return None


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@settings(max_examples=4)
@given(
    files=st.lists(st.lists(row, min_size=1, max_size=3), min_size=2, max_size=3),
    form=st.sampled_from(list(WRITERS)),
)
def test_cut_rows_give_the_tables_of_one_file(options, files, form):
    write("labels.csv", "card,a,y\n1,7,1\nc,x,0\n2,007,0\n")
    whole = tables([[each for rows in files for each in rows]], form, options)
    cut = tables(files[::-1], form, options)
    assert (whole is None) == (cut is None)
    for name in whole or ():
        assert_frame_equal(cut[name], whole[name], rel_tol=1e-9)
