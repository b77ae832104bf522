"""What a series' reference leads us to expect of each period.

Arrays are by series and period. All the series of one metric are fitted together, as a short past
says little of its own weekly rhythm and day-to-day movement.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Bools, Floats, Ints, summed
from fastevals.intervals.families import BINOMIAL, NORMAL, Family

_DEVIATIONS, _ERRORS = 2, 7  # of the movement, and of the mean, that a shift must exceed
_OUTLIER = 6  # robust standard deviations, beyond which a period is left out of the reference
_LONG = 7  # times the rhythm's lags: the periods from which outliers are looked for
_ROUNDING = 1e-9  # relative differences that say nothing


class Series(NamedTuple):
    value: Floats  # NaN where there is none
    size: Floats  # the effective rows behind it: for recall, the positives
    variance: Floats  # from sampling. NaN where unknown, or where `size` is a binomial's trials


@dataclass(frozen=True)
class Rhythm:
    """How the periods relate to each other."""

    days: Ints  # periods that share one share its luck
    cycles: tuple[Ints, ...]  # each period's place in each, such as its weekday
    lags: int  # for how many periods chance movement may last

    def at(self, periods: Ints) -> "Rhythm":
        days = self.days[periods] - self.days[periods[0]]
        return Rhythm(days, tuple(cycle[periods] for cycle in self.cycles), self.lags)


class Expectation(NamedTuple):
    """What each series should show in each period, learned from the reference.

    Values are in their family's standard form, and variances on the link's scale.
    """

    mean: Floats
    trials: Floats  # so many independent ones would give the period's sampling variance
    movement: Floats  # the variance between periods, beyond sampling
    least_shift: Floats  # the square of the smallest shift that chance would not explain
    spread: Floats  # the movement that peers do not share, with the error of the mean itself


@np.errstate(all="ignore")
def expect(
    series: Series, family: Family, is_normal: Bools, rhythm: Rhythm, groups: Ints
) -> Expectation:
    """Fit the periods that are normal, and predict all. Every series has a value in some.

    Series of one group are peers, which share their good and bad periods.
    """
    value, variance = family.standard(series.value), series.variance / family.unit**2
    standard = Series(value, series.size, variance)
    fit = _Levels.of(standard, family, is_normal, rhythm)
    # In its first weeks a series cannot tell an odd day from its own weekend.
    is_long = is_normal.sum(axis=1, keepdims=True) >= _LONG * rhythm.lags
    if (is_odd := fit.outliers() & is_long).any():
        fit = _Levels.of(standard, family, is_normal & ~is_odd, rhythm)
    # One heavy row, weight or cluster makes its period as uncertain as it makes it extreme.
    own = family.variance(fit.value) * fit.unit**2 / variance
    trials = np.where(own > 0, np.minimum(fit.trials, own), fit.trials)
    periods = fit.is_normal.sum(axis=1, keepdims=True)
    alone = fit.net_of_peers(groups)
    lasting = alone.movement * alone.persistence()
    error = fit.level_variance + lasting / periods
    if family.bounds == NORMAL.bounds:  # a short past may understate the spread of the rows too
        error = error * (1 + (14 / periods) ** 2)
    # The mean's error is the same in every period, so no number of periods averages it out.
    least_shift = np.maximum(_DEVIATIONS**2 * alone.movement, _ERRORS**2 * error)
    variances = (each * fit.unit**2 for each in (fit.movement, least_shift, lasting + error))
    return Expectation(*np.broadcast_arrays(fit.mean * fit.unit, trials / fit.unit**2, *variances))


@np.errstate(all="ignore")
def shared_shift(
    family: Family, value: Floats, mean: Floats, trials: Floats, groups: Ints
) -> Floats:
    """Return how far the other series of each one's group moved together, on the link's scale."""

    def of_others(values: Floats | float) -> Floats:
        own = np.where(trials > 0, trials * values, 0)
        return np.asarray(_by(own.T, groups).T[groups] - own)

    total = of_others(1)
    seen, expected = (of_others(value) / total).clip(*family.bounds), of_others(mean) / total
    # What sampling alone explains is not shared.
    surprise = total * family.deviance(seen, expected)
    seen = expected + (seen - expected) * np.clip(1 - 1 / surprise, 0, 0.999)
    return np.where(total > 1e-9, np.nan_to_num(family.link(seen) - family.link(expected)), 0)


@dataclass(frozen=True)
class _Levels:
    """The series' levels in the reference periods.

    Variances are on the link's scale, where small and large slices move alike.
    """

    family: Family
    rhythm: Rhythm
    is_normal: Bools
    unit: Floats  # of a value with no bounds: the spread of one row. Otherwise 1
    value: Floats
    trials: Floats  # so many independent ones would give its sampling variance
    mean: Floats
    movement: Floats  # the variance between periods, beyond sampling

    @classmethod
    def of(cls, series: Series, family: Family, is_normal: Bools, rhythm: Rhythm) -> "_Levels":
        unit, trials, level = _scales(series, family, is_normal)
        mean = np.broadcast_to(level, trials.shape)
        fit = cls(family, rhythm, is_normal, unit, series.value / unit, trials, mean, 0 * level)
        deviations, sampling = fit.residuals(), fit.sampling(mean)
        low, high = (end if np.isinf(end) else end + 0.02 * (level - end) for end in family.bounds)
        if family.bounds == BINOMIAL.bounds:  # twenty successes of twenty do not show a rate of 1
            margin = 1.5 / (_total(np.where(is_normal, trials, 0)) + 3)
            low, high = np.maximum(low, margin), np.minimum(high, 1 - margin)
        fit = replace(fit, movement=fit.moved())
        for _ in range(2):  # the weights follow from the movement, and that from the rhythm
            weights = np.where(is_normal, 1 / (sampling + fit.movement), 0)
            effects = _effects(deviations, weights, rhythm)
            fit = replace(fit, mean=np.clip(level + family.slope(level) * effects, low, high))
            fit = replace(fit, movement=fit.moved())
        return fit

    def sampling(self, mean: Floats) -> Floats:
        return self.family.variance(mean) / self.family.slope(mean) ** 2 / self.trials

    def residuals(self) -> Floats:
        return np.where(self.is_normal, (self.value - self.mean) / self.family.slope(self.mean), 0)

    @property
    def level_variance(self) -> Floats:
        return 1 / _total(np.where(self.is_normal, 1 / self.sampling(self.mean), 0))

    def moved(self, is_pooled: Bools | bool = True) -> Floats:
        """Return each series' movement: that of the pooled ones, or its own where that is more."""
        kept = self.is_normal.any(axis=0)
        is_normal, squares = self.is_normal[:, kept], self.residuals()[:, kept] ** 2
        sampling = np.where(is_normal, self.sampling(self.mean)[:, kept], 0)

        def scored(movement: Floats) -> tuple[Floats, Floats]:
            """Return a step of Fisher's scoring for the movement, and each series' weight."""
            weights = np.where(is_normal, (sampling + movement) ** -2, 0)
            return _total(weights * (squares - sampling)) / _total(weights), _total(weights)

        own = _total(squares) / _total(is_normal)
        pooled = np.asarray(np.median(own))
        for _ in range(4):
            own = np.maximum(scored(own)[0], 0)
            each, information = scored(pooled)
            each = np.minimum(each, pooled + 4 * np.sqrt(2 / information))  # one must not blind all
            pooled = np.maximum(np.average(each, weights=information * is_pooled), 0)
        # A series' own estimate is noisy, so only what exceeds its standard error counts.
        return np.maximum(own - np.sqrt(2 / information), pooled)

    def net_of_peers(self, groups: Ints) -> "_Levels":
        """Return the fit in which each series is expected to move as its peers did."""
        trials = np.where(self.is_normal, self.trials, 0)
        shift = shared_shift(self.family, self.value, self.mean, trials, groups)
        fit = replace(self, mean=self.family.moved(self.mean, shift))
        if not (has_peers := (np.bincount(groups)[groups] > 1)[:, None]).any():
            return self
        own = np.minimum(fit.moved(has_peers), self.movement)
        return replace(fit, movement=np.where(has_peers, own, self.movement))

    def persistence(self) -> float:
        """Return how much a lasting movement raises the variance of a sum of periods."""
        sampling = self.sampling(self.mean)
        weights = np.where(self.is_normal, 1 / (sampling + self.movement), 0)
        weighted = weights * self.residuals()
        # A tenth of the sampling keeps noise from passing for correlation where nothing moves.
        moving = np.where(self.is_normal, weights * (self.movement + 0.1 * sampling), 0)
        correlations = [
            (weighted[:, lag:] * weighted[:, :-lag]).sum()
            / (weights[:, lag:] * moving[:, :-lag]).sum()
            for lag in range(1, self.rhythm.lags + 1)
        ]
        return float(np.clip(1 + 2 * np.nansum(correlations), 1, 1 + 2 * self.rhythm.lags))

    def outliers(self) -> Bools:
        """Mark the reference's outliers, since an old incident would hide the next one."""
        z = np.where(self.is_normal, self.family.z(self.value, self.trials, self.mean, 0), np.nan)
        distance = np.abs(z - _median(z))
        return distance > _OUTLIER * np.maximum(1.4826 * _median(distance), 1)


