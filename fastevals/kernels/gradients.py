"""How more weight in a cell would change a ranking's sums, and the products of such gradients.

Rows `bounds[r]` to `bounds[r + 1]` of `steps` are the steps of run r. `firsts` holds, for each
ranking and cell, the row at which the cell's run begins. One column of it serves all cells.
"""

from fastevals.kernels.compile import (
    Floats,
    Floats2,
    Indexes2,
    Ints,
    Ints2,
    OutFloats,
    OutFloats2,
    OutFloats3,
    in_any_order,
    kernel,
)
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED
from fastevals.kernels.sweeps import precision


@kernel
def weigh_steps(firsts: Ints2, rank_bins: Indexes2, masses: Floats, steps: OutFloats2) -> None:
    """Add each cell's mass to its rank bin, in each ranking."""
    for ranking in range(len(rank_bins)):
        starts, bins = firsts[ranking], rank_bins[ranking]
        for cell in range(len(bins)):
            step = bins[cell] // BINS_A_STEP
            steps[starts[min(cell, len(starts) - 1)] + step, bins[cell] - step * BINS_A_STEP] += (
                masses[cell]
            )


@kernel
def area_gradients(bounds: Ints, steps: OutFloats2, sums: OutFloats2) -> None:
    """Fill in each run's four `sums` of a `Ranking`, and their gradients at each step.

    A row of `steps` comes with the weights of its rank bins. It leaves with the positives down to
    it, the pairs and the precision that a positive there adds, and the precision a negative adds.
    """
    for run in range(len(bounds) - 1):
        tp = fp = concordant = precision_sum = 0.0
        for step in range(bounds[run], bounds[run + 1]):
            above, tied, found = steps[step, ABOVE], steps[step, TIED], steps[step, POSITIVE]
            concordant += (above + tied) * tp + found * tied / 2
            tp, fp = tp + found, fp + above + tied
            precision_sum += found * precision(tp, fp)
            steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3] = tp, tied, found, fp
        sums[0, run], sums[1, run], sums[2, run], sums[3, run] = tp, fp, concordant, precision_sum
        gains = losses = 0.0
        for step in range(bounds[run + 1] - 1, bounds[run] - 1, -1):
            tp, tied, found, fp = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
            alerts = max(tp + fp, 1e-150)
            gains, losses = gains + found * fp / alerts**2, losses + found * tp / alerts**2
            steps[step, 1] = sums[1, run] - fp + tied / 2
            steps[step, 2], steps[step, 3] = tp / alerts + gains, -losses


@kernel
def cell_gradients(firsts: Ints2, rank_bins: Indexes2, steps: Floats2, found: OutFloats3) -> None:
    """Look up what each cell adds to the four sums, in the `steps` of `area_gradients`."""
    for ranking in range(len(rank_bins)):
        starts, bins = firsts[ranking], rank_bins[ranking]
        positives, negatives = found[0, ranking], found[1, ranking]
        pairs, precisions = found[2, ranking], found[3, ranking]
        for cell in range(len(bins)):
            step = bins[cell] // BINS_A_STEP
            kind, at = bins[cell] - step * BINS_A_STEP, starts[min(cell, len(starts) - 1)] + step
            own, before = steps[at], (step > 0) * steps[max(at - 1, 0), 0]
            # Products, as a branch on the class of balanced rows would be mispredicted.
            is_positive, is_tied = 1.0 * (kind == POSITIVE), 1.0 * (kind == TIED)
            beaten_by = (before + is_tied * own[0]) * (1 - is_tied / 2)
            positives[cell], negatives[cell] = is_positive, 1 - is_positive
            pairs[cell] = is_positive * own[1] + (1 - is_positive) * beaten_by
            precisions[cell] = is_positive * own[2] + (1 - is_positive) * own[3]


@in_any_order
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel
def add_products(values: Floats2, counts: Floats, scratch: OutFloats, products: OutFloats2) -> None:
    """Add up the products of every two rows of values, with each column counted so often.

    `products` has a further first row and column, for a row of ones. BLAS is slow at so few rows.
    """
    for start in range(0, len(counts), len(scratch)):
        own = counts[start : start + len(scratch)]
        stop, counted = start + len(own), scratch[: len(own)]
        for column in range(len(own)):
            counted[column] = 1
        products[0, 0] += _dot(counted, own)
        for row in range(len(values)):
            left = values[row, start:stop]
            for column in range(len(own)):
                counted[column] = left[column] * own[column]
            products[0, row + 1] = products[row + 1, 0] = products[0, row + 1] + _dot(left, own)
            for other in range(row + 1):
                total = products[row + 1, other + 1] + _dot(counted, values[other, start:stop])
                products[row + 1, other + 1] = products[other + 1, row + 1] = total
