"""The layouts of ranked scores: areas under curves, and the curves themselves."""

from functools import cached_property

import numpy as np

from fastevals import kernels, memory
from fastevals.inference.layouts import Absorber, Entries, FewSums, Layout, Tallies, scatterer
from fastevals.tallies import (
    ABOVE,
    PLACES,
    POSITIVE,
    TIED,
    Bools,
    Cells,
    Curve,
    Floats,
    Ints,
    Ranking,
    bounds_of,
    columns_named,
    summed,
)

PSEUDO_STEPS = 2  # room below the last step, for the pseudo-rows of a prior


def running_sums(values: Floats, bounds: Ints) -> Floats:
    """Cumulative sums down the first axis, begun anew at each bound."""
    sums = values.reshape(len(values), -1).copy()
    kernels.running_sums(sums, bounds)
    return sums.reshape(values.shape)


class Areas(FewSums):
    """A run is one ranking in one slice. A long run is walked page by page, in order of score."""

    def __init__(self, cells: Cells, side: int, *, pairwise: bool) -> None:
        super().__init__(cells, side)
        self._cells, self._is_pairwise = cells, pairwise
        self._classes = classes = len(columns_named("place", cells.sides[side]))
        self._rankings = classes * (classes - 1) if pairwise else classes
        self.sums = len(Ranking._fields) * self._rankings
        self.rows = self.sums * self.slices
        if classes > 1:
            way_out = "Leave out the ranking metrics, or keep a sample with --where."
            memory.require(400 * classes * len(cells), f"Ranking {classes} classes", way_out)

    @property
    def is_paged(self) -> bool:
        """Only one ranking of one model can lie in order of score."""
        return self._rankings == 1 and len(self._cells.sides) == 1 and self._cells.cluster is None

    def may_begin_page(self, cells: Cells) -> Bools:
        steps, kinds = np.divmod(cells.sides[self._side]["place"], PLACES)
        return np.asarray((steps[1:] != steps[:-1]) | (kinds[:-1] == ABOVE))

    def _places(self, cells: Cells) -> tuple[Ints, Ints]:
        """For each cell, the rankings that it is in and its places there."""
        places = np.stack(columns_named("place", cells.sides[self._side])).astype(np.int64)
        if not self._is_pairwise:
            return np.broadcast_to(np.arange(self._classes)[:, None], places.shape), places
        # Ranking (a, b) has class a's score, and only the rows of a and b.
        own, width = cells.actual.astype(np.int64), self._classes - 1
        nth = np.arange(width)[:, None]
        other = nth + (nth >= own)
        rankings = np.concatenate([own * width + nth, other * width + own - (own > other)])
        scorers = np.concatenate([np.broadcast_to(own, other.shape), other])
        return rankings, np.take_along_axis(places, scorers, axis=0)

    def absorber(self, page: Cells, unit_of_cell: Ints, mass: Floats) -> Absorber:
        rankings, places = self._places(page)
        runs, places = (rankings * self.slices + page.slice).ravel(), places.ravel()
        order = np.argsort(runs * (places.max() + 1) + places, kind="stable")
        cell = order % len(page) if len(rankings) > 1 else order
        bounds = bounds_of(np.bincount(runs, minlength=self._rankings * self.slices))
        walk = unit_of_cell[cell], mass[cell], places[order], bounds

        def sweep(counts: Floats, state: Floats) -> None:
            lanes = counts.shape[1]
            sums = state.reshape(len(Ranking._fields), -1, lanes)
            kernels.sweep_areas(counts, *walk, np.zeros((2, lanes)), sums)

        return sweep

    def tallies(self, sums: Floats) -> Tallies:
        ranking = Ranking(*sums.reshape(-1, self._rankings, *sums.shape[1:]))
        return lambda metric: (ranking,)

    def gradient(self, cells: Cells) -> Entries:
        by_bin, bounds = self._gradient_by_bin
        rankings, places = self._places(cells)
        bins = bounds[rankings * self.slices + cells.slice] + places
        slots = np.arange(len(by_bin))[:, None, None] * self._rankings + rankings
        return slots.reshape(-1, len(cells)), by_bin[:, bins].reshape(-1, len(cells))

    @cached_property
    def _gradient_by_bin(self) -> tuple[Floats, Ints]:
        """From prefix sums, so that the jackknife takes one pass."""
        rankings, places = self._places(self._cells)
        run_of = rankings * self.slices + self._cells.slice
        last = np.full(self._rankings * self.slices, -1)
        np.maximum.at(last, run_of.ravel(), places.ravel())
        bounds = bounds_of((last // PLACES + 1) * PLACES)
        targets = bounds[run_of] + places
        mass = np.tile(self._cells.mass, len(targets))
        steps = summed(targets.ravel(), mass, bounds[-1]).reshape(-1, PLACES)
        runs, found, tied = bounds // PLACES, steps[:, POSITIVE], steps[:, TIED]

        def after(sums: Floats) -> Floats:
            return np.repeat(sums[runs[1:] - 1], np.diff(runs)) - sums

        tp, fp = running_sums(found, runs), running_sums(steps[:, ABOVE] + tied, runs)
        alerts = np.maximum(tp + fp, 1e-150)
        gain, loss = found * fp / alerts**2, found * tp / alerts**2
        gains, losses = (each + after(running_sums(each, runs)) for each in (gain, loss))
        gradient = np.zeros((len(Ranking._fields), *steps.shape))
        gradient[0, :, POSITIVE] = 1
        gradient[1, :, ABOVE] = gradient[1, :, TIED] = 1
        gradient[2, :, ABOVE], gradient[2, :, TIED] = tp - found, tp - found / 2
        gradient[2, :, POSITIVE] = after(fp) + tied / 2
        gradient[3, :, ABOVE] = gradient[3, :, TIED] = -losses
        gradient[3, :, POSITIVE] = tp / alerts + gains
        return gradient.reshape(len(gradient), -1), bounds


class Corners(Layout):
    """The origin and then two corners a step: below its gap, and below its own score."""

    def __init__(self, cells: Cells, side: int) -> None:
        super().__init__(cells, side)
        steps = cells.highest(cells.sides[side]["place"]) // PLACES + 1 + PSEUDO_STEPS
        self._bounds = bounds_of(1 + 2 * steps)
        self.rows = 2 * int(self._bounds[-1])

    @property
    def is_paged(self) -> bool:
        return False  # the state is as large as the cells

    def absorber(self, page: Cells, unit_of_cell: Ints, mass: Floats) -> Absorber:
        steps, kinds = np.divmod(page.sides[self._side]["place"].astype(np.int64), PLACES)
        corners = self._bounds[page.slice] + 1 + 2 * steps + (kinds != ABOVE)
        return scatterer(
            unit_of_cell, (corners + self.rows // 2 * (kinds != POSITIVE))[None], mass[None]
        )

    def read(self, state: Floats) -> Tallies:
        tp, fp = (running_sums(half, self._bounds) for half in np.split(state, 2))
        curve = Curve(tp, fp, self._bounds)
        return lambda metric: (curve,)
