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
def guide_tables(bounds: Ints, chances: OutFloats, guides: OutIndexes) -> None:
    """Turn weights into cumulative chances, and note where a search for each uniform may begin.

    The guides part [0, 1) evenly, GUIDES of them for each entry (Chen and Asau's method).
    """
    for table in range(len(bounds) - 1):
        start, stop = bounds[table], bounds[table + 1]
        for entry in range(start + 1, stop):
            chances[entry] += chances[entry - 1]
        size, guide = GUIDES * (stop - start), 0
        for entry in range(start, stop):
            chances[entry] /= chances[stop - 1]
            while guide < size and guide <= chances[entry] * size:
                guides[GUIDES * start + guide] = entry - start
                guide += 1
