import gzip
import json
import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable

from fastevals.errors import InputError
from tests.read.reading import SCORED, batches, key, read, refusal, select, values, write

ROWS = {"label": [1, 0], "score": [0.9, 0.2]}


@pytest.mark.parametrize("log", ["logs", "logs/*", "logs/**/*.parquet", "logs/**"])
def test_what_writers_leave_behind_is_passed_over(log):
    for name in ("a.parquet", "_temporary/0/a.parquet", ".staging/a.parquet", "b.parquet.tmp"):
        write(f"logs/{name}", ROWS)
    write("logs/_SUCCESS", "")
    write("logs/query.csv.metadata", b"\0hive")
    assert select(log).inputs == ["logs/a.parquet"]


def test_a_file_named_twice_or_linked_counts_once():
    write("logs/a.parquet", ROWS)
    Path("logs/latest.parquet").symlink_to("a.parquet")
    Path("logs/again").symlink_to(".")
    assert read(["logs", "./logs/a.parquet", Path("logs/a.parquet").absolute()]).height == 2


def test_brackets_in_a_name_are_no_glob():
    write("p1.parquet", {"label": [1], "score": [0.0]})
    assert read(write("p[1].parquet", ROWS)).height == 2


@pytest.mark.parametrize("kept", [0, 3, 50, -1])
def test_a_cut_part_is_refused_by_name(kept):
    whole = Path(write("logs/a.parquet", ROWS)).read_bytes()
    write("logs/b.parquet", whole[:kept])
    assert "b.parquet" in refusal("logs")


@pytest.mark.parametrize("log", ["t", "t/day=1", "t/*/*.parquet", "."])
@pytest.mark.parametrize(
    ("mark", "way_out"),
    [("_delta_log/0.json", "Delta table"), ("metadata/v1.metadata.json", "scan_iceberg")],
)
def test_a_table_is_not_read_as_loose_parts(log, mark, way_out):
    write("t/day=1/a.parquet", ROWS)
    write(f"t/{mark}", "{}")
    assert way_out in refusal(log)


def test_a_wrong_path_or_column_gets_the_nearest():
    write("night.parquet", {"label": [1], "scores": [0.5]})
    assert "'night.parquet'" in refusal("nihgt.parquet")
    assert "Did you mean 'scores'" in refusal("night.parquet")
    assert "no log files" in refusal("*.csv")


def test_a_column_that_one_file_lacks_names_that_file():
    write("logs/a.parquet", ROWS)
    write("logs/b.parquet", {"label": [1]})
    assert refusal("logs").startswith("logs/b.parquet has no column 'score'")


