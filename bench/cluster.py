"""Runs on a Dask cluster that has already started: their speed, and the client's memory."""

from contextlib import contextmanager
from functools import partial

from polars.testing import assert_frame_equal

import fastevals
from bench import logs
from bench.measuring import FASTEVALS, Figure, in_turns, process, timed
from fastevals.runtime.dask import connect

BINARY = {"label": "label", "score": "score"}


@contextmanager
def started(workers):
    """Yield the client of a cluster such as `--scheduler local` starts, with its kernels loaded."""
    with connect("local", workers) as cluster:
        fastevals.evaluate(logs.nightly(10), **BINARY, by="date", scheduler=cluster.client)
        yield cluster.client


def dask():
    nightly = partial(fastevals.evaluate, logs.nightly(100), **BINARY, by=["date", "country"])
    expected = nightly(threads=2).metrics

    def seconds(**where):
        taken, result = timed(partial(nightly, **where))
        assert_frame_equal(result.metrics, expected, rel_tol=1e-12)
        return taken

    with started(1) as one, started(2) as two:
        wheres = {"threads": 2}, {"scheduler": one}, {"scheduler": two}
        plain, alone, both = in_turns(*(partial(seconds, **each) for each in wheres), runs=3)
    work = "Nightly log of 100 million rows, two Dask workers"
    yield Figure(work, both, "one worker", alone, at_least=1.7)
    yield Figure(work, both, "two threads", plain, at_most=1.5)


def client_memory():
    with started(2) as client:
        flags = "--label", "label", "--score", "score", "--scheduler", client.scheduler.address
        small, large = (
            process(FASTEVALS, "evaluate", logs.in_parts(logs.balanced, millions), *flags)
            for millions in (10, 100)
        )
    work = "The Dask client, 100 million balanced rows"
    yield Figure(work, large.megabytes, "10 million", small.megabytes, "MB", at_most=1.1)
