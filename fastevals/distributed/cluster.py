"""A Runner whose tasks are Dask's.

Work and results travel as pickled bytes. So Dask never looks inside them for keys of its own, and
knows their true size.
"""

import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client, Future

from fastevals import memory
from fastevals.distributed import health
from fastevals.errors import InputError
from fastevals.runner import Item, Output, Partial, Progress, no_progress

Outcome = bytes | InputError

_FAN_IN = 8  # results that one task merges
_AHEAD = 4  # tasks under way for each thread, so that none waits and results do not pile up


class Cluster:
    shares_memory = False

    def __init__(self, client: Client, progress: Progress = no_progress) -> None:
        self._client = client
        self._progress = progress
        with health.explained():
            # An adaptive cluster starts a worker for a task, and keeps it while the result is held.
            self._demand = client.submit(int, key=_key("demand")) if client.scheduler else None
            health.await_a_worker(client, health.CONNECT_SECONDS)
            health.check_versions(client)
            self.workers = self._threads()

    def map(
        self, stage: str, work: Callable[[Item], Output], items: Sequence[Item]
    ) -> Iterator[Output]:
        with health.explained():
            for future in self._finished(stage, work, items):
                yield self._fetch(future)

    def reduce(
        self,
        stage: str,
        work: Callable[[Item], Partial],
        items: Sequence[Item],
        merge: Callable[[list[Partial]], Partial],
    ) -> Partial:
        merger = partial(_merge, cloudpickle.dumps(merge))

        def merged(futures: list[Future]) -> Future:
            if len(futures) == 1:
                return futures[0]
            return self._client.submit(merger, *futures, key=_key("merge"), priority=1)

        with health.explained():
            # Oldest first, each with its height in the tree. Enough of one height become one.
            pending: list[tuple[int, Future]] = []
            for future in self._finished(stage, work, items):
                pending.append((0, future))
                while len(pending) >= _FAN_IN and pending[-_FAN_IN][0] == pending[-1][0]:
                    heights, futures = zip(*pending[-_FAN_IN:], strict=True)
                    pending[-_FAN_IN:] = [(heights[0] + 1, merged(list(futures)))]
                self._raise_if_failed(pending[0][1])  # such as a limit that only the sum is over
            whole: Partial = self._fetch(merged([future for _, future in pending]))
            return whole

    def _finished(
        self, stage: str, work: Callable[[Item], Any], items: Sequence[Item]
    ) -> Iterator[Future]:
        """Each item's task, in order, once it has succeeded. Its result stays on its worker."""
        client, name = self._client, _key("work")
        shared = cloudpickle.dumps(work)
        # As a task of its own, the work is sent once and outlives any worker. But Dask would run
        # so few tasks all beside it, on one worker: those take a copy each.
        if len(items) > 2 * self.workers:
            shared = client.submit(partial(bytes, shared), key=_key("share"))

        def start(first: int, stop: int) -> Any:
            packed = [cloudpickle.dumps(item) for item in items[first:stop]]
            keys = [f"{name}-{first + offset}" for offset in range(len(packed))]
            return client.map(_apply, [shared] * len(packed), packed, key=keys, pure=False)

        self._progress(stage, 0, len(items))
        started: deque[Future] = deque()
        for done in range(len(items)):
            if done and not done % (_AHEAD * self.workers):  # the cluster may have grown
                self.workers = self._threads()
            started.extend(start(done + len(started), done + _AHEAD * self.workers))
            future = started.popleft()
            self._wait(future)
            self._raise_if_failed(future)
            self._progress(stage, done + 1, len(items))
            yield future

    def _threads(self) -> int:
        return sum(self._client.nthreads().values()) or 1

    def _wait(self, future: Future) -> None:
        while not future.done():
            try:
                # This waits, and leaves the result where it is.
                future.exception(timeout=health.CONNECT_SECONDS)
            except TimeoutError:
                health.await_a_worker(self._client, health.REJOIN_SECONDS)

    def _raise_if_failed(self, future: Future) -> None:
        if future.done() and future.type is not bytes:
            self._fetch(future)

    def _fetch(self, future: Future) -> Any:
        self._wait(future)
        if isinstance(outcome := future.result(), InputError):
            raise outcome
        return pickle.loads(outcome)


def _apply(work: bytes, item: bytes) -> Outcome:
    return _attempt(pickle.loads(work), pickle.loads(item))


def _merge(merge: bytes, *outcomes: Any) -> Outcome:
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            return outcome
    return _attempt(pickle.loads(merge), [pickle.loads(outcome) for outcome in outcomes])


def _attempt(function: Callable[[Any], Any], argument: Any) -> Outcome:
    """A refusal is returned, as Dask would log a raised one with the task's data."""
    try:
        with memory.explained():
            return bytes(cloudpickle.dumps(function(argument)))
    except InputError as error:
        return InputError(str(error))  # without its cause, which may not pickle


def _key(kind: str) -> str:
    """A name never used before, so that Dask reuses no result: the files may have changed."""
    return f"fastevals-{kind}-{uuid.uuid4().hex}"
