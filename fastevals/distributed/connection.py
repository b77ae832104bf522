"""Reaching a cluster, or starting a local one."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
import polars as pl
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from fastevals.distributed import health
from fastevals.distributed.cluster import Cluster
from fastevals.errors import InputError
from fastevals.runner import Progress, Runner, no_progress, usable_cores

_POOLS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextmanager
def connect(
    scheduler: Any, threads: int | None = None, progress: Progress = no_progress
) -> Iterator[Runner]:
    """Run on the cluster at an address, on a `local` one of `threads` workers, or on a Client."""
    with ExitStack() as stack:
        if isinstance(scheduler, Client):
            client = scheduler
        elif isinstance(scheduler, str) and scheduler:
            stack.enter_context(_quiet_dask())
            if scheduler == "local":
                stack.enter_context(_environment_for_workers())
                scheduler = stack.enter_context(_local_cluster(threads or usable_cores()))
            client = stack.enter_context(_client_of(scheduler))
        else:
            raise InputError(
                "--scheduler must be an address such as tcp://HOST:8786, the word local, or a "
                f"distributed.Client, not {scheduler!r}."
            )
        yield Cluster(client, progress)


def _client_of(scheduler: Any) -> Client:
    try:
        return Client(scheduler, timeout=health.CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}. Check --scheduler, as in "
            "tcp://HOST:8786, that `dask scheduler` runs there, and any TLS settings."
        ) from error


def _local_cluster(workers: int) -> LocalCluster:
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health page
            memory_limit=0,  # as on one machine; a worker paused at a limit may never resume
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise InputError(
            "The local Dask workers did not start. They import the main script, so a script must "
            'keep its work under `if __name__ == "__main__":`.'
        ) from error


@contextmanager
def _environment_for_workers() -> Iterator[None]:
    """One thread each. Workers inherit our variables, so those change until the run ends."""
    environment = os.environ.copy()
    pl.thread_pool_size()  # fixes the size of our own pool first
    # After Ctrl-C, Python's helper process would complain of the semaphores that it clears up.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    try:
        with dask.config.set({"distributed.nanny.pre-spawn-environ": dict.fromkeys(_POOLS, 1)}):
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """What matters in Dask's log reaches the user as an InputError."""
    with silence_logging_cmgr(logging.CRITICAL + 1), warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
