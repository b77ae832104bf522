"""Page's CUSUM against a sliding reference. It judges each period once, from those before it.

So a night never revises the nights before. docs/methods/monitoring.md gives the reasons for the
constants.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.commands.monitor.expectation import Expectation, Series, expect, shared_shift
from fastevals.commands.monitor.signals import VOLUME, WORSE, Grid, Signal
from fastevals.intervals.families import NORMAL, Family

SHORTEST_PAST = 7  # periods with a value
_FEWEST_TRIALS = 0.5  # a period, of the rows that a metric rests on
_STEADY_ROWS = 3  # a period, from which a slice can fall silent
_ONE_PERIOD = 0.6  # of the limit, at most: one odd period neither opens a change nor ends one
_LINK_SHIFT = 9  # times --min-change: the least change of a metric on the logit or the logarithm
_RARER = 1  # on the logit, at most, so that labels which stop still show
_SUSPECT = 0.1  # of the limit
_SLACK = 0.4  # a sum that moves in steps crosses its limit less often than e^-limit
_NEW_DEVIATIONS = 5  # of the differences between slices, that a new slice's shift must exceed
_BAND = 1.96  # standard deviations


@dataclass
class Change:
    """A run of periods in which one series lies away from its reference."""

    series: int
    side: int
    since: int
    detected: int
    before: float
    until: int | None = None  # the first period that is normal again


class Judged(NamedTuple):
    """A signal as it was judged. Arrays are by series and period, and NaN where it was not."""

    signal: Signal
    expectation: Expectation
    scores: Floats  # standard normal while nothing changes, and 0 where nothing was judged
    changes: list[Change]
    limit: float

    @property
    def values(self) -> Floats:
        """The values in the family's standard form, with NaN in periods that are not whole."""
        signal = self.signal
        return np.where(signal.is_whole, signal.family.standard(signal.series.value), np.nan)

    @np.errstate(all="ignore")
    def band(self) -> list[Floats]:
        """Return the expected value, and the ends between which 95% of healthy periods lie."""
        family, (mean, trials, movement, *_) = self.signal.family, self.expectation
        variance = family.variance(mean) / trials + family.slope(mean) ** 2 * movement
        margin = np.where(trials > 0, _BAND * np.sqrt(variance) * np.sign(family.unit), np.nan)
        ends = mean, mean - margin, mean + margin
        return [family.original(each.clip(*family.bounds)) for each in ends]


@np.errstate(all="ignore")
def chart_of(
    signal: Signal, grid: Grid, false_alarms: float, restarts: Mapping[int, list[int]]
) -> Judged:
    """Judge a signal. `false_alarms` are its share of a year's.

    `restarts` are, for some series, the periods from which the past no longer counts.
    """
    judge, timeline = _Cusums(signal, grid, false_alarms), grid.timeline
    refits, everyone = set(timeline.refits), np.arange(len(signal.rows))
    learning = timeline.options.period.first_past
    for period in range(timeline.first_judged, len(timeline)):
        for series in (series for series, periods in restarts.items() if period in periods):
            judge.restart(series, period)
        ready = [series for series, periods in restarts.items() if period - learning in periods]
        if period in refits or ready:
            stop = min((each for each in refits if each > period), default=len(timeline))
            judge.fit(everyone if period in refits else np.array(ready), period, stop)
        if signal.is_whole[period]:
            judge.step(period)
    return Judged(signal, judge.expectation, judge.scores, judge.changes, judge.limit)


