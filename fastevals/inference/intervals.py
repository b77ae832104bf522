"""Intervals, from resamples or from a formula. SciPy is slow to load, so it waits for need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastevals.inference.jackknife import Influence
from fastevals.tallies import Floats


class Interval(NamedTuple):
    lower: Floats
    upper: Floats
    std_error: Floats


class Replicates:
    """Resampled values on the last axis. Those that are undefined are left out, never scored."""

    def __init__(self, metrics: Sequence[Floats]) -> None:
        self._sorted = np.array(metrics, order="C")
        self._sorted.sort(axis=-1)  # NaN goes last
        self._has_gaps = bool(np.isnan(self._sorted[..., -1]).any())
        self.drawn = self._sorted.shape[-1]
        self.defined = np.full(self._sorted.shape[:-1], self.drawn)
        self._starts = np.arange(0, self._sorted.size, self.drawn).reshape(self.defined.shape)
        if self._has_gaps:
            self.defined -= np.isnan(self._sorted).sum(axis=-1)

    def quantile(self, level: Floats | float) -> Floats:
        """Interpolated, as NumPy's is. Each slice may have a level of its own."""
        last = np.maximum(self.defined - 1, 0)
        position = np.fmax(level * last, 0)
        below = position.astype(np.int64)
        low, high = (
            self._sorted.take(self._starts + at) for at in (below, np.minimum(below + 1, last))
        )
        return np.asarray(low + (high - low) * (position - below))

    @cached_property
    def median(self) -> Floats:
        return self.quantile(0.5)

    def count(self, bound: Floats | float) -> tuple[Floats, Floats]:
        """How many lie below the bound, and how many above, beyond rounding."""
        bound = np.asarray(bound)[..., None]
        slack = 1e-13 * np.abs(bound)
        return (self._sorted < bound - slack).sum(axis=-1), (self._sorted > bound + slack).sum(
            axis=-1
        )

    @cached_property
    def std_error(self) -> Floats:
        deviations = self._sorted - self.median[..., None]
        if self._has_gaps:
            np.nan_to_num(deviations, copy=False)
        squares = np.einsum("...i,...i", deviations, deviations)
        spread = squares - deviations.sum(axis=-1) ** 2 / self.defined
        return np.asarray(np.sqrt(np.maximum(spread, 0) / (self.defined - 1)))


def percentile(replicates: Replicates, tail: float) -> Interval:
    return Interval(replicates.quantile(tail), replicates.quantile(1 - tail), replicates.std_error)


def basic(estimate: Floats, replicates: Replicates, tail: float) -> Interval:
    lower, upper, std_error = percentile(replicates, tail)
    return Interval(2 * estimate - upper, 2 * estimate - lower, std_error)


def smoothed(
    estimate: Floats, replicates: Replicates, tail: float, bounds: tuple[Floats, Floats]
) -> Interval:
    """Pseudo-rows pull the resamples away from the estimate, and the end behind them follows.

    That end is moved back by the same share of its way to the bound. So the interval always holds
    the estimate, and ends at 1 when the estimate does.
    """
    (lower, upper, std_error), median = percentile(replicates, tail), replicates.median

    def moved_back(end: Floats, bound: Floats) -> Floats:
        return bound + (end - bound) * np.fmin((estimate - bound) / (median - bound), 1)

    lower, upper = moved_back(lower, bounds[0]), moved_back(upper, bounds[1])
    return Interval(np.minimum(lower, estimate), np.maximum(upper, estimate), std_error)


@dataclass(frozen=True)
class Bca:
    """Efron's bias-corrected and accelerated interval.

    Expanded, it reads its level on Student's t, as the variance behind it is itself an estimate.
    For a difference it then spans the uncorrected interval too: between equal models, a few large
    rows on one side look like a skew that is not there.
    """

    estimate: Floats
    replicates: Replicates
    influence: Influence
    is_expanded: bool
    is_difference: bool

    @cached_property
    def _corrections(self) -> list[tuple[Floats | float, Floats | float]]:
        """Pairs of a bias and an acceleration."""
        from scipy.special import ndtri

        (below, above), defined = self.replicates.count(self.estimate), self.replicates.defined
        rank = np.clip((defined + below - above) / 2, 0.5, defined - 0.5)  # a tie counts half
        efrons = ndtri(rank / defined), self.influence.acceleration
        return [efrons, (0, 0)] if self.is_expanded and self.is_difference else [efrons]

    @property
    def _stretch(self) -> Floats:
        return np.sqrt(self.influence.size / np.maximum(self.influence.size - 1, 1))

    def interval(self, tail: float) -> Interval:
        from scipy.special import ndtr, ndtri, stdtrit

        freedom = self.influence.freedom
        reach = self._stretch * stdtrit(freedom, tail) if self.is_expanded else ndtri(tail)

        def ends(z: Floats) -> list[Floats]:
            levels = (b + (b + z) / np.maximum(1 - a * (b + z), 1e-9) for b, a in self._corrections)
            return [self.replicates.quantile(ndtr(level)) for level in levels]

        lower, upper = np.min(ends(reach), axis=0), np.max(ends(-reach), axis=0)
        return Interval(lower, upper, self.replicates.std_error)

    def levels_of(self, share: Floats) -> Floats:
        """The expanded interval's own level at a quantile of the replicates, by each correction."""
        from scipy.special import ndtri, stdtr

        z = ndtri(share)
        own = [(z - b) / np.maximum(1 + a * (z - b), 1e-9) - b for b, a in self._corrections]
        return np.asarray(stdtr(self.influence.freedom, own / self._stretch))


def wilson(successes: Floats, trials: Floats, tail: float) -> Interval:
    from scipy.special import ndtri

    z, share = -ndtri(tail), successes / trials
    centre = (successes + z**2 / 2) / (trials + z**2)
    radius = z * np.sqrt(successes * (1 - share) + z**2 / 4) / (trials + z**2)
    lower, upper = np.where(share > 0, centre - radius, 0), np.where(share < 1, centre + radius, 1)
    return Interval(lower, upper, np.sqrt(share * (1 - share) / trials))


def symmetric(estimate: Floats, variance: Floats, freedom: Floats, tail: float) -> Interval:
    """On Student's t, which with infinite `freedom` is the normal distribution."""
    from scipy.special import stdtrit

    std_error = np.sqrt(variance)
    radius = -stdtrit(freedom, tail) * std_error
    return Interval(estimate - radius, estimate + radius, std_error)
