"""Judging series against their own past, and the tables `series` and `changes`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.commands.monitor.cusum import changes_in, limit_for
from fastevals.commands.monitor.expectation import Expectation, Series, expect
from fastevals.commands.monitor.series import Measured
from fastevals.commands.monitor.timeline import SHORTEST, Timeline
from fastevals.intervals.families import family_of
from fastevals.steps.tables import text

_SIDES = {"higher": (-1,), "lower": (1,), None: (-1, 1)}  # on which a metric alarms
_FEWEST_ROWS = 0.5  # a period, on average, of those that the metric rests on
_MISSED_ROWS = 10  # that a slice would have sent, before we say that it has stopped


@dataclass(frozen=True)
class Watch:
    """A metric's series, and what was expected of those that have enough of a past."""

    measured: Measured
    is_whole: Bools  # by period
    watched: Ints  # the numbers of those series
    expectation: Expectation | None  # of them

    @classmethod
    def of(cls, measured: Measured, timeline: Timeline) -> "Watch":
        is_whole = timeline.is_mature if measured.metric.needs_labels else timeline.is_whole
        reference = is_whole & (np.arange(len(timeline)) < timeline.reference)
        series = measured.series
        size = np.where(reference & ~np.isnan(series.value), series.size, 0)
        has_past = (size > 0).sum(axis=1) >= _shortest_past(timeline)
        watched = np.flatnonzero(has_past & (size.sum(axis=1) >= _FEWEST_ROWS * reference.sum()))
        if not len(watched):
            return cls(measured, is_whole, watched, None)
        series = Series(*(each[watched] for each in series))
        family = family_of(measured.metric.bounds)
        return cls(measured, is_whole, watched, expect(series, family, reference, timeline.rhythm))

    def scores(self, timeline: Timeline) -> Floats:
        """Of the whole periods after the reference, and NaN in the others."""
        is_judged = self.is_whole & (np.arange(len(timeline)) >= timeline.reference)
        z = self.expectation.z if self.expectation else np.zeros((0, len(timeline)))
        return np.where(is_judged, z, np.nan)

    def for_all(self, values: Floats | None) -> Floats:
        """With NaN for the series that are not watched."""
        filled = np.full(self.measured.rows.shape, np.nan)
        filled[self.watched] = values
        return filled


