"""The bootstrap on cells. A multinomial draw over cells has the row bootstrap's distribution.

A batch is some chunks, which one thread draws and whose metrics are read together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fastevals.arrays import Array, Floats, zeros
from fastevals.cells.accumulators import Accumulator
from fastevals.cells.cells import Cells, cut_blocks, units_of
from fastevals.cells.priors import Prior
from fastevals.intervals.segments import Block, Preparer, Shares
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property
from fastevals.runtime.runner import relay

JOBS_A_THREAD = 4  # so that a faster core can take more of them
_CACHED = 1 << 16  # floats that a chunk should fit in
_STATE = 1 << 18  # floats of state to gather before the metrics are read
_VECTOR = 32  # replicates that a kernel's vectorised loop takes at once; a remainder goes slowly
_MOST_FLOATS = 1 << 23  # of a chunk, even if that leaves it fewer replicates
_SHARING_A_WORD = 4  # replicates; a chunk must begin at a multiple of it

Reading = TypeVar("Reading")
Blocks = list[tuple[Block, Floats]]  # each with its segments' draws in each replicate

_BLOCKS_A_TASK = 4  # enough to outweigh the handing of a task to a thread


def divided(resamples: int, parts: int) -> list[range]:
    """Divide the resamples into at most so many runs, one for each task."""
    return _runs(range(resamples), _rounded_up(math.ceil(resamples / parts), _SHARING_A_WORD))


def _runs(resamples: range, length: int) -> list[range]:
    """Cut the resamples into runs.

    The last resample is never alone, as NumPy would add up a lone column in another order.
    """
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
        """Draw a block into the state. `totals` has each segment's draws in each replicate."""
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
    """Cut the resamples into batches that suit blocks of so many units."""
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


class Bootstrap:
    """The bootstrap of a batch of cells, with an accumulator a side and a random key a slice."""

    def __init__(
        self, cells: Cells, accumulators: Sequence[Accumulator], keys: Array, stratify: bool
    ):
        self._cells, self._accumulators = cells, accumulators
        self._keys, self._stratify = keys, stratify

    @cached_property
    def _blocks(self) -> list[Cells]:
        if self._cells.slices == 1 and self._accumulators[0].is_blockwise:
            return cut_blocks(self._cells, may_begin=self._accumulators[0].may_begin_block)
        way_out = "Leave out --baseline, --cluster or the operating points, or use --where."
        memory.require(200 * len(self._cells), f"Resampling {len(self._cells):,} cells", way_out)
        return [self._cells]

    def observed(self) -> list[Floats]:
        """Return each side's state in the one resample that keeps every count as it is."""
        states = [np.zeros((accumulator.rows, 1)) for accumulator in self._accumulators]
        for block in self._blocks:
            units = units_of(block)
            for accumulator, state in zip(self._accumulators, states, strict=True):
                accumulator.adder(block, units.of_cell, units.mass)(units.sizes[:, None], state)
        return states

    def resampled(
        self,
        resamples: range,
        read: Callable[[list[Floats]], Reading],
        prior: Prior | None = None,
        threads: int = 1,
    ) -> list[Reading]:
        """Yield what `read` makes of the sides' states, for one batch of replicates after another.

        Each block is prepared once for all the threads, while they draw the blocks before it.
        """
        preparer = Preparer(self._blocks, self._accumulators, self._keys, self._stratify, prior)
        first_block = preparer.block(0)
        batches = batches_of(resamples, first_block.sampler.units, self._accumulators, threads)
        readings: dict[ReplicateBatch, Reading] = {}

        def draw(batch: ReplicateBatch, blocks: Blocks, offset: int, is_last: bool) -> None:
            for block, totals in blocks:
                batch.add(block, totals[:, batch.start - offset : batch.stop - offset])
            if is_last:
                readings[batch] = read(batch.pop_states())

        def rounds() -> Iterator[list[Callable[[], None]]]:
            at_once = JOBS_A_THREAD * threads  # only so many states are held
            for first in range(0, len(batches), at_once):
                held = batches[first : first + at_once]
                replicates = range(held[0].start, held[-1].stop)
                for blocks, is_last in _in_turn(preparer, first_block, replicates):
                    yield [partial(draw, each, blocks, replicates.start, is_last) for each in held]

        relay(rounds(), threads)
        return [readings[batch] for batch in batches]


def _in_turn(preparer: Preparer, first: Block, replicates: range) -> Iterator[tuple[Blocks, bool]]:
    """Yield the blocks in their order, each with a flag that marks the last."""
    numbers = range(len(preparer.blocks))
    if len(numbers) == 1:
        yield (
            [(first, np.broadcast_to(first.rows[:, None], (len(first.rows), len(replicates))))],
            True,
        )
        return
    shares = Shares(preparer.strata_sizes(), replicates)
    for start in numbers[::_BLOCKS_A_TASK]:
        blocks = [
            preparer.block(n) if n else first for n in numbers[start : start + _BLOCKS_A_TASK]
        ]
        yield (
            [(block, shares.of(block)) for block in blocks],
            start + _BLOCKS_A_TASK >= len(numbers),
        )
