import subprocess
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from fastevals.read import Column, ReadOptions, Source
from fastevals.read.formats.reader import BATCH_ROWS
from tests.read.reading import (
    LABEL,
    SCORE,
    batches,
    key,
    read,
    reasons,
    refusal,
    select,
    values,
    write,
)


@pytest.mark.parametrize(
    "dtype", [pl.Boolean, pl.Int8, pl.UInt64, pl.Decimal(5, 2), pl.String, pl.Float64]
)
def test_numbers_become_float64(dtype):
    write("a.parquet", {"score": pl.Series([1, 0, None]).cast(dtype)})
    scores = read("a.parquet", {"score": SCORE})["score"]
    assert (scores.dtype, scores.to_list()) == (pl.Float64, [1, 0, None])


def test_narrow_floats_stay_as_each_file_has_them():
    dtypes = [pl.Float16, pl.Float32, pl.Float64]
    for dtype in dtypes:
        write(f"logs/{dtype}.parquet", {"score": pl.Series([0.7], dtype=dtype)})
    found = batches(select("logs", {"score": SCORE}), ["score"])
    assert [batch["score"].dtype for batch in found] == dtypes


def test_a_decimal_is_the_float_nearest_to_its_digits():
    digits = [f"0.{number:03}" for number in range(1000)]
    for scale in (3, 18, 30):
        scores = pl.Series(map(Decimal, digits), dtype=pl.Decimal(38, scale))
        assert values({"score": scores}, SCORE) == list(map(float, digits))


@pytest.mark.parametrize("score", [2**53 + 1, str(2**53 + 1)])
def test_an_integer_that_a_float_would_round_is_refused(score):
    assert "9007199254740993" in refusal({"label": [1], "score": [score]})


def test_binary_is_text():
    log = {"label": [b"fraud"], "score": [b"0.5"]}
    assert read(log, {"a": LABEL, "b": key("label"), "c": SCORE}).rows() == [
        ("fraud", "fraud", 0.5)
    ]
    assert "UTF-8" in refusal({"label": [b"\xff"], "score": [1]})


@pytest.mark.parametrize("role", ["class", "number", "key", "time"])
def test_a_list_serves_in_no_role(role):
    assert "list" in str.lower(refusal({"x": [[1]]}, {"x": Column("x", role, "by")}))


@pytest.mark.parametrize(
    ("stored", "dtype", "keys"),
    [
        ([pl.Series([1], dtype=pl.Int8), [300], [None]], pl.Int64, {1, 300, None}),
        ([[True], [2]], pl.Int64, {1, 2}),
        ([[-1], pl.Series([2**63], dtype=pl.UInt64)], pl.Int128, {-1, 2**63}),
        ([pl.Series([0.1], dtype=pl.Float32), [0.1], [1]], pl.Float64, {0.1, 1}),
        ([[7], pl.Series(["x"], dtype=pl.Categorical), [b"y"]], pl.String, {"7", "x", "y"}),
        ([[date(2026, 3, 1)], [datetime(2026, 3, 1)]], pl.Datetime("us"), {datetime(2026, 3, 1)}),
    ],
)
def test_keys_widen_in_any_order_of_files(stored, dtype, keys):
    files = [write(f"{at}.parquet", {"k": column}) for at, column in enumerate(stored)]
    for order in permutations(files):
        found = pl.concat(batches(select(list(order), {"k": key("k")}), ["k"]))["k"]
        assert (found.dtype, set(found)) == (dtype, keys)


@pytest.mark.parametrize("name", ["^s$", "*", "reason", "a.b", "a,b", "x:day", " ", "é\n"])
def test_any_name_is_a_column(name):
    frame = pl.DataFrame({"s": [1], name: [2]})
    files = write("a.parquet", frame), write("a.json", frame.write_ndjson())
    for log in (frame, frame.lazy(), frame.to_arrow(), *files):
        (column,) = Source(log, ReadOptions()).slicing(name)
        assert values(log, column) == [2]
        assert reasons(log, where=f'"{name}" = 2') == [0]
    if name == name.strip():
        assert values(write("a.csv", frame.write_csv()), key(name)) == ["2"]


