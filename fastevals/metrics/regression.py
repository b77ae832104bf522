"""Errors of predicted numbers. A row has `actual`, `predicted` and its slice's mean label."""

import math

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.metrics.registry import family
from fastevals.statistics.accumulators import Term
from fastevals.statistics.sums import (
    REGRESSION,
    SQUARED_ERROR,
    WEIGHT,
    Values,
    error,
)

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
    """From the mean label, so that the squares keep their digits far from zero."""
    return np.asarray((rows["actual"] - rows["mean_actual"]) ** power)


def _relative_error(rows: Values) -> Array:
    return np.asarray(_absolute_error(rows) / np.where(_is_zero(rows), 1, np.abs(rows["actual"])))


def _is_zero(rows: Values) -> Array:
    return np.asarray(rows["actual"] == 0)


@metric(terms=(Term(_absolute_error), WEIGHT))
def mae(errors: Floats, weight: Floats) -> Floats:
    """The mean of abs(prediction - label)."""
    return errors / weight


@metric(terms=(SQUARED_ERROR, WEIGHT))
def mse(errors: Floats, weight: Floats) -> Floats:
    """The mean of (prediction - label)²."""
    return errors / weight


@metric(terms=(SQUARED_ERROR, WEIGHT))
def rmse(errors: Floats, weight: Floats) -> Floats:
    """√mse."""
    return np.sqrt(mse(errors, weight))


@metric(
    better="higher",
    bounds=(-math.inf, 1),
    undefined="constant_label",
    terms=(SQUARED_ERROR, Term(_deviation, (1,)), Term(_deviation, (2,)), WEIGHT),
)
def r2(errors: Floats, deviations: Floats, squares: Floats, weight: Floats) -> Floats:
    """1 - mse / the variance of the labels."""
    spread = squares - deviations**2 / weight
    return np.where(spread > 1e-10 * squares, 1 - errors / spread, np.nan)  # else only rounding


@metric(undefined="zero_label", terms=(Term(_relative_error), Term(_is_zero), WEIGHT))
def mape(errors: Floats, zeros: Floats, weight: Floats) -> Floats:
    """The mean of abs(prediction - label) / abs(label), as a fraction."""
    return np.where(zeros > 0, np.nan, errors / weight)


@metric(better=None, bounds=(-math.inf, math.inf), terms=(Term(error), WEIGHT))
def bias(errors: Floats, weight: Floats) -> Floats:
    """The mean of prediction - label."""
    return errors / weight
