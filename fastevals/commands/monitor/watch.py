"""Judging all signals, and judging them again from each incident that the user accepted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Bools
from fastevals.commands.monitor.cusum import Judged, chart_of
from fastevals.commands.monitor.incidents import Acceptance, Alarm, Incident, Overlap, incidents_of
from fastevals.commands.monitor.signals import WORSE, Grid, Signal
from fastevals.metrics import Metric

_MOVED = 0.1  # of a slice's rows
_FEWEST_SIGNALS = 3  # that share the false alarms, so that naming fewer metrics adds none


Accepted = Sequence[tuple[Incident, list[int]]]  # each with the slices that it moved


class Watched(NamedTuple):
    charts: list[Judged]
    incidents: list[Incident]
    unmatched: list[str]  # of --accept


@dataclass(frozen=True)
class Watch:
    signals: Sequence[Signal]
    grid: Grid
    names: Sequence[str]  # of the slices
    overlap: Overlap
    false_alarms: float
    named: Collection[Metric]  # that the user asked for

    def run(self, acceptances: Sequence[Acceptance]) -> Watched:
        """Accept the earliest incident first, as a later one may show only after that."""
        accepted, unmatched = list[Incident](), list[str]()
        restarts: list[tuple[Incident, list[int]]] = []
        charts, incidents = self._judged(restarts)
        for acceptance in sorted(acceptances, key=lambda each: each.since):
            if not (found := acceptance.matches([*incidents, *accepted], self.names, self.grid)):
                unmatched.append(acceptance.text)
            if lasting := [each for each in found if each.state == "open"]:
                for incident in lasting:
                    incident.is_accepted = True
                accepted += lasting
                restarts += [(each, self._moved_by(each, incidents)) for each in lasting]
                charts, incidents = self._judged(restarts)
        return Watched(charts, [*incidents, *accepted], unmatched)

    def _moved_by(self, incident: Incident, every: Sequence[Incident]) -> list[int]:
        """Return the slices with many rows in the incident, and no incident of their own."""
        others = {each.slice for each in every if each.state == "open"} - {incident.slice}
        slices = (each for each in range(len(self.names)) if each not in others)
        return [each for each in slices if self.overlap(each, incident.slice) >= _MOVED]

    def _judged(self, accepted: Accepted) -> tuple[list[Judged], list[Incident]]:
        metrics = max(sum(signal.kind == WORSE for signal in self.signals), _FEWEST_SIGNALS)
        charts = [
            chart_of(
                signal, self.grid, self.false_alarms / metrics, self._restarts(signal, accepted)
            )
            for signal in self.signals
        ]
        incidents = incidents_of(charts, self._may_open, self.overlap, self.grid)
        return charts, [each for each in incidents if not self._is_disproved(each)]

    def _restarts(self, signal: Signal, accepted: Accepted) -> dict[int, list[int]]:
        """Return the series that an accepted incident moved, each with when it began."""
        restarts: dict[int, list[int]] = {}
        for incident, slices in accepted:
            alarms = [*incident.alarms, *incident.echoes]
            moved = {alarm.change.series for alarm in alarms if alarm.chart.signal is signal}
            if (signal.kind, signal.model) == (alarms[0].chart.signal.kind, incident.model):
                starts = range(0, len(signal.rows), len(self.names))  # of each class
                moved.update(start + each for start in starts for each in slices)
            for series in moved:
                restarts.setdefault(series, []).append(incident.since)
        return restarts

    @cached_property
    def _is_covered(self) -> Bools:
        """Whether mature labels cover each slice and period."""
        covered = np.zeros((len(self.names), len(self.grid.timeline)), bool)
        for signal in (signal for signal in self.signals if signal.needs_labels):
            covered |= (signal.rows[: len(self.names)] > 0) & signal.is_whole
        return covered

    def _is_stand_in(self, signal: Signal) -> bool:
        """Tell whether a metric is watched only until labels come, as the alert rate is."""
        metric = signal.metric
        return metric is not None and not metric.needs_labels and metric not in self.named

    def _may_open(self, alarm: Alarm) -> bool:
        """Tell whether an alarm may open an incident.

        A stand-in follows the traffic, so it opens nothing where all labels are in.
        """
        signal = alarm.chart.signal
        if not self._is_stand_in(signal):
            return True
        has_rows = (signal.rows[alarm.slice] > 0) & signal.is_whole
        return not self._is_covered[alarm.slice][has_rows][-1]

    def _is_disproved(self, incident: Incident) -> bool:
        """Tell whether labels have come for a stand-in's incident, and show nothing wrong."""
        alarms = [*incident.alarms, *incident.echoes]
        if not all(self._is_stand_in(alarm.chart.signal) for alarm in alarms):
            return False
        first = alarms[0].change
        needed = 2 * (first.detected - first.since) + self.grid.timeline.a_week
        return bool(self._is_covered[incident.slice, first.since :].sum() > needed)
