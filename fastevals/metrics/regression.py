"""Errors of predicted numbers. A row has `actual`, `predicted` and its slice's mean label."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Term
from fastevals.cells.sums import REGRESSION, SQUARED_ERROR, WEIGHT, Values, error
from fastevals.metrics.registry import Parameter, family, share

metric = family(
    "regression",
    statistic=REGRESSION,
    tasks=("regression",),
    better="lower",
    bounds=(0, math.inf),
    holds_from=30,
)


def _absolute_error(rows: Values) -> Array:
    return np.asarray(np.abs(error(rows)))


def _deviation(rows: Values, power: int) -> Array:
    """Return a power of each label's distance from the mean, which keeps large labels precise."""
    return np.asarray((rows["actual"] - rows["mean_actual"]) ** power)


def _relative_error(rows: Values) -> Array:
    return np.asarray(_absolute_error(rows) / np.where(_is_zero(rows), 1, np.abs(rows["actual"])))


def _is_zero(rows: Values) -> Array:
    return np.asarray(rows["actual"] == 0)


@metric(terms=(Term(_absolute_error), WEIGHT))
def mae(errors: Floats, weight: Floats) -> Floats:
    """The mean of abs(prediction - label)."""
    return errors / weight


@metric(interval="heavy_tailed", terms=(SQUARED_ERROR, WEIGHT))
def mse(errors: Floats, weight: Floats) -> Floats:
    """The mean of (prediction - label)²."""
    return errors / weight


@metric(interval="heavy_tailed", terms=(SQUARED_ERROR, WEIGHT))
def rmse(errors: Floats, weight: Floats) -> Floats:
    """√mse."""
    return np.sqrt(mse(errors, weight))


@metric(
    better="higher",
    bounds=(-math.inf, 1),
    undefined="constant_label",
    interval="heavy_tailed",
    terms=(SQUARED_ERROR, Term(_deviation, (1,)), Term(_deviation, (2,)), WEIGHT),
)
def r2(errors: Floats, deviations: Floats, squares: Floats, weight: Floats) -> Floats:
    """1 - mse / the variance of the labels."""
    spread = squares - deviations**2 / weight
    return np.where(spread > 1e-10 * squares, 1 - errors / spread, np.nan)  # else only rounding


@metric(
    better="higher",
    bounds=(-math.inf, 1),
    undefined="constant_label",
    interval="heavy_tailed",
    terms=(Term(error), SQUARED_ERROR, Term(_deviation, (1,)), Term(_deviation, (2,)), WEIGHT),
)
def explained_variance(
    errors: Floats, squared_errors: Floats, deviations: Floats, squares: Floats, weight: Floats
) -> Floats:
    """1 - the variance of the errors / the variance of the labels: r2, forgiving a bias."""
    value = r2(squared_errors - errors**2 / weight, deviations, squares, weight)
    return np.where(squares > 1e-10 * squared_errors, value, np.nan)  # else only rounding


@metric(
    interval="heavy_tailed",
    undefined="zero_label",
    terms=(Term(_relative_error), Term(_is_zero), WEIGHT),
)
def mape(errors: Floats, zeros: Floats, weight: Floats) -> Floats:
    """The mean of abs(prediction - label) / abs(label), as a fraction."""
    return np.where(zeros > 0, np.nan, errors / weight)


@metric(better=None, bounds=(-math.inf, math.inf), terms=(Term(error), WEIGHT))
def bias(errors: Floats, weight: Floats) -> Floats:
    """The mean of prediction - label."""
    return errors / weight


def _pinball(rows: Values, alpha: float) -> Array:
    return np.asarray(np.maximum(-alpha * error(rows), (1 - alpha) * error(rows)))


@metric(parameter=share("alpha"), terms_at=lambda alpha: (Term(_pinball, (alpha,)), WEIGHT))
def pinball(losses: Floats, weight: Floats) -> Floats:
    """The loss of a forecast of the alpha quantile: the mean of alpha times each shortfall and
    1 - alpha times each excess."""
    return losses / weight


def _squared_log_error(rows: Values) -> Array:
    return np.asarray((np.log1p(rows["predicted"]) - np.log1p(rows["actual"])) ** 2)


def _deviance(rows: Values, power: float) -> Array:
    y, mean = rows["actual"], rows["predicted"]
    if power == 0:
        return error(rows, 2)
    if power == 1:
        half = y * np.log(np.where(y == 0, 1, y / mean)) - y + mean
    elif power == 2:
        half = np.log(mean / y) + y / mean - 1
    else:
        half = np.maximum(y, 0) ** (2 - power) / ((1 - power) * (2 - power))
        half += mean ** (2 - power) / (2 - power) - y * mean ** (1 - power) / (1 - power)
    return np.where((mean > 0) & ((y >= 0) | (power < 0)), 2 * half, np.nan)


@dataclass(frozen=True)
class _Domain:
    """A loss that some rows may not have. Its terms are its sum, those rows, and all rows."""

    loss: Callable[..., Array]
    counts_outsiders: bool = False

    def __call__(self, rows: Values, *arguments: float) -> Array:
        with np.errstate(all="ignore"):
            losses = self.loss(rows, *arguments)
        is_inside = np.isfinite(losses)
        return ~is_inside if self.counts_outsiders else np.where(is_inside, losses, 0)


def _within_domain(loss: Callable[..., Array], *arguments: float) -> tuple[Term, ...]:
    return Term(_Domain(loss), arguments), Term(_Domain(loss, True), arguments), WEIGHT


# Two predictions cannot stand in for all in a loss that is curved, and no square.
_CURVED = {"statistic": replace(REGRESSION, chance=None), "undefined": "outside_domain"}
_POWER = Parameter(
    "power", float, lambda p: -10 <= p <= 0 or 1 <= p <= 10, "from -10 to 0, or from 1 to 10"
)


@metric(**_CURVED, terms=_within_domain(_squared_log_error))
def msle(losses: Floats, outside: Floats, weight: Floats) -> Floats:
    """The mean of (ln(1 + prediction) - ln(1 + label))². Both must be above -1."""
    return np.where(outside > 0, np.nan, losses / weight)


@metric(
    **_CURVED,
    interval="heavy_tailed",
    parameter=_POWER,
    terms_at=lambda power: _within_domain(_deviance, power),
)
def tweedie_deviance(losses: Floats, outside: Floats, weight: Floats) -> Floats:
    """The mean Tweedie deviance: mse at power 0, Poisson's at 1 and the gamma's at 2. Except at
    power 0, predictions must be above 0. Labels must be at least 0 from power 1, and above 0 from
    power 2."""
    return np.where(outside > 0, np.nan, losses / weight)
