"""The bootstrap on cells. A multinomial draw over cells has the row bootstrap's distribution."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from fastevals import memory
from fastevals.inference.layouts import Layout
from fastevals.inference.pages import cut_pages, units_of
from fastevals.inference.preparing import Page, Preparer, Prior, Shares
from fastevals.inference.stretches import JOBS_A_THREAD, Stretch, stretches_of
from fastevals.runner import relay
from fastevals.tallies import Array, Cells, Floats

Reading = TypeVar("Reading")
Chapter = list[tuple[Page, Floats]]  # some pages, each with its segments' draws in each lane

_CHAPTER = 4  # pages: enough to outweigh the handing of a job to a thread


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

    def resampled(
        self,
        resamples: range,
        read: Callable[[list[Floats]], Reading],
        prior: Prior | None = None,
        threads: int = 1,
    ) -> list[Reading]:
        """What `read` makes of the sides' states, for one stretch of resamples after another.

        Each page is prepared once for all the threads, while they draw the pages before it.
        """
        preparer = Preparer(self._pages, self._layouts, self._keys, self._stratify, prior)
        first_page = preparer.page(0)
        stretches = stretches_of(resamples, first_page.sampler.units, self._layouts, threads)
        readings: dict[Stretch, Reading] = {}

        def draw(stretch: Stretch, chapter: Chapter, offset: int, is_last: bool) -> None:
            for page, totals in chapter:
                stretch.absorb(page, totals[:, stretch.start - offset : stretch.stop - offset])
            if is_last:
                readings[stretch] = read(stretch.pop_states())

        def legs() -> Iterator[list[Callable[[], None]]]:
            at_once = JOBS_A_THREAD * threads  # only so many states are held
            for first in range(0, len(stretches), at_once):
                team = stretches[first : first + at_once]
                lanes = range(team[0].start, team[-1].stop)
                for chapter, is_last in _chapters(preparer, first_page, lanes):
                    yield [partial(draw, each, chapter, lanes.start, is_last) for each in team]

        relay(legs(), threads)
        return [readings[stretch] for stretch in stretches]


def _chapters(preparer: Preparer, first: Page, lanes: range) -> Iterator[tuple[Chapter, bool]]:
    """Each with whether it is the last."""
    numbers = range(len(preparer.pages))
    if len(numbers) == 1:
        yield [(first, np.broadcast_to(first.rows[:, None], (len(first.rows), len(lanes))))], True
        return
    shares = Shares(preparer.strata_sizes(), lanes)
    for start in numbers[::_CHAPTER]:
        pages = [preparer.page(n) if n else first for n in numbers[start : start + _CHAPTER]]
        yield [(page, shares.of(page)) for page in pages], start + _CHAPTER >= len(numbers)
