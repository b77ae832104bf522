"""Real processes that are killed, starved or crowded."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import fastevals
from fastevals.api import job
from fastevals.commands import COMMANDS
from fastevals.read import Column, ReadOptions, Source
from fastevals.resolve import resolve

pytestmark = pytest.mark.slow

BINARY = ["--label", "label", "--score", "score"]


def log_of(rows, seed=0):
    random = np.random.default_rng(seed)
    label = random.random(rows) < 0.3
    return pl.DataFrame(
        {"id": range(rows), "label": label, "score": random.random(rows) ** (2 - label)}
    )


@pytest.fixture
def log(tmp_path):
    log_of(2000).write_parquet(tmp_path / "log.parquet")
    return tmp_path / "log.parquet"


def start(*arguments, before="", **settings):
    program = f"{before}\nfrom fastevals.cli import main; main()"
    command = [sys.executable, "-c", program, "evaluate", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **settings)


def finish(process):
    """The exit code and what was said, which is never a traceback."""
    try:
        _, said = process.communicate(timeout=120)
    finally:
        process.kill()
    assert "Traceback" not in said
    return process.returncode, said


def metrics_of(log, **options):
    return fastevals.evaluate(log, label="label", score="score", **options).metrics


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("blow", "moves", "survivor"),
    [(signal.SIGKILL, 2, "new"), (signal.SIGINT, 0, "last"), (signal.SIGINT, 3, "new")],
)
def test_a_run_ended_while_writing_leaves_a_whole_run(log, tmp_path, blow, moves, survivor):
    out = tmp_path / "out"
    runs = {"last": metrics_of(log, threshold=0.9, out=out), "new": metrics_of(log)}
    ended_at_a_move = f"""
import os, time
moves = iter([os.replace] * {moves})
def end(*_):
    os.kill(os.getpid(), {int(blow)})
    time.sleep(60)
os.replace = lambda *paths: next(moves, end)(*paths)
"""
    status, _ = finish(start(log, *BINARY, "--out", out, before=ended_at_a_move))
    assert status == {signal.SIGKILL: -9, signal.SIGINT: 130}[blow]
    assert_frame_equal(fastevals.load(out).metrics, runs[survivor])
    metrics_of(log, out=out)
    assert {path.stem for path in out.iterdir()} == {"metrics", "confusion", "audit"}


def test_ctrl_c_ends_a_long_run_and_keeps_the_last(tmp_path):
    log_of(300_000).write_parquet(log := tmp_path / "log.parquet")
    last = metrics_of(log, resamples=0, out=tmp_path / "out")
    process = start(log, *BINARY, "--resamples", 1_000_000, "--out", tmp_path / "out")
    wait_until(lambda: sum(psutil.Process(process.pid).cpu_times()[:2]) > 2, process)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=10) == finish(process)[0] == 130
    assert_frame_equal(fastevals.load(tmp_path / "out").metrics, last)


def test_a_full_disk_is_explained_and_keeps_the_last_run(log, tmp_path):
    last = metrics_of(log, out=tmp_path / "out")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    status, said = finish(start(log, *BINARY, "--seed", 1, "--out", tmp_path / "out", before=full))
    assert (status, "Cannot write" in said) == (2, True)
    assert_frame_equal(fastevals.load(tmp_path / "out").metrics, last)


def test_an_unwritable_out_is_found_before_the_log_is_read(log):
    status, said = finish(start("no-such-log.parquet", *BINARY, "--out", log / "out"))
    assert (status, "Cannot write" in said) == (2, True)


def test_it_runs_from_a_read_only_install_with_no_home(log, tmp_path):
    # Permissions do not bind root, but nobody can make a folder in the place of a file.
    package = tmp_path / "site" / "fastevals"
    source = Path(fastevals.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    installed = set(package.rglob("*"))
    homeless = {"HOME": str(log / "home"), "PYTHONPATH": str(package.parent)}

    process = start(log, *BINARY, "--out", "out", cwd=tmp_path, env=homeless)
    assert finish(process)[0] == 0
    assert set(package.rglob("*")) == installed
    assert_frame_equal(fastevals.load(tmp_path / "out").metrics, metrics_of(log))


def test_several_processes_share_a_cold_kernel_cache(log, tmp_path):
    def run(number):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return start(log, *BINARY, "--out", tmp_path / str(number), env=environment)

    assert [finish(process)[0] for process in [run(0), run(1)]] == [0, 0]
    status, said = finish(run(2))
    assert (status, "Compiling" in said) == (0, False)
    for number in range(3):
        assert_frame_equal(fastevals.load(tmp_path / str(number)).metrics, metrics_of(log))


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_csv])
def test_a_log_that_changes_between_two_passes_is_refused(tmp_path, write):
    write(log_of(2000), log := tmp_path / "log")
    stages = []

    def change_before_the_second(stage, done, total):
        if stage not in stages:
            stages.append(stage)
            if len(stages) == 2:
                write(log_of(2000, seed=1), log)

    given = resolve(COMMANDS["evaluate"], log, {"label": "label", "score": "score"})
    with pytest.raises(fastevals.InputError, match="changed"):
        job.run(COMMANDS["evaluate"], *given, change_before_the_second)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--label", "id", "--prediction", "id"], "1,000"),
        ([*BINARY, "--by", "id"], "--max-slices"),
        ([*BINARY, "--resamples", 1_000_001], "1,000,000"),
    ],
)
@pytest.mark.parametrize("limit", ["RLIMIT_DATA", "RLIMIT_AS"])
def test_the_limits_refuse_within_two_gigabytes(tmp_path, arguments, says, limit):
    log_of(1_200_000).write_parquet(log := tmp_path / "log.parquet")
    capped = f"import resource; resource.setrlimit(resource.{limit}, (2 << 30, 2 << 30))"
    process = start(log, *arguments, "--threads", 2, "--out", tmp_path / "out", before=capped)
    status, said = finish(process)
    assert (status, says in said) == (2, True), said
    assert not (tmp_path / "out").exists()


def test_a_page_that_aborts_polars_is_refused_by_name():
    damaged = Path(__file__).parent / "data" / "impossible_page.parquet"
    status, said = finish(start(damaged, *BINARY))
    assert (status, damaged.name in said) == (2, True)


def test_a_worker_with_another_file_at_the_path_is_noticed(log):
    source = Source(log, ReadOptions())
    (part,) = source.select({"score": Column("score", "number", "score")}).parts
    log_of(2500).write_parquet(log)
    with pytest.raises(fastevals.InputError, match="differs between machines"):
        list(part.batches(["score"]))


def test_a_forked_child_is_told_to_spawn(log):
    program = f"""
import multiprocessing, fastevals
def run():
    return fastevals.evaluate({str(log)!r}, label="label", score="score", resamples=0).audit.height
def in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(run).get(60)
print(in_a_child() == run(), flush=True)
in_a_child()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "True\n"
    assert "spawn" in done.stderr.splitlines()[-1]
