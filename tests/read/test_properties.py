"""One log in many forms gives one result, and a damaged file gives a result or a refusal."""

import gzip
import io
import random
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastevals.errors import InputError
from fastevals.read import Column
from tests.read.reading import SCORED, batches, key, read, select, write

COLUMNS = SCORED | {"g": key("g"), "ts": Column("ts", "time", "time")}
SCHEMA = {"label": pl.String, "score": pl.Float64, "g": pl.String, "ts": pl.Datetime("us", "UTC")}


def binary(method, **options):
    def encode(frame):
        getattr(frame, method)(buffer := io.BytesIO(), **options)
        return buffer.getvalue()

    return encode


FORMS = {
    "parquet": binary("write_parquet"),
    "plain parquet": binary("write_parquet", compression="uncompressed", use_pyarrow=True),
    "feather": binary("write_ipc"),
    "arrow stream": binary("write_ipc_stream"),
    "json": binary("write_ndjson"),
    "csv": binary("write_csv"),
    "gzip": lambda frame: gzip.compress(frame.write_csv(quote_style="always").encode(), mtime=0),
    "european": binary("write_csv", separator=";", decimal_comma=True, line_terminator="\r\n"),
    "utf-16": lambda frame: ("Export\n\n" + frame.write_csv(separator="\t")).encode("utf-16"),
}
# A log has one decimal mark, so a file with commas is never among the others.
forms = st.sampled_from([form for form in FORMS if form != "european"])
rows = st.tuples(
    st.sampled_from(["fraud", "légitime", None]),
    st.none() | st.floats(0, 1),
    st.none() | st.text('a1 ,;"\n\té', min_size=1, max_size=4),
    st.datetimes(datetime(1960, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
)
files = st.tuples(st.lists(rows, min_size=1, max_size=5), forms, st.permutations(list(SCHEMA)))


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(st.lists(files, min_size=1, max_size=3))
def test_one_log_in_many_forms_gives_one_result(files):
    with tempfile.TemporaryDirectory() as folder:
        for number, (rows, form, order) in enumerate(files):
            frame = pl.DataFrame(rows, SCHEMA, orient="row").select(order)
            write(Path(folder, str(number)), FORMS[form](frame))
        assert read(folder, COLUMNS).rows() == [row for rows, _, _ in files for row in rows]


SAMPLE = pl.DataFrame(
    [("ab"[n % 2], n / 40, f"g{n % 3}", datetime(2026, 3, 1 + n % 28)) for n in range(40)],
    SCHEMA,
    orient="row",
)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_file_gives_a_result_or_a_refusal(form):
    whole, chance = FORMS[form](SAMPLE), random.Random(0)
    for _ in range(50):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            at, length = chance.randrange(len(data)), chance.randint(1, 3)
            data[at : at + length] = chance.randbytes(chance.choice([length, length, 0, 4]))
        write("log", bytes(data[: chance.choice([None, None, chance.randrange(len(data))])]))
        with suppress(InputError):
            batches(select("log", COLUMNS), COLUMNS)
