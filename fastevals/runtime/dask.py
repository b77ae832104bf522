"""Running work on a Dask cluster: connecting, checking the workers, and following tasks."""

import copy
import logging
import os
import pkgutil
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from typing import Any

import dask
import polars as pl
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from fastevals.errors import InputError
from fastevals.runtime.held import Held
from fastevals.runtime.runner import (
    Item,
    Output,
    Partial,
    Progress,
    accumulate,
    no_progress,
    usable_cores,
)
from fastevals.runtime.tasks import OnWorker, Parcel, combined, new_key, submit

_FAN_IN = 8  # results that one task merges
_TASKS_A_THREAD = 16  # beyond which a task takes several items, as each costs the client 10 ms
_AHEAD = 4  # tasks under way for each thread, so that none waits and results do not pile up

CONNECT_SECONDS = 5.0  # for a scheduler to answer, and for its first worker to appear
REJOIN_SECONDS = 60.0  # for a worker to appear when all were lost in mid-run
SCALE_SECONDS = 600.0  # for a worker that the client's cluster has asked for

_MUST_MATCH = ("fastevals", "polars")
_CLOSED = "The connection to the Dask scheduler is closed. Check the cluster, and run again."

# A local cluster has no dashboard, so nothing would read what these sample all the time.
_NO_DASHBOARD = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}
_POOLS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Cluster:
    shares_memory = False

    def __init__(self, client: Client, progress: Progress = no_progress) -> None:
        self.client = client
        self._progress = progress
        with explained():
            # An adaptive cluster starts a worker for a task, and keeps it while the result is held.
            self._demand = client.submit(int, key=new_key("demand")) if client.scheduler else None
            await_a_worker(client, CONNECT_SECONDS)
            check_versions(client)
            self.workers = len(self._thread_addresses()) or 1

    def map(
        self, stage: str, work: Callable[[Item], Output], items: Sequence[Item]
    ) -> Iterator[Output]:
        with explained():
            for future in self._finished(stage, work, items):
                yield self._fetch(future)

    def reduce(
        self,
        stage: str,
        work: Callable[[Item], Partial],
        items: Sequence[Item],
        merge: Callable[[list[Partial]], Partial],
    ) -> Held[Partial]:
        def merged(results: Sequence[OnWorker[Partial]]) -> OnWorker[Partial]:
            return combined(merge, results) if results[1:] else results[0]

        size = min(max(len(items) // (_TASKS_A_THREAD * self.workers), 1), _FAN_IN)
        runs = [items[at : at + size] for at in range(0, len(items), size)]
        with explained():
            # Oldest first, each with its height in the tree. Enough of one height become one.
            pending: list[tuple[int, OnWorker[Partial]]] = []
            for future in self._finished(stage, partial(_reduced, work, merge), runs):
                pending.append((0, OnWorker(future, self._fetch)))
                while len(pending) >= _FAN_IN and pending[-_FAN_IN][0] == pending[-1][0]:
                    heights, results = zip(*pending[-_FAN_IN:], strict=True)
                    pending[-_FAN_IN:] = [(heights[0] + 1, merged(results))]
                # Such as a limit that only the sum is over.
                self._raise_if_failed(pending[0][1].future)
            return merged([result for _, result in pending])

    def _finished(
        self, stage: str, work: Callable[[Item], Any], items: Sequence[Item]
    ) -> Iterator[Future]:
        """Yield each item's task, in order, once it has succeeded. Its worker keeps the result."""
        client, shared = self.client, Parcel(work)
        # As a task of its own, the work is sent once and outlives any worker.
        sent = client.submit(copy.copy, shared, key=new_key("share"))
        self._progress(stage, 0, len(items))
        started: deque[Future] = deque()
        for done in range(len(items)):
            if not done % (_AHEAD * self.workers):  # the cluster may have grown
                addresses = self._thread_addresses()
                self.workers = len(addresses) or 1
                # Dask would put all tasks beside what they share, and take seconds to move some.
                places = cycle(addresses)
            for item in items[done + len(started) : done + _AHEAD * self.workers]:
                started.append(submit(client, shared, Parcel(item), sent, next(places, None)))
            future = started.popleft()
            self._wait(future)
            self._raise_if_failed(future)
            self._progress(stage, done + 1, len(items))
            yield future

    def _thread_addresses(self) -> list[str]:
        """Return the address of each thread's worker, with the workers taking turns."""
        threads = self.client.nthreads()
        turns = range(max(threads.values(), default=0))
        return [address for turn in turns for address, own in threads.items() if turn < own]

    def _wait(self, future: Future) -> None:
        while not future.done():
            try:
                # This waits, and leaves the result where it is.
                future.exception(timeout=CONNECT_SECONDS)
            except TimeoutError:
                await_a_worker(self.client, REJOIN_SECONDS)

    def _raise_if_failed(self, future: Future) -> None:
        if future.done() and future.type is not Parcel:
            self._fetch(future)

    def _fetch(self, future: Future) -> Any:
        with explained():
            self._wait(future)
            if isinstance(outcome := future.result(), InputError):
                raise outcome
            return outcome.copy_of_value({})


def _reduced(
    work: Callable[[Item], Partial],
    merge: Callable[[list[Partial]], Partial],
    items: Sequence[Item],
) -> Partial:
    return accumulate(map(work, items), merge)


def await_a_worker(client: Client, seconds: float) -> None:
    if client.status != "running":
        raise InputError(_CLOSED)
    if not _has_worker(client, seconds):
        is_scaling = bool(getattr(client.cluster, "plan", None))
        if not (is_scaling and _has_worker(client, SCALE_SECONDS)):
            address = client.scheduler.address
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start some: dask worker {address}"
            )


def _has_worker(client: Client, seconds: float) -> bool:
    with suppress(TimeoutError):
        client.wait_for_workers(1, timeout=seconds)
        return True
    return False


def check_versions(client: Client) -> None:
    for package in _MUST_MATCH:
        # The question is put in the standard library's terms, as they may lack ours.
        name = f"{package}:__version__"
        ours = pkgutil.resolve_name(name)
        answers = client.run(pkgutil.resolve_name, name, on_error="return")
        found = {f"worker at {address}": answer for address, answer in answers.items()}
        found["scheduler"] = None
        with suppress(ImportError, AttributeError):
            found["scheduler"] = client.run_on_scheduler(pkgutil.resolve_name, name)
        for who, theirs in found.items():
            if theirs != ours:
                has = f"{package} {theirs}" if isinstance(theirs, str) else f"no {package}"
                raise InputError(
                    f"The Dask {who} has {has}, and this machine has {ours}. "
                    "Install the same version on the scheduler, on every worker and here."
                )


@contextmanager
def explained() -> Iterator[None]:
    """Turn the cluster's own failures into InputError."""
    try:
        yield
    except KilledWorker:
        raise InputError(
            "One task ended several Dask workers in turn, most likely for lack of memory. "
            "Give each worker more, or fewer threads."
        ) from None
    except (CancelledError, ClosedClientError, CommClosedError):
        raise InputError(_CLOSED) from None


@contextmanager
def connect(
    scheduler: Any, threads: int | None = None, progress: Progress = no_progress
) -> Iterator[Cluster]:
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
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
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
    """Give workers one thread each. They inherit our variables, so those change for the run."""
    environment = os.environ.copy()
    pl.thread_pool_size()  # fixes the size of our own pool first
    # After Ctrl-C, Python's helper process would complain of the semaphores that it clears up.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    try:
        pools = {"distributed.nanny.pre-spawn-environ": dict.fromkeys(_POOLS, 1)}
        with dask.config.set(pools | _NO_DASHBOARD):
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Silence Dask's log. What matters in it reaches the user as an InputError."""
    with silence_logging_cmgr(logging.CRITICAL + 1), warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
