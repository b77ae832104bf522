"""Spreading the work: small slices go in batches, and a heavy slice is split by resamples.

Threads share a heavy slice's blocks, and take more tasks than there are threads, so that a faster
core takes more. Two further threads, mostly idle, prepare the next blocks and compute the estimate.
Dask workers share no memory, so each gets the whole slice and an equal part of the resamples.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fastevals.cells.cells import BLOCK, Cells
from fastevals.cells.summary import most_cells
from fastevals.intervals.assessment import Assessment, assess, draw_all, prepare_estimates
from fastevals.intervals.bootstrap import divided
from fastevals.intervals.method import Drawn
from fastevals.intervals.sample import Sample
from fastevals.metrics import Metric
from fastevals.runtime import memory
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner, meanwhile

_VALUES = 1 << 17  # of one metric in one batch, so that memory does not grow with slices
_WORTH_A_TASK = 200_000  # cells times resamples

Assessed = dict[Metric, Assessment]
Span = tuple[slice, slice]  # of a batch: its cells, and its slices


def slice_batches(
    cells: Cells, values_a_slice: int, size: int = BLOCK
) -> Iterator[tuple[Cells, slice]]:
    """Yield whole slices that fit one block together. A larger slice is a batch by itself."""
    for rows, slices in _spans(cells, values_a_slice, size):
        yield cells[rows].from_slice_zero(), slices


def _spans(cells: Cells, values_a_slice: int, size: int) -> Iterator[Span]:
    bounds, start = cells.bounds, 0
    while start < cells.slices:
        fitting = int(np.searchsorted(bounds, bounds[start] + size, side="right")) - 1
        stop = max(start + 1, min(fitting, start + _VALUES // values_a_slice))
        yield slice(int(bounds[start]), int(bounds[stop])), slice(start, stop)
        start = stop


def batched(sample: Sample) -> Iterator[Sample]:
    return (_batch(span, sample) for span in _Outline.of(sample).spans)


def _batch(span: Span, sample: Sample) -> Sample:
    return replace(sample, cells=sample.cells[span[0]].from_slice_zero(), keys=sample.keys[span[1]])


class _Outline(NamedTuple):
    """All that scheduling needs to know of a sample, whose cells may be on a worker."""

    spans: list[Span]  # of its batches
    resamples: int
    sides: int

    @staticmethod
    def of(sample: Sample) -> "_Outline":
        design = sample.design
        values = (1 if design.is_binary else max(design.classes, 1)) * max(design.resamples, 1)
        what = f"{design.resamples:,} resamples of {design.classes:,} classes"
        memory.require(32 * values * len(sample.metrics), what, "Lower --resamples.")
        spans = _spans(sample.cells, values, BLOCK if design.resamples else 16 * BLOCK)
        return _Outline(list(spans), design.resamples, len(sample.cells.sides))


class _Batch(NamedTuple):
    sample: Held[Sample]
    cells: int
    resamples: int
    sides: int

    @property
    def draws(self) -> int:
        """Its cells times its resamples, or 0 where a small model is resampled in its place."""
        is_long = self.cells > most_cells(1)
        is_large = is_long and self.sample.then(attrgetter("is_large")).get()
        return 0 if is_large else self.cells * self.resamples


def assess_all(samples: Sequence[Held[Sample]], runner: Runner) -> list[Assessed]:
    """Assess each sample where its cells are. It may hold any number of slices."""
    outlines = [each.get() for each in [sample.then(_Outline.of) for sample in samples]]
    tasks = [
        _Batch(sample.then(partial(_batch, span)), span[0].stop - span[0].start, resamples, sides)
        for sample, (spans, resamples, sides) in zip(samples, outlines, strict=True)
        for span in spans
    ]
    spread = _on_threads if runner.shares_memory else _on_processes
    stage = "Resampling" if any(task.resamples for task in tasks) else "Measuring"
    # The longest go first, so that no worker is left alone with one at the end.
    order = sorted(range(len(tasks)), key=lambda n: -tasks[n].cells * tasks[n].sides)
    tasks = [tasks[number] for number in order]
    found = dict(
        zip(order, spread(tasks, _helpers(tasks, runner.workers), stage, runner), strict=True)
    )
    edges = accumulate((len(outline.spans) for outline in outlines), initial=0)
    return [
        {metric: Assessment.concat([found[n][metric] for n in range(a, b)]) for metric in found[a]}
        for a, b in pairwise(edges)
    ]


def _helpers(tasks: Sequence[_Batch], workers: int) -> dict[int, int]:
    """Return how many workers share each batch that would else leave the others idle."""
    costs = [task.draws for task in tasks] if workers > 1 else []
    least = max(sum(costs) / (4 * workers), 2 * _WORTH_A_TASK)
    return {n: min(workers, cost // _WORTH_A_TASK) for n, cost in enumerate(costs) if cost > least}


def _on_threads(
    tasks: Sequence[_Batch], helpers: dict[int, int], stage: str, runner: Runner
) -> list[Assessed]:
    """Assess the heavy batches one after another, each on all its threads, and then the others."""
    found: dict[int, Assessed] = {}
    for number, threads in helpers.items():
        (found[number],) = runner.map(stage, _assess_together, [(tasks[number].sample, threads)])
    if light := [number for number in range(len(tasks)) if number not in helpers]:
        jobs = [(tasks[number].sample, None) for number in light]
        found |= zip(light, runner.map(stage, _assess, jobs), strict=True)
    return [found[number] for number in range(len(tasks))]


def _on_processes(
    tasks: Sequence[_Batch], helpers: dict[int, int], stage: str, runner: Runner
) -> list[Assessed]:
    """Give each helper of a heavy batch all its cells, and a run of its resamples to draw."""
    shares = [(n, run) for n in helpers for run in divided(tasks[n].resamples, helpers[n])]
    pieces: dict[int, list[Drawn]] = {}
    found = (
        runner.map(stage, _draw, [(tasks[n].sample, run) for n, run in shares]) if shares else ()
    )
    for (number, _), piece in zip(shares, found, strict=True):
        pieces.setdefault(number, []).append(piece)
    drawn = {number: _joined(each) for number, each in pieces.items()}
    jobs = [(task.sample, drawn.get(number)) for number, task in enumerate(tasks)]
    return list(runner.map(stage, _assess, jobs))


def _joined(pieces: Sequence[Drawn]) -> Drawn:
    return {
        smoothing: {
            metric: np.concatenate([piece[smoothing][metric] for piece in pieces], axis=-1)
            for metric in metrics
        }
        for smoothing, metrics in pieces[0].items()
    }


def _draw(task: tuple[Held[Sample], range]) -> Drawn:
    return draw_all(task[0].get().copy(), task[1])


def _assess(task: tuple[Held[Sample], Drawn | None]) -> Assessed:
    sample, drawn = task[0].get().copy(), task[1]
    return assess(sample, drawn or draw_all(sample, range(sample.design.resamples)))


def _assess_together(task: tuple[Held[Sample], int]) -> Assessed:
    sample, threads = task[0].get().copy(), task[1]
    with meanwhile(partial(prepare_estimates, sample)):
        drawn = draw_all(sample, range(sample.design.resamples), threads)
    return assess(sample, drawn)
