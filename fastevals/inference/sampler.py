"""Drawing a page's units. A segment gets the cheapest exact method, judged by its cells alone."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastevals import kernels
from fastevals.tallies import Array, Bools, Floats, Ints, aligned, bounds_of, run_starts

# Nanoseconds, roughly, for one unit in one resample.
_BINOMIAL_COST, _POISSON_COST, _TOP_UP_COST = 60, 3, 5
# Poisson counts aim this many standard deviations short of their total, so that few overshoot.
_SHORTFALL = 3
_REACH = 6.5  # standard deviations that a table spans; no 32-bit uniform reaches further

Draw = Callable[[int, Floats, Floats], None]  # the first resample, the totals, and the counts


class Sampler:
    """Units `bounds[s]` to `bounds[s + 1]` are segment s, with the random key `keys[s]`.

    A smooth segment gets a Dirichlet draw, and any other a multinomial one.
    """

    def __init__(
        self, sizes: Floats, bounds: Ints, keys: Array, is_smooth: Bools, *, totals_vary: bool
    ) -> None:
        self._units = len(sizes)
        rows, units = np.add.reduceat(sizes, bounds[:-1]), np.diff(bounds)
        short = np.minimum(rows, _SHORTFALL * np.sqrt(rows * (2 if totals_vary else 1)))
        poisson_is_cheaper = _POISSON_COST * units + _TOP_UP_COST * short < _BINOMIAL_COST * units
        is_poisson = poisson_is_cheaper & ~is_smooth

        self._draws: list[Draw] = []
        if is_smooth.any():
            smooth = np.flatnonzero(is_smooth)
            self._draws.append(partial(kernels.draw_gammas, smooth, sizes, bounds, keys))
        if is_poisson.any():
            rates = sizes * np.repeat(1 - short / rows, units)
            self._draws.append(_poisson_draw(is_poisson, sizes, rates, bounds, keys))
        if not is_smooth.all():
            self._draws.append(partial(kernels.draw_binomials, sizes, bounds, keys))

    def draw(self, first: int, totals: Floats) -> Floats:
        """How often each unit is drawn in each lane, from the even resample `first` on."""
        counts, left = aligned(self._units, totals.shape[1]), totals.copy()
        for draw in self._draws:
            draw(first, left, counts)
        return counts


def _poisson_draw(chosen: Bools, sizes: Floats, rates: Floats, bounds: Ints, keys: Array) -> Draw:
    segments, is_drawn = np.flatnonzero(chosen), np.repeat(chosen, np.diff(bounds))
    ordered = np.sort(rates := rates[is_drawn])
    distinct = ordered[run_starts(ordered)]
    rate_of_unit = np.searchsorted(distinct, rates)
    table_of_unit = np.zeros(len(sizes), np.int64)
    table_of_unit[is_drawn] = len(segments) + rate_of_unit

    # First a table for each segment, to pick a row's unit; then one for each Poisson rate.
    reach = _REACH * np.sqrt(distinct)
    lowest = np.floor(np.maximum(distinct - reach, 0))
    lengths = (distinct + reach + 9 - lowest).astype(np.int64)
    table_bounds = bounds_of(np.concatenate([np.diff(bounds)[segments], lengths]))
    weights = np.empty(table_bounds[-1])
    weights[: len(rate_of_unit)] = sizes[is_drawn]
    kernels.poisson_weights(distinct, lowest, table_bounds[len(segments) :], weights)
    limits, guides = (np.empty(n * len(weights), np.uint32) for n in (1, kernels.GUIDES))
    kernels.guide_tables(table_bounds, weights, limits, guides)
    lowest = np.append(np.zeros(len(segments)), lowest)
    tables = table_of_unit, lowest, table_bounds, limits, guides

    def draw(first: int, totals: Floats, counts: Floats) -> None:
        width = max(counts.shape[1] + 1, 256) // 2
        words = np.empty((2, width), np.uint64)
        scratch = words, words[0].view(np.uint32), aligned(2, 2 * width)
        kernels.draw_poissons(segments, bounds, keys, first, *tables, *scratch, totals, counts)

    return draw
