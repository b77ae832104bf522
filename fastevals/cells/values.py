"""The statistics of a model's own result on each row: its mean, and its distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells.accumulators import (
    Accumulator,
    Adder,
    Formula,
    Term,
    Totals,
    running_sums,
    scatterer,
)
from fastevals.cells.cells import Cells, Side
from fastevals.cells.confusion import predictions
from fastevals.cells.design import Design
from fastevals.cells.priors import Prior, PseudoRows
from fastevals.cells.statistic import GroupingKey, ModelRows, Statistic
from fastevals.cells.sums import Terms, Values, row_sums

_FURTHER = 2  # times as far out as the furthest row, where a pseudo-row lies


def _value(rows: Values) -> Array:
    return rows["predicted"]


def _has_value(rows: Values) -> Array | float:
    return rows.get("defined", 1.0)


MEAN_TERMS = Term(_value), Term(_has_value)


@dataclass(frozen=True)
class GroupValues:
    """The grouping key of a log whose rows are groups. A group's value is NaN where undefined."""

    metric: str

    def __call__(self, rows: ModelRows) -> Side:
        values = rows.numbers(self.column(rows.model_key))
        return {"predicted": np.nan_to_num(values), "defined": 1.0 - np.isnan(values)}

    def column(self, model_key: str) -> str:
        return f"{model_key} {self.metric}"


@cache  # so that equal statistics are one, and share their cells
def mean_within(bounds: tuple[float, float], of_groups: str | None = None) -> Statistic:
    """Return the statistic of a mean. Only values between two bounds get pseudo-rows.

    `of_groups` is the title of a metric, if the rows are groups that each have its value.
    """
    columns: GroupingKey = GroupValues(of_groups) if of_groups else predictions
    is_bounded = np.isfinite(bounds).all()
    return Statistic(columns, Terms, partial(_prior_within, bounds) if is_bounded else None)


def _prior_within(bounds: tuple[float, float], rows: PseudoRows) -> Prior:
    """Return a prior of half a row at each bound, or nearer if the real rows stay far from it.

    For values of 0 and 1 that is Jeffreys' prior. A pair's rows lie so among the differences.
    """
    real, (least, most) = rows.real, bounds

    def values_of(cells: Cells, side: int) -> Floats:
        return np.asarray(row_sums(cells, side, MEAN_TERMS)[0])

    values = values_of(real, 0) - (values_of(real, 1) if rows.is_paired else 0)
    low, high = (least - most, most - least) if rows.is_paired else bounds
    centres = np.bincount(real.slice, real.mass * values) / rows.size.mass[0].clip(1e-300)
    reach = _FURTHER * np.maximum.reduceat(np.abs(values - centres[real.slice]), real.bounds[:-1])
    reach = np.where(reach > 1e-12, reach, np.inf)[rows.slices]
    ends = np.clip(centres[rows.slices] + np.where(rows.is_right, reach, -reach), low, high)

    def said(rows: PseudoRows, side: int, is_right: Bools) -> Side:
        if rows.is_paired:
            return {"predicted": least + np.maximum(-ends if side else ends, 0)}
        return {"predicted": ends}

    return rows.prior(said, weights=rows.masses(values_of)[0, rows.slices])


@dataclass(frozen=True)
class Distribution:
    """Each slice's distinct values, ascending, with their running weight in each replicate."""

    values: Floats
    running: Floats
    bounds: Ints  # of the slices
    row_weight: Floats  # each slice's mean

    def quantile(self, share: Floats | float) -> Floats:
        """Return NumPy's default quantile, by slice and replicate. A row fills its weight."""
        rows = self.running[self.bounds[1:] - 1] / self.row_weight[:, None]
        position = share * np.maximum(rows - 1, 0)
        below, above = (self._at(np.floor(position) + step) for step in (0, 1))
        return np.where(rows > 0, below + (position % 1) * (above - below), np.nan)

    def _at(self, row: Floats) -> Floats:
        sizes, last = np.diff(self.bounds), self.running[self.bounds[1:] - 1]
        reached = np.minimum((row + 0.5) * self.row_weight[:, None], last * (1 - 1e-12))
        is_before = self.running <= np.repeat(reached, sizes, axis=0)
        before = np.add.reduceat(is_before, self.bounds[:-1], dtype=np.int64)
        places = self.bounds[:-1, None] + np.minimum(before, sizes[:, None] - 1)
        return np.asarray(self.values[places])


class Quantiles(Accumulator):
    """An accumulator that keeps the weight of each distinct value of each slice."""

    def __init__(self, cells: Cells, side: int, design: Design, metrics: Sequence[Formula]) -> None:
        super().__init__(cells, side)
        self._places = np.unique(self._place(cells))
        self.rows = len(self._places)
        weight = cells.total(lambda block: block.mass) / cells.total(lambda block: block.count)
        bounds = self._places.real.searchsorted(np.arange(self.slices + 1))
        self._empty = Distribution(self._places.imag, np.zeros(0), bounds, weight.clip(1e-300))

    def _place(self, cells: Cells) -> Array:
        # Complex numbers sort by the slice, and then by the value.
        return np.asarray(cells.slice + 1j * cells.sides[self._side]["value"])

    def adder(self, block: Cells, unit_of_cell: Ints, mass: Floats) -> Adder:
        places = self._places.searchsorted(self._place(block))
        return scatterer(unit_of_cell, places[None], (mass * np.ones(len(block)))[None])

    def read(self, state: Floats) -> Totals:
        found = replace(self._empty, running=running_sums(state, self._empty.bounds))
        return lambda metric: (found,)


def _values(rows: ModelRows) -> Side:
    return {"value": rows.predicted}


DISTRIBUTION = Statistic(_values, Quantiles, needs="order", has_jackknife=False)
