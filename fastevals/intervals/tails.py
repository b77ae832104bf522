"""P-values from intervals, however far out the tested point lies.

Resamples show an interval's end, but not the one-in-a-million tail that a correction over
thousands of slices asks for. So the p-value is the interval's own level at its end, and falls from
there as a likelihood ratio does: a binomial's between two bounds, a gamma's beside one, and else
a normal's. It is below 1 - confidence just where the interval leaves out the point.

This is the method of variance estimates recovery, MOVER (Zou and Donner, 2008). Each end of an
interval tells its estimate's spread on that side. So whatever makes the sides' intervals hold in
a small or skewed slice makes these hold too, and no slice is resampled twice.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Bools, Floats
from fastevals.cells.design import Design
from fastevals.intervals.families import family_of
from fastevals.intervals.formulas import SMALLEST_P

Bounds = tuple[float, float]
_SHARES = np.linspace(0, 1, 33)  # of a move, which one of two estimates makes
_AT_ONCE = 500  # estimates whose shares all fit in the cache
# Small counts have heavier tails than their likelihood. With more, 50 slices of 5 positives raise
# over 5% false alarms at some recalls.
_MOST_FREEDOM = 40
_MOST_DOUBLINGS, _BISECTIONS = 32, 20  # these find an end to five digits of its distance

METHOD = "mover"


class Ends(NamedTuple):
    """Estimates with their intervals."""

    value: Floats
    lower: Floats
    upper: Floats

    def end(self, is_upper: Bools) -> Floats:
        return np.where(is_upper, self.upper, self.lower)


class Tail(NamedTuple):
    """How a metric's likelihood falls beyond an interval's end."""

    bounds: Bounds
    share: float  # that lies beyond the end
    freedom: Floats | float  # of Student's t, as the end is itself noisy

    @staticmethod
    def of(
        bounds: Bounds, design: Design, rows: Floats, freedom: Floats | float = math.inf
    ) -> "Tail":
        """Build the tail of a metric.

        `freedom` is the interval's own, with few clusters or days.
        """
        # A resampled end is as noisy as a standard deviation from a quarter as many values. With
        # no two bounds to set the spread, the rows must show it, and heavy tails halve their worth.
        of_rows = 0 if math.isfinite(bounds[1] - bounds[0]) else 2 / np.maximum(rows, 1)
        usual = 1 / (1 / _MOST_FREEDOM + 4 / (design.resamples or math.inf) + of_rows)
        return Tail(bounds, design.tail, np.minimum(usual, np.maximum(freedom, 1)))


@np.errstate(all="ignore")
def p_value_at(point: Floats | float, found: Ends, tail: Tail) -> Floats:
    """Return the two-sided p-value of the hypothesis that the truth is `point`."""
    at_point, at_end = (
        _deviance(found.value, each, tail.bounds)
        for each in (point, found.end(point > found.value))
    )
    return _p_value(at_point, at_end, tail)


@np.errstate(all="ignore")
def p_value_of_difference(
    point: Floats | float, difference: Ends, first: Ends, second: Ends, tail: Tail
) -> Floats:
    """Return `p_value_at` for the first estimate less the second, by their profile likelihood."""
    is_up, bounds = point > difference.value, tail.bounds
    sides = (first, first.end(is_up)), (second, second.end(~is_up))
    units = [np.maximum(_deviance(side.value, end, bounds), 1e-300) for side, end in sides]

    def deviance(target: Floats | float) -> Floats:
        # The first moves by `step`, and the second by `step - move`, both within the bounds.
        move, (low, high) = target - difference.value, bounds
        least = np.max([np.minimum(move, 0), low - first.value, low - second.value + move], axis=0)
        most = np.min([np.maximum(move, 0), high - first.value, high - second.value + move], axis=0)
        found = np.full(np.shape(move), np.inf)
        for shares in np.array_split(_SHARES, min(1 + move.size // _AT_ONCE, len(_SHARES))):
            step = least + np.multiply.outer(shares, most - least)
            own = _deviance(first.value, first.value + step, bounds) / units[0]
            other = _deviance(second.value, second.value + step - move, bounds) / units[1]
            found = np.fmin(found, np.fmin.reduce(own + other))
        return found

    p_value = _p_value(deviance(point), deviance(difference.end(is_up)), tail)
    return np.where(np.isnan(difference.lower), np.nan, p_value)


@np.errstate(all="ignore")
def extended(
    found: Ends, p_value: Callable[[Floats], Floats], level: float, bounds: Bounds
) -> Ends:
    """Widen intervals until they hold every point whose two-sided `p_value` is above the level."""

    def end(start: Floats) -> Floats:
        def point(doublings: Floats) -> Floats:
            return np.asarray(np.clip(found.value + (start - found.value) * 2**doublings, *bounds))

        inside, outside = np.zeros_like(start), np.full_like(start, _MOST_DOUBLINGS)
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            is_held = p_value(point(middle)) >= level
            inside, outside = np.where(is_held, middle, inside), np.where(is_held, outside, middle)
        return point(outside)

    lower, upper = end(found.lower), end(found.upper)
    return Ends(found.value, np.minimum(lower, found.lower), np.maximum(upper, found.upper))


def _p_value(at_point: Floats, at_end: Floats, tail: Tail) -> Floats:
    from scipy.special import stdtr, stdtrit

    ratio = np.where(at_point == 0, 0, at_point / at_end)
    statistic = stdtrit(tail.freedom, tail.share) * np.sqrt(ratio)
    return np.asarray(np.maximum(2 * stdtr(tail.freedom, statistic), SMALLEST_P))


def _deviance(value: Floats, truth: Floats | float, bounds: Bounds) -> Floats:
    """Return how badly a truth explains a value, up to a factor."""
    family = family_of(bounds)
    return np.maximum(
        family.deviance(family.standard(value), family.standard(np.asarray(truth))), 0
    )


def difference_of(first: Ends, second: Ends, correlation: Floats | float) -> Ends:
    def reach(own: Floats, other: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(own**2 + other**2 - 2 * correlation * own * other, 0)))

    gap = first.value - second.value
    gap = np.where(np.abs(gap) <= 1e-13 * np.abs(second.value), 0, gap)  # only rounding
    return Ends(
        gap, gap - reach(_below(first), _above(second)), gap + reach(_above(first), _below(second))
    )


@np.errstate(all="ignore")
def ratio_of(first: Ends, second: Ends, correlation: Floats | float) -> Ends:
    """Return the ratio of two estimates, with an interval that can end at infinity.

    The interval needs both estimates to be clear of negative values.
    """

    def lowest(top: Ends, bottom: Ends) -> Floats:
        """Return the r at which the interval of top - r bottom would end at 0."""
        constant = np.maximum(top.value**2 - _below(top) ** 2, 0)
        linear = top.value * bottom.value - correlation * _below(top) * _above(bottom)
        square = bottom.value**2 - _above(bottom) ** 2
        root = np.sqrt(np.maximum(linear**2 - constant * square, 0))
        return np.where(constant == 0, 0, constant / (linear + root))

    value = np.where(second.value != 0, first.value / second.value, np.nan)
    has_interval = (first.lower >= 0) & (second.lower >= 0) & (second.value > 0)
    ends = np.where(has_interval, [lowest(first, second), 1 / lowest(second, first)], np.nan)
    return Ends(value, *ends)


def _below(found: Ends) -> Floats:
    return np.maximum(found.value - found.lower, 0)


def _above(found: Ends) -> Floats:
    return np.maximum(found.upper - found.value, 0)
