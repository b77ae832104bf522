"""From drawn counts to tallies. Resamples lie on the last axis, so the inner loops vectorise.

Rows `bounds[r]` to `bounds[r + 1]` are run r: one slice's ranking, or one fold's.
"""

from fastevals.kernels.compile import Floats2, Ints, Ints2, OutFloats2, OutFloats3, kernel
from fastevals.tallies import ABOVE, PLACES, POSITIVE, TIED


@kernel
def scatter(
    counts: Floats2, unit_of_cell: Ints, targets: Ints2, values: Floats2, bins: OutFloats2
) -> None:
    """Add each cell's values, as often as its unit was drawn, to their target bins."""
    for cell in range(len(unit_of_cell)):
        drawn = counts[unit_of_cell[cell]]
        for term in range(len(targets)):
            value, target = values[term, cell], bins[targets[term, cell]]
            if value != 0:
                for lane in range(len(drawn)):
                    target[lane] += value * drawn[lane]


@kernel
def sweep_areas(bins: Floats2, bounds: Ints, sums: OutFloats3) -> None:
    """Walk down each run's steps, carrying on the four `sums` of a `Ranking`."""
    for run in range(len(bounds) - 1):
        tp, fp, concordant, precision_sum = sums[0, run], sums[1, run], sums[2, run], sums[3, run]
        for step in range(bounds[run], bounds[run + 1], PLACES):
            above, tied, found = bins[step + ABOVE], bins[step + TIED], bins[step + POSITIVE]
            for lane in range(len(tp)):
                concordant[lane] += above[lane] * tp[lane] + tied[lane] * (
                    tp[lane] + found[lane] / 2
                )
                fp[lane] += above[lane] + tied[lane]
            for lane in range(len(tp)):
                tp[lane] += found[lane]
                # The tiny addend changes no sum, and spares the branch for 0 / 0.
                precision_sum[lane] += found[lane] * tp[lane] / (tp[lane] + fp[lane] + 1e-300)


@kernel
def running_sums(values: OutFloats2, bounds: Ints) -> None:
    """A cumulative sum in place, begun anew in each run."""
    for run in range(len(bounds) - 1):
        for row in range(bounds[run] + 1, bounds[run + 1]):
            previous, current = values[row - 1], values[row]
            for lane in range(len(current)):
                current[lane] += previous[lane]
