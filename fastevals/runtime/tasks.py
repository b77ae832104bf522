"""Dask tasks, and the parcels in which their work and their results travel.

A parcel is pickled, so Dask never looks inside it for keys of its own, and knows its true size.
"""

import io
import pickle
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client, Future

from fastevals.errors import InputError
from fastevals.runtime import memory
from fastevals.runtime.held import Held, Output, Value


class Parcel:
    """A pickled value. Its arrays are not copied, and of an `OnWorker` it has only the key."""

    def __init__(self, value: Any) -> None:
        self.needs: dict[str, Future] = {}
        stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        _Packer(stream, buffers, self.needs).dump(value)
        self._data = stream.getvalue()
        self._arrays = [np.frombuffer(each.raw(), np.uint8) for each in buffers]

    def __sizeof__(self) -> int:
        return len(self._data) + sum(each.nbytes for each in self._arrays)

    def __getstate__(self) -> Any:
        return self._data, self._arrays

    def __setstate__(self, state: Any) -> None:
        # An array that came over the network may lie at any address, and kernels need it aligned.
        self.needs, self._data, self._arrays = {}, state[0], list(map(np.array, state[1]))

    def copy_of_value(self, held: Mapping[str, "Parcel"]) -> Any:
        """Unpack the value for its own use. `held` are the parcels that it needs, by key."""
        return _Unpacker(self._data, [each.copy() for each in self._arrays], held).load()

    def shared_value(self) -> Any:
        """Unpack the value with its arrays in place, and so read-only."""
        return _Unpacker(self._data, [each.data.toreadonly() for each in self._arrays], {}).load()


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, buffers: list[Any], needs: dict[str, Future]) -> None:
        super().__init__(stream, protocol=5, buffer_callback=buffers.append)
        self._needs = needs

    def persistent_id(self, value: Any) -> str | None:
        if type(value) is not OnWorker:
            return None
        self._needs[key := str(value.future.key)] = value.future
        return key


class _Unpacker(pickle.Unpickler):
    def __init__(self, data: bytes, buffers: list[Any], held: Mapping[str, Parcel]) -> None:
        super().__init__(io.BytesIO(data), buffers=buffers)
        self._held = held

    def persistent_load(self, key: str) -> Held[Any]:
        return Held(self._held[key].shared_value())


# A refusal is returned, as Dask would log a raised one with the task's data.
Outcome = Parcel | InputError


class OnWorker(Held[Value]):
    """The result of a task, kept on its worker.

    `fetch` waits for a future, and returns its value.
    """

    def __init__(self, future: Future, fetch: Callable[[Future], Any]) -> None:
        self.future, self.fetch, self._fetched = future, fetch, list[Value]()

    def get(self) -> Value:
        self._fetched = self._fetched or [self.fetch(self.future)]
        return self._fetched[0]

    def then(self, work: Callable[[Value], Output]) -> Held[Output]:
        return combined(lambda values: work(values[0]), [self])


def combined(
    work: Callable[[list[Any]], Output], held: Sequence[OnWorker[Any]]
) -> OnWorker[Output]:
    """Apply the work to several held values, on a worker that has some of them."""
    future = submit(held[0].future.client, Parcel(_apply_to_held), Parcel((work, held)))
    return OnWorker(future, held[0].fetch)


def _apply_to_held(job: tuple[Callable[[list[Any]], Any], Sequence[Held[Any]]]) -> Any:
    return job[0]([each.get() for each in job[1]])


def submit(
    client: Client, work: Parcel, item: Parcel, sent: Future | None = None, place: str | None = None
) -> Future:
    """Start a task that applies the work to the item.

    `sent` is the work, if workers have it. `place` is the worker to prefer.
    """
    needs = work.needs | item.needs
    keys = " ".join(needs).encode()  # as bytes, or Dask would put their results in their place
    options = {"key": new_key("work"), "workers": place, "allow_other_workers": bool(place)}
    return client.submit(_apply, sent or work, item, keys, *needs.values(), **options)


def _apply(work: Parcel, item: Parcel, keys: bytes, *needed: Any) -> Outcome:
    if refusals := [each for each in needed if isinstance(each, InputError)]:
        return InputError(str(refusals[0]))
    held = dict(zip(keys.decode().split(), needed, strict=True))
    try:
        with memory.explained():
            return Parcel(work.copy_of_value(held)(item.copy_of_value(held)))
    except InputError as error:
        return InputError(str(error))  # without its cause, which may not pickle


def new_key(kind: str) -> str:
    """Return a name never used before, so that Dask reuses no result: files may have changed."""
    return f"fastevals-{kind}-{uuid.uuid4().hex}"
