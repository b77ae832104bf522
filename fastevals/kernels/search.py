"""Finding a score among its slice's cuts, which are the positives' distinct scores, ascending.

A plain binary search costs a mispredicted branch at each of its 15 steps. So each slice's range of
scores is divided into buckets by the float's leading bits, and only one bucket is searched.
"""

from typing import Any

import numpy as np

from fastevals.kernels.compile import (
    Flags,
    Floats,
    Indexes,
    Ints,
    OutIndexes,
    OutWords,
    Words,
    helper,
    kernel,
)
from fastevals.tallies import ABOVE, PLACES, POSITIVE, TIED

SIGN = np.uint64(1 << 63)


@helper
def _ordinal(score: float) -> Any:
    """An integer that sorts as the float does."""
    bits = np.float64(score + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
    return ~bits if bits & SIGN else bits | SIGN


@kernel
def index_cuts(
    cuts: Floats, bounds: Ints, bucket_bounds: Ints, shifts: OutWords, below: OutIndexes
) -> None:
    """Choose each slice's bucket width, and count the cuts `below` each of its buckets."""
    for part in range(len(bounds) - 1):
        first, size = bounds[part], bounds[part + 1] - bounds[part]
        if size == 0:
            continue
        origin, buckets = _ordinal(cuts[first]), bucket_bounds[part + 1] - bucket_bounds[part]
        span, shift = _ordinal(cuts[first + size - 1]) - origin, np.uint64(0)
        while span >> shift >= np.uint64(buckets - 1):
            shift += np.uint64(1)
        shifts[part], passed = shift, 0
        for bucket in range(buckets):
            while passed < size and (_ordinal(cuts[first + passed]) - origin) >> shift < bucket:
                passed += 1
            below[bucket_bounds[part] + bucket] = passed


@kernel
def find_places(
    cuts: Floats,
    bounds: Ints,
    bucket_bounds: Ints,
    shifts: Words,
    below: Indexes,
    slices: Indexes,
    scores: Floats,
    is_positive: Flags,
    places: OutIndexes,
) -> None:
    """Each row's place in its slice's ranking."""
    for row in range(len(scores)):
        part, score = slices[row], scores[row]
        first, size = bounds[part], bounds[part + 1] - bounds[part]
        low = np.int64(0)  # will be the number of cuts at or below the score
        if size > 0 and score >= cuts[first]:
            distance = _ordinal(min(score, cuts[first + size - 1])) - _ordinal(cuts[first])
            bucket = bucket_bounds[part] + np.int64(distance >> shifts[part])
            low, high = np.int64(below[bucket]), np.int64(below[bucket + 1])
            while low < high:
                middle = (low + high) >> 1
                if cuts[first + middle] <= score:
                    low = middle + 1
                else:
                    high = middle
        is_tied = low > 0 and cuts[first + low - 1] == score
        kind = POSITIVE if is_positive[row] else TIED if is_tied else ABOVE
        places[row] = (size - low + 1) * PLACES + kind
