"""From the changes of all series to incidents: one for each thing that broke.

Changes are taken in the order in which they were detected, so that a later night gives an
incident the same slice and the same name.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats, Ints
from fastevals.commands.monitor.cusum import Change, Judged
from fastevals.commands.monitor.signals import SILENT, VOLUME, WORSE, Grid
from fastevals.errors import InputError
from fastevals.output.names import key_text

_EXPLAINED = 0.5  # of a change, that an incident accounts for if the change is its echo
_SURE = 4  # standard deviations, under which the rest of a change that it explains in part is noise
_CANDIDATES = 20  # slices that are tried as the cause of a change
_AS_FAR = 0.7  # of the alarm's own standard score, that such a slice must reach
_SILENT = 0.01  # of the usual rows

# The share of the first slice's rows that lie in the second.
Overlap = Callable[[int, int], float]


class Alarm(NamedTuple):
    """A change, with the chart that found it."""

    chart: Judged
    change: Change

    @property
    def slices(self) -> int:
        return len(self.chart.signal.rows) // len(self.chart.signal.classes)

    @property
    def slice(self) -> int:
        return self.change.series % self.slices

    def series_of(self, slices: Ints | int) -> Ints:
        """Return the series of other slices that have this one's class."""
        return np.asarray(self.change.series - self.slice + slices)

    @np.errstate(all="ignore")
    def means(self, slices: Ints | int, stop: int | None) -> tuple[Floats, Floats, Floats]:
        """Return each slice's value, expected value and size, from the change's start to `stop`."""
        chart, where = self.chart, (self.series_of(slices), slice(self.change.since, stop))
        signal, expected = chart.signal, chart.expectation.mean[where]
        seen = signal.family.standard(signal.series.value[where])
        is_judged = signal.is_whole[where[1]] & ~np.isnan(seen + expected)
        sizes = np.where(is_judged, signal.series.size[where], 0)
        size = sizes.sum(axis=-1)
        return np.nansum(sizes * seen, -1) / size, np.nansum(sizes * expected, -1) / size, size

    def excess(self, slices: Ints | int) -> Floats:
        """Return how much each slice had lost, such as in positives, by the time of the alarm."""
        seen, expected, size = self.means(slices, self.change.detected + 1)
        return np.nan_to_num(self.change.side * (seen - expected) * size)

    def distance(self, slices: Ints | int) -> Floats:
        """Return the sum of each slice's standard scores up to the alarm."""
        periods = slice(self.change.since, self.change.detected + 1)
        return np.asarray(
            self.change.side * self.chart.scores[self.series_of(slices), periods].sum(-1)
        )

    def evidence(self, slices: Ints | int) -> Floats:
        """Return each slice's likelihood ratio.

        It is highest in the slice that broke: a wider one dilutes the break with healthy rows,
        and a narrower one holds only part of it.
        """
        seen, expected, _ = self.means(slices, stop := self.change.detected + 1)
        trials = self.chart.expectation.trials[self.series_of(slices), self.change.since : stop]
        found = np.nansum(trials, -1) * self.chart.signal.family.deviance(seen, expected)
        # Rounded, so that slices of the same rows tie.
        rounded = np.nan_to_num(found * (self.excess(slices) > 0)).astype(np.float32)
        return np.asarray(rounded, np.float64)


@dataclass
class Incident:
    slice: int
    alarms: list[Alarm]  # the first opened it
    is_accepted: bool = False
    echoes: list[Alarm] = field(default_factory=list)

    @property
    def since(self) -> int:
        return self.alarms[0].change.since

    @property
    def until(self) -> int | None:
        ends = [alarm.change.until for alarm in self.alarms]
        return None if None in ends else max(filter(None, ends))

    @property
    def model(self) -> str | None:
        return self.alarms[0].chart.signal.model

    @property
    def state(self) -> str:
        return "accepted" if self.is_accepted else "mended" if self.until else "open"

    @cached_property
    def best(self) -> Alarm:
        """The alarm that shows it best: one with labels that lasts, in its own slice."""
        return min(
            self.alarms,
            key=lambda alarm: (
                not alarm.chart.signal.needs_labels,
                alarm.change.until is not None,
                alarm.slice != self.slice,
                alarm.change.detected > self.alarms[0].change.detected + 7,
                not (alarm.chart.signal.metric and alarm.chart.signal.metric.test == "mcnemar"),
            ),
        )

    @property
    def kind(self) -> str:
        kind = self.alarms[0].chart.signal.kind
        if kind != VOLUME:
            return kind
        alarm = self.alarms[0]
        # The first period may be cut short.
        later = alarm._replace(
            change=Change(**vars(alarm.change) | {"since": alarm.change.detected})
        )
        seen, expected, _ = later.means(self.slice, self.until)
        return SILENT if seen < _SILENT * expected else VOLUME


