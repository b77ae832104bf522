"""Dividing the resamples. A kernel draws a block of them at once, each in a lane of its own.

A stretch is some blocks, which one thread draws and whose metrics are read together.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fastevals.inference.layouts import Layout
from fastevals.inference.preparing import Page
from fastevals.tallies import Floats, zeros

JOBS_A_THREAD = 4  # so that a faster core can take more of them
_CACHED = 1 << 16  # floats that a block should fit in
_STATE = 1 << 18  # floats of state to gather before the metrics are read
_VECTOR = 32  # lanes that a kernel's vectorised loop takes at once; a remainder goes slowly
_MOST_FLOATS = 1 << 22  # of a block, even if that leaves it fewer lanes
_SHARING_A_WORD = 4  # lanes; a block must begin at a multiple of it


def divided(resamples: int, parts: int) -> list[range]:
    """Up to so many runs of resamples, for as many tasks."""
    return _runs(range(resamples), _rounded_up(math.ceil(resamples / parts), _SHARING_A_WORD))


def _runs(resamples: range, length: int) -> list[range]:
    """The last resample is never alone, as NumPy would add up a lone column in another order."""
    starts = resamples[: max(len(resamples) - 1, 1) : length]
    return [range(*ends) for ends in pairwise([*starts, resamples.stop])]


class Stretch:
    def __init__(self, resamples: range, lanes: int, layouts: Sequence[Layout]) -> None:
        self._wanted, self._lanes, self._layouts = len(resamples), lanes, layouts
        self.start = resamples.start
        self.stop = self.start + _rounded_up(len(resamples), min(lanes, _VECTOR))
        self._blocks: dict[int, list[Floats]] = {}

    def absorb(self, page: Page, totals: Floats) -> None:
        """`totals` says how many draws each of the page's segments gets in each lane."""
        for offset in range(0, self.stop - self.start, self._lanes):
            counts = page.sampler.draw(
                self.start + offset, totals[:, offset : offset + self._lanes]
            )
            if offset not in self._blocks:
                self._blocks[offset] = [zeros(each.rows, counts.shape[1]) for each in self._layouts]
            for absorb, state in zip(page.absorbers, self._blocks[offset], strict=True):
                absorb(counts, state)

    def pop_states(self) -> list[Floats]:
        sides, self._blocks = zip(*self._blocks.values(), strict=True), {}
        return [np.concatenate(side, axis=1)[:, : self._wanted] for side in sides]


def stretches_of(
    resamples: range, units: int, layouts: Sequence[Layout], threads: int
) -> list[Stretch]:
    """For pages of so many units."""
    state_rows = sum(layout.rows for layout in layouts)
    lanes = _lanes(units + state_rows, len(resamples))
    blocks = max(1, _STATE // (state_rows * lanes))
    if threads > 1:
        blocks = min(blocks, math.ceil(len(resamples) / lanes / (JOBS_A_THREAD * threads)))
    return [Stretch(run, lanes, layouts) for run in _runs(resamples, blocks * lanes)]


def _lanes(floats_a_lane: int, resamples: int) -> int:
    lanes = max(_CACHED // floats_a_lane, min(2 * _VECTOR, _MOST_FLOATS // floats_a_lane), 1)
    step = _VECTOR if lanes >= _VECTOR else 8 if lanes >= 8 else _SHARING_A_WORD
    return _rounded_up(min(lanes, resamples), step)


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
