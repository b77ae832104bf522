"""Spreading the work: small slices go in batches, and a heavy slice is split by resamples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastevals import memory
from fastevals.inference.assessment import Assessment, Drawn, assess, draw_all
from fastevals.inference.pages import PAGE
from fastevals.inference.sample import Sample
from fastevals.metrics import Request
from fastevals.runner import Runner
from fastevals.tallies import Cells

_VALUES = 1 << 17  # of one metric in one batch, so that memory does not grow with slices
_WORTH_A_TASK = 200_000  # cells times resamples


def batches(cells: Cells, values_a_slice: int, size: int = PAGE) -> Iterator[tuple[Cells, slice]]:
    """Whole slices that fit one page together. A larger slice is a batch by itself."""
    bounds, start = cells.bounds, 0
    while start < cells.slices:
        fitting = int(np.searchsorted(bounds, bounds[start] + size, side="right")) - 1
        stop = max(start + 1, min(fitting, start + _VALUES // values_a_slice))
        yield cells[bounds[start] : bounds[stop]].from_slice_zero(), slice(start, stop)
        start = stop


def stretches(resamples: int, count: int) -> list[range]:
    """Up to `count` runs of resamples. The sampler needs each to begin at an even one."""
    length = 2 * math.ceil(resamples / count / 2)
    return [range(start, min(start + length, resamples)) for start in range(0, resamples, length)]


def assess_all(samples: Sequence[Sample], runner: Runner) -> list[dict[Request, Assessment]]:
    """Each sample may hold any number of slices."""
    split = [list(_batched(sample)) for sample in samples]
    tasks = [batch for pieces in split for batch in pieces]
    drawn = _draw_heavy(tasks, runner)
    stage = "Resampling" if any(task.design.resamples for task in tasks) else "Measuring"
    found = list(runner.map(stage, _assess, [(task, drawn.get(n)) for n, task in enumerate(tasks)]))
    edges = np.cumsum([0, *map(len, split)]).tolist()
    return [
        {
            request: Assessment.concat([f[request] for f in found[a:b]])
            for request in sample.requests
        }
        for sample, (a, b) in zip(samples, pairwise(edges), strict=True)
    ]


def _batched(sample: Sample) -> Iterator[Sample]:
    design = sample.design
    values = (1 if design.is_binary else max(design.classes, 1)) * max(design.resamples, 1)
    what = f"{design.resamples:,} resamples of {design.classes:,} classes"
    memory.require(32 * values * len(sample.requests), what, "Lower --resamples.")
    size = PAGE if design.resamples else 16 * PAGE
    for cells, span in batches(sample.cells, values, size):
        yield replace(sample, cells=cells, keys=sample.keys[span])


def _draw_heavy(tasks: Sequence[Sample], runner: Runner) -> dict[int, Drawn]:
    """The resamples of the few batches that would keep one worker busy and the others idle."""
    costs = [len(task.cells) * task.design.resamples for task in tasks]
    shares = [
        (number, stretch)
        for number, cost in enumerate(costs)
        if runner.workers > 1 and cost > max(sum(costs) / (4 * runner.workers), 2 * _WORTH_A_TASK)
        for stretch in stretches(
            tasks[number].design.resamples, min(runner.workers, cost // _WORTH_A_TASK)
        )
    ]
    pieces: dict[int, list[Drawn]] = {}
    found = (
        runner.map("Resampling", _draw, [(tasks[n], stretch) for n, stretch in shares])
        if shares
        else ()
    )
    for (number, _), piece in zip(shares, found, strict=True):
        pieces.setdefault(number, []).append(piece)
    return {
        number: {
            draw: {
                r: np.concatenate([piece[draw][r] for piece in drawn], axis=-1) for r in requests
            }
            for draw, requests in drawn[0].items()
        }
        for number, drawn in pieces.items()
    }


# Both work on a copy, so that what a sample caches ends with its task.
def _draw(task: tuple[Sample, range]) -> Drawn:
    return draw_all(replace(task[0]), task[1])


def _assess(task: tuple[Sample, Drawn | None]) -> dict[Request, Assessment]:
    sample, drawn = replace(task[0]), task[1]
    return assess(
        sample, draw_all(sample, range(sample.design.resamples)) if drawn is None else drawn
    )
