"""A metric's resampled values, and their quantiles."""

from collections.abc import Sequence

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.accumulators import Totals
from fastevals.metrics import Metric
from fastevals.runtime.caching import cached_property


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
        """Return a quantile, interpolated as NumPy's is. Each slice may have a level of its own."""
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
        """Count the replicates below the bound, and those above it, beyond rounding."""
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


def measure(metric: Metric, sides: Sequence[Totals]) -> Floats:
    values = [metric(*totals(metric)) for totals in sides]
    value = values[0] if len(values) == 1 else difference(*values)
    return value if value.ndim == 3 else value[None]


def difference(model: Floats, baseline: Floats) -> Floats:
    """Subtract the baseline's values.

    A gap within rounding is 0, so that it never reads as a lead.
    """
    gap = model - baseline
    return np.where(np.abs(gap) <= 1e-14 * np.abs(baseline), 0, gap)
