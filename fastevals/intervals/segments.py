"""A block of cells, ready to be drawn: its segments, their random keys, and where they add.

A segment is the units of one slice and stratum on one block. Its random stream is keyed by those
and by the resample, so batches, threads and workers change nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from fastevals import kernels
from fastevals.arrays import Array, Floats, Ints, bounds_of, run_starts
from fastevals.cells.accumulators import Accumulator, Adder
from fastevals.cells.cells import Cells, Units, units_of
from fastevals.cells.priors import Prior
from fastevals.intervals.sampler import Sampler

_PSEUDO = 1 << 16  # the stratum of pseudo-rows that are drawn apart
_BLOCK_SALT, _STRATUM_SALT, _SHARE_SALT = 0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3


@dataclass(frozen=True)
class Block:
    strata: Ints  # of each segment
    rows: Floats  # real ones in each segment
    keys: Array
    sampler: Sampler
    adders: list[list[Adder]]  # for each side


@dataclass(frozen=True)
class Preparer:
    blocks: Sequence[Cells]
    accumulators: Sequence[Accumulator]
    keys: Array  # of each slice
    stratify: bool
    prior: Prior | None

    def block(self, number: int) -> Block:
        parts, last = [self.blocks[number]], len(self.blocks) - 1
        units = units_of(parts[0])
        strata, real, prior = self._strata(units), units.sizes, self.prior
        is_dirichlet = np.zeros(len(self.keys), np.bool_) if prior is None else prior.is_dirichlet
        if prior and number in (0, last):
            pseudo = prior.cells[np.where(prior.is_last, last, 0) == number]
            extra = units_of(pseudo)
            extra = extra._replace(of_cell=extra.of_cell + len(real))
            strata = np.append(
                strata, np.where(is_dirichlet[extra.slice], self._strata(extra), _PSEUDO)
            )
            real = np.append(real, np.zeros(len(pseudo)))
            units = Units(*map(np.concatenate, zip(units, extra, strict=True)))
            parts = [replace(parts[0], cluster=None), pseudo]
            if pseudo.sides[0].keys() == parts[0].sides[0].keys():  # a ranking is walked as one
                parts = [Cells.concat(parts)]

        slices, sizes, unit_of_cell = units.slice, units.sizes, units.of_cell
        if self.stratify or parts[0] is not self.blocks[number]:  # else the units are in order
            order = np.lexsort((strata, slices))
            position = np.empty_like(order)
            position[order] = np.arange(len(order))
            slices, strata, sizes, real = slices[order], strata[order], sizes[order], real[order]
            unit_of_cell = position[unit_of_cell]

        starts = run_starts(slices, strata)
        slices, strata = slices[starts], strata[starts]
        salts = strata.astype(np.uint64) * np.uint64(_STRATUM_SALT)
        keys = self.keys[slices] ^ salts ^ np.uint64(number * _BLOCK_SALT % 2**64)
        is_smooth = is_dirichlet[slices] | (strata == _PSEUDO)
        sampler = Sampler(
            sizes, np.append(starts, len(sizes)), keys, is_smooth, totals_vary=last > 0
        )
        spans = [slice(*ends) for ends in pairwise(accumulate(map(len, parts), initial=0))]
        adders = [
            [
                each.adder(p, unit_of_cell[s], units.mass[s])
                for p, s in zip(parts, spans, strict=True)
                if len(p)
            ]
            for each in self.accumulators
        ]
        return Block(strata, np.add.reduceat(real, starts), keys, sampler, adders)

    def strata_sizes(self) -> Floats:
        """Return the size of each stratum of a single slice."""
        strata = max(int(block.actual.max()) for block in self.blocks) + 1 if self.stratify else 1
        sizes = np.zeros(strata)
        for units in map(units_of, self.blocks):
            sizes += np.bincount(self._strata(units), units.sizes, strata)
        return sizes

    def _strata(self, units: Units) -> Ints:
        strata = units.actual if self.stratify else np.zeros(len(units.sizes), np.int64)
        return strata.astype(np.int64, copy=False)


class Shares:
    """Splits one slice's draws over its blocks: each takes a binomial share of what is left."""

    def __init__(self, sizes: Floats, resamples: range) -> None:
        self._first = resamples.start
        self._rows_left = sizes.copy()
        self._draws_left = np.repeat(sizes[:, None], len(resamples), axis=1)

    def of(self, block: Block) -> Floats:
        is_real, replicates = block.rows > 0, self._draws_left.shape[1]
        strata, rows = block.strata[is_real], block.rows[is_real]
        self._rows_left[strata] -= rows
        pairs = np.stack([rows, self._rows_left[strata]], axis=1)
        sizes, bounds = pairs[pairs > 0], bounds_of((pairs > 0).sum(axis=1))  # the last takes all
        keys, drawn = (
            block.keys[is_real] ^ np.uint64(_SHARE_SALT),
            np.empty((len(sizes), replicates)),
        )
        kernels.draw_binomials(sizes, bounds, keys, self._first, self._draws_left[strata], drawn)
        totals = np.zeros((len(block.rows), replicates))
        totals[is_real] = drawn[bounds[:-1]]
        self._draws_left[strata] -= totals[is_real]
        return totals
