"""Days that differ: the variance between them, and how it widens an interval over rows.

The design effect is that variance over the one that the interval implies, and at least 1. Its root
widens the interval, which is then read on Student's t, as a few days tell their variance poorly.
"""

from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats
from fastevals.intervals.formulas import SMALLEST_P
from fastevals.intervals.tails import Bounds, Ends

FEWEST_DAYS = 5


class DayVariance(NamedTuple):
    """An estimate's variance when whole days are drawn. It is NaN where the days are too few."""

    variance: Floats
    freedom: Floats


def residuals(changes: Floats, rows: Floats) -> Floats:
    """Return what each day adds to an estimate beyond its rows' share. Days are the last axis.

    A large day pulls the estimate towards itself, so its residual is scaled up. The squares
    then add up to the variance.
    """
    shares = rows / np.maximum(rows.sum(axis=-1, keepdims=True), 1)
    centred = changes - shares * changes.sum(axis=-1, keepdims=True)
    has_days = np.count_nonzero(rows, axis=-1, keepdims=True) >= FEWEST_DAYS
    return np.where(has_days, centred / np.sqrt(np.maximum(1 - shares, 1e-12)), np.nan)


def freedom_of(rows: Floats) -> Floats:
    """Return one less than the effective number of days (Kish's). Days are the last axis."""
    days = rows.sum(axis=-1) ** 2 / np.maximum((rows**2).sum(axis=-1), 1)
    return np.asarray(np.maximum(days, FEWEST_DAYS) - 1)


class DesignEffect(NamedTuple):
    ratio: Floats  # of the variance with days to that without, and at least 1
    freedom: Floats  # infinite where the ratio is 1

    @staticmethod
    def of(days: DayVariance, variance: Floats) -> "DesignEffect":
        """Compare the variance between days with the variance over rows."""
        with np.errstate(all="ignore"):
            # Rounding hides the last digits, which follow the order of the rows.
            ratio = np.where(variance > 0, np.fmax(days.variance / variance, 1), 1)
            ratio = np.exp(np.round(np.log(ratio), 4))
            return DesignEffect(ratio, days.freedom / (1 - 1 / ratio))

    @staticmethod
    def of_interval(days: DayVariance, found: Ends, tail: Floats | float) -> "DesignEffect":
        """Compare the variance between days with the variance that an interval implies."""
        from scipy.special import ndtri

        return DesignEffect.of(days, ((found.upper - found.lower) / (2 * ndtri(tail))) ** 2)

    def widening(self, tail: Floats | float) -> Floats:
        """Return how many times as far from its estimate an interval's end must lie."""
        from scipy.special import ndtri, stdtrit

        factor = np.sqrt(self.ratio) * stdtrit(np.minimum(self.freedom, 1e9), tail) / ndtri(tail)
        return np.where(self.ratio > 1, factor, 1)

    def p_value(self, z: Floats) -> Floats:
        """Return the two-sided p-value of a statistic that is standard normal over rows alone."""
        from scipy.special import stdtr

        level = stdtr(np.minimum(self.freedom, 1e9), -np.abs(z) / np.sqrt(self.ratio))
        return np.asarray(np.maximum(2 * level, SMALLEST_P))


@np.errstate(all="ignore")
def widened(found: Ends, factor: Floats, bounds: Bounds) -> Ends:
    """Return the interval with its ends `factor` times as far out, and never narrower.

    Distance is on the logit between two bounds, and on the logarithm beside one, as a metric
    that nears its bound varies more on the side away from it.
    """
    low, high = bounds

    def moved(end: Floats) -> Floats:
        value = found.value
        plain = value + factor * (end - value)
        above = (value - low) * ((end - low) / (value - low)) ** factor
        below = (high - value) * ((high - end) / (high - value)) ** factor
        if np.isfinite(low):
            linked = low + ((high - low) / (1 + below / above) if np.isfinite(high) else above)
        else:
            linked = high - below if np.isfinite(high) else plain
        is_inside = (low < value) & (value < high) & np.isfinite(linked)
        return np.where(factor > 1, np.where(is_inside, linked, plain).clip(low, high), end)

    return Ends(found.value, moved(found.lower), moved(found.upper))
