"""Tables built once per block, from which a draw is one look-up. Many lie end to end."""

import math

from fastevals.kernels.compile import Floats, Ints, OutFloats, OutIndexes, OutShorts2, kernel

GUIDES = 2
COARSE = 8  # outcomes, from 0 up, that a light rate draws by comparing 16-bit uniforms
LIGHT = 4.5  # the highest rate at which those outcomes take nine draws in ten
LEAST_SHORT = -(2**15)


@kernel
def poisson_tables(
    rates: Floats, lowest: Floats, bounds: Ints, coarse: OutShorts2, weights: OutFloats
) -> None:
    """Fill in, for each rate, the relative chances of `lowest`, `lowest` + 1, and so on.

    A light rate gives whole 2^-16ths of its first chances to `coarse`, as the uniforms below which
    each outcome ends. Its `weights` keep what is left, for the uniforms from the last end up.
    """
    for table in range(len(rates)):
        rate, start, end = rates[table], bounds[table], LEAST_SHORT
        weight = 2**16 * math.exp(-rate) if rate <= LIGHT else 1.0
        for step in range(bounds[table + 1] - start):
            # The factor leaves something over even at a rate of 0, so that the last end fits.
            whole = int(weight * (1 - 2**-16)) if rate <= LIGHT and step < COARSE else 0
            end += whole
            coarse[table, min(step, COARSE - 1)] = end
            weights[start + step] = weight - whole
            weight *= rate / (lowest[table] + step + 1)


@kernel
def guide_tables(bounds: Ints, weights: OutFloats, limits: OutIndexes, guides: OutIndexes) -> None:
    """Give each entry the 32-bit uniforms up to its limit, in proportion to its weight.

    The guides part the uniforms evenly, and say where each one's search begins (Chen and Asau).
    """
    for table in range(len(bounds) - 1):
        start, stop = bounds[table], bounds[table + 1]
        for entry in range(start + 1, stop):
            weights[entry] += weights[entry - 1]
        size, guide = GUIDES * (stop - start), 0
        for entry in range(start, stop):
            limit = max(int(weights[entry] / weights[stop - 1] * 2**32 + 0.5) - 1, 0)
            limits[entry] = limit
            while guide <= limit * size >> 32:
                guides[GUIDES * start + guide] = entry - start
                guide += 1