def _scales(series: Series, family: Family, is_normal: Bools) -> tuple[Floats, Floats, Floats]:
    """Return the values' unit, each period's trials, and the reference's level in that unit."""
    size, value = np.where(is_normal, [series.size, series.value], 0)
    level = _total(size * value) / _total(size)
    measured = np.where(np.isnan(series.variance), 0, size)
    squares = _total(measured**2 * np.nan_to_num(series.variance))
    if family.bounds == NORMAL.bounds:
        between = _total(size * (value - level) ** 2) / (_total(is_normal) - 1)
        spread = np.where(squares > 0, squares / _total(measured), between)  # one row a period
        unit = np.maximum(np.sqrt(spread), np.maximum(_ROUNDING * np.abs(level), 1e-100))
        return unit, series.size, level / unit
    level = np.maximum(level, 1e-50)
    prior = np.ones_like(level)  # rows that speak for the family's own variance
    if family.bounds == BINOMIAL.bounds:
        level = (level * _total(size) + 0.5) / (_total(size) + 1)
        prior = 2 / family.variance(level)
    dispersion = (squares / family.variance(level) + prior) / (_total(measured) + prior)
    return np.ones_like(level), series.size / dispersion, level


def _effects(deviations: Floats, weights: Floats, rhythm: Rhythm) -> Floats:
    """Fit the level, and in each cycle what all series share and what each has of its own.

    No day takes part in its own forecast, so the residuals show what a new day's would be.
    """
    whole = np.zeros_like(rhythm.days)
    effects = _on_other_days(weights * deviations, whole, rhythm) / np.maximum(
        _on_other_days(weights, whole, rhythm), 1e-9 * _total(weights)
    )
    level = _total(weights * deviations) / _total(weights)
    for cycle in rhythm.cycles:
        for is_shared in (True, False):
            sums, total = weights * (deviations - level), weights
            if is_shared:
                sums, total = sums.sum(axis=0, keepdims=True), total.sum(axis=0, keepdims=True)
            by_place, weight_by_place = _by(sums, cycle), _by(total, cycle)
            ridge = 1 / _variance_of_effects(by_place, weight_by_place)
            level = level + (by_place / (weight_by_place + ridge))[:, cycle]
            sums = weights * (deviations - effects)
            sums = sums.sum(axis=0, keepdims=True) if is_shared else sums
            effects = effects + _on_other_days(sums, cycle, rhythm) / (
                _on_other_days(total, cycle, rhythm) + ridge
            )
    return effects


