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
from fastevals.kernels.tables import GUIDES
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
def _invert(values: Array, chances: Array, guides: Array, least: float) -> None:
    """Replace each uniform by its outcome: the first whose cumulative chance is above it."""
    size = float(len(guides))
    for index in range(len(values)):
        u = values[index]
        entry = np.uint64(guides[np.uint64(np.int64(u * size))])
        entry += np.uint64(u >= chances[entry])  # the usual last step, taken without a branch
        while u >= chances[entry]:
            entry += np.uint64(1)
        values[index] = least + np.int64(entry)


@helper
def _draw_light(states: Array, offset: Any, chances: Array, row: Array, drawn: Array) -> None:
    """The same where outcomes are mostly below 6, by comparisons that vectorise."""
    a, b, c, d, e, f = chances[0], chances[1], chances[2], chances[3], chances[4], chances[5]
    has_higher = False
    for lane in range(len(row)):
        u = uniform(states[lane] + offset)
        count = 1.0 if u >= a else 0.0
        count = 2.0 if u >= b else count
        count = 3.0 if u >= c else count
        count = 4.0 if u >= d else count
        count = 5.0 if u >= e else count
        row[lane] = count
        drawn[lane] += count
        has_higher |= u >= f
    for lane in range(len(row) if has_higher else 0):
        while row[lane] >= 5 and uniform(states[lane] + offset) >= chances[int(row[lane])]:
            row[lane] += 1
            drawn[lane] += 1


@kernel
def draw_poissons(
    segments: Ints,
    bounds: Ints,
    keys: Words,
    first: Int,
    table_of_unit: Ints,
    lowest: Floats,
    table_bounds: Ints,
    chances: Floats,
    guides: Indexes,
    states: OutWords,
    drawn: OutFloats,
    picks: OutFloats,
    totals: OutFloats2,
    counts: OutFloats2,
) -> None:
    """A multinomial draw as Poisson counts that fall just short, topped up row by row.

    Given their sum, independent Poisson counts are multinomial, so the result is exact. The rare
    lane that overshoots is left for `draw_binomials`. The first tables pick a row's unit, one
    for each of `segments`; the others hold the Poisson distributions. `states` and `drawn` are
    scratch, one for each lane, and so is `picks`, of any length.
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
            start, stop = table_bounds[table], table_bounds[table + 1]
            offset += STRIDE
            if lowest[table] == 0 and chances[start + 5] > 0.9:
                _draw_light(states, offset, chances[start:stop], row, drawn)
                continue
            for lane in range(lanes):
                row[lane] = uniform(states[lane] + offset)
            _invert(row, chances[start:stop], guides[GUIDES * start : GUIDES * stop], lowest[table])
            for lane in range(lanes):
                drawn[lane] += row[lane]

        start, stop = table_bounds[number], table_bounds[number + 1]
        for lane in range(lanes):
            short, state = int(totals[segment, lane] - drawn[lane]), states[lane] + offset
            if short >= 0:
                totals[segment, lane] = DONE
            while short > 0:
                some = picks[: min(short, len(picks))]
                for index in range(len(some)):
                    state += STRIDE
                    some[index] = uniform(state)
                _invert(
                    some,
                    chances[start:stop],
                    guides[GUIDES * start : GUIDES * stop],
                    float(bounds[segment]),
                )
                for unit in some:
                    counts[np.uint64(np.int64(unit)), lane] += 1
                short -= len(some)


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
