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
    OutWords2,
    Words,
    helper,
    kernel,
)
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED

SIGN = np.uint64(1 << 63)
ONE = np.uint64(1)  # unsigned indexes spare numba's check for negative ones


@helper
def _ordinal(score: float) -> Any:
    """Return an integer that sorts as the float does."""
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
    scratch: OutWords2,
) -> None:
    """Find each row's place in its slice's ranking.

    As many rows as `scratch` has columns are searched in step, with no branch on their scores. So
    the processor waits for many of their thresholds at once.
    """
    lows, highs, unsettled = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(scores), len(lows)):
        own, parts, left = scores[start : start + len(lows)], slices[start:], np.uint64(0)
        for row in range(len(own)):
            part, score = parts[row], own[row]
            first, stop = np.uint64(bounds[part]), np.uint64(bounds[part + ONE])
            low, high = first, first
            if first < stop:
                lowest, highest = thresholds[first], thresholds[stop - ONE]
                distance = _ordinal(max(min(score, highest), lowest)) - _ordinal(lowest)
                # Scores below every threshold go to bucket 0, which is empty.
                bucket = (distance >> shifts[part]) + np.uint64(score >= lowest)
                bucket += np.uint64(bucket_bounds[part])
                low, high = first + below[bucket], first + below[bucket + ONE]
            lows[row], highs[row], unsettled[left] = low, high, row
            left += np.uint64(low < high)
        while left:
            searched, left = unsettled[:left], np.uint64(0)
            for at in searched:
                low, high = lows[at], highs[at]
                middle = (low + high) >> ONE
                is_above = np.uint64(thresholds[middle] <= own[at])
                low += is_above * (middle + ONE - low)
                high = middle + is_above * (high - middle)
                lows[at], highs[at], unsettled[left] = low, high, at
                left += np.uint64(low < high)
        positives, found = is_positive[start:], rank_bins[start:]
        for row in range(len(own)):
            part, low = parts[row], lows[row]  # the first threshold above the score
            first, stop = np.uint64(bounds[part]), np.uint64(bounds[part + ONE])
            is_tied = first < stop and thresholds[max(low, first + ONE) - ONE] == own[row]
            kind = max(POSITIVE * positives[row], TIED * is_tied, ABOVE)
            found[row] = np.int64(stop - low + ONE) * BINS_A_STEP + kind