def incidents_of(
    charts: Sequence[Judged], may_open: Callable[[Alarm], bool], overlap: Overlap, grid: Grid
) -> list[Incident]:
    """Group the changes. One for which `may_open` is false can only be another's echo."""
    alarms = [Alarm(chart, change) for chart in charts for change in chart.changes]
    alarms.sort(
        key=lambda alarm: (
            alarm.change.detected,
            alarm.chart.signal.kind == WORSE,  # an outage moves the metrics too
            not may_open(alarm),
            -float(alarm.evidence(alarm.slice)),
        )
    )
    incidents: list[Incident] = []
    for alarm in alarms:
        current = [each for each in incidents if _may_cause(each, alarm, grid.timeline.a_week)]
        if not (cause := _cause(current, alarm, overlap)) and may_open(alarm):
            incidents.append(Incident(_broken_slice(alarm, current, overlap, grid), [alarm]))
        elif cause:
            # Only what could have opened an incident, in the slice that broke, keeps it open.
            is_own = alarm.chart.signal.kind == cause.alarms[0].chart.signal.kind
            is_own = is_own and alarm.slice == cause.slice and may_open(alarm)
            (cause.alarms if is_own else cause.echoes).append(alarm)
    return incidents


def _may_cause(incident: Incident, alarm: Alarm, near: int) -> bool:
    signal, change = alarm.chart.signal, alarm.change
    if (incident.until or change.detected) < change.since or incident.until == change.since:
        return False
    if incident.model and signal.model and incident.model != signal.model:
        return False
    if incident.alarms[0].chart.signal.kind == signal.kind:
        return True
    is_outage = incident.alarms[0].chart.signal.kind != WORSE
    return is_outage and signal.kind == WORSE and abs(change.since - incident.since) <= near


def _cause(incidents: Sequence[Incident], alarm: Alarm, overlap: Overlap) -> Incident | None:
    """Return the incident of which the alarm is an echo. Several may add up to it."""
    for incident in incidents:
        is_alike = incident.alarms[0].chart.signal.kind == alarm.chart.signal.kind
        if incident.slice == alarm.slice or (not is_alike and overlap(incident.slice, alarm.slice)):
            return incident
    parts = _parts(incidents, alarm, alarm.slice, overlap)
    share = sum(parts) / max(float(alarm.excess(alarm.slice)), 1e-300)
    periods = alarm.change.detected + 1 - alarm.change.since
    left = (1 - share) * alarm.distance(alarm.slice) / np.sqrt(periods)
    is_explained = share > _EXPLAINED or (share > _EXPLAINED / 2 and left < _SURE)
    return incidents[int(np.argmax(parts))] if is_explained else None


def _parts(
    incidents: Sequence[Incident], alarm: Alarm, slice_: int, overlap: Overlap
) -> list[float]:
    """Return how much of a slice's loss each incident accounts for."""
    excesses = (float(alarm.excess(incident.slice)) for incident in incidents)
    pairs = zip(incidents, excesses, strict=True)
    return [excess * overlap(each.slice, slice_) if excess > 0 else 0 for each, excess in pairs]


def _broken_slice(alarm: Alarm, known: Sequence[Incident], overlap: Overlap, grid: Grid) -> int:
    """Return the slice that best accounts for what the known incidents leave of the alarm."""
    every = np.arange(alarm.slices)
    evidence, excess = alarm.evidence(every), alarm.excess(every)
    keys = np.array([each.is_not_null().to_numpy() for each in grid.slices]).sum(axis=0)
    # A large slice has much evidence in any bad week, so it must also be far from its usual range.
    evidence *= alarm.distance(every) >= _AS_FAR * alarm.distance(alarm.slice)
    best = np.argsort(-evidence, kind="stable")[: min(_CANDIDATES, np.count_nonzero(evidence))]
    candidates = {alarm.slice, *best.tolist()}
    left = {
        c: excess[c] - sum(_parts(known, alarm, c, overlap)) for c in candidates if excess[c] > 0
    }
    needed = _EXPLAINED * left.get(alarm.slice, np.inf)
    return max(
        (c for c in sorted(left) if left[c] * overlap(c, alarm.slice) >= needed),
        key=lambda c: (evidence[c] * (left[c] / excess[c]) ** 2, keys[c]),
        default=alarm.slice,
    )


class Acceptance(NamedTuple):
    """One --accept: a slice as an incident's name spells it, and about when it broke."""

    text: str
    slice: str
    since: datetime

    @classmethod
    def parse(cls, text: str) -> "Acceptance":
        where, _, when = text.strip().rpartition("@")
        try:
            if where:
                return cls(
                    text, _squeezed(where), datetime.fromisoformat(when).replace(tzinfo=None)
                )
        except ValueError:
            pass
        raise InputError(
            f"--accept takes an incident's name, such as country=BR@2026-04-10, not {text!r}. "
            "The summary gives the line to paste."
        )

    def matches(
        self, incidents: Sequence[Incident], names: Sequence[str], grid: Grid
    ) -> list[Incident]:
        """Return that slice's incidents which began nearest to the date, if that is near."""
        timeline = grid.timeline

        def distance(incident: Incident) -> float:
            start = datetime.fromisoformat(timeline.name(incident.since)).replace(tzinfo=None)
            return abs(start - self.since) / timeline.options.period.length

        own = [each for each in incidents if _squeezed(names[each.slice]) == self.slice]
        nearest = min(map(distance, own), default=np.inf)
        return [each for each in own if distance(each) == nearest <= timeline.a_week]


def name_of(incident: Incident, names: Sequence[str], grid: Grid) -> str:
    """Return a name such as country=BR@2026-04-10. `names` are those of the slices."""
    since = key_text(grid.timeline.periods[incident.since]).replace(" ", "T")
    return f"{names[incident.slice]}@{since}"


def _squeezed(name: str) -> str:
    return name.replace(", ", ",")
