"""A value that stays in the process that computed it."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value", covariant=True)
Output = TypeVar("Output")


class Held(Generic[Value]):
    """A value that this process holds. On Dask a subclass stands for one that a worker keeps.

    Work for a `Runner` may hold one. The value then goes from worker to worker, and is never
    changed, as other work may share it.
    """

    def __init__(self, value: Value) -> None:
        self._value = value

    def get(self) -> Value:
        """Return the value, fetched from its worker if need be."""
        return self._value

    def then(self, work: Callable[[Value], Output]) -> "Held[Output]":
        """Apply the work where the value is, and leave the result there."""
        return Held(work(self._value))
