"""A large slice as a `Summary` of what each unit adds to the sums, to first order."""

from collections.abc import Sequence

import numpy as np

from fastevals.arrays import Floats, Ints, run_starts
from fastevals.cells.accumulators import Entries, FewSums, Totals, unit_sums
from fastevals.cells.cells import Cells, cut_blocks
from fastevals.cells.design import Design
from fastevals.cells.summary import AT_ONCE, Summary, most_cells
from fastevals.metrics import Metric
from fastevals.resampling.replicates import measure


def summarized(
    cells: Cells, sides: Sequence[tuple[FewSums, Floats]], metrics: Sequence[Metric], design: Design
) -> Cells:
    """`sides` are accumulators with their observed states. Each large class has its own summary."""
    accumulators, gradients = [each for each, _ in sides], _gradients(sides, metrics)
    classes = 0 if design.is_clustered else design.classes
    sizes = _class_sizes(cells, classes) if classes else [_units(cells)]
    large = (group for group, size in enumerate(sizes) if size > most_cells(classes))
    summaries, kept = {group: Summary(gradients) for group in large}, []
    for block in cut_blocks(cells, AT_ONCE * max(len(summaries) // 2, 1)):
        units = unit_sums(block, accumulators)
        groups = units.actual if classes else np.zeros(len(units), np.uint8)
        for group, summary in summaries.items():
            summary.add(units[np.flatnonzero(groups == group)])
        kept.append(units[~np.isin(groups, list(summaries))])
    return Cells.concat(kept + [summary.cells(0, group) for group, summary in summaries.items()])


def _class_sizes(cells: Cells, classes: int) -> Ints:
    """By blocks, as bincount first copies its input to wide integers."""
    sizes = np.zeros(classes, np.int64)
    for block in cut_blocks(cells):
        sizes += np.bincount(block.actual, minlength=classes)
    return sizes


def _units(cells: Cells) -> int:
    return len(cells) if cells.cluster is None else len(run_starts(cells.cluster))


def _gradients(sides: Sequence[tuple[FewSums, Floats]], metrics: Sequence[Metric]) -> Floats:
    """Of each metric and class, by each sum. They only rank the units, so differences will do."""
    found = []
    for sign, (accumulator, state) in zip((1, -1), sides, strict=False):
        steps = 1e-6 * np.abs(state) + 1e-300
        moved = state[:, :, None] + np.hstack([0 * steps, np.diagflat(steps)])[:, None]
        with np.errstate(all="ignore"):
            totals = accumulator.totals(moved)
            values = np.concatenate([measure(metric, [totals])[:, 0] for metric in metrics])
            slopes = sign * (values[:, 1:] - values[:, :1]) / steps.T
        found.append(np.nan_to_num(slopes, posinf=0, neginf=0))
    return np.hstack(found)


class Linear(FewSums):
    """Reads such cells as the exact accumulator reads its own, and gives the same estimate."""

    def __init__(self, cells: Cells, side: int, exact: FewSums, observed: Floats) -> None:
        super().__init__(cells, side)
        self.sums = self.rows = exact.sums
        self._exact, self._observed = exact, observed[:, :, None]
        self._own = self.observed(cells)[:, None, None]

    def gradient(self, cells: Cells) -> Entries:
        side = cells.sides[self._side]
        sums = side["sums"].T if "sums" in side else self._exact.dense_gradient(cells)  # a prior's
        return np.arange(self.sums)[:, None], np.ascontiguousarray(sums)

    def totals(self, sums: Floats) -> Totals:
        change = sums - self._own
        missed = self._exact.second_order(change, self._observed)
        return self._exact.totals(self._observed + change + missed)
