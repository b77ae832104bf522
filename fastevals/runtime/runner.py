"""Where work runs: on this machine's threads, unless a cluster is given."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain
from typing import Protocol, TypeVar

from fastevals.errors import InputError
from fastevals.runtime.held import Held

Item = TypeVar("Item")
Output = TypeVar("Output")
Partial = TypeVar("Partial", bound=Sized)

# Told the stage's name, how many of its tasks are done, and how many there are.
Progress = Callable[[str, int, int], None]

MERGE_FROM_CELLS = 1 << 20
_WORTH_THREADS = 100_000  # rows
_free_threads = ContextVar("free_threads", default=1)


class Runner(Protocol):
    workers: int
    shares_memory: bool  # whether its workers are threads of this process

    def map(
        self, stage: str, work: Callable[[Item], Output], items: Sequence[Item]
    ) -> Iterator[Output]:
        """Yield the work's result for each item, in order."""

    def reduce(
        self,
        stage: str,
        work: Callable[[Item], Partial],
        items: Sequence[Item],
        merge: Callable[[list[Partial]], Partial],
    ) -> Held[Partial]:
        """Merge the work's results into one, neighbours in order, and leave it where it is."""


def usable_cores() -> int:
    """Return the size of Polars' pool, which follows our affinity and every cgroup's CPU quota."""
    import polars as pl

    return pl.thread_pool_size()


def check_not_forked() -> None:
    """Refuse to run in a forked child, which inherits Polars' pool without its threads."""
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked from one that had already run fastevals, and would hang. "
            'Start it by spawn, as with multiprocessing.get_context("spawn").'
        )


_first_process = cache(os.getpid)


def no_progress(stage: str, done: int, total: int) -> None:
    """Ignore a report of progress."""


def accumulate(partials: Iterable[Partial], merge: Callable[[list[Partial]], Partial]) -> Partial:
    """Merge a stream whenever what waits outgrows what is merged, so the cost stays linear."""
    held: list[Partial] = []
    waiting = 0
    for partial in partials:
        held.append(partial)
        waiting += len(partial)
        if len(held) > 1 and waiting > max(MERGE_FROM_CELLS, len(held[0])):
            held, waiting = [merge(held)], 0
    return held[0] if len(held) == 1 else merge(held)


class Threads:
    """A runner on a thread pool. Polars, NumPy and our kernels all release the GIL."""

    shares_memory = True

    def __init__(self, workers: int | None = None, progress: Progress = no_progress) -> None:
        check_not_forked()
        self.workers = workers or usable_cores()
        self._progress = progress

    def map(
        self, stage: str, work: Callable[[Item], Output], items: Sequence[Item], spare: int = 0
    ) -> Iterator[Output]:
        self._progress(stage, 0, len(items))
        results = _pooled(work, items, self.workers + spare) if len(items) > 1 else map(work, items)
        for done, result in enumerate(results, 1):
            self._progress(stage, done, len(items))
            yield result

    def reduce(
        self,
        stage: str,
        work: Callable[[Item], Partial],
        items: Sequence[Item],
        merge: Callable[[list[Partial]], Partial],
    ) -> Held[Partial]:
        # These tasks read, and sleep while Polars' own pool decodes. A spare one fills the gaps.
        token = _free_threads.set(self.workers)
        try:
            return Held(accumulate(self.map(stage, work, items, spare=self.workers > 1), merge))
        finally:
            _free_threads.reset(token)


def on_free_threads(
    work: Callable[[Item], Output], items: Sequence[Item], rows: int
) -> list[Output]:
    """Map work on so many rows over the items. A `reduce`'s merge or only task has all threads."""
    threads = min(_free_threads.get(), len(items)) if rows >= _WORTH_THREADS else 1
    return list(_pooled(work, items, threads) if threads > 1 else map(work, items))


def relay(rounds: Iterable[Sequence[Callable[[], None]]], threads: int) -> None:
    """Run each round's jobs, every job after the one at its position in the round before.

    The next round is made meanwhile, and no thread waits for a whole round to end.
    """
    if threads == 1:
        for job in chain.from_iterable(rounds):
            job()
        return
    with _pool(threads) as pool:
        started: dict[int, Future[None]] = {}
        for jobs in rounds:
            for position, job in enumerate(jobs):
                if position in started:
                    started[position].result()
                started[position] = pool.submit(job)
        for future in started.values():
            future.result()


@contextmanager
def meanwhile(job: Callable[[], None]) -> Iterator[None]:
    """Run a job on another thread while the block runs on this one, and wait for both."""
    with _pool(1) as pool:
        future = pool.submit(job)
        yield
        future.result()


def _pooled(work: Callable[[Item], Output], items: Sequence[Item], size: int) -> Iterator[Output]:
    started: deque[Future[Output]] = deque()
    with _pool(size) as pool:
        for item in items:
            # Only a few tasks ahead, so that finished results do not pile up.
            if len(started) > 2 * size:
                yield started.popleft().result()
            started.append(pool.submit(work, item))
        while started:
            yield started.popleft().result()


@contextmanager
def _pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """Open a thread pool that an error or an interrupt leaves at once, dropping queued work."""
    pool = ThreadPoolExecutor(size)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
