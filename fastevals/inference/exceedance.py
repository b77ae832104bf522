"""How much of a bootstrap distribution lies beyond 0, even where no replicate does.

tails.py serves where only an interval is at hand. Its far tail leans on the interval's end, which
few resamples leave noisy, so a test that has the replicates reads them here.
"""

import numpy as np

from fastevals.arrays import Bools, Floats
from fastevals.inference.formulas import SMALLEST_P
from fastevals.resampling.replicates import Replicates


def shares_beyond_zero(replicates: Replicates) -> tuple[Floats, Floats]:
    """The shares at or below 0 and at or above it: two one-sided p-values."""
    (below, above), defined = replicates.count(0.0), replicates.defined
    at_most, at_least = (defined - above + 1) / (defined + 1), (defined - below + 1) / (defined + 1)
    is_positive, is_negative = above == defined, below == defined
    if (is_positive | is_negative).any():
        extrapolated = _extrapolated(replicates, is_positive)
        at_most = np.where(is_positive, np.fmin(extrapolated, at_most), at_most)
        at_least = np.where(is_negative, np.fmin(extrapolated, at_least), at_least)
    return at_most, at_least


def _extrapolated(replicates: Replicates, is_positive: Bools) -> Floats:
    """From an exponential tail, fitted to the √B replicates nearest to 0.

    It allows for the noise in the fitted scale, so it is exact for an exponential tail and too
    large for a lighter one, such as the normal. Replicates that all tie give NaN.
    """
    defined, count = replicates.defined, int(np.sqrt(replicates.drawn))
    levels = np.arange(count + 1).reshape(-1, *[1] * defined.ndim) / np.maximum(defined - 1, 1)
    nearest = np.abs(replicates.quantile(np.clip(np.where(is_positive, levels, 1 - levels), 0, 1)))
    start = nearest[-1]
    excess = (start - nearest).sum(axis=0)
    has_tail = (excess > 1e-9 * start) & (defined > 2 * count)
    decay = np.log1p(start / np.where(has_tail, excess, np.nan))
    return np.asarray((count + 1) / (defined + 1) * np.exp(-count * decay))


def two_sided(difference: Floats, at_most: Floats, at_least: Floats) -> Floats:
    """Twice the share on the far side of 0. With no difference it is 1."""
    p_value = np.clip(2 * np.where(difference > 0, at_most, at_least), SMALLEST_P, 1)
    return np.where(difference == 0, 1, p_value)


def bootstrap_p_value(difference: Floats, replicates: Replicates) -> Floats:
    """The level at which the replicates' percentile interval would just reach 0."""
    return two_sided(difference, *shares_beyond_zero(replicates))
