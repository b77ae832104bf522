"""Threads that share a job keep its order, and lose no error."""

import threading
from functools import partial

import pytest

from fastevals.errors import listing, suggest
from fastevals.runtime import memory
from fastevals.runtime.runner import meanwhile, relay


def fail():
    raise ZeroDivisionError


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_a_relay_runs_each_positions_jobs_in_order(threads):
    seen = [[], [], []]

    def job(at, turn):
        threading.Event().wait(0.002 * (turn % 2 == at % 2))
        seen[at].append(turn)

    relay(([partial(job, at, turn) for at in range(3 - turn // 9)] for turn in range(10)), threads)
    assert seen == [[*range(10)], [*range(10)], [*range(9)]]


def test_a_relay_begins_a_round_before_the_last_has_ended():
    begun, waits = threading.Event(), []
    relay([[list, lambda: waits.append(begun.wait(30))], [begun.set, list]], 2)
    assert waits == [True]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("rounds", [[[fail], [list]], [[list, list], [list, fail]]])
def test_a_relay_raises_what_a_job_raised(rounds, threads):
    with pytest.raises(ZeroDivisionError):
        relay(rounds, threads)


def test_an_error_of_a_job_done_meanwhile_is_raised():
    with pytest.raises(ZeroDivisionError), meanwhile(fail):
        pass


def test_memory_is_bounded_by_the_tightest_cgroup_above_us(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/pod/job\n1:cpu,cpuacct:/\n0::/slice/unit\n",
        "sys/fs/cgroup/memory/pod/job/memory.limit_in_bytes": "9000",
        "sys/fs/cgroup/memory/pod/job/memory.stat": "rss 10\ntotal_rss 10\n",
        "sys/fs/cgroup/memory/pod/memory.limit_in_bytes": "1000",
        "sys/fs/cgroup/memory/pod/memory.stat": "rss 0\ntotal_rss 300\n",
        "sys/fs/cgroup/slice/unit/memory.max": "max",
        "sys/fs/cgroup/slice/unit/memory.stat": "anon 5\n",
        "sys/fs/cgroup/slice/memory.max": "500",
        "sys/fs/cgroup/slice/memory.stat": "anon 100\nfile 399\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert sorted(memory._room_in_cgroups(tmp_path)) == [400, 700, 8990]


def test_a_message_shortens_values_and_offers_the_nearest_names():
    assert len(listing(["x" * 2_000_000, "y"])) < 120
    names = [f"feature_{number}" for number in range(50)] + ["the_model_score"]
    assert suggest("score", names, "columns").startswith(
        "The nearest of the 51 columns are 'the_model_score', "
    )
    assert suggest("z" * 2_000_000, ["a", "b"], "columns") == "The columns are 'a', 'b'."
