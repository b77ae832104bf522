"""Tables built once per page, from which a draw is one look-up. Many lie end to end."""

from fastevals.kernels.compile import Floats, Ints, OutFloats, OutIndexes, kernel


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
def alias_tables(bounds: Ints, cutoffs: OutFloats, aliases: OutIndexes, queue: OutIndexes) -> None:
    """Walker's tables, by Vose's method. `cutoffs` comes in as weights; `queue` is scratch.

    A uniform x in [0, size) picks entry int(x) if x is below that entry's cutoff, else its alias.
    """
    for table in range(len(bounds) - 1):
        start, size = bounds[table], bounds[table + 1] - bounds[table]
        total = 0.0
        for entry in range(size):
            total += cutoffs[start + entry]
        # Entries below the mean queue from the front, and the others from the back.
        light, heavy = 0, size
        for entry in range(size):
            cutoffs[start + entry] *= size / total
            aliases[start + entry] = entry
            if cutoffs[start + entry] < 1:
                queue[light] = entry
                light += 1
            else:
                heavy -= 1
                queue[heavy] = entry
        # A donor that falls below the mean is next to the light ones, and so joins their queue.
        served = 0
        while served < heavy < size:
            taker, donor = queue[served], queue[heavy]
            aliases[start + taker] = donor
            cutoffs[start + donor] -= 1 - cutoffs[start + taker]
            heavy += cutoffs[start + donor] < 1
            served += 1
        for entry in range(size):
            cutoffs[start + entry] += entry
