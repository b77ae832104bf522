"""Finding a score among its slice's thresholds: the positives' distinct scores, ascending.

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
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED

SIGN = np.uint64(1 << 63)
ONE = np.uint64(1)  # unsigned indexes spare numba's check for negative ones


@helper
def _ordinal(score: float) -> Any:
    """An integer that sorts as the float does."""
    bits = np.float64(score + 0.0).view(np.int64)  # adding 0 turns -0 into 0
    return np.uint64(bits) ^ (np.uint64(bits >> 63) | SIGN)


@kernel
def index_thresholds(
    thresholds: Floats, bounds: Ints, bucket_bounds: Ints, shifts: OutWords, below: OutIndexes
) -> None:
    """Choose each slice's bucket width, and count the thresholds `below` each of its buckets."""
    for part in range(len(bounds) - 1):
        first, size = bounds[part], bounds[part + 1] - bounds[part]
        if size == 0:
            continue
        origin, buckets = _ordinal(thresholds[first]), bucket_bounds[part + 1] - bucket_bounds[part]
        span, shift = _ordinal(thresholds[first + size - 1]) - origin, np.uint64(0)
        while span >> shift >= np.uint64(buckets - 2):
            shift += np.uint64(1)
        shifts[part], passed = shift, 0
        for bucket in range(buckets - 1):
            while (
                passed < size and (_ordinal(thresholds[first + passed]) - origin) >> shift < bucket
            ):
                passed += 1
            below[bucket_bounds[part] + 1 + bucket] = passed


@kernel
def find_rank_bins(
    thresholds: Floats,
    bounds: Ints,
    bucket_bounds: Ints,
    shifts: Words,
    below: Indexes,
    slices: Indexes,
    scores: Floats,
    is_positive: Flags,
    rank_bins: OutIndexes,
) -> None:
    """Each row's place in its slice's ranking."""
    for row in range(len(scores)):
        part, score = slices[row], scores[row]
        first, stop = np.uint64(bounds[part]), np.uint64(bounds[part + ONE])
        low, is_tied = first, False  # low will be the first cut above the score
        if first < stop:
            lowest = thresholds[first]
            distance = _ordinal(max(min(score, thresholds[stop - ONE]), lowest)) - _ordinal(lowest)
            # Scores below every cut go to bucket 0, which is empty.
            bucket = (
                np.uint64(bucket_bounds[part])
                + (distance >> shifts[part])
                + np.uint64(score >= lowest)
            )
            low, high = first + below[bucket], first + below[bucket + ONE]
            while low < high:
                middle = (low + high) >> ONE
                low, high = (middle + ONE, high) if thresholds[middle] <= score else (low, middle)
            is_tied = thresholds[max(low, first + ONE) - ONE] == score
        kind = POSITIVE if is_positive[row] else TIED if is_tied else ABOVE
        rank_bins[row] = np.int64(stop - low + ONE) * BINS_A_STEP + kind
