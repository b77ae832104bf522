"""Array types, and operations on runs of rows that lie end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def aligned(rows: int, replicates: int, dtype: Any = np.float64) -> Array:
    """Return an empty array that begins on a cache line, so that no vector load straddles two."""
    room = np.empty(rows * replicates + 64, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + rows * replicates].reshape(rows, replicates)


def zeros(rows: int, replicates: int) -> Floats:
    (sums := aligned(rows, replicates)).fill(0)
    return sums


def summed(bins: Array, values: Array, size: int = 0) -> Floats:
    """Return the sum of the values that fall in each bin."""
    return np.asarray(np.bincount(bins, values, size), np.float64)


def truncated(values: Floats, bits: int) -> Floats:
    """Clear so many of the values' last bits. Unlike rounding, any steps give the same result."""
    return (values.view(np.uint64) >> np.uint64(bits) << np.uint64(bits)).view(np.float64) + 0.0


def tally(numbers: Array, span: int, counts: Array | None = None) -> Array:
    """Return how often each number below `span` occurs. With `counts`, a row counts so often."""
    if counts is None and span <= 16 < len(numbers) >> 8:  # comparing vectorises, counting not
        return np.array([np.count_nonzero(numbers == value) for value in range(span)])
    step = max(1 << 15, 8 * span)  # as bincount first copies its input to wide integers
    parts = (slice(at, at + step) for at in range(0, len(numbers) or 1, step))
    return np.asarray(
        sum(
            np.bincount(numbers[at], counts if counts is None else counts[at], span) for at in parts
        )
    )


def run_starts(*columns: Array) -> Ints:
    """Return where each run of equal rows begins."""
    begins = np.zeros(len(columns[0]), np.bool_)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(begins)


def bounds_of(lengths: Array) -> Ints:
    """Return where consecutive runs of these lengths begin, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def log_likelihood(counts: Array) -> Floats:
    """Return the multinomial log likelihood of the counts on the last axis, at their own shares."""
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
    return np.asarray((counts * np.log(np.maximum(shares, 1e-300))).sum(axis=-1))