def test_a_slicing_has_keys_and_buckets():
    source = Source({"a": [1], "ts": [1]}, ReadOptions())
    assert [column.title for column in source.slicing("a, ts:day")] == ["by_a", "by_ts_day"]
    with pytest.raises(ValueError, match="Did you mean 'day'"):
        source.slicing("ts:days")


def test_a_struct_offers_its_fields():
    write("a.parquet", {"m": [{"v": {"score": 0.5}}, None]})
    assert Source("a.parquet", ReadOptions()).names == ["m", "m.v", "m.v.score"]
    assert values("a.parquet", Column("m.v.score", "number", "score")) == [0.5, None]


def test_int96_times_of_the_year_9999_do_not_wrap():
    table = pa.table({"ts": [last := datetime(9999, 12, 31)], "m": [{"ts": last}]})
    for name, column in (("ts", "ts"), ("m", "m.ts")):
        old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        pq.write_table(table.select([name]), "a.parquet", **old)
        assert values("a.parquet", key(column, "day")) == [last.date()]


def test_nanoseconds_keep_keys_apart():
    write("a.parquet", {"ts": pl.Series([1, 2]).cast(pl.Datetime("ns"))})
    assert read("a.parquet", {"k": key("ts")})["k"].n_unique() == 2


def test_no_flipped_byte_gets_past_a_checksum():
    table = pa.table({"label": ["a", "b", None, "a"] * 25, "score": np.linspace(0, 1, 100)})
    pq.write_table(table, "a.parquet", compression="none", write_page_checksum=True)
    whole = Path("a.parquet").read_bytes()
    assert read("a.parquet").rows() == pl.DataFrame(table).rows()
    first = whole.index(table["score"].to_numpy().tobytes())
    for at in range(first, first + 800, 41):
        write("a.parquet", whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert "damaged" in refusal("a.parquet")


@pytest.mark.parametrize("form", ["parquet", "feather", "arrow", "pandas"])
def test_types_that_polars_lacks_are_read_without_a_panic(form, capfd):
    moment, card = datetime(2026, 3, 1, 20, tzinfo=UTC), uuid.UUID(int=2**127 + 5)
    table = pa.table(
        {
            "ts": pa.array([moment], pa.timestamp("us", "+05:30")),
            "score": pa.array([Decimal("0.7")], pa.decimal256(76, 38)),
            "card": pa.array([card.bytes], pa.uuid()),
        }
    )
    if form in ("parquet", "feather"):
        (pq.write_table if form == "parquet" else feather.write_feather)(table, "a")
    log = {"arrow": table, "pandas": table.to_pandas().assign(card=[card])}.get(form, "a")
    columns = {"ts": Column("ts", "time", "time"), "score": SCORE, "card": key("card")}
    assert read(log, columns).rows() == [(moment, 0.7, str(card))]
    assert not capfd.readouterr().err


def test_sixteen_letters_are_no_uuid():
    keys = [b"sixteen letters!", "é".encode() * 8, bytes(16)]
    assert values({"k": keys}, key("k")) == ["sixteen letters!", "é" * 8, str(uuid.UUID(int=0))]


def test_pyarrow_decodes_what_polars_cannot(public_data):
    path = public_data / "parquet_testing" / "byte_stream_split_extended.gzip.parquet"
    split, plain = (
        Column(f"decimal_{n}", "number", "score") for n in ("byte_stream_split", "plain")
    )
    assert values(path, split) == values(path, plain)


@pytest.mark.parametrize("form", ["frame", "lazy", "parquet", "tiny parquet", "checksums", "ipc"])
def test_batches_are_bounded_and_in_order(form):
    rows = 2 * BATCH_ROWS + 5
    frame = pl.select(k=pl.int_range(rows, dtype=pl.Int32) // (rows if "tiny" in form else 3))
    if form == "ipc":
        frame.write_ipc("a")
    elif form == "checksums":
        pq.write_table(frame.to_arrow(), "a", row_group_size=1_200_000, write_page_checksum=True)
    elif "parquet" in form:
        frame.write_parquet("a", compression="lz4", row_group_size=700_000)
    log = select({"frame": frame, "lazy": frame.lazy()}.get(form, "a"), {"k": key("k")})
    found = batches(log, ["k"])
    assert max(map(len, found)) <= BATCH_ROWS
    assert pl.concat(found).equals(frame)
    assert sum(map(len, batches(log, []))) == rows


def test_pandas_objects_and_a_named_index_are_read():
    frame = pd.DataFrame(
        {"label": ["a", np.nan, 1], "score": [1, 0.5, None], "odd": [object()] * 3},
        index=pd.Index([7, 8, 9], name="id"),
    )
    columns = {"label": LABEL, "score": SCORE, "id": key("id")}
    assert read(frame, columns).rows() == [("a", 1, 7), (None, 0.5, 8), ("1", None, 9)]


@pytest.mark.parametrize("scores", [[1, 0.5], [True, 0.5], (np.int64(1), np.float32(0.5))])
def test_a_list_of_mixed_numbers_loses_nothing(scores):
    assert values({"score": scores}, SCORE) == [1, 0.5]


@pytest.mark.parametrize("log", [3, [], np.zeros(3), {"label": [1], "score": [1, 2]}, {"label": 1}])
def test_what_is_no_log_is_refused(log):
    assert refusal(log)


def test_parquet_and_frames_import_no_heavy_library():
    write("a.parquet", {"label": [1], "score": [0.5]})
    script = """
import sys, polars as pl
from fastevals.read import Column, ReadOptions, Source
for log in "a.parquet", pl.read_parquet("a.parquet"):
    log = Source(log, ReadOptions(where="label = 1"))
    log = log.select({"s": Column("score", "number", "")})
    list(log.parts[0].batches(["s"]))
assert not {"pyarrow", "pandas", "numba", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("form", ["frame", "parquet", "arrow"])
def test_what_pandas_cuts_and_indexes_is_read_as_it_prints(form):
    frame = pd.DataFrame(index=pd.RangeIndex(10, 16, 2, name="id"))
    frame["band"] = pd.cut([200, 50, -1], [0, 30, 100, 1000])
    frame["month"] = pd.to_datetime(["2026-03-05", None, "2025-12-31"]).to_period("M")
    log = frame
    if form != "frame":
        frame["band"] = pd.arrays.IntervalArray.from_tuples([(100, 1000), (30, 100), None])
        frame.to_parquet("a", row_group_size=2)
        log = "a" if form == "parquet" else pa.Table.from_pandas(frame, preserve_index=True)
    columns = {name: key(name) for name in ("id", "band", "month")}
    found = read(log, columns)
    assert found["band"].str.replace_all(".0,", ",", literal=True).str.replace(
        ".0]", "]", literal=True
    ).to_list() == ["(100, 1000]", "(30, 100]", None]
    assert found.drop("band").rows() == [(10, "2026-03"), (12, None), (14, "2025-12")]
    assert select(log, columns).typed_keys(found["band"]).to_list() == [100, 30, None]


@pytest.mark.parametrize("form", ["frame", "parquet", "lists"])
def test_a_batch_of_many_columns_has_fewer_rows(form, monkeypatch):
    monkeypatch.setattr("fastevals.read.formats.reader._BATCH_VALUES", 100)
    scores, classes = np.arange(250.0).reshape(25, 10), tuple("0123456789")
    columns = {name: Column(name, "number", "class_scores") for name in classes}
    log = pl.DataFrame(scores, classes)
    if form == "lists":
        log = {"p": scores}
        columns = {
            n: Column("p", "number", "class_scores", of=(n,), among=classes) for n in classes
        }
    found = batches(select(write("a", log) if form == "parquet" else log, columns), columns)
    assert list(map(len, found)) == [10, 10, 5]
    assert (pl.concat(found).to_numpy() == scores).all()
