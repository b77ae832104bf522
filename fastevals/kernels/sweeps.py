"""From drawn counts to totals. Resamples lie on the last axis, so the inner loops vectorise.

Rows `bounds[r]` to `bounds[r + 1]` are run r: one slice's ranking, or one fold's.
"""

from fastevals.kernels.compile import (
    Counts,
    Floats,
    Floats2,
    Ints,
    Ints2,
    OutFloats2,
    OutFloats3,
    fused,
    helper,
    kernel,
)
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED

TILE = 3, 4  # terms by cells; `multiply` takes whole tiles only
Four = tuple[float, float, float, float]


@kernel
def scatter(
    counts: Counts, unit_of_cell: Ints, targets: Ints2, values: Floats2, bins: OutFloats2
) -> None:
    """Add each cell's values, as often as its unit was drawn, to their target bins."""
    for cell in range(len(unit_of_cell)):
        drawn = counts[unit_of_cell[cell]]
        for term in range(len(targets)):
            value, target = values[term, cell], bins[targets[term, cell]]
            if value != 0:
                for replicate in range(len(drawn)):
                    target[replicate] += value * drawn[replicate]


@kernel
def multiply(counts: Counts, unit_of_cell: Ints, values: Floats2, sums: OutFloats2) -> None:
    """Add the drawn cells' values to the sums, where each term has one bin.

    A tile's values stay in the registers.
    """
    for cell in range(0, len(unit_of_cell), 4):
        a, b = counts[unit_of_cell[cell]], counts[unit_of_cell[cell + 1]]
        c, d = counts[unit_of_cell[cell + 2]], counts[unit_of_cell[cell + 3]]
        for term in range(0, len(values), 3):
            x, y = _four(values[term], cell), _four(values[term + 1], cell)
            z = _four(values[term + 2], cell)
            of_x, of_y, of_z = sums[term], sums[term + 1], sums[term + 2]
            for replicate in range(len(a)):
                drawn = (
                    float(a[replicate]),
                    float(b[replicate]),
                    float(c[replicate]),
                    float(d[replicate]),
                )
                of_x[replicate] = _plus_products(of_x[replicate], x, drawn)
                of_y[replicate] = _plus_products(of_y[replicate], y, drawn)
                of_z[replicate] = _plus_products(of_z[replicate], z, drawn)


@helper
def _four(values: Floats, first: int) -> Four:
    return values[first], values[first + 1], values[first + 2], values[first + 3]


@fused
def _plus_products(total: float, left: Four, right: Four) -> float:
    return total + left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]


@helper
def precision(tp: float, fp: float) -> float:
    return tp / (tp + fp + 1e-300)  # the addend changes no sum, and spares the branch for 0 / 0


@kernel
def sweep_areas(
    counts: Counts,
    units: Ints,
    masses: Floats,
    rank_bins: Ints,
    bounds: Ints,
    step: OutFloats2,
    sums: OutFloats3,
) -> None:
    """Walk down each run's cells in rank order, carrying on the four `sums` of a `Ranking`.

    `step` is zeroed scratch, for what a step's earlier cells hold: positives, and tied negatives.
    """
    found, tied, replicates = step[0], step[1], counts.shape[1]
    for run in range(len(bounds) - 1):
        tp, fp, concordant, precision_sum = sums[0, run], sums[1, run], sums[2, run], sums[3, run]
        for cell in range(bounds[run], bounds[run + 1]):
            drawn, mass, kind = counts[units[cell]], masses[cell], rank_bins[cell] % BINS_A_STEP
            if kind != POSITIVE:
                for replicate in range(replicates):
                    concordant[replicate] += mass * drawn[replicate] * tp[replicate]
                    fp[replicate] += mass * drawn[replicate]
            if kind == ABOVE:
                continue
            is_last = (
                cell + 1 == bounds[run + 1]
                or rank_bins[cell + 1] > rank_bins[cell] - kind + POSITIVE
            )
            is_first = cell == bounds[run] or rank_bins[cell - 1] < rank_bins[cell] - kind + TIED
            if is_first and is_last and kind == POSITIVE:  # the usual step, of one positive cell
                for replicate in range(replicates):
                    tp[replicate] += mass * drawn[replicate]
                    precision_sum[replicate] += (
                        mass * drawn[replicate] * precision(tp[replicate], fp[replicate])
                    )
                continue
            held = found if kind == POSITIVE else tied
            for replicate in range(replicates):
                held[replicate] += mass * drawn[replicate]
            for replicate in range(replicates if is_last else 0):
                tp[replicate] += found[replicate]
                precision_sum[replicate] += found[replicate] * precision(
                    tp[replicate], fp[replicate]
                )
                concordant[replicate] += found[replicate] * tied[replicate] / 2
                found[replicate] = tied[replicate] = 0


@kernel
def running_sums(values: OutFloats2, bounds: Ints) -> None:
    """Take a cumulative sum in place, begun anew in each run."""
    for run in range(len(bounds) - 1):
        for row in range(bounds[run] + 1, bounds[run + 1]):
            previous, current = values[row - 1], values[row]
            for replicate in range(len(current)):
                current[replicate] += previous[replicate]
