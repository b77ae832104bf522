"""The bootstrap on cells. A multinomial draw over cells has the row bootstrap's distribution.

A segment is the units of one slice and stratum on one page. Its random stream is keyed by those
and by the resample, so batches, lanes, threads and workers change nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastevals import kernels, memory
from fastevals.inference.layouts import Absorber, Layout
from fastevals.inference.pages import Units, cut_pages, units_of
from fastevals.inference.sampler import Sampler
from fastevals.tallies import Array, Bools, Cells, Floats, Ints, aligned, run_starts

_CACHED = 1 << 16  # floats that a block of lanes should fit in
_STATE = 1 << 18  # floats of state to gather before the metrics are read
_VECTOR = 32  # lanes that a kernel's vectorised loop takes at once; a remainder goes slowly
_MOST_FLOATS = 1 << 22  # of a block, even if that leaves it fewer lanes
_PSEUDO = 1 << 16  # the stratum of pseudo-rows that are drawn apart
_PAGE_SALT, _STRATUM_SALT, _SHARE_SALT = 0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3


@dataclass(frozen=True)
class Prior:
    """Pseudo-rows, which stand for what a small sample may have missed. Counts are fractions."""

    cells: Cells
    is_last: Bools  # for each: whether it ranks below every row, and so joins the last page
    is_dirichlet: Bools  # for each slice: whether its real rows are drawn smoothly too


@dataclass(frozen=True)
class _Page:
    units: int
    strata: Ints  # of each segment
    rows: Floats  # real ones in each segment
    keys: Array
    sampler: Sampler
    absorbers: list[Absorber]


class Bootstrap:
    """Of a batch of cells, with a layout for each side and a random key for each slice."""

    def __init__(self, cells: Cells, layouts: Sequence[Layout], keys: Array, stratify: bool):
        self._cells, self._layouts, self._keys, self._stratify = cells, layouts, keys, stratify

    @cached_property
    def _pages(self) -> list[Cells]:
        if self._cells.slices == 1 and self._layouts[0].is_paged:
            return cut_pages(self._cells, may_begin=self._layouts[0].may_begin_page)
        way_out = "Leave out --baseline, --cluster or the operating points, or use --where."
        memory.require(200 * len(self._cells), f"Resampling {len(self._cells):,} cells", way_out)
        return [self._cells]

    def observed(self) -> list[Floats]:
        """Each side's state in the one resample that keeps every count as it is."""
        states = [np.zeros((layout.rows, 1)) for layout in self._layouts]
        for page in self._pages:
            units = units_of(page)
            for layout, state in zip(self._layouts, states, strict=True):
                layout.absorber(page, units.of_cell, units.mass)(units.sizes[:, None], state)
        return states

    def resampled(self, resamples: range, prior: Prior | None = None) -> Iterator[list[Floats]]:
        """Each side's state, for one stretch of the resamples after another."""
        first_page = self._prepare(0, prior)
        state_rows = sum(layout.rows for layout in self._layouts)
        lanes = _lanes(first_page.units + state_rows, len(resamples))
        stretch = lanes * max(1, _STATE // (state_rows * lanes))

        for start in resamples[::stretch]:
            wanted = min(stretch, resamples.stop - start)
            width = _rounded_up(wanted, min(lanes, _VECTOR))
            offsets = range(0, width, lanes)
            blocks = [
                [_zeros(layout.rows, min(lanes, width - offset)) for layout in self._layouts]
                for offset in offsets
            ]
            shares = _Shares(self._strata_sizes, start, width) if len(self._pages) > 1 else None
            for number in range(len(self._pages)):
                page = self._prepare(number, prior) if number else first_page
                totals = shares.of(page) if shares else np.repeat(page.rows[:, None], width, axis=1)
                for offset, states in zip(offsets, blocks, strict=True):
                    counts = page.sampler.draw(start + offset, totals[:, offset : offset + lanes])
                    for absorb, state in zip(page.absorbers, states, strict=True):
                        absorb(counts, state)
            yield [np.concatenate(side, axis=1)[:, :wanted] for side in zip(*blocks, strict=True)]

    def _strata(self, units: Units) -> Ints:
        return (
            units.actual.astype(np.int64)
            if self._stratify
            else np.zeros(len(units.sizes), np.int64)
        )

    @cached_property
    def _strata_sizes(self) -> Floats:
        strata = int(self._cells.actual.max()) + 1 if self._stratify else 1
        sizes = np.zeros(strata)
        for units in map(units_of, self._pages):
            sizes += np.bincount(self._strata(units), units.sizes, strata)
        return sizes

    def _prepare(self, number: int, prior: Prior | None) -> _Page:
        cells = self._pages[number]
        units = units_of(cells)
        strata, real = self._strata(units), units.sizes
        is_dirichlet = np.zeros(len(self._keys), np.bool_) if prior is None else prior.is_dirichlet
        if prior and number in (0, len(self._pages) - 1):
            pseudo = prior.cells[np.where(prior.is_last, len(self._pages) - 1, 0) == number]
            extra = units_of(pseudo)
            extra = extra._replace(of_cell=extra.of_cell + len(real))
            strata = np.append(
                strata, np.where(is_dirichlet[extra.slice], self._strata(extra), _PSEUDO)
            )
            real = np.append(real, np.zeros(len(pseudo)))
            units = Units(*map(np.concatenate, zip(units, extra, strict=True)))
            cells = Cells.concat([replace(cells, cluster=None), pseudo])

        order = np.lexsort((strata, units.slice))
        slices, strata, position = units.slice[order], strata[order], np.empty_like(order)
        position[order] = np.arange(len(order))
        starts = run_starts(slices, strata)
        slices, strata = slices[starts], strata[starts]
        salts = strata.astype(np.uint64) * np.uint64(_STRATUM_SALT)
        keys = self._keys[slices] ^ salts ^ np.uint64(number * _PAGE_SALT % 2**64)
        sampler = Sampler(
            units.sizes[order],
            np.append(starts, len(order)),
            keys,
            is_dirichlet[slices] | (strata == _PSEUDO),
            totals_vary=len(self._pages) > 1,
        )
        unit_of_cell = position[units.of_cell]
        absorbers = [layout.absorber(cells, unit_of_cell, units.mass) for layout in self._layouts]
        rows = np.add.reduceat(real[order], starts)
        return _Page(len(order), strata, rows, keys, sampler, absorbers)


def _lanes(floats_a_lane: int, resamples: int) -> int:
    """How many resamples to draw at once."""
    lanes = max(_CACHED // floats_a_lane, min(2 * _VECTOR, _MOST_FLOATS // floats_a_lane), 2)
    return _rounded_up(
        min(lanes, resamples), _VECTOR if lanes >= _VECTOR else 8 if lanes >= 8 else 2
    )


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _zeros(rows: int, lanes: int) -> Floats:
    (state := aligned(rows, lanes)).fill(0)
    return state


class _Shares:
    """Splits one slice's draws over its pages: each takes a binomial share of what is left."""

    def __init__(self, sizes: Floats, first: int, lanes: int) -> None:
        self._first = first
        self._rows_left = sizes.copy()
        self._draws_left = np.repeat(sizes[:, None], lanes, axis=1)

    def of(self, page: _Page) -> Floats:
        is_real, lanes = page.rows > 0, self._draws_left.shape[1]
        strata, rows = page.strata[is_real], page.rows[is_real]
        self._rows_left[strata] -= rows
        is_pair = np.stack([rows, self._rows_left[strata]], axis=1) > 0  # the last page takes all
        sizes = np.stack([rows, self._rows_left[strata]], axis=1)[is_pair]
        bounds = np.append(0, np.cumsum(is_pair.sum(axis=1)))
        keys, drawn = page.keys[is_real] ^ np.uint64(_SHARE_SALT), np.empty((len(sizes), lanes))
        kernels.draw_binomials(sizes, bounds, keys, self._first, self._draws_left[strata], drawn)
        totals = np.zeros((len(page.rows), lanes))
        totals[is_real] = drawn[bounds[:-1]]
        self._draws_left[strata] -= totals[is_real]
        return totals
