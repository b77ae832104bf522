"""How often each unit is drawn.

Units `bounds[s]` to `bounds[s + 1]` are segment s, which shares `totals[s, lane]` draws in
proportion to its units' `sizes`. Lane l is resample `first + l`, with a stream of its own.
"""

from typing import Any

import numpy as np

from fastevals.kernels.compile import (
    Floats,
    Indexes,
    Int,
    Ints,
    OutFloats,
    OutFloats2,
    OutWords,
    Words,
    helper,
    kernel,
)
from fastevals.kernels.random import STRIDE, binomial, gamma, scramble, stream, uniform
from fastevals.tallies import Array

DONE = -1.0  # in `totals`: this segment's lane has been drawn


@kernel
def draw_binomials(
    sizes: Floats, bounds: Ints, keys: Words, first: Int, totals: OutFloats2, counts: OutFloats2
) -> None:
    """A multinomial draw as a chain of binomials, for every lane that is not yet done."""
    for segment in range(len(keys)):
        rows = 0.0
        for unit in range(bounds[segment], bounds[segment + 1]):
            rows += sizes[unit]
        for lane in range(counts.shape[1]):
            draws_left, rows_left = totals[segment, lane], rows
            if draws_left == DONE:
                continue
            state = stream(scramble(keys[segment]), first + lane)  # apart from the Poisson draw's
            for unit in range(bounds[segment], bounds[segment + 1]):
                counts[unit, lane], state = binomial(state, draws_left, sizes[unit] / rows_left)
                draws_left -= counts[unit, lane]
                rows_left -= sizes[unit]


@helper
def _pick(cutoffs: Array, aliases: Array, start: Any, size: float, state: Any) -> Any:
    x = uniform(state) * size
    entry = np.uint32(x)
    alias = aliases[start + entry]
    return entry if x < cutoffs[start + entry] else alias


@kernel
def draw_poissons(
    segments: Ints,
    bounds: Ints,
    keys: Words,
    first: Int,
    table_of_unit: Ints,
    lowest: Floats,
    table_bounds: Ints,
    cutoffs: Floats,
    aliases: Indexes,
    states: OutWords,
    drawn: OutFloats,
    totals: OutFloats2,
    counts: OutFloats2,
) -> None:
    """A multinomial draw as Poisson counts that fall just short, topped up row by row.

    Given their sum, independent Poisson counts are multinomial, so the result is exact. The rare
    lane that overshoots is left for `draw_binomials`. The first tables pick a row's unit, one
    for each of `segments`; the others hold the Poisson distributions. `states` and `drawn` are
    scratch, one for each lane.
    """
    lanes = counts.shape[1]
    for number in range(len(segments)):
        segment = segments[number]
        for lane in range(lanes):
            states[lane] = stream(keys[segment], first + lane)
            drawn[lane] = 0
        offset = np.uint64(0)
        for unit in range(bounds[segment], bounds[segment + 1]):
            table, row = table_of_unit[unit], counts[unit]
            start, least = np.uint64(table_bounds[table]), lowest[table]
            size = float(table_bounds[table + 1] - table_bounds[table])
            offset += STRIDE
            for lane in range(lanes):
                count = least + _pick(cutoffs, aliases, start, size, states[lane] + offset)
                row[lane] = count
                drawn[lane] += count

        start, size = np.uint64(table_bounds[number]), float(bounds[segment + 1] - bounds[segment])
        for lane in range(lanes):
            if drawn[lane] <= totals[segment, lane]:
                state = states[lane] + offset
                for _ in range(int(totals[segment, lane] - drawn[lane])):
                    state += STRIDE
                    counts[bounds[segment] + _pick(cutoffs, aliases, start, size, state), lane] += 1
                totals[segment, lane] = DONE


@kernel
def draw_gammas(
    segments: Ints,
    sizes: Floats,
    bounds: Ints,
    keys: Words,
    first: Int,
    totals: OutFloats2,
    counts: OutFloats2,
) -> None:
    """A Dirichlet draw, scaled to the total. With a total of 0, the gammas stay as drawn."""
    for segment in segments:
        for lane in range(counts.shape[1]):
            state, drawn = stream(keys[segment], first + lane), 0.0
            for unit in range(bounds[segment], bounds[segment + 1]):
                counts[unit, lane], state = gamma(state, sizes[unit])
                drawn += counts[unit, lane]
            if totals[segment, lane] > 0:
                scale = totals[segment, lane] / drawn
                for unit in range(bounds[segment], bounds[segment + 1]):
                    counts[unit, lane] *= scale
            totals[segment, lane] = DONE
