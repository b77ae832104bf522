"""Spreading the work: small slices go in batches, and a heavy slice is split by resamples.

Threads share a heavy slice's blocks, and take more tasks than there are threads, so that a faster
core takes more. Two further threads, mostly idle, prepare the next blocks and compute the estimate.
Dask workers share no memory, so each gets the whole slice and an equal part of the resamples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fastevals.cells.cells import BLOCK, Cells
from fastevals.intervals.assessment import Assessment, assess, draw_all, prepare_estimates
from fastevals.intervals.bootstrap import divided
from fastevals.intervals.method import Drawn
from fastevals.intervals.sample import Sample
from fastevals.metrics import Metric
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner, meanwhile

_VALUES = 1 << 17  # of one metric in one batch, so that memory does not grow with slices
_WORTH_A_TASK = 200_000  # cells times resamples

Assessed = dict[Metric, Assessment]


def slice_batches(
    cells: Cells, values_a_slice: int, size: int = BLOCK
) -> Iterator[tuple[Cells, slice]]:
    """Whole slices that fit one block together. A larger slice is a batch by itself."""
    bounds, start = cells.bounds, 0
    while start < cells.slices:
        fitting = int(np.searchsorted(bounds, bounds[start] + size, side="right")) - 1
        stop = max(start + 1, min(fitting, start + _VALUES // values_a_slice))
        yield cells[bounds[start] : bounds[stop]].from_slice_zero(), slice(start, stop)
        start = stop


def assess_all(samples: Sequence[Sample], runner: Runner) -> list[Assessed]:
    """Each sample may hold any number of slices."""
    split = [list(batched(sample)) for sample in samples]
    tasks = [batch for pieces in split for batch in pieces]
    spread = _on_threads if runner.shares_memory else _on_processes
    stage = "Resampling" if any(task.design.resamples for task in tasks) else "Measuring"
    found = spread(tasks, _helpers(tasks, runner.workers), stage, runner)
    edges = np.cumsum([0, *map(len, split)]).tolist()
    return [
        {metric: Assessment.concat([f[metric] for f in found[a:b]]) for metric in sample.metrics}
        for sample, (a, b) in zip(samples, pairwise(edges), strict=True)
    ]


def batched(sample: Sample) -> Iterator[Sample]:
    design = sample.design
    values = (1 if design.is_binary else max(design.classes, 1)) * max(design.resamples, 1)
    what = f"{design.resamples:,} resamples of {design.classes:,} classes"
    memory.require(32 * values * len(sample.metrics), what, "Lower --resamples.")
    size = BLOCK if design.resamples else 16 * BLOCK
    for cells, span in slice_batches(sample.cells, values, size):
        yield replace(sample, cells=cells, keys=sample.keys[span])


def _helpers(tasks: Sequence[Sample], workers: int) -> dict[int, int]:
    """How many workers share each batch that would else keep one busy and the others idle."""
    costs = [len(t.cells) * t.design.resamples * (not t.is_large) for t in tasks]
    least = max(sum(costs) / (4 * workers), 2 * _WORTH_A_TASK)
    return {
        number: min(workers, cost // _WORTH_A_TASK)
        for number, cost in enumerate(costs)
        if workers > 1 and cost > least
    }


def _on_threads(
    tasks: Sequence[Sample], helpers: dict[int, int], stage: str, runner: Runner
) -> list[Assessed]:
    """The heavy batches go one after another, and their threads share each prepared block."""
    found: dict[int, Assessed] = {}
    for number, threads in helpers.items():
        (found[number],) = runner.map(stage, _assess_together, [(tasks[number], threads)])
    if light := [number for number in range(len(tasks)) if number not in helpers]:
        found |= zip(
            light, runner.map(stage, _assess, [(tasks[n], None) for n in light]), strict=True
        )
    return [found[number] for number in range(len(tasks))]


def _on_processes(
    tasks: Sequence[Sample], helpers: dict[int, int], stage: str, runner: Runner
) -> list[Assessed]:
    """Each helper of a heavy batch gets all its cells, and draws a run of its resamples."""
    shares = [(n, run) for n in helpers for run in divided(tasks[n].design.resamples, helpers[n])]
    pieces: dict[int, list[Drawn]] = {}
    found = runner.map(stage, _draw, [(tasks[n], run) for n, run in shares]) if shares else ()
    for (number, _), piece in zip(shares, found, strict=True):
        pieces.setdefault(number, []).append(piece)
    drawn = {number: _joined(each) for number, each in pieces.items()}
    return list(runner.map(stage, _assess, [(task, drawn.get(n)) for n, task in enumerate(tasks)]))


def _joined(pieces: Sequence[Drawn]) -> Drawn:
    return {
        smoothing: {
            metric: np.concatenate([piece[smoothing][metric] for piece in pieces], axis=-1)
            for metric in metrics
        }
        for smoothing, metrics in pieces[0].items()
    }


# These work on a copy, so that what a sample caches ends with its task.
def _draw(task: tuple[Sample, range]) -> Drawn:
    return draw_all(task[0].copy(), task[1])


def _assess(task: tuple[Sample, Drawn | None]) -> Assessed:
    sample, drawn = task[0].copy(), task[1]
    return assess(sample, drawn or draw_all(sample, range(sample.design.resamples)))


def _assess_together(task: tuple[Sample, int]) -> Assessed:
    sample, threads = task[0].copy(), task[1]
    with meanwhile(partial(prepare_estimates, sample)):
        drawn = draw_all(sample, range(sample.design.resamples), threads)
    return assess(sample, drawn)
