"""Turning a typed function into a kernel: compiled on first use, and cached."""

import functools
import hashlib
import inspect
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import numba
from numba.core import event

from fastevals.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def _array(dtype: Any, dimensions: int = 1, writable: bool = False) -> Any:
    return numba.types.Array(dtype, dimensions, "C", readonly=not writable)


Int = Annotated[int, numba.int64]
Flags = Annotated[Array, _array(numba.boolean)]
Ints = Annotated[Array, _array(numba.int64)]
Ints2 = Annotated[Array, _array(numba.int64, 2)]
Words = Annotated[Array, _array(numba.uint64)]
Indexes = Annotated[Array, _array(numba.uint32)]
Indexes2 = Annotated[Array, _array(numba.uint32, 2)]
Shorts = Annotated[Array, _array(numba.int16)]
Shorts2 = Annotated[Array, _array(numba.int16, 2)]
Floats = Annotated[Array, _array(numba.float64)]
Floats2 = Annotated[Array, _array(numba.float64, 2)]
OutShorts2 = Annotated[Array, _array(numba.int16, 2, writable=True)]
OutIndexes = Annotated[Array, _array(numba.uint32, writable=True)]
OutWords = Annotated[Array, _array(numba.uint64, writable=True)]
OutWords2 = Annotated[Array, _array(numba.uint64, 2, writable=True)]
OutFloats = Annotated[Array, _array(numba.float64, writable=True)]
OutFloats2 = Annotated[Array, _array(numba.float64, 2, writable=True)]
OutFloats3 = Annotated[Array, _array(numba.float64, 3, writable=True)]
# Floats or narrow whole numbers: a kernel compiles for each, when it first meets it.
Counts = Annotated[Array, lambda dtype: _array(dtype, 2)]
OutCounts = Annotated[Array, lambda dtype: _array(dtype, 2, writable=True)]

_OPTIONS = {"nogil": True, "error_model": "numpy"}
# Kernels are bare loops that allocate nothing. They compile sooner without reference counting,
# rewrites of array expressions and wrappers. numba does not promise these options, so each is
# passed only while it is known.
_SHORTCUTS = {"_nrt": False, "no_rewrites": True, "no_cfunc_wrapper": True}
_LOCK = threading.Lock()


def _known(options: dict[str, bool]) -> dict[str, bool]:
    declared = getattr(numba.core.cpu, "CPUTargetOptions", None)
    return {name: value for name, value in options.items() if hasattr(declared, name)}


def helper(function: Function, **options: Any) -> Function:
    """Compile a function for kernels to call."""
    options |= _known(_SHORTCUTS | {"no_cpython_wrapper": True})
    return cast(Function, numba.njit(function, **_OPTIONS, **options))


def inlined(function: Function) -> Function:
    """Compile a helper that is too short to be worth a call."""
    return helper(function, inline="always")


def fused(function: Function) -> Function:
    """Compile a helper that may multiply and add in one step, with one rounding."""
    return helper(function, fastmath={"contract"})


def in_any_order(function: Function) -> Function:
    """Compile a helper that may add in any order, so that a sum vectorises."""
    return helper(function, fastmath={"contract", "reassoc"})


def kernel(function: Function) -> Function:
    """Compile a function on first use, with the signature that its annotations give.

    `__wrapped__` is the plain Python function.
    """
    parameters = inspect.signature(function).parameters.values()
    types = [parameter.annotation.__metadata__[0] for parameter in parameters]
    open_positions = [n for n, each in enumerate(types) if not isinstance(each, numba.types.Type)]
    compiled: dict[Any, Any] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        dtype = arguments[open_positions[0]].dtype if open_positions else None
        if dtype not in compiled:
            signature = tuple(
                each(numba.from_dtype(dtype)) if position in open_positions else each
                for position, each in enumerate(types)
            )
            with _LOCK:
                compiled[dtype] = compiled.get(dtype) or _compile(function, signature, str(dtype))
        return compiled[dtype](*arguments)

    return cast(Function, call)


def _compile(function: Callable[..., Any], signature: tuple[Any, ...], variant: str) -> Any:
    # numba's cache misses changes to a callee in another file, so its name covers them all. And
    # two processes that add signatures under one name can swap their files, so each has its own.
    function.__qualname__ = f"{function.__name__}_{variant}_{_digest_of_sources()}"
    options = _OPTIONS | _known(_SHORTCUTS)
    try:
        with event.install_listener("numba:compile", _Announcer("later runs reuse them")):
            return numba.njit([signature], cache=True, **options)(function)
    except Exception:  # no writable folder, a full disk, or a damaged cache file
        _announce("they cannot be kept, so set NUMBA_CACHE_DIR to a new, writable folder")
        return numba.njit([signature], **options)(function)


@functools.cache
def _digest_of_sources() -> str:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


@functools.cache
def _announce(outlook: str) -> None:
    logging.getLogger("fastevals").info("Compiling kernels; %s.", outlook)


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, outlook: str) -> None:
        self._outlook = outlook

    def on_start(self, _: object) -> None:
        _announce(self._outlook)

    def on_end(self, _: object) -> None:
        """Do nothing. numba requires this method."""
