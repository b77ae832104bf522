"""The difference and the ratio of two estimates from different rows, from their own intervals.

This is the method of variance estimates recovery, MOVER (Zou and Donner, 2008). Each end of an
interval tells its estimate's spread on that side. So whatever makes the sides' intervals hold in
a small or skewed slice makes these hold too, and no slice is resampled twice.
"""

import numpy as np

from fastevals.arrays import Floats
from fastevals.inference.tails import Ends

METHOD = "mover"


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
    """Its interval needs both to be clear of negative values. It can end at infinity."""

    def lowest(top: Ends, bottom: Ends) -> Floats:
        """The r at which the interval of top - r bottom would end at 0."""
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
