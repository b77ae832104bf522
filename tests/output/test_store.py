import fcntl
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from fastevals.errors import InputError
from fastevals.output import store
from fastevals.output.folder import DiskFolder

PAGE = b'<html><meta name="generator" content="fastevals">'
OLD, NEW = ["metrics", "curves", "audit"], ["metrics", "gates", "audit"]

WRITER = """
import os, resource, signal, sys
import polars as pl
from fastevals.output import store

def write(run, rows=1):
    table = pl.DataFrame({"run": run, "noise": [os.urandom(8) for _ in range(rows)]})
    tables = {"metrics": table.head(1), "gates": table, "audit": table.head(1)}
    store.write_run(sys.argv[1], tables, {"format_version": 1, "run_id": run, "inputs": []})
"""
KILLED_AT_A_STEP = """
steps = iter(range(int(sys.argv[2])))

def step(change):
    def take(*arguments):
        if next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return change(*arguments)
    return take

os.fsync, os.replace, os.unlink = map(step, (os.fsync, os.replace, os.unlink))
write("new")
"""


def write(folder, run, tables=NEW, inputs=(), version=1, **extras):
    metadata = {"format_version": version, "run_id": run, "inputs": list(map(str, inputs))}
    frames = dict.fromkeys(tables, pl.DataFrame({"run": [run]}))
    store.write_run(folder, frames, metadata, **extras)


def held(folder):
    """The run in the folder and its tables, once each is seen to belong to it."""
    tables, metadata = store.read_run(folder)
    assert {table["run"][0] for table in tables.values()} == {metadata["run_id"]}
    return metadata["run_id"], list(tables)


def files(folder):
    return {path.name.removesuffix(".parquet") for path in folder.iterdir()}


def writer(program, *arguments):
    command = [sys.executable, "-c", WRITER + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@contextmanager
def locked_by_another(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    yield
    os.close(descriptor)


def test_a_rerun_removes_our_stale_files_and_no_others(tmp_path):
    write(tmp_path, "old", OLD, extras={"report.html": PAGE})
    pl.DataFrame({"theirs": [1]}).write_parquet(tmp_path / "summary.parquet")
    (tmp_path / "folds.parquet").mkdir()
    (tmp_path / "splits.parquet").touch()
    (tmp_path / "notes.txt").touch()
    write(tmp_path, "new")
    assert held(tmp_path) == ("new", NEW)
    assert files(tmp_path) == {*NEW, "summary", "folds", "splits", "notes.txt"}


@pytest.mark.parametrize("name", ["metrics.parquet", "report.html"])
def test_a_strangers_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} .* did not write it"):
        write(tmp_path, "new", extras={"report.html": PAGE})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_input_is_never_overwritten_however_it_is_spelled(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "link").symlink_to(tmp_path / "out/metrics.parquet")
    with pytest.raises(InputError, match="is an input"):
        store.check_writable(tmp_path / "out", [str(tmp_path / "link")], NEW)
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path / "out", "new", inputs=[tmp_path / "link"])
    assert held(tmp_path / "out") == ("old", NEW)


def test_a_stale_table_that_is_an_input_stays_outside_the_run(tmp_path):
    write(tmp_path, "old", OLD)
    write(tmp_path, "new", inputs=[tmp_path / "curves.parquet"])
    assert held(tmp_path) == ("new", NEW)
    assert files(tmp_path) == {*NEW, "curves"}


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_a_whole_run(tmp_path):
    seen = []
    for step in count():
        folder = tmp_path / str(step)
        write(folder, "old", OLD)
        if (status := writer(KILLED_AT_A_STEP, folder, step).returncode) == 0:
            break
        assert status == -signal.SIGKILL
        with locked_by_another(folder):  # so that reading can repair nothing
            seen.append(held(folder))
        if step % 2:
            assert held(folder) == seen[-1]
            assert files(folder) == set(NEW) or seen[-1][0] == "old"
        write(folder, "next", ["audit"])
        assert files(folder) == {"audit"}
    assert seen == [("old", OLD)] * 5 + [("new", NEW)] * 5


def test_a_full_disk_leaves_the_last_run(tmp_path):
    write(tmp_path, "old", OLD)
    program = "resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)); write('new', rows=9999)"
    assert f"InputError: Cannot write to {tmp_path}" in writer(program, tmp_path).stderr
    assert held(tmp_path) == ("old", OLD)
    assert files(tmp_path) == set(OLD)


def test_runs_that_race_never_mix(tmp_path):
    write(tmp_path, "old", OLD)
    program = "for turn in range(25): write(f'{os.getpid()}-{turn}')"
    with ThreadPoolExecutor() as pool:
        racers = [pool.submit(writer, program, tmp_path) for _ in range(2)]
        while not all(racer.done() for racer in racers):
            assert held(tmp_path)[1] in (OLD, NEW)
    assert [racer.result().stderr for racer in racers] == ["", ""]
    assert held(tmp_path)[0].endswith("-24")
    assert files(tmp_path) == set(NEW)


def test_a_writer_does_not_wait_for_ever(tmp_path):
    with locked_by_another(tmp_path), pytest.raises(TimeoutError, match="Another run"):
        DiskFolder(tmp_path).locked(patience=0.02).__enter__()


def test_a_report_is_added_only_to_the_run_it_shows(tmp_path):
    write(tmp_path, "new")
    with pytest.raises(InputError, match="newer run"):
        store.write_file(tmp_path, "report.html", PAGE, run_id="old")
    store.write_file(tmp_path, "report.html", PAGE, run_id="new")
    assert files(tmp_path) == {*NEW, "report.html"}


@pytest.mark.parametrize(
    ("harm", "says"),
    [
        (lambda path: path.unlink(), "not whole.*'gates.parquet'"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "not whole"),
        (lambda path: path.write_bytes(bytes(40) + path.read_bytes()[40:]), "is damaged"),
        (lambda path: (path.parent / "other/gates.parquet").replace(path), "different runs"),
        (lambda path: write(path.parent, "future", version=2), "Upgrade"),
    ],
)
def test_what_is_not_one_whole_run_is_refused(tmp_path, harm, says):
    write(tmp_path, "new")
    write(tmp_path / "other", "other")
    harm(tmp_path / "gates.parquet")
    with pytest.raises(InputError, match=says):
        store.read_run(tmp_path)


def test_checking_or_reading_makes_no_folder(tmp_path):
    store.check_writable(tmp_path / "a/b")
    with pytest.raises(InputError, match="no run"):
        store.read_run(tmp_path / "a/b")
    assert not files(tmp_path)


@pytest.mark.parametrize("out", ["file", "file/below", "dangling/below"])
def test_an_unwritable_folder_is_found_beforehand(tmp_path, out):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    with pytest.raises(InputError, match="another --out"):
        store.check_writable(tmp_path / out)


@pytest.mark.parametrize("out", ["gs://bucket/out", Path("s3://bucket/out")])
def test_a_url_is_never_taken_for_a_path(out):
    with pytest.raises(InputError, match="s3://BUCKET/FOLDER"):
        store.check_writable(out)
