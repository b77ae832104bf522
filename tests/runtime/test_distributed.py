import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import fastevals
from fastevals.errors import InputError
from fastevals.runtime import dask
from fastevals.runtime.dask import connect
from fastevals.runtime.tasks import Parcel

pytestmark = pytest.mark.slow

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


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A log in ten files, and labels that came late."""
    rows, random = 3000, np.random.default_rng(0)
    label, kind = random.random(rows) < 0.2, random.integers(3, size=rows)
    chances = random.dirichlet([1, 1, 1], rows)
    log = pl.DataFrame(
        {
            "id": range(rows),
            "label": label,
            "old": (random.random(rows) ** (2 - label)).round(2),
            "new": random.random(rows) ** (4 - 3 * label),
            "kind": kind,
            **{f"p_{k}": chances[:, k] for k in range(3)},
            "amount": random.exponential(50, rows),
            "weight": random.choice([1.0, 2.5], rows),
            "card": random.integers(200, size=rows),
            "country": random.choice(["DE", "FR", "NA"], rows),
            "fold": np.arange(rows) % 5,
        }
    )
    folder = tmp_path_factory.mktemp("work")
    (folder / "log").mkdir()
    for number, part in enumerate(log.iter_slices(300)):
        # A column of its own keeps each file from being read together with the next.
        part.with_columns(pl.lit(0).alias(f"x{number}")).write_parquet(folder / f"log/{number}.pq")
    log.select("id", "label").head(2500).write_csv(folder / "labels.csv")
    return folder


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
    assert runner.reduce("stage", lambda item: [item], range(size), joined()).get() == list(
        range(size)
    )


def test_a_held_value_is_worked_on_by_the_workers(runner):
    held = runner.reduce("stage", lambda item: [item], range(5), joined())
    total, pid = held.then(lambda items: (sum(items), os.getpid())).get()
    assert total == 10
    assert pid != os.getpid()
    assert list(runner.map("stage", lambda index: held.get()[index], [4, 0])) == [4, 0]


def test_the_client_fetches_no_cells(client, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    for number in range(4):
        part = {"label": random.random(100_000) < 0.5, "score": random.random(100_000)}
        pl.DataFrame(part | {f"x{number}": 0}).write_parquet(tmp_path / f"{number}.parquet")
    sizes, unpack = [], Parcel.copy_of_value

    def measured(parcel, held):
        sizes.append(sys.getsizeof(parcel))
        return unpack(parcel, held)

    monkeypatch.setattr(Parcel, "copy_of_value", measured)
    fastevals.evaluate(tmp_path, label="label", score="score", resamples=100, scheduler=client)
    assert 0 < max(sizes) < 100_000  # the positives' scores alone fill 1.6 MB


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
        runner.reduce("stage", work, range(500), joined()).get()
    with pytest.raises(InputError, match=r"^Part 1 is bad\.$"):
        list(runner.map("stage", work, range(3)))
    assert "is bad" not in str(client.get_worker_logs())


def test_a_refusal_in_a_merge_is_raised(runner):
    def merge(parts):
        raise InputError("Too many slices.")

    with pytest.raises(InputError, match="Too many slices"):
        runner.reduce("stage", lambda item: [item], range(20), merge).get()


def test_a_bug_is_not_taken_for_bad_input(runner):
    with pytest.raises(ZeroDivisionError):
        list(runner.map("stage", lambda item: 1 / item, [1, 0]))


TWO = {"label": "label", "score": ["old", "new"], "by": "country"}
RANKING = ["roc_auc", "average_precision", "ks", "recall@fpr=0.1", "precision@k=50"]
JOBS = {
    "comparison": ("evaluate", {**TWO, "baseline": "old", "curves": True, "require": "mcc>0"}),
    "ranking": ("evaluate", {**TWO, "metric": RANKING, "stratify": True}),
    "probability": ("evaluate", {**TWO, "metric": ["log_loss", "brier", "ece@bins=5"]}),
    "money": ("evaluate", {**TWO, "amount": "amount", "profit": ["tp=amount", "fp=-5"]}),
    "weights": ("evaluate", {**TWO, "weight": "weight", "baseline": "old"}),
    "clusters": ("evaluate", {**TWO, "cluster": "card", "baseline": "old"}),
    "late labels": ("evaluate", {**TWO, "labels": "labels.csv", "id": "id", "where": "id > 9"}),
    "multiclass": (
        "evaluate",
        {"label": "kind", "class_scores": "p_{class}", "metric": ["f1", "roc_auc_ovr", "log_loss"]},
    ),
    "regression": ("evaluate", {"label": "amount", "prediction": "new", "task": "regression"}),
    "thresholds": ("thresholds", {**TWO, "maximize": "f1"}),
    "folds": ("folds", {**TWO, "fold": "fold", "id": "id", "baseline": "old"}),
}


@pytest.mark.filterwarnings("ignore::fastevals.InputWarning")
@pytest.mark.parametrize("name", JOBS)
def test_the_tables_equal_one_machines(client, folder, name, monkeypatch):
    monkeypatch.chdir(folder)  # where the workers are not
    command, options = JOBS[name]
    run = getattr(fastevals, command)
    here, there = run("log", **options, threads=1), run("log", **options, scheduler=client)
    assert list(there.tables) == list(here.tables)
    assert there.metadata["notes"] == here.metadata["notes"]
    for table in here.tables:
        assert_frame_equal(there.tables[table], here.tables[table], rel_tol=1e-12, abs_tol=1e-12)


def test_bad_input_gets_one_machines_message_and_no_more(folder):
    def complaint(*more):
        job = ["evaluate", "log", "--label", "label", "--score", "country", *more]
        command = [sys.executable, "-m", "fastevals", *job]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout, done.stderr

    assert complaint("--scheduler", "local", "--threads", "1") == (alone := complaint())
    assert alone[0] == 2
    assert "0.pq" in alone[2]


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
        found = runner.reduce("stage", lambda item: [ballast[item]], range(40), joined()).get()
    assert bytes(found) == ballast[:40]
    assert client.status == "running"


def test_an_unreachable_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot reach .* {address}"), connect(address):
            pass


def test_a_cluster_without_workers_and_a_closed_client_are_refused(monkeypatch):
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.2)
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


def test_an_adaptive_cluster_is_given_time_to_start_a_worker(monkeypatch):
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.3)
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        with Client(cluster, set_as_default=False) as client, connect(client) as runner:
            assert list(runner.map("stage", abs, [-1, -2])) == [1, 2]
