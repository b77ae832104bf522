"""Statistics over folds. Values lie on the last axis, a slice's folds next to one another."""

from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Floats, Ints, run_starts
from fastevals.intervals.formulas import SMALLEST_P, student
from fastevals.intervals.method import Significance

IN_BAG, OUT_OF_BAG = 0.632, 0.368  # the chances of a row in a bootstrap resample


class Spread(NamedTuple):
    """The spread of each slice's values over its folds, leaving out those that are undefined."""

    mean: Floats
    std: Floats
    defined: Floats


def combined(how: np.ufunc, values: Array, slice_of: Ints, slices: int) -> Array:
    """Combine the folds' values into one for each slice. A slice with no folds gets 0."""
    found, starts = np.zeros((len(values), slices), values.dtype), run_starts(slice_of)
    if len(starts):
        found[:, slice_of[starts]] = how.reduceat(values, starts, axis=1)
    return found


def spread_of(values: Floats, slice_of: Ints, slices: int) -> Spread:
    is_defined = ~np.isnan(values)

    def total(terms: Floats) -> Floats:
        return combined(np.add, np.where(is_defined, terms, 0), slice_of, slices)

    defined = total(np.ones(1))
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = total(values) / defined
        std = np.sqrt(total((values - mean[:, slice_of]) ** 2) / (defined - 1))
    return Spread(mean, np.where(defined > 1, std, np.nan), defined)


def corrected_variance(spread: Spread, test_to_train: float) -> Floats:
    """Return the variance of the mean over folds, allowing for the training rows that they share.

    The correction is Nadeau and Bengio's.
    """
    return (1 / np.maximum(spread.defined, 1) + test_to_train) * spread.std**2


def five_by_two(differences: Floats, test: str) -> Significance:
    """Apply Alpaydin's F or Dietterich's t test. The last two axes are the repeats and folds."""
    from scipy.special import fdtrc

    variance = ((differences[..., 0] - differences[..., 1]) ** 2 / 2).mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if test == "5x2_t":
            first = np.where(np.isnan(variance), np.nan, differences[..., 0, 0])
            return student(first, variance, np.array(5.0))
        size = (differences**2).mean(axis=(-2, -1))
        statistic = np.where(
            size == 0, 0, np.where(variance > 1e-24 * size, size / variance, np.nan)
        )
    return Significance(statistic, np.maximum(fdtrc(10, 5, statistic), SMALLEST_P))


def point_632(apparent: Floats, out_of_bag: Floats) -> Floats:
    return OUT_OF_BAG * apparent + IN_BAG * out_of_bag


def point_632_plus(apparent: Floats, out_of_bag: Floats, chance: Floats, sign: int) -> Floats:
    """Return the .632+ estimate of Efron and Tibshirani (1997).

    `sign` is 1 for a loss, and -1 where higher is better.
    """
    room = sign * (chance - apparent)
    excess = np.maximum(np.minimum(sign * (out_of_bag - apparent), room), 0)
    overfitting = excess / np.maximum(room, 1e-300)
    correction = excess * OUT_OF_BAG * IN_BAG * overfitting / (1 - OUT_OF_BAG * overfitting)
    return point_632(apparent, out_of_bag) + sign * correction