def _shortest_past(timeline: Timeline) -> int:
    return max(SHORTEST // 2, min(timeline.reference // 4, SHORTEST))


def limit_of(watches: Sequence[Watch], timeline: Timeline, false_alarms: float) -> float:
    """The year's false alarms are shared evenly among the sides of all watched series."""
    charts = sum(len(w.watched) * len(_SIDES[w.measured.metric.better]) for w in watches)
    return limit_for(false_alarms / timeline.periods_a_year / max(charts, 1), timeline.reference)


class _Found(NamedTuple):
    slice: int
    model: str
    metric: str
    class_label: str | None
    since: int
    detected: int
    until: int | None
    before: float
    after: float
    evidence: float
    watch: int


def changes_table(
    watches: Sequence[Watch], slices: pl.DataFrame, timeline: Timeline, limit: float
) -> pl.DataFrame:
    """Those that last come first, and within a metric the slice that best explains a change.

    That is the one of highest likelihood ratio: a wider slice dilutes a break with healthy rows,
    and a narrower one holds only part of it.
    """
    rows = [row for n, watch in enumerate(watches) for row in _found(watch, n, timeline, limit)]
    types = [pl.UInt32, *[pl.String] * 3, *[pl.UInt32] * 3, *[pl.Float64] * 3, pl.UInt32]
    found = pl.DataFrame(rows, list(zip(_Found._fields, types, strict=True)), orient="row")
    keys = pl.sum_horizontal(pl.all().is_not_null())
    table = slices[found["slice"]].with_columns(keys=keys).hstack(found)
    order = pl.col("until").is_not_null(), "watch", -pl.col("evidence").round_sig_figs(9)
    table = table.sort(*order, -pl.col("keys").cast(pl.Int64), "slice", "since", "class_label")
    return table.with_columns(
        timeline.periods.gather(table[name]).alias(name) for name in ("since", "detected", "until")
    )


def _found(watch: Watch, number: int, timeline: Timeline, limit: float) -> Iterator[_Found]:
    if (expectation := watch.expectation) is None:
        return
    measured, z = watch.measured, watch.scores(timeline)
    metric, family = measured.metric, family_of(measured.metric.bounds)
    for side in _SIDES[metric.better]:
        for own, since, detected, until in changes_in(side * z, limit, timeline.reference):
            series = watch.watched[own]
            value, trials = measured.series.value[series], expectation.trials[own]
            during = since + np.flatnonzero(~np.isnan(z[own, since:until]))
            before, after = (
                np.average(value[periods], weights=trials[periods])
                for periods in (expectation.is_normal[own], during)
            )
            expected = np.average(expectation.value[own, during], weights=trials[during])
            deviance = family.deviance(family.standard(after), family.standard(expected))
            class_number, slice_number = divmod(series, len(measured.rows) // len(measured.classes))
            yield _Found(
                int(slice_number),
                measured.model,
                metric.title,
                measured.classes[class_number],
                since,
                detected,
                until,
                before,
                after,
                float(deviance * trials[during].sum()),
                number,
            )


def series_table(
    watches: Sequence[Watch], slices: pl.DataFrame, timeline: Timeline
) -> pl.DataFrame:
    """Slice by slice, and for each metric up to its last period."""
    rows = np.max([watch.measured.rows[: len(slices)] for watch in watches], axis=0)
    is_new = (rows > 0).argmax(axis=1) > timeline.reference - _shortest_past(timeline)
    has_stopped = _stopped(rows, timeline)
    table = pl.concat(_series_rows(w, timeline, is_new, has_stopped) for w in watches)
    table = table.sort("slice", maintain_order=True)
    return slices[table["slice"]].hstack(table)


def _series_rows(
    watch: Watch, timeline: Timeline, is_new: Bools, has_stopped: Bools
) -> pl.DataFrame:
    measured, expectation = watch.measured, watch.expectation
    value, classes = measured.series.value, len(measured.classes)
    is_unwatched = ~np.isin(np.arange(len(value)), watch.watched)[:, None]
    statuses = {  # the first that holds
        "stopped": np.tile(has_stopped, (classes, 1)),
        "no_rows": measured.rows == 0,
        "new": is_unwatched & np.tile(is_new, classes)[:, None],
        "too_small": is_unwatched,
        measured.metric.undefined: np.isnan(value),
        "partial": ~watch.is_whole,
    }
    status = np.select(np.broadcast_arrays(*statuses.values()), range(len(statuses)), len(statuses))
    numbers = {
        "value": value,
        "expected": watch.for_all(expectation and expectation.value),
        "expected_lower": watch.for_all(expectation and expectation.lower),
        "expected_upper": watch.for_all(expectation and expectation.upper),
        "rows": measured.rows,
        "positives": measured.positives,
    }
    periods = measured.last + 1
    class_of, slice_of, period = np.indices((classes, len(is_new), periods)).reshape(3, -1)

    def shown(values: Array) -> Array:
        return values[:, :periods].ravel()

    return pl.DataFrame(
        [
            pl.Series("slice", slice_of),
            text("class_label", measured.classes, class_of),
            timeline.periods.gather(period),
            *(pl.Series(name, shown(each), nan_to_null=True) for name, each in numbers.items()),
            text("status", [*statuses, "ok"], shown(status)),
        ]
    ).with_columns(model=pl.lit(measured.model), metric=pl.lit(measured.metric.title))


def _stopped(rows: Floats, timeline: Timeline) -> Bools:
    """The periods since a slice's last row, if they are over twice any earlier pause."""
    periods = np.arange(len(timeline))
    latest = np.maximum.accumulate(np.where(rows > 0, periods, -1), axis=1)
    last, first = latest[:, -1:], (rows > 0).argmax(axis=1)[:, None]
    pauses = np.where((latest >= 0) & (periods < last), periods - latest, 0)
    is_after = periods > last
    silence = (is_after & timeline.is_whole).sum(axis=1, keepdims=True)
    missed = silence * rows.sum(axis=1, keepdims=True) / (last - first + 1)
    is_long = silence > 2 * pauses.max(axis=1, keepdims=True)
    return np.asarray(is_after & is_long & (missed >= _MISSED_ROWS))
