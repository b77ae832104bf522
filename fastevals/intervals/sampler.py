"""Drawing a block's units. A segment gets the cheapest exact method, judged by its cells alone.

Few heavy cells take a chain of binomials. Many light ones take Poisson counts from tables, aimed
just short of the total and topped up row by row: given their sum, such counts are multinomial. A
cell of a few rows takes most of its counts from 16 random bits, by comparisons that vectorise. What
16 bits cannot resolve comes from a table of the remainder, so every chance is right to 2^-32.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastevals import kernels
from fastevals.arrays import Array, Bools, Floats, Ints, aligned, bounds_of, run_starts

# Nanoseconds, roughly, for one unit in one resample.
_BINOMIAL_COST, _POISSON_COST, _TOP_UP_COST = 60, 3, 5
_SHORTFALL = 3.5  # standard deviations, at most, by which Poisson counts aim below their total
_REACH = 6.5  # standard deviations that a table spans; no 32-bit uniform reaches further
# A table's length follows the root of its unit's size. Above this mean root, a block's tables would
# pass 40 MB and gain little.
_TABLE_ROOM = 32
# A block of narrow counts stays in the second-level cache, as a small one does anyway.
_NARROW_FROM = 2048  # units
_NARROW_UP_TO = 30_000  # rows of a segment, whose Poisson sum then has 16 deviations of room

Tables = tuple[Floats, Array, Ints, Array, Array]
Kernel = Callable[[int, Floats, Array], None]  # the first resample, the totals, and the counts


class Sampler:
    """The draws of units within segments.

    Units `bounds[s]` to `bounds[s + 1]` are segment s, with the random key `keys[s]`.

    A smooth segment gets a Dirichlet draw, and any other a multinomial one.
    """

    def __init__(
        self, sizes: Floats, bounds: Ints, keys: Array, is_smooth: Bools, *, totals_vary: bool
    ) -> None:
        self.units = len(sizes)
        rows, units = np.add.reduceat(sizes, bounds[:-1]), np.diff(bounds)
        short, is_cheaper = _shortfall(rows, units, totals_vary)
        has_room = np.add.reduceat(np.sqrt(sizes), bounds[:-1]) <= _TABLE_ROOM * units
        is_poisson = is_cheaper & has_room & ~is_smooth
        self._may_be_narrow = (
            self.units >= _NARROW_FROM and rows.max() <= _NARROW_UP_TO and not is_smooth.any()
        )

        self._draws: list[Kernel] = []
        if is_smooth.any():
            smooth = np.flatnonzero(is_smooth)
            self._draws.append(_gamma_draw(smooth, sizes, bounds, keys))
        if is_poisson.any():
            rates = sizes * np.repeat(1 - short / rows, units)
            self._draws.append(_poisson_draw(is_poisson, sizes, rates, bounds, keys))
        if not is_smooth.all():
            self._draws.append(partial(kernels.draw_binomials, sizes, bounds, keys))

    def draw(self, first: int, totals: Floats) -> Array:
        """Count each unit's draws in each replicate from `first` on. 4 must divide `first`."""
        left = totals.copy()
        is_narrow = self._may_be_narrow and left.max() < 2**15
        counts = aligned(self.units, left.shape[1], np.int16 if is_narrow else np.float64)
        for draw in self._draws:
            draw(first, left, counts)
        return counts


def _gamma_draw(segments: Ints, sizes: Floats, bounds: Ints, keys: Array) -> Kernel:
    def draw(first: int, totals: Floats, counts: Array) -> None:
        scratch = np.empty(counts.shape[1])
        kernels.draw_gammas(segments, sizes, bounds, keys, first, totals, counts, scratch)

    return draw


def _shortfall(rows: Floats, units: Ints, totals_vary: bool) -> tuple[Floats, Bools]:
    """Return how far below its rows a segment's Poisson counts aim, and whether they pay.

    Aiming lower leaves more rows to top up, and fewer replicates that overshoot and need the chain.
    """
    spread, chain = np.sqrt(rows * (2 if totals_vary else 1)), _BINOMIAL_COST * units
    balance = np.maximum(chain / (_TOP_UP_COST * spread * np.sqrt(2 * np.pi)), 1.5)
    short = np.minimum(rows, spread * np.minimum(np.sqrt(2 * np.log(balance)), _SHORTFALL))
    return short, _POISSON_COST * units + _TOP_UP_COST * (short + spread / 2) < chain


def _poisson_draw(chosen: Bools, sizes: Floats, rates: Floats, bounds: Ints, keys: Array) -> Kernel:
    segments, is_drawn = np.flatnonzero(chosen), np.repeat(chosen, np.diff(bounds))
    ordered = np.sort(rates[is_drawn])
    distinct = ordered[run_starts(ordered)]
    table_of_unit = np.searchsorted(distinct, rates)
    tables = _tables(distinct, np.diff(bounds)[segments], sizes[is_drawn])

    def draw(first: int, totals: Floats, counts: Array) -> None:
        replicates = counts.shape[1]
        words = np.empty((3, replicates), np.uint64)
        scratch = words, words[0].view(np.int16), np.empty((1, replicates), counts.dtype)
        kernels.draw_poissons(
            segments, bounds, keys, first, table_of_unit, *tables, *scratch, totals, counts
        )

    return draw


def _tables(rates: Floats, units: Ints, sizes: Floats) -> Tables:
    """Return a table for each Poisson rate, and then one to pick among each segment's `units`."""
    reach = _REACH * np.sqrt(rates)
    lowest = np.floor(np.maximum(rates - reach, 0))
    bounds = bounds_of(np.concatenate([(rates + reach + 9 - lowest).astype(np.int64), units]))
    coarse, weights = np.empty((len(rates), kernels.COARSE), np.int16), np.empty(bounds[-1])
    kernels.poisson_tables(rates, lowest, bounds, coarse, weights)
    weights[bounds[len(rates)] :] = sizes
    limits, guides = (np.empty(n * len(weights), np.uint32) for n in (1, kernels.GUIDES))
    kernels.guide_tables(bounds, weights, limits, guides)
    return lowest, coarse, bounds, limits, guides
