"""The bootstrap on cells. A multinomial draw over cells has the row bootstrap's distribution."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Accumulator
from fastevals.cells.cells import Cells, cut_blocks, units_of
from fastevals.cells.priors import Prior
from fastevals.resampling.batches import JOBS_A_THREAD, ReplicateBatch, batches_of
from fastevals.resampling.segments import Block, Preparer, Shares
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property
from fastevals.runtime.runner import relay

Reading = TypeVar("Reading")
Blocks = list[tuple[Block, Floats]]  # each with its segments' draws in each replicate

_BLOCKS_A_TASK = 4  # enough to outweigh the handing of a task to a thread


class Bootstrap:
    """Of a batch of cells, with an accumulator for each side and a random key for each slice."""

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
        """Each side's state in the one resample that keeps every count as it is."""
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
        """What `read` makes of the sides' states, for one batch of replicates after another.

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
    """Each with whether it is the last."""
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
