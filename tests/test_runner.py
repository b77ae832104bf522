"""Threads that share a job keep its order, and lose no error."""

import threading
from functools import partial

import pytest

from fastevals.runner import meanwhile, relay


def fail():
    raise ZeroDivisionError


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_a_relay_runs_each_places_jobs_in_order(threads):
    seen = [[], [], []]

    def job(place, leg):
        threading.Event().wait(0.002 * (leg % 2 == place % 2))
        seen[place].append(leg)

    relay(
        ([partial(job, place, leg) for place in range(3 - leg // 9)] for leg in range(10)), threads
    )
    assert seen == [[*range(10)], [*range(10)], [*range(9)]]


def test_a_relay_begins_a_leg_before_the_last_has_ended():
    begun, waits = threading.Event(), []
    relay([[list, lambda: waits.append(begun.wait(30))], [begun.set, list]], 2)
    assert waits == [True]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("legs", [[[fail], [list]], [[list, list], [list, fail]]])
def test_a_relay_raises_what_a_job_raised(legs, threads):
    with pytest.raises(ZeroDivisionError):
        relay(legs, threads)


def test_an_error_of_a_job_done_meanwhile_is_raised():
    with pytest.raises(ZeroDivisionError), meanwhile(fail):
        pass
