"""What only a real process shows: its imports, threads, signals, pipes and terminal."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

pytestmark = pytest.mark.usefixtures("folder")

FASTEVALS = [sys.executable, "-m", "fastevals"]
OPTIONS = ["log.parquet", "--label", "label", "--score", "challenger", "--resamples", "0"]


def with_job(body):
    """A command line whose analysis is `body`, which sees `options` and `progress`."""
    script = f"""
import os, types
from fastevals import api, cli

def run(command, log, options, progress):
    {body}
    os._exit(0)

api.job = types.SimpleNamespace(run=run)
cli.main()
"""
    return [sys.executable, "-c", script, "evaluate"]


def imported(*arguments):
    line = [sys.executable, "-X", "importtime", "-m", "fastevals", *arguments]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    return {row.split("|")[-1].strip() for row in done.stderr.splitlines()}


def on_terminal(line):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen(line, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # how a terminal ends
            while chunk := os.read(ours, 65536):
                seen += chunk
    os.close(ours)
    return seen.decode()


def test_help_imports_no_numerical_library():
    assert not imported("evaluate", "--help") & {"polars", "numba", "pyarrow", "scipy", "numpy"}


@pytest.mark.slow
def test_a_run_imports_nothing_for_show():
    assert not imported("evaluate", *OPTIONS) & {"rich", "vl_convert", "jinja2", "dask"}


def test_threads_in_a_config_reach_polars(folder):
    (folder / "job.toml").write_text("threads = 3")
    line = with_job("import polars; print(polars.thread_pool_size(), flush=True)")
    assert subprocess.check_output([*line, *OPTIONS, "--config", "job.toml"]) == b"3\n"


def test_ctrl_c_ends_native_code_within_a_second():
    body = (
        "import hashlib, polars; print(flush=True); hashlib.pbkdf2_hmac('sha512', b'', b'', 10**8)"
    )
    with subprocess.Popen(
        [*with_job(body), *OPTIONS],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(timeout=1) == 130
        finally:
            process.kill()
        assert process.stderr.read() == b""


@pytest.mark.slow
def test_a_closed_pipe_is_quiet_and_keeps_the_verdict():
    closed, pipe = os.pipe()
    os.close(closed)
    line = [*FASTEVALS, "evaluate", *OPTIONS, "--require", "recall>0.99"]
    done = subprocess.run(line, stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (3, b"")


def test_a_bug_exits_1_with_its_traceback():
    done = subprocess.run([*with_job("1 / 0"), *OPTIONS], capture_output=True)
    assert done.returncode == 1
    assert b"Traceback" in done.stderr


@pytest.mark.slow
def test_only_long_work_on_a_terminal_gets_a_bar():
    body = "import time; progress('Quick', 1, 2); time.sleep(0.6); progress('Slow', 1, 2)"
    line = [*with_job(body), *OPTIONS]
    seen = on_terminal(line)
    assert "50%  Slow" in seen
    assert "Quick" not in seen
    assert subprocess.run(line, capture_output=True).stderr == b""


def test_a_terminal_gets_colour():
    assert "\x1b[1mConfusion" in on_terminal([*FASTEVALS, "metrics"])