class _Cusums:
    """The state of all the series of a signal. Sums are by side and series, in limits."""

    def __init__(self, signal: Signal, grid: Grid, false_alarms: float) -> None:
        self.signal, self.timeline, self.family = signal, grid.timeline, signal.family
        self.false_alarms, self.limit = false_alarms, math.nan
        self.value, self.size = self.family.standard(signal.series.value), signal.series.size
        self.has_value = signal.is_whole & ~np.isnan(self.value) & (self.size > 0)
        self.is_healthy = np.broadcast_to(signal.is_whole, self.value.shape).copy()
        self.expectation = Expectation(*np.full((5, *self.value.shape), np.nan))
        self.level, self.scores = np.full(len(self.value), np.nan), np.zeros_like(self.value)
        self.odds, self.usual_odds = None, np.full(len(self.value), np.nan)  # logs, of a positive
        if signal.title == "precision" and signal.positives is not None:
            self.odds = np.log((signal.positives + 0.5) / (signal.rows - signal.positives + 0.5))
        self.first = (signal.rows > 0).argmax(axis=1)
        self.is_new = self.first >= self.timeline.first_judged  # and without a past so far
        # Series of one class and one slicing are each other's peers.
        classes = np.arange(len(signal.classes))[:, None]
        self.group = (classes * (grid.slicings.max() + 1) + grid.slicings).ravel()
        self.sides = np.array(signal.sides)[:, None] * np.sign(self.family.unit)
        self.sums = np.zeros((len(self.sides), len(self.value)))
        # Where a sum left 0, or while a change is open, where it left the limit.
        self.run_start = np.full(self.sums.shape, self.timeline.first_judged)
        self.is_open = np.zeros(self.sums.shape, bool)
        self.after = np.zeros(self.sums.shape)  # an open change's level when it was detected
        self.changes: list[Change] = []
        self._open: dict[tuple[int, int], Change] = {}

    def restart(self, series: int, period: int) -> None:
        """Forget a series' past, so that the level from this period on becomes its normal."""
        self.is_healthy[series, :period] = self.is_new[series] = self.is_open[:, series] = False
        self.sums[:, series], self.first[series] = 0, period
        for each in self.expectation:
            each[series, period:] = np.nan
        for side in range(len(self.sides)):
            if change := self._open.pop((side, series), None):
                change.until = period

    def fit(self, wanted: Ints, start: int, stop: int) -> None:
        """Predict the wanted series up to `stop`, from their healthy periods before `start`."""
        timeline, periods = self.timeline, np.arange(start)
        # A rising sum may be the start of a change, which must not be learned.
        suspect_from = np.where((self.sums > _SUSPECT) & ~self.is_open, self.run_start, start).min(
            axis=0
        )
        is_past = self.is_healthy[:, :start] & (periods < suspect_from[:, None])
        is_past &= periods >= self.first[:, None]
        is_past &= is_past[:, ::-1].cumsum(axis=1)[:, ::-1] <= timeline.reference
        is_normal = is_past & self.has_value[:, :start]
        if not len(fitted := np.flatnonzero(self._has_past(is_past, is_normal))):
            return
        columns = np.append(np.flatnonzero(is_normal[fitted].any(axis=0)), np.arange(start, stop))
        is_normal = np.pad(is_normal, ((0, 0), (0, stop - start)))[np.ix_(fitted, columns)]
        series = Series(*(each[np.ix_(fitted, columns)] for each in self.signal.series))
        found = expect(
            series, self.family, is_normal, timeline.rhythm.at(columns), self.group[fitted]
        )
        is_wanted = np.isin(fitted, wanted)
        # The first fit also says what the reference's own periods were to expect.
        is_shown = (columns >= start) | (start == timeline.first_judged)
        for ours, theirs in zip(self.expectation, found, strict=True):
            ours[np.ix_(fitted[is_wanted], columns[is_shown])] = theirs[np.ix_(is_wanted, is_shown)]
        weights = np.where(is_normal, series.size, 0)
        self.level[fitted] = np.nansum(weights * series.value, axis=1) / weights.sum(axis=1)
        if self.odds is not None:
            odds = self.odds[np.ix_(fitted, columns)]
            self.usual_odds[fitted] = np.average(odds, axis=1, weights=weights)
        self.is_new[fitted] = False
        if self.signal.needs_labels and self.family.bounds != NORMAL.bounds:
            self._expect_of_new(fitted, slice(start, stop))
        charts = max(len(fitted) * len(self.sides) / self.false_alarms, 1)
        self.limit = max(math.log(charts * timeline.periods_a_year) - _SLACK, 2)

    def _has_past(self, is_past: Bools, is_normal: Bools) -> Bools:
        start = is_past.shape[1]
        shortest = min(self.timeline.options.period.first_past, self.timeline.first_judged)
        periods, values = is_past.sum(axis=1), is_normal.sum(axis=1)
        has_past = (values >= min(SHORTEST_PAST, 0.7 * shortest)) & (periods >= 0.7 * shortest)
        if self.signal.kind != VOLUME:
            trials = (is_normal * self.size[:, :start]).sum(axis=1)
            return np.asarray(has_past & (trials >= _FEWEST_TRIALS * periods))
        # A slice that came for a few days and left was never steady.
        is_lasting = (periods >= 2 * shortest) | ~self.is_new
        is_steady = (is_normal * self.signal.rows[:, :start]).sum(axis=1) >= _STEADY_ROWS * periods
        return np.asarray(has_past & ((is_lasting & is_steady) | (self.group == 0)))

    def _expect_of_new(self, fitted: Ints, span: slice) -> None:
        """Expect a new slice to be like the others of its slicing, within their spread."""
        mean, trials, movement, least_shift, spread = self.expectation
        for group in np.unique(self.group[self.is_new]):
            new = np.flatnonzero(self.is_new & (self.group == group))
            if len(peers := fitted[self.group[fitted] == group]):
                levels = self.family.link(mean[peers, span]).mean(axis=1)
                between = levels.var() * (1 + 3 / len(peers)) + np.median(movement[peers, span])
                mean[new, span] = np.median(mean[peers, span], axis=0)
                worth = np.nansum(trials[peers, span]) / self.size[peers, span].sum()
                trials[new, span] = worth * self.size[new, span]
                movement[new, span] = spread[new, span] = between
                least_shift[new, span] = _NEW_DEVIATIONS**2 * between
                self.level[new] = np.median(self.level[peers])

    def step(self, period: int) -> None:
        value, family = self.value[:, period], self.family
        mean, trials, _, least_shift, spread = (each[:, period] for each in self.expectation)
        is_judged = self.has_value[:, period] & ~np.isnan(mean)
        if not is_judged.any():
            return
        peers = np.where(is_judged & ~self.is_open.any(axis=0) & ~self.is_new, trials, 0)
        shared = shared_shift(family, value[:, None], mean[:, None], peers[:, None], self.group)[
            :, 0
        ]
        # A bad period for all the others is no fault of this slice. A good one excuses nothing.
        excuse = np.where((shared * self.sides > 0) & ~self.is_open, shared, 0)
        if self.odds is not None:  # rarer positives lower the precision of a model that is sound
            rarer = np.nan_to_num(self.odds[:, period] - self.usual_odds).clip(-_RARER, 0)
            excuse = np.minimum(excuse, rarer)
        usual = family.moved(mean, excuse)
        changed = self._changed(usual, np.sqrt(least_shift))
        # An open change that is smaller moves the test halfway to its level, so that it stays open.
        is_nearer = self.is_open & (self.sides * (changed - self.after) > 0)
        changed = np.where(is_nearer, (self.after + changed) / 2, changed)
        z, z_if_changed = (family.z(value, trials, each, spread) for each in (usual, changed))
        ratios = np.where(is_judged, np.nan_to_num(z**2 - z_if_changed**2) / 2, 0)
        steps = (ratios / self.limit).clip(-_ONE_PERIOD, _ONE_PERIOD)
        self.scores[:, period] = np.where(is_judged, family.z(value, trials, mean, spread), 0)

        was_at_rest = np.where(self.is_open, self.sums >= 1, self.sums <= 0)
        self.run_start[was_at_rest] = period
        self.sums = (self.sums + steps).clip(0, 1)
        for side, series in np.argwhere(~self.is_open & (self.sums >= 1)).tolist():
            self._open_change(side, series, period)
        self.is_healthy[:, period] &= ~self.is_open.any(axis=0)
        for side, series in np.argwhere(self.is_open & (self.sums <= 0)).tolist():
            self._open.pop((side, series)).until = until = int(self.run_start[side, series])
            self.is_healthy[series, until : period + 1] = self.signal.is_whole[until : period + 1]
            self.is_open[side, series] = False

    def _changed(self, mean: Floats, shift: Floats) -> Floats:
        """Return the level that the chart tests against: twice the least change, or more."""
        family, signal = self.family, self.signal
        if signal.kind == WORSE and family.bounds != NORMAL.bounds:
            shift = np.maximum(shift, _LINK_SHIFT * signal.min_change / _link_ratio(family))
        step = 2 * signal.min_change * _scale(family, mean)
        room = np.where(self.sides > 0, family.bounds[1] - mean, mean - family.bounds[0])
        step = np.maximum(np.abs(family.moved(mean, self.sides * shift) - mean), step)
        return np.asarray(mean + self.sides * np.minimum(step, 0.95 * room))

    def _open_change(self, side: int, series: int, period: int) -> None:
        """Open a change at its likeliest start, or reset the sum if the change is small."""
        start, sign = int(self.run_start[side, series]), int(self.sides[side, 0])
        scores = sign * self.scores[series, start : period + 1].clip(-self.limit, self.limit)
        counts = np.cumsum(scores[::-1] != 0)[::-1].clip(1)
        steps = np.where(scores != 0, np.cumsum(scores[::-1])[::-1] / np.sqrt(counts), -np.inf)
        since = start + int(steps.argmax())
        during = since + np.flatnonzero(self.scores[series, since : period + 1])
        seen, expected = (
            np.average(each[series, during], weights=self.size[series, during])
            for each in (self.value, self.expectation.mean)
        )
        least = self.signal.min_change * _scale(self.family, expected)
        if sign * (seen - expected) < least or self.family.original(seen) == self.level[series]:
            self.sums[side, series] = 0
            return
        change = Change(series, sign, since, period, float(self.level[series]))
        self.changes.append(change)
        self.after[side, series] = seen
        self._open[side, series], self.is_open[side, series] = change, True
        self.is_healthy[series, since : period + 1] = False


def _scale(family: Family, mean: Array) -> Floats:
    """Return the size of a value, in standard form, to which a change is relative."""
    return np.abs(family.original(mean) / family.unit)


def _link_ratio(family: Family) -> float:
    """Return how much further a logit moves than a logarithm, for a share near three quarters."""
    return 1 if math.isfinite(family.bounds[1]) else 4
