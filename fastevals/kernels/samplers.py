"""How often each unit is drawn.

Units `bounds[s]` to `bounds[s + 1]` are segment s, which shares `totals[s, lane]` draws in
proportion to its units' `sizes`. Lane l is resample `first + l`, with a stream of its own.
"""

import numpy as np

from fastevals.kernels.compile import (
    Floats,
    Indexes,
    Int,
    Ints,
    OutFloats2,
    OutWords2,
    Words,
    helper,
    kernel,
)
from fastevals.kernels.random import STRIDE, binomial, gamma, scramble, stream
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
def _invert(uniforms: Array, limits: Array, guides: Array, least: float, outcomes: Array) -> None:
    """For each uniform, the first outcome whose limit is not below it."""
    size = np.uint64(len(guides))
    for index in range(len(outcomes)):
        u = uniforms[index]
        entry = np.uint64(guides[np.uint64(u) * size >> np.uint64(32)])
        entry += np.uint64(u > limits[entry])  # the usual last step, taken without a branch
        while u > limits[entry]:
            entry += np.uint64(1)
        outcomes[index] = least + np.int64(entry)


@helper
def _invert_light(uniforms: Array, limits: Array, outcomes: Array) -> None:
    """The same where outcomes are mostly below 6, by comparisons that vectorise."""
    a, b, c, d, e, f = limits[0], limits[1], limits[2], limits[3], limits[4], limits[5]
    has_higher = False
    for index in range(len(outcomes)):
        u = uniforms[index]
        outcome = np.float32(1) if u > a else np.float32(0)  # narrow, for twice the lanes
        outcome = np.float32(2) if u > b else outcome
        outcome = np.float32(3) if u > c else outcome
        outcome = np.float32(4) if u > d else outcome
        outcomes[index] = np.float32(5) if u > e else outcome
        has_higher |= u > f
    for index in range(len(outcomes) if has_higher else 0):
        while uniforms[index] > e and uniforms[index] > limits[int(outcomes[index])]:
            outcomes[index] += 1


@kernel
def draw_poissons(
    segments: Ints,
    bounds: Ints,
    keys: Words,
    first: Int,
    table_of_unit: Ints,
    lowest: Floats,
    table_bounds: Ints,
    limits: Indexes,
    guides: Indexes,
    words: OutWords2,
    uniforms: Indexes,
    scratch: OutFloats2,
    totals: OutFloats2,
    counts: OutFloats2,
) -> None:
    """A multinomial draw as Poisson counts that fall just short, topped up row by row.

    Given their sum, independent Poisson counts are multinomial, so the result is exact. The rare
    lane that overshoots is left for `draw_binomials`. The first tables pick a row's unit, one
    for each of `segments`; the others hold the Poisson distributions.

    `uniforms` are the halves of `words[0]`. Two lanes share a word, so `first` must be even.
    """
    lanes, pairs = counts.shape[1], (counts.shape[1] + 1) // 2
    random, states, drawn, picks = words[0], words[1], scratch[0], scratch[1]
    for number in range(len(segments)):
        segment = segments[number]
        for lane in range(lanes):
            states[lane // 2] = stream(keys[segment], (first + lane) // 2)
            drawn[lane] = 0
        offset = np.uint64(0)
        for unit in range(bounds[segment], bounds[segment + 1]):
            table, row = table_of_unit[unit], counts[unit]
            start, stop = table_bounds[table], table_bounds[table + 1]
            offset += STRIDE
            for pair in range(pairs):
                random[pair] = scramble(states[pair] + offset)
            if lowest[table] == 0 and limits[start + 5] > 0.9 * 2**32:
                _invert_light(uniforms, limits[start:stop], row)
            else:
                own_guides = guides[GUIDES * start : GUIDES * stop]
                _invert(uniforms, limits[start:stop], own_guides, lowest[table], row)
            for lane in range(lanes):
                drawn[lane] += row[lane]

        start, stop = table_bounds[number], table_bounds[number + 1]
        unit_limits, unit_guides = limits[start:stop], guides[GUIDES * start : GUIDES * stop]
        for lane in range(lanes):
            short = int(totals[segment, lane] - drawn[lane])
            state = stream(~keys[segment], first + lane)
            if short >= 0:
                totals[segment, lane] = DONE
            while short > 0:
                units = picks[: min(short, len(picks))]
                for pair in range((len(units) + 1) // 2):
                    state += STRIDE
                    random[pair] = scramble(state)
                _invert(uniforms, unit_limits, unit_guides, float(bounds[segment]), units)
                for pick in units:
                    counts[np.uint64(np.int64(pick)), lane] += 1
                short -= len(units)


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