def _variance_of_effects(sums: Floats, weights: Floats) -> Floats:
    """Estimate the variance of a cycle's effects by moments. It is 0 unless they exceed noise."""
    is_seen = weights > 0
    excess = _total(np.where(is_seen, sums**2 / weights - 1.5, 0))
    return np.maximum(excess, 0) / _total(weights)


def _on_other_days(values: Floats, cycle: Ints, rhythm: Rhythm) -> Floats:
    """Sum, for each period, the values at its place in the cycle on all other days."""
    same = np.unique(rhythm.days * (cycle.max() + 1) + cycle, return_inverse=True)[1]
    return _by(values, cycle)[:, cycle] - _by(values, same)[:, same]


def _by(values: Floats, groups: Ints) -> Floats:
    width = int(groups.max()) + 1
    bins = np.arange(len(values))[:, None] * width + groups
    return summed(bins.ravel(), values.ravel(), len(values) * width).reshape(-1, width)


def _total(values: Floats | Bools) -> Floats:
    return np.asarray(values.sum(axis=1, keepdims=True), np.float64)


def _median(values: Floats) -> Floats:
    """Return each series' median, ignoring NaN. NumPy's own is slow on many short rows."""
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.hstack([(count - 1) // 2, count // 2]), axis=1)
    return np.asarray(middle.mean(axis=1, keepdims=True))
