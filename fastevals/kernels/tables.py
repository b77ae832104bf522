"""Tables built once per page, from which a draw is one look-up. Many lie end to end."""

from fastevals.kernels.compile import Floats, Ints, OutFloats, OutIndexes, kernel

GUIDES = 2


@kernel
def poisson_weights(rates: Floats, lowest: Floats, bounds: Ints, weights: OutFloats) -> None:
    """For each rate, the relative chances of `lowest`, `lowest` + 1, and so on."""
    for table in range(len(rates)):
        weight, outcome = 1.0, lowest[table]
        for entry in range(bounds[table], bounds[table + 1]):
            weights[entry] = weight
            outcome += 1
            weight *= rates[table] / outcome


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
