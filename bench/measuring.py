"""Timing, and the record of one comparison."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

FASTEVALS = Path(sys.executable).with_name("fastevals")
_LAUNCHER = Path(__file__).with_name("launch.py")


@dataclass(frozen=True)
class Figure:
    """Two measurements from one run, and the target for their ratio."""

    work: str
    ours: float
    against: str
    theirs: float
    unit: str = "s"
    at_least: float | None = None  # theirs / ours
    at_most: float | None = None  # ours / theirs

    @property
    def ratio(self):
        return self.ours / self.theirs if self.at_most else self.theirs / self.ours

    @property
    def is_met(self):
        return self.ratio <= self.at_most if self.at_most else self.ratio >= (self.at_least or 0)

    def __str__(self):
        kind, target = ("costs", self.at_most) if self.at_most else ("gains", self.at_least)
        verdict = f" (target {target:g}x: {'met' if self.is_met else 'MISSED'})" if target else ""
        return (
            f"{self.work}: {self.ours:.4g} {self.unit}; {self.against}: {self.theirs:.4g} "
            f"{self.unit}\n    {kind} {self.ratio:.3g}x{verdict}"
        )


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_time(work, runs=15):
    """The fastest of some runs, and a result. The first also warms what can be warmed."""
    return min((timed(work) for _ in range(runs)), key=lambda run: run[0])


def in_turns(*measurements, runs=7):
    """The least of each. They take turns, so that a slow spell of the machine falls on all."""
    rounds = [[measure() for measure in measurements] for _ in range(runs)]
    return [min(found) for found in zip(*rounds, strict=True)]


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def process(*command, **environment):
    """One whole process: its wall time, its peak resident memory and what it printed."""
    with tempfile.NamedTemporaryFile("r") as report:
        words = [sys.executable, _LAUNCHER, report.name, *map(str, command)]
        done = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr}")
        return Usage(*map(float, report.read().split()), done.stdout)


def side_by_side(*commands, runs=15):
    """Each command's fastest run."""
    return in_turns(*(partial(process, *command) for command in commands), runs=runs)
