"""How often each unit is drawn.

Units `bounds[s]` to `bounds[s + 1]` are segment s, which shares `totals[s, replicate]` draws in
proportion to its units' `sizes`. Replicate l is resample `first + l`, with a stream of its own.
"""

import numpy as np

from fastevals.arrays import Array
from fastevals.kernels.compile import (
    Floats,
    Indexes,
    Int,
    Ints,
    OutCounts,
    OutFloats,
    OutFloats2,
    OutWords2,
    Shorts,
    Shorts2,
    Words,
    helper,
    kernel,
)
from fastevals.kernels.random import STRIDE, State, binomial, gammas, scramble, stream
from fastevals.kernels.tables import COARSE, GUIDES, LEAST_SHORT

DONE = -1.0  # in `totals`: this segment's replicate has been drawn


@kernel
def draw_binomials(
    sizes: Floats, bounds: Ints, keys: Words, first: Int, totals: OutFloats2, counts: OutCounts
) -> None:
    """Draw a multinomial as a chain of binomials, for every replicate that is not yet done."""
    for segment in range(len(keys)):
        for replicate in range(counts.shape[1]):
            draws_left, rows_left = totals[segment, replicate], 0.0
            if draws_left == DONE:
                continue
            for unit in range(bounds[segment], bounds[segment + 1]):
                rows_left += sizes[unit]
            state = stream(
                scramble(keys[segment]), first + replicate
            )  # apart from the Poisson draw's
            for unit in range(bounds[segment], bounds[segment + 1]):
                hits, state = binomial(state, draws_left, sizes[unit] / rows_left)
                counts[unit, replicate] = hits
                draws_left -= hits
                rows_left -= sizes[unit]


@helper
def _look_up(state: State, limits: Array, guides: Array, start: int, stop: int) -> int:
    """Return the first entry of one table whose limit is not below a 32-bit uniform."""
    u = scramble(state) >> np.uint64(32)
    guide = np.uint64(GUIDES * start) + (u * np.uint64(GUIDES * (stop - start)) >> np.uint64(32))
    entry = np.uint64(start) + guides[guide]
    entry += np.uint64(u > limits[entry])  # the usual last step, taken without a branch
    while u > limits[entry]:
        entry += np.uint64(1)
    return int(np.int64(entry)) - start


@helper
def _count_ends(uniforms: Array, ends: Array, outcomes: Array) -> bool:
    """Count the ends that each uniform has reached, and tell whether any reached the last."""
    has_rest = False
    for replicate in range(len(outcomes)):
        u, outcome = uniforms[replicate], np.int16(0)
        for step in range(COARSE - 1):
            outcome = np.int16(outcome + (u >= ends[step]))
        outcomes[replicate] = outcome
        has_rest |= u >= ends[COARSE - 1]
    return has_rest


@kernel
def draw_poissons(
    segments: Ints,
    bounds: Ints,
    keys: Words,
    first: Int,
    table_of_unit: Ints,
    lowest: Floats,
    coarse: Shorts2,
    table_bounds: Ints,
    limits: Indexes,
    guides: Indexes,
    words: OutWords2,
    uniforms: Shorts,
    sums: OutCounts,
    totals: OutFloats2,
    counts: OutCounts,
) -> None:
    """Draw a multinomial as Poisson counts that fall just short, topped up row by row.

    Given their sum, independent Poisson counts are multinomial, so the result is exact. The rare
    replicate that overshoots is left for `draw_binomials`. The last tables pick a row's unit, one
    for each of `segments`; the others hold the Poisson distributions.

    `uniforms` are quarters of `words[0]`. Four replicates share a word: 4 must divide `first`.
    """
    replicates, drawn = counts.shape[1], sums[0]
    random, shared_states, states = words[0], words[1], words[2]
    for number in range(len(segments)):
        segment, offset = segments[number], np.uint64(0)
        for replicate in range(replicates):
            shared_states[replicate // 4] = stream(keys[segment], (first + replicate) // 4)
            states[replicate], drawn[replicate] = stream(~keys[segment], first + replicate), 0

        for unit in range(bounds[segment], bounds[segment + 1]):
            table, row, has_rest = table_of_unit[unit], counts[unit], True
            offset += STRIDE
            ends = coarse[table]
            if ends[COARSE - 1] > LEAST_SHORT:
                for four in range((replicates + 3) // 4):
                    random[four] = scramble(shared_states[four] + offset)
                has_rest = _count_ends(uniforms, ends, row)
            if has_rest:
                start, stop = table_bounds[table], table_bounds[table + 1]
                least = int(lowest[table])
                for replicate in range(replicates):
                    if uniforms[replicate] >= ends[COARSE - 1]:
                        entry = _look_up(states[replicate] + offset, limits, guides, start, stop)
                        row[replicate] = least + entry
            for replicate in range(replicates):
                drawn[replicate] += row[replicate]

        start, stop = table_bounds[len(lowest) + number], table_bounds[len(lowest) + number + 1]
        for replicate in range(replicates):
            short, state = (
                int(totals[segment, replicate] - drawn[replicate]),
                states[replicate] + offset,
            )
            if short >= 0:
                totals[segment, replicate] = DONE
            for _ in range(short):
                state += STRIDE
                pick = bounds[segment] + _look_up(state, limits, guides, start, stop)
                counts[np.uint64(pick), replicate] += 1


@kernel
def draw_gammas(
    segments: Ints,
    sizes: Floats,
    bounds: Ints,
    keys: Words,
    first: Int,
    totals: OutFloats2,
    counts: OutFloats2,
    scales: OutFloats,
) -> None:
    """Draw a Dirichlet, scaled to the total. With a total of 0, the gammas stay as drawn."""
    for segment in segments:
        key, total = keys[segment], totals[segment]
        for replicate in range(len(scales)):
            scales[replicate] = 0
        for unit in range(bounds[segment], bounds[segment + 1]):
            key, drawn = scramble(key + STRIDE), counts[unit]
            gammas(key, first, sizes[unit], drawn)
            for replicate in range(len(scales)):
                scales[replicate] += drawn[replicate]
        for replicate in range(len(scales)):
            scales[replicate] = total[replicate] / scales[replicate] if total[replicate] > 0 else 1
            total[replicate] = DONE
        for unit in range(bounds[segment], bounds[segment + 1]):
            drawn = counts[unit]
            for replicate in range(len(scales)):
                drawn[replicate] *= scales[replicate]
