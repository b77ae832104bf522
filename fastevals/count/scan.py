"""A pass over the log. One loop runs them all: read, check, update, merge."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import polars as pl

from fastevals.count.audit import Audit
from fastevals.count.checks import used_rows
from fastevals.count.plan import Plan
from fastevals.read import Log, Part
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner, accumulate

State = TypeVar("State")


class Scan(ABC, Generic[State]):
    """One pass over the log. It is sent to workers, and its states must merge in any grouping."""

    stage: str  # as the progress bar calls it
    plan: Plan
    takes_notes = False  # whether the reader should take notes, as it does in the first pass

    @property
    def columns(self) -> list[str]:
        """The plan's columns that the scan reads, with all that decide whether a row is used."""
        return self.plan.counted_columns

    @abstractmethod
    def update(self, rows: pl.DataFrame, audit: Audit) -> State:
        """Return the state of one batch of used rows, which is never empty."""

    @abstractmethod
    def merge(self, states: Sequence[State]) -> State: ...

    @abstractmethod
    def size(self, state: State) -> int:
        """Return about how many rows a state holds. Large ones are merged sooner."""


@dataclass(frozen=True)
class Scanned(Generic[State]):
    audit: Audit
    noticed: set[str]
    state: State | None = None  # where no row was used
    size: int = 0

    def __len__(self) -> int:
        return self.size


def run_scan(scan: Scan[State], log: Log, runner: Runner) -> Scanned[State]:
    return held_scan(scan, log, runner).get()


def held_scan(scan: Scan[State], log: Log, runner: Runner) -> Held[Scanned[State]]:
    """Run a scan, and leave what it found where that was merged."""
    loop = _Loop(scan)
    if not log.parts:
        return Held(loop.merge([]))
    found = runner.reduce(scan.stage, loop, log.parts, loop.merge)
    log.check_unchanged()
    return found


@dataclass(frozen=True)
class _Loop(Generic[State]):
    scan: Scan[State]

    def __call__(self, part: Part) -> Scanned[State]:
        return accumulate(self._batches(part), self.merge)

    def _batches(self, part: Part) -> Iterator[Scanned[State]]:
        scan, audit, noticed = self.scan, Audit(part.name), set[str]()
        weighed = (name for each in scan.plan.weightings for name in each.columns)
        columns = list(dict.fromkeys([*scan.columns, *weighed]))
        for batch in part.batches(columns, noticed if scan.takes_notes else None):
            if (rows := used_rows(batch, scan.plan, audit)).height:
                state = scan.update(rows, audit)
                yield Scanned(Audit(), set[str](), state, scan.size(state))
        yield Scanned(audit, noticed)

    def merge(self, found: Sequence[Scanned[State]]) -> Scanned[State]:
        audit = Audit.merge([each.audit for each in found])
        noticed = {text for each in found for text in each.noticed}
        if not (states := [each.state for each in found if each.state is not None]):
            return Scanned(audit, noticed)
        state = states[0] if len(states) == 1 else self.scan.merge(states)
        return Scanned(audit, noticed, state, self.scan.size(state))
