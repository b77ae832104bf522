"""Dividing the replicates. A kernel draws a chunk of them at once, side by side in memory.

A batch is some chunks, which one thread draws and whose metrics are read together.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fastevals.arrays import Floats, zeros
from fastevals.cells.accumulators import Accumulator
from fastevals.resampling.segments import Block

JOBS_A_THREAD = 4  # so that a faster core can take more of them
_CACHED = 1 << 16  # floats that a chunk should fit in
_STATE = 1 << 18  # floats of state to gather before the metrics are read
_VECTOR = 32  # replicates that a kernel's vectorised loop takes at once; a remainder goes slowly
_MOST_FLOATS = 1 << 23  # of a chunk, even if that leaves it fewer replicates
_SHARING_A_WORD = 4  # replicates; a chunk must begin at a multiple of it


def divided(resamples: int, parts: int) -> list[range]:
    """Up to so many runs of resamples, for as many tasks."""
    return _runs(range(resamples), _rounded_up(math.ceil(resamples / parts), _SHARING_A_WORD))


def _runs(resamples: range, length: int) -> list[range]:
    """The last resample is never alone, as NumPy would add up a lone column in another order."""
    starts = resamples[: max(len(resamples) - 1, 1) : length]
    return [range(*ends) for ends in pairwise([*starts, resamples.stop])]


class ReplicateBatch:
    def __init__(
        self, resamples: range, replicates: int, accumulators: Sequence[Accumulator]
    ) -> None:
        self._wanted, self._width, self._accumulators = len(resamples), replicates, accumulators
        self.start = resamples.start
        self.stop = self.start + _rounded_up(len(resamples), min(replicates, _VECTOR))
        self._chunks: dict[int, list[Floats]] = {}

    def add(self, block: Block, totals: Floats) -> None:
        """`totals` says how many draws each of the block's segments gets in each replicate."""
        for offset in range(0, self.stop - self.start, self._width):
            counts = block.sampler.draw(
                self.start + offset, totals[:, offset : offset + self._width]
            )
            if offset not in self._chunks:
                self._chunks[offset] = [
                    zeros(each.rows, counts.shape[1]) for each in self._accumulators
                ]
            for adders, state in zip(block.adders, self._chunks[offset], strict=True):
                for add in adders:
                    add(counts, state)

    def pop_states(self) -> list[Floats]:
        sides, self._chunks = zip(*self._chunks.values(), strict=True), {}
        joined = (side[0] if len(side) == 1 else np.concatenate(side, axis=1) for side in sides)
        return [state[:, : self._wanted] for state in joined]


def batches_of(
    resamples: range, units: int, accumulators: Sequence[Accumulator], threads: int
) -> list[ReplicateBatch]:
    """For blocks of so many units."""
    state_rows = sum(accumulator.rows for accumulator in accumulators)
    replicates = _width(units + state_rows, len(resamples))
    chunks = max(1, _STATE // (state_rows * replicates))
    if threads > 1:
        chunks = min(chunks, math.ceil(len(resamples) / replicates / (JOBS_A_THREAD * threads)))
    return [
        ReplicateBatch(run, replicates, accumulators)
        for run in _runs(resamples, chunks * replicates)
    ]


def _width(floats_a_replicate: int, resamples: int) -> int:
    replicates = max(
        _CACHED // floats_a_replicate, min(2 * _VECTOR, _MOST_FLOATS // floats_a_replicate), 1
    )
    step = _VECTOR if replicates >= _VECTOR else 8 if replicates >= 8 else _SHARING_A_WORD
    return _rounded_up(min(replicates, resamples), step)


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
