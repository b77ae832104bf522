"""The interval of `ece`, a sum of absolute values, which noise raises and resampling raises again.

Its upper end is a normal one. Its lower end also gives up all that noise could have added in the
bins whose residual cannot be told from 0.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.accumulators import FewSums
from fastevals.intervals.jackknife import jackknife
from fastevals.intervals.method import ComputedInterval, Estimate, Method
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.metrics import Metric

_SURE = 2.5  # standard errors from 0, beyond which a residual's sign is taken as known


class _Bins(NamedTuple):
    """Sums over one model's bins, for each slice."""

    optimism: Floats  # the most by which noise raises the estimate, on average
    unsure_variance: Floats  # of the residuals that may be 0
    unseen_variance: Floats  # what the scores promise beyond what the rows show


class _Noise(NamedTuple):
    """The estimate less the optimism of each side, with what the ends are read on."""

    least: Floats
    most: Floats
    std_error: Floats
    freedom: Floats


class CalibrationError(Method[ComputedInterval]):
    names, needs_jackknife = ("debiased",), True

    def apply(self, estimate: Estimate) -> ComputedInterval:
        from scipy.special import stdtrit

        least, most, std_error, freedom = _noise(estimate)
        radius = -stdtrit(freedom, estimate.design.tail) * std_error
        return ComputedInterval(least - radius, most + radius, std_error)


def _noise(estimate: Estimate) -> _Noise:
    sample, influence = estimate.sample, estimate.influence(by_class=estimate.design.stratify)
    rows = estimate.rows
    shares = rows.unit_mass() / rows.mass.sum(axis=0)  # of one negative, and of one positive
    each = [
        [_bins(sample, side, metric, shares) for side in range(len(sample.totals))]
        for metric in estimate.metrics
    ]
    optimism, unsure, unseen = np.moveaxis(np.array(each), (2, 1), (0, 1))[:, :, :, None]
    # Near 0 an absolute value hides spread from the jackknife. One more wrong row may be unseen.
    variance = np.maximum(influence.variance + unseen.sum(axis=0), unsure.sum(axis=0))
    std_error = np.sqrt(variance + shares.max(axis=0) ** 2)
    most = estimate.value + optimism[1:].sum(axis=0)
    return _Noise(estimate.value - optimism[0], most, std_error, np.maximum(influence.size - 1, 1))


def _bins(sample: Sample, side: int, metric: Metric, shares: Floats) -> _Bins:
    accumulator, totals = sample.accumulators[side], sample.totals[side]
    assert isinstance(accumulator, FewSums)
    signed = replace(metric, formula=_residuals, bounds=(-1, 1))
    residuals = measure(signed, [totals])[..., 0]
    states = [(accumulator, sample.states[side])]
    seen = jackknife(sample.cells, states, {signed: residuals}, 1)[signed].variance
    # Were the scores right, a bin that holds no positive would still vary, by this much.
    _, spreads, weight = totals(metric)
    centres = (np.arange(len(spreads))[:, None] + 0.5) / len(spreads)
    promised = (spreads / weight)[..., 0] * (centres * shares[0] + (1 - centres) * shares[1])
    variance = np.maximum(seen, promised)
    unsure = np.where(residuals**2 <= _SURE**2 * variance, variance, 0)
    optimism = np.sqrt(2 / np.pi * unsure)
    return _Bins(optimism.sum(axis=0), unsure.sum(axis=0), (variance - seen).sum(axis=0))


def _residuals(residuals: Floats, spreads: Floats, weight: Floats) -> Floats:
    return residuals / weight
