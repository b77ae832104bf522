"""A model of bounded size for many units that add up: their extremes, and the moments of the rest.

The exact bootstrap costs units times resamples. But the resampled sum of many units, none of which
stands out, is normal. So those are replaced by a few heavy cells with the same mean and covariance,
and the extreme ones stay as they are. The result is cells, which every method can resample.
"""

from dataclasses import replace

import numpy as np

from fastevals import kernels
from fastevals.arrays import Array, Floats
from fastevals.cells.cells import Cells

KEPT = 1024  # extreme rows, at most
MOST_SUMS = 128  # of all sides together; their covariance costs the square of it
AT_ONCE = 1 << 15  # units, so that their sums stay in the cache
_IN_CACHE = 256  # units, whose sums stay in the nearest cache


def most_cells(classes: int) -> int:
    """Return up to how many cells of one class and slice the exact bootstrap is as quick."""
    return max(2 * KEPT, 16 * KEPT // max(classes, 1))


class Summary:
    """A summary of bounded size that stands for many cells: their extremes, mean and covariance.

    The cells' sides hold `sums`: what a unit of weight adds to each of an accumulator's.

    A row is extreme when its influence of some kind is above that kind's floor: the size that only
    a set number of rows pass. Floors only rise, so the order of the rows does not change them.
    The kinds are the sums themselves while a log is being read, and the totals are then added
    without rounding. Counted cells have one order, and `gradients` (kinds by sums) weigh them.
    """

    def __init__(self, gradients: Floats | None = None) -> None:
        self._gradients = gradients
        self._candidates: list[Cells] = []
        # These take their shapes from the first cells.
        self._floors = self._totals = self._products = np.zeros(())

    def add(self, cells: Cells) -> None:
        values = _values(cells)
        sizes = self._influence(values, len(cells.sides))
        is_extreme = self._is_extreme(sizes)
        if np.count_nonzero(is_extreme) > KEPT:  # as at first, and where the cells come sorted
            rank = -1 - KEPT // len(sizes)
            self._floors = np.maximum(self._floors, np.partition(sizes, rank)[:, rank])
            is_extreme = self._is_extreme(sizes)
        self._absorb(cells, values, ~is_extreme)
        self._candidates.append(cells[np.flatnonzero(is_extreme)])
        if sum(map(len, self._candidates)) > 4 * KEPT:
            self._raise_floors()

    def merge(self, other: "Summary") -> None:
        self._floors = np.maximum(self._floors, other._floors)
        self._totals = self._totals + other._totals
        self._products = self._products + other._products
        self._candidates += other._candidates
        if sum(map(len, self._candidates)) > 4 * KEPT:
            self._raise_floors()

    def cells(self, slice_: int, actual: int, *, is_rounded: bool = False) -> Cells:
        """Return the extreme cells, then a cell at the mean and two on each axis of the covariance.

        Rounding those axes hides the last digits, which follow the order of the rows.
        """
        self._raise_floors()
        (kept,) = self._candidates
        sides, units = len(kept.sides), self._products[0, 0]
        totals = kernels.totals_of(self._totals) if self._gradients is None else self._totals
        weight, *mean = totals / units
        axes = _square_root(self._products, is_rounded)
        each = units // (2 * len(axes))
        steps = np.concatenate([np.zeros((1, len(axes))), axes, -axes]) / np.sqrt(2 * each)
        if sides == 2:
            steps[:, : len(axes) // 2] += steps[:, len(axes) // 2 :]
        sums = np.split((np.array(mean) + steps) / (weight or 1), sides, axis=1)
        count = np.append(units - 2 * len(axes) * each, np.full(2 * len(axes), each))
        columns = (np.full(len(count), value) for value in (slice_, actual, weight))
        slices, actuals, weights = columns
        bulk = Cells(
            slices, count.astype(np.int64), actuals, weights, None, tuple({"sums": s} for s in sums)
        )
        kept = replace(kept, actual=np.full(len(kept), actual)).condensed()
        return Cells.concat([kept, bulk[count > 0]])

    def _influence(self, values: Floats, sides: int) -> Floats:
        sums = values[1:]
        return np.abs(_apart(sums, sides) if self._gradients is None else self._gradients @ sums)

    def _is_extreme(self, sizes: Floats) -> Array:
        return np.asarray((sizes > self._floors.reshape(-1, 1)).any(axis=0))

    def _raise_floors(self) -> None:
        cells = Cells.concat(self._candidates)
        values = _values(cells)
        sizes = self._influence(values, len(cells.sides))
        order = np.argsort(-sizes, axis=1)
        is_beyond = np.cumsum(cells.count[order], axis=1) > KEPT // len(sizes)
        beyond = np.where(is_beyond, np.take_along_axis(sizes, order, axis=1), 0)
        self._floors = np.maximum(self._floors, beyond.max(axis=1, initial=0))
        is_extreme = self._is_extreme(sizes)
        self._absorb(cells, values, ~is_extreme)
        self._candidates = [cells[is_extreme]]

    def _absorb(self, cells: Cells, values: Floats, is_chosen: Array) -> None:
        """Add the chosen cells to the moments. This uses up `values`."""
        counts = np.multiply(cells.count, is_chosen, dtype=np.float64)
        is_exact = self._gradients is None
        self._totals = self._totals + (
            kernels.digits_of(values, counts) if is_exact else np.einsum("ij,j", values, counts)
        )
        if len(cells.sides) == 2:
            model, baseline = np.split(values[1:], 2)
            model -= baseline
        products = np.zeros((len(values), len(values)))
        kernels.add_products(values[1:], counts, np.empty(_IN_CACHE), products)
        self._products = self._products + products


def _values(cells: Cells) -> Floats:
    """Return the weight of one row of each cell, and then what it adds to every side's sums."""
    sums = cells.sides[0]["sums"].shape[1]
    values = np.empty((1 + len(cells.sides) * sums, len(cells)))
    values[0] = cells.weight
    for side, own in zip(cells.sides, values[1:].reshape(len(cells.sides), sums, -1), strict=True):
        np.multiply(side["sums"].T, values[0], out=own)
    return values


def _apart(values: Floats, sides: int) -> Floats:
    """Subtract the second side from the first, so that near-identical models keep their gap."""
    if sides == 1:
        return values
    model, baseline = np.split(values, 2)
    return np.concatenate([model - baseline, baseline])


def _square_root(products: Floats, is_rounded: bool) -> Floats:
    """Return rows whose outer products add up to the scatter about the mean."""
    with np.errstate(all="ignore"):
        sums, squares = products[0, 1:], products[1:, 1:]
        scatter = squares - np.outer(sums, sums / products[0, 0])
        varies = np.diag(scatter) > 1e-12 * np.diag(squares)  # less is only rounding
        spread = np.sqrt(np.where(varies, np.diag(scatter), 0))
        correlation = np.where(np.outer(varies, varies), scatter / np.outer(spread, spread), 0)
    sizes, axes = np.linalg.eigh(correlation)
    # The symmetric root, as it alone does not jump when the last digits change.
    root = axes * np.sqrt(np.where(sizes > 1e-12, sizes, 0)) @ axes.T
    if is_rounded:
        fractions, exponents = np.frexp(spread)
        root, spread = _rounded(root), np.ldexp(_rounded(fractions), exponents)
    return np.asarray(root * spread)


def _rounded(values: Floats) -> Floats:
    return np.asarray(np.round(values * 2**24) / 2**24)
