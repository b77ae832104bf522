"""How a metric's noise depends on its level: the families of a generalised linear model.

A metric's bounds choose its family. Two make it binomial, one gamma, and none normal. Numbers of
rows are Poisson.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats

_TINY = 1e-150


class Family(NamedTuple):
    """A distribution of values, which it takes in `standard` form: 0 to 1, 0 up, or any."""

    variance: Callable[[Floats], Floats]  # of one trial, at a mean
    slope: Callable[[Floats], Floats]  # of the mean, by the logit, the log or the mean itself
    deviance: Callable[[Floats, Floats], Floats]  # of one trial's value from a mean
    bounds: tuple[float, float]
    origin: float = 0
    unit: float = 1

    def standard(self, values: Floats) -> Floats:
        return (values - self.origin) / self.unit

    def original(self, values: Floats) -> Floats:
        return self.origin + self.unit * values

    def moved(self, mean: Floats, shift: Floats) -> Floats:
        """Return the mean after a shift on the link's scale."""
        if not math.isfinite(self.bounds[0]):
            return mean + shift
        scaled = mean * np.exp(np.clip(shift, -30, 30))
        return scaled / (1 - mean + scaled) if math.isfinite(self.bounds[1]) else scaled

    def link(self, mean: Floats) -> Floats:
        if not math.isfinite(self.bounds[0]):
            return mean
        return _log_ratio(mean, 1 - mean if math.isfinite(self.bounds[1]) else np.ones(1))

    def z(self, value: Floats, trials: Floats, mean: Floats, spread: Floats | float) -> Floats:
        """Return the signed root of the likelihood ratio, whose tails hold at small counts.

        The mean itself varies by `spread` on the link's scale, as a sample of `known` trials would.
        """
        known = self.variance(mean) / np.maximum(self.slope(mean) ** 2 * spread, _TINY)
        known = np.minimum(known, 1e6 * trials)  # more would only multiply rounding
        pooled = mean + (value - mean) * trials / (trials + known)
        deviance = trials * self.deviance(value, pooled) + known * self.deviance(mean, pooled)
        return np.asarray(np.sign(value - mean) * np.sqrt(np.maximum(deviance, 0)))


def _log_ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(top, _TINY) / np.maximum(bottom, _TINY)))


def _binomial_variance(mean: Floats) -> Floats:
    return mean * (1 - mean)


def _binomial_deviance(value: Floats, mean: Floats) -> Floats:
    return 2 * (value * _log_ratio(value, mean) + (1 - value) * _log_ratio(1 - value, 1 - mean))


def _gamma_deviance(value: Floats, mean: Floats) -> Floats:
    ratio = _log_ratio(value, mean)
    return 2 * (np.expm1(ratio) - ratio)


def _poisson_deviance(value: Floats, mean: Floats) -> Floats:
    return 2 * (value * _log_ratio(value, mean) - value + mean)


POISSON = Family(np.abs, np.abs, _poisson_deviance, (0, math.inf))
BINOMIAL = Family(_binomial_variance, _binomial_variance, _binomial_deviance, (0, 1))
GAMMA = Family(np.square, np.abs, _gamma_deviance, (0, math.inf))
NORMAL = Family(np.ones_like, np.ones_like, lambda y, mean: (y - mean) ** 2, (-math.inf, math.inf))


def family_of(bounds: tuple[float, float]) -> Family:
    low, high = bounds
    if math.isfinite(high - low):
        return BINOMIAL._replace(origin=low, unit=high - low or 1)
    if math.isfinite(low):
        return GAMMA._replace(origin=low)
    return GAMMA._replace(origin=high, unit=-1) if math.isfinite(high) else NORMAL
