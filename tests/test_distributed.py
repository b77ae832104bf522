import os
import signal
import socket
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster

from fastevals import distributed
from fastevals.distributed import connect
from fastevals.errors import InputError

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def runner(client):
    client.wait_for_workers(2, timeout=60)
    with connect(client) as runner:
        yield runner


def joined():
    """Made here, so that it travels whole: workers cannot import this file."""
    return lambda parts: [item for part in parts for item in part]


@pytest.mark.parametrize("size", [0, 1, 3, 20])
def test_map_keeps_the_order_and_tells_its_progress(client, size):
    told = []
    with connect(client.scheduler.address, progress=lambda *step: told.append(step)) as runner:
        items = [("a", number) for number in range(size)]
        assert list(runner.map("stage", lambda item: [item], items)) == [[item] for item in items]
        assert runner.workers == 2
    assert told == [("stage", done, size) for done in range(size + 1)]


@pytest.mark.parametrize("size", [1, 2, 8, 9, 75])
def test_reduce_merges_neighbours_in_order(runner, size):
    assert runner.reduce("stage", lambda item: [item], range(size), joined()) == list(range(size))


@pytest.mark.parametrize("size", [2, 10])
def test_every_worker_takes_part(runner, size):
    pids = runner.map("stage", lambda _: time.sleep(0.05) or os.getpid(), range(size))
    assert len(set(pids) - {os.getpid()}) == 2


def test_a_file_is_read_anew_each_time(runner, tmp_path):
    for text in ("before", "after"):
        (tmp_path / "log").write_text(text)
        assert list(runner.map("stage", Path.read_text, [tmp_path / "log"])) == [text]


def test_results_do_not_pile_up(runner, tmp_path):
    results = runner.map("stage", Path.touch, [tmp_path / str(number) for number in range(99)])
    next(results)
    time.sleep(0.3)
    assert len(list(tmp_path.iterdir())) < 12


def test_the_first_refusal_in_order_is_raised_and_nothing_is_logged(runner, client):
    def work(item):
        time.sleep(0.2 * (item == 1))
        if item:
            raise InputError(f"Part {item} is bad.")
        return [item]

    with pytest.raises(InputError, match=r"^Part 1 is bad\.$"):
        runner.reduce("stage", work, range(500), joined())
    with pytest.raises(InputError, match=r"^Part 1 is bad\.$"):
        list(runner.map("stage", work, range(3)))
    assert "is bad" not in str(client.get_worker_logs())


def test_a_refusal_in_a_merge_is_raised(runner):
    def merge(parts):
        raise InputError("Too many slices.")

    with pytest.raises(InputError, match="Too many slices"):
        runner.reduce("stage", lambda item: [item], range(20), merge)


def test_a_bug_is_not_taken_for_bad_input(runner):
    with pytest.raises(ZeroDivisionError):
        list(runner.map("stage", lambda item: 1 / item, [1, 0]))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("fastevals.__version__ = '0.0.1'", r"has fastevals 0\.0\.1"),
        ("sys.modules['fastevals'] = None", "has no fastevals"),
    ],
)
def test_a_worker_without_our_version_is_named(client, change, says):
    worker = min(client.nthreads())
    client.run(exec, f"import sys, fastevals; sys.ours = fastevals; {change}", {}, workers=[worker])
    undo = (
        "import sys; f = sys.modules['fastevals'] = sys.ours; f.__version__ = f.version.__version__"
    )
    try:
        with pytest.raises(InputError, match=f"{worker} {says}"), connect(client):
            pass
    finally:
        client.run(exec, undo, {}, workers=[worker])


def test_killing_every_worker_in_mid_run_changes_nothing(client):
    def kill_midway(stage, done, total):
        if done == 20:
            for pid in client.run(os.getpid).values():
                os.kill(pid, signal.SIGKILL)

    ballast = os.urandom(2 << 20)
    with connect(client, progress=kill_midway) as runner:
        found = runner.reduce("stage", lambda item: [ballast[item]], range(40), joined())
    assert bytes(found) == ballast[:40]
    assert client.status == "running"


def test_an_unreachable_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(distributed, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot reach .* {address}"), connect(address):
            pass


def test_a_cluster_without_workers_and_a_closed_client_are_refused(monkeypatch):
    monkeypatch.setattr(distributed, "CONNECT_SECONDS", 0.2)
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        with (
            Client(cluster, set_as_default=False) as client,
            pytest.raises(InputError, match="no workers"),
            connect(client),
        ):
            pass
        with pytest.raises(InputError, match="is closed"), connect(client):
            pass


@pytest.mark.parametrize("scheduler", ["", 8786])
def test_what_is_no_scheduler_is_refused(scheduler):
    with pytest.raises(InputError, match="must be an address"), connect(scheduler):
        pass


def test_a_local_cluster_keeps_to_loopback_and_leaves_no_trace(capfd):
    def listening():
        family = [psutil.Process(), *psutil.Process().children()]
        return {c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"}

    environment, before = dict(os.environ), listening()
    with connect("local", threads=1) as runner:
        [(pid, threads)] = runner.map("stage", lambda _: (os.getpid(), pl.thread_pool_size()), [0])
        assert (runner.workers, threads) == (1, 1)
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
    assert not psutil.pid_exists(pid)
    assert dict(os.environ) == environment
    assert capfd.readouterr() == ("", "")