def test_partitions_stay_as_written():
    for folder in ("007", "7", "1.10", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        write(f"logs/v={folder}/p.parquet", {"label": [1]})
    assert values("logs", key("v")) == ["007", "1.10", "7", None, "a/b"]


@pytest.mark.parametrize(
    ("where", "hours"),
    [
        ("hour >= 10", [10, 11]),
        ("hour >= 10 AND score IS NOT NULL", [10, 11]),
        ("(hour = 9 AND score > 0) OR hour IN (11)", [11, 9]),
        ("hour = 9 OR score > 0", [10, 11, 9]),
        ("NOT (hour = 9 AND score > 0.5)", [10, 11, 9]),
        ("hour = '9'", [9]),
    ],
)
def test_only_partitions_that_cannot_match_are_pruned(where, hours):
    for hour in (9, 10, 11):
        write(f"logs/hour={hour}/p.parquet", ROWS)
    assert select("logs", where=where).inputs == [f"logs/hour={hour}/p.parquet" for hour in hours]


@pytest.mark.parametrize("log", ["logs", ["logs/day=2026-03-01", "logs/day=2026-03-02"]])
@pytest.mark.parametrize(
    "options", [{"where": "day >= '2026-03-02'"}, {"time": "day", "since": "2026-03-02"}]
)
def test_a_pruned_partition_is_never_opened(log, options):
    write("logs/day=2026-03-01/p.parquet", "")
    write("logs/day=2026-03-02/p.parquet", ROWS)
    assert read(log, **options)["reason"].to_list() == [0, 0]


def test_a_filter_that_leaves_no_partition_says_so():
    write("logs/hour=9/p.parquet", ROWS)
    assert "No partition" in refusal("logs", where="hour > 9")


def test_a_folder_above_the_log_does_not_hide_a_column():
    write("score=best/logs/p.parquet", ROWS)
    assert read("score=best/logs", where="score > 0.5").rows() == [(1, 0.9, 0), (0, 0.2, 1)]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_small_files_make_one_batch_and_keep_their_partitions(suffix):
    for number in range(20):
        frame = pl.DataFrame({"label": [number] * (number % 3)}, {"label": pl.Int64})
        write(f"logs/n={number}/p.{suffix}", frame.write_csv() if suffix == "csv" else frame)
    columns = {"label": key("label"), "n": key("n")}
    (batch,) = batches(select("logs", columns), columns)
    assert batch.height == 19
    assert batch["label"].cast(pl.String).equals(batch["n"])


def test_a_bad_value_among_small_files_names_its_own():
    for number in range(5):
        write(f"logs/{number}.parquet", {"label": [1], "score": ["oops" if number == 3 else "1"]})
    assert refusal("logs").startswith("logs/3.parquet: --score 'score'")


def test_a_file_that_changes_is_noticed():
    log = select(write("a.parquet", ROWS))
    batches(log, SCORED)
    log.check_unchanged()
    write("a.parquet", {"label": [1], "score": [0.5]})
    with pytest.raises(InputError, match=r"a\.parquet changed"):
        log.check_unchanged()
    Path("a.parquet").unlink()
    with pytest.raises(InputError, match=r"a\.parquet"):
        log.check_unchanged()


@pytest.mark.parametrize("log", ["sink", "sink/day=1", "sink/*/*.parquet"])
def test_only_what_a_stream_has_committed_is_read(log):
    for name in ("a b", "c", "orphan"):
        write(f"sink/day=1/{name}.parquet", ROWS)
    write("sink/_spark_metadata/9.compact", 'v1\n{"path": "file:///old/day=1/a%20b.parquet"}')
    write("sink/_spark_metadata/10", 'v1\n{"path": "file:///old/day=1/c.parquet"}')
    assert select(log).inputs == ["sink/day=1/a b.parquet", "sink/day=1/c.parquet"]


def test_a_delta_table_is_read_in_its_current_version():
    for day in (1, 2, 3):
        frame = pl.DataFrame(ROWS).with_columns(day=date(2026, 3, day))
        frame = frame.with_columns(new=1) if day == 3 else frame
        changes = {"partition_by": ["day"], "schema_mode": "merge"}
        frame.write_delta("t", mode="append", delta_write_options=changes)
    DeltaTable("t").delete("label = 0 AND day = '2026-03-02'")
    columns = {"day": key("day"), "label": key("label"), "new": key("new")}
    found = sorted((day.day, *rest) for day, *rest in read("t/", columns).rows())
    assert found == [(1, 0, None), (1, 1, None), (2, 1, None), (3, 0, 1), (3, 1, 1)]
    assert (select("t").inputs, select("t").versions) == (["t"], {"t": 3})

    shutil.rmtree("t/day=2026-03-01")
    assert "Cannot read the Delta table t" in refusal("t")
    assert read("t", where="day > '2026-03-01' AND score > 0").height == 3
    assert read("t", time="day", since="2026-03-03").height == 2
    assert "Name just that folder" in refusal("t/day=2026-03-02")


@pytest.mark.parametrize("copy", ["day1.csv", "day1.CSV.gz", "day1.snappy.parquet"])
def test_one_export_in_two_formats_is_refused(copy):
    write("logs/day1.parquet", ROWS)
    write(f"logs/{copy}", "label,score\n1,0.9\n0,0.2\n")
    assert "two formats" in refusal("logs")
    Path(f"logs/{copy}").rename("logs/day1.1.csv")
    assert read("logs").height == 4


def test_only_what_databricks_committed_and_kept_is_read():
    names = {tid: f"part-00000-tid-{tid}-ab-c000.parquet" for tid in (1, 2, 3, 4)}
    for name in [*names.values(), "part-00000-tid-2-retried-c000.parquet"]:
        write(f"logs/{name}", ROWS)
    for tid in (1, 2, 3):  # the markers of the fourth were vacuumed
        write(f"logs/_started_{tid}", "")
    write("logs/_committed_1", json.dumps({"added": [names[1]], "removed": []}))
    write("logs/_committed_2", json.dumps({"added": [names[2]], "removed": [names[1]]}))
    assert select("logs").inputs == [f"logs/{names[2]}", f"logs/{names[4]}"]


def test_hive_transactions_and_hashed_iceberg_paths_are_refused():
    write("hive/day=1/delta_0000001_0000001_0000/000000_0", ROWS)
    assert "Hive" in refusal("hive")
    write("t/data/0010/1101/1001/01011110/a.parquet", ROWS)
    assert read("t/data").height == 2
    write("t/metadata/1.metadata.json", "{}")
    assert "Iceberg" in refusal("t/data/0010")


@pytest.mark.parametrize(("ending", "empty"), [("", b""), (".gz", gzip.compress(b"", mtime=0))])
def test_the_empty_first_part_of_a_finished_spark_job_is_no_loss(ending, empty):
    write(f"logs/part-00000-ab-c000.json{ending}", empty)
    write("logs/part-00001-ab-c000.json", '{"label": 1, "score": 0.5}\n')
    assert "part-00000" in refusal("logs")
    write("logs/_SUCCESS", "")
    assert read("logs").height == 1


def test_a_name_in_braces_makes_a_column_of_the_path():
    for name in ("007/s_a_b_1.parquet", "x.y/s_c_2.parquet", "x.y/other.parquet"):
        write(f"runs/{name}", ROWS)
    columns = {"model": key("model"), "task": key("task")}
    found = read("./runs/{model}/s_{task}_*.parquet", columns).unique(maintain_order=True)
    assert found.rows() == [("007", "a_b"), ("x.y", "c")]
    assert values("runs/{model}/", key("model"), where="model = '007'") == ["007"] * 2
    assert "no column 'model'" in refusal(write("{model}.parquet", ROWS), columns)


def test_a_delta_table_counts_once_however_it_is_spelled():
    frame = pl.DataFrame(ROWS).with_columns(shop=pl.Series(["it's a b", None]))
    frame.write_delta("é t", delta_write_options={"partition_by": ["shop"]})
    assert read(["é t", "./é t/", Path("é t").absolute()]).height == 2
    assert values("é t", key("shop"), where="shop IS NULL") == [None]
    assert "it's a b" in values("é t", key("shop"), where="shop LIKE 'it%'")
    assert read("é t", where="shop = 'none'").height <= 1
