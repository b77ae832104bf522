"""A model of bounded size for a long ranking, made by merging steps and then cells.

A metric of a curve is decided near one point, and a resample moves that point only so far. Within
that reach the steps stay fine. Beyond it they merge, the more the further away they lie.

Weights or money make nearly every row a cell of its own. Cells of a rank bin that add about the
same then merge at their mean. Every sum stays as it was, and about 2% of each bin's variance is
lost. A row that stands out stays by itself.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints, run_starts, summed
from fastevals.cells.cells import Cells, cut_blocks
from fastevals.cells.curve import Curve
from fastevals.kernels.rank_bins import ABOVE, BINS_A_STEP, POSITIVE, TIED

_REACH = 4  # standard deviations of the positives above a point, and of the negatives
_FINE = 64  # steps within reach, to each side. Two models keep all, as their difference is finer
_GROWTH = 1 / 16, 1 / 4  # of a step's width with its distance, for one model and for two

_CLASSES_A_DEVIATION = 2


def binned(
    cells: Cells, anchors: Sequence[Iterable[int]], kept: Iterable[int] = ()
) -> tuple[Cells, Ints]:
    """Return one slice's cells with fewer steps, and the old step at which each new one ends.

    `anchors` are each side's steps that decide a metric. They and the `kept` stay thresholds.
    """
    pairs = [(side, step) for side, steps in enumerate(anchors) for step in steps]
    last = max(int(side["rank_bins"].max()) for side in cells.sides) // BINS_A_STEP
    above = [_rows_above(cells, side, last) for side in range(len(cells.sides))]
    reaches = {min(step, last): _reach(above[side], min(step, last)) for side, step in pairs}
    ends = _ends(last, {0: 0, last: 0} | reaches, is_paired=len(cells.sides) == 2)
    ends[[0, last - 1, last, *reaches, *kept]] = True
    # Steps that merge become one, at which their rows are tied.
    table = (np.cumsum(ends) - ends)[:, None] * BINS_A_STEP + np.array([ABOVE, TIED, POSITIVE])
    table[1:, ABOVE] += (TIED - ABOVE) * ~ends[:-1]
    table = table.astype(np.uint32).ravel()
    blocks = [
        replace(
            b, sides=tuple(s | {"rank_bins": table[s["rank_bins"]]} for s in b.sides)
        ).condensed()
        for b in cut_blocks(cells, 1 << 17)
    ]
    return Cells.concat(blocks).condensed(), np.flatnonzero(ends)


def _rows_above(cells: Cells, side: int, last: int) -> Floats:
    """Return the negatives and the positives down to each step."""
    rows = np.zeros((2, last + 1))
    for block in cut_blocks(cells, 1 << 17):
        steps = block.sides[side]["rank_bins"] // BINS_A_STEP
        np.add.at(rows.ravel(), (block.actual == 1) * (last + 1) + steps, block.count.astype(float))
    return np.cumsum(rows, axis=1, out=rows)


def _reach(above: Floats, step: int) -> int:
    """Return by how many steps of the curve resampling may move the point at this step."""
    rows, whole = above[:, step], np.maximum(above[:, -1], 1)
    noise = _REACH * np.sqrt(rows * (1 - rows / whole) + 1)
    moves = (
        np.searchsorted(a, [n - d, n + d]) - step
        for a, n, d in zip(above, rows, noise, strict=True)
    )
    # Where one class has run out, its count no longer tells steps apart.
    return min(max(int(np.abs(each).max()) for each in moves), int(16 * noise.max()))


def _ends(last: int, reaches: dict[int, int], *, is_paired: bool) -> Bools:
    """Mark the steps that end a bin: narrow bins near each anchor, and wider ones further off.

    Widths are powers of two, so that near-identical models are cut at the same ranks.
    """
    ends = np.zeros(last + 1, np.bool_)
    for anchor, reach in reaches.items():
        finest = 1 if is_paired else max(reach // _FINE, 1)
        for power in range(finest.bit_length() - 1, last.bit_length()):
            width = 1 << power
            span = reach + int(2 * width / _GROWTH[is_paired])
            ends[max(anchor - span, 0) // width * width : anchor + span + 1 : width] = True
    return ends


@dataclass(frozen=True)
class _Probe(Curve):
    """A curve that notes the points at which a formula is decided."""

    points: list[int] = field(default_factory=list)

    def best(self, values: Floats, where: Bools | bool = True) -> Floats:
        self.points.append(int(np.where(where & ~np.isnan(values), values, -np.inf).argmax()))
        return np.zeros((1, 1))

    def total(self, values: Floats) -> Floats:
        self.points.extend(np.flatnonzero(values)[-1:].tolist())
        return np.zeros((1, 1))


def anchors_of(curve: Curve, metrics: Iterable[Callable[[Curve], Floats]]) -> list[int]:
    """Return the steps that decide these metrics of one slice's observed curve."""
    probe = _Probe(curve.tp, curve.fp, curve.bounds)
    for metric in metrics:
        metric(probe)
    return [max(point - 1, 0) // 2 for point in probe.points]


def coarsened(cells: Cells) -> Cells:
    """Return the cells with those of near values pooled within each rank bin.

    The cells are of one slice and model, without clusters. The columns beside the rank bins must be
    sums.
    """
    return Cells.concat([_coarsened(block) for block in cut_blocks(cells, 1 << 17)])


def _coarsened(cells: Cells) -> Cells:
    money = dict(cells.sides[0])
    rank_bins, count = money.pop("rank_bins"), cells.count.astype(np.float64)
    starts = run_starts(rank_bins)
    bins = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(cells)))
    groups = bins
    for addend in (cells.weight, *(cells.weight * each for each in money.values())):
        if (classes := _classes(addend, bins, count)).any():
            groups = np.unique(groups * (classes.max() + 1) + classes, return_inverse=True)[1]

    examples = np.empty(groups.max() + 1, np.int64)
    examples[groups] = np.arange(len(cells))
    rows, mass = summed(groups, count), summed(groups, cells.mass)
    means = {
        name: summed(groups, cells.mass * each) / np.maximum(mass, 1e-300)
        for name, each in money.items()
    }
    side = {"rank_bins": rank_bins[examples], **means}
    return replace(cells[examples], count=rows.astype(np.int64), weight=mass / rows, sides=(side,))


def _classes(values: Floats, bins: Array, count: Floats) -> Array:
    """Number each value, from 0, by its distance from its bin's mean in standard deviations."""
    rows = summed(bins, count)
    apart = values - (summed(bins, count * values) / rows)[bins]
    apart /= np.abs(apart).max() or 1  # so that no square overflows
    deviation = np.sqrt(summed(bins, count * apart**2) / rows)[bins]
    classes = np.rint(_CLASSES_A_DEVIATION * apart / np.maximum(deviation, 1e-300))
    return np.asarray(classes - classes.min(), np.int64)
