"""A further pass over the log, which totals some sums for each slice and day."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, Ints, summed, tally
from fastevals.cells.accumulators import RowSums
from fastevals.cells.cells import Cells, cells_of, columns_of
from fastevals.cells.pooling import condense, numbered
from fastevals.count.audit import Audit
from fastevals.count.cells import Aggregation, InSlices
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan
from fastevals.read import Column, Source
from fastevals.runtime import memory
from fastevals.runtime.caching import cached_property
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner

UNDATED = -(10**6)  # the day of the rows that have no time, long before the year 1
_AT_ONCE = 1 << 20  # floats


class Grouped(NamedTuple):
    """Sums for each distinct row of the keys, which are sorted. The first sum counts the rows."""

    keys: pl.DataFrame
    sums: Floats

    def by(self, *names: str) -> "Grouped":
        """Return the sums over all groups that share these keys."""
        keys, groups = _groups(self.keys.select(names))
        return Grouped(keys, np.array([summed(groups, each, keys.height) for each in self.sums]))


@dataclass(frozen=True)
class DayTotals:
    """One aggregation's sums by slice and day, and under --cluster by cluster too."""

    groups: Grouped

    @cached_property
    def _by_day(self) -> Grouped:
        return self.groups.by("slice", "day")

    @cached_property
    def days(self) -> Array:
        """The days that have rows, counted from 1970."""
        return self.groups.keys["day"].unique().sort().to_numpy()

    @property
    def span(self) -> int | None:
        """The number of days from the first to the last, with both."""
        dated = self.days[self.days != UNDATED]
        return int(dated[-1] - dated[0]) + 1 if len(dated) else None

    @cached_property
    def of_slices(self) -> Floats:
        """Each slice's sums over all days."""
        return self.groups.by("slice").sums

    def batches(self) -> list[Ints]:
        """Return the slices' numbers, in batches whose tables by day take little memory."""
        sums, slices = self.of_slices.shape
        size = max(1, _AT_ONCE // (sums * len(self.days)))
        return np.split(np.arange(slices), np.arange(size, slices, size))

    def by_day(self, slices: Ints) -> Floats:
        """Return a table by sum, slice and day. The slices may repeat."""
        keys, sums = self._by_day
        starts, stops = (keys["slice"].to_numpy().searchsorted(slices + n) for n in (0, 1))
        owner = np.repeat(np.arange(len(slices)), stops - starts)
        groups = np.arange(len(owner)) + (stops - np.cumsum(stops - starts))[owner]
        table = np.zeros((len(sums), len(slices), len(self.days)))
        table[:, owner, self.days.searchsorted(keys["day"].to_numpy()[groups])] = sums[:, groups]
        return table


def day_totals(
    source: Source,
    day: Column,
    encoding: Encoding,
    runner: Runner,
    wanted: Sequence[tuple[Aggregation, Held[RowSums]]],
    skipped: Collection[int] = (),
) -> list[DayTotals]:
    """Read the log again, and total each of the wanted sums by slice and day.

    The `skipped` slicings have only their rows counted.
    """
    plan = replace(encoding.plan, columns={**encoding.plan.columns, "day": day})
    scan = _DayScan(plan, encoding, wanted, skipped)
    keys, sums = encoding.rescan(scan, plan.log(source, runner), runner)
    sizes = [own.then(attrgetter("sums")).get() for _, own in wanted]
    each = np.split(sums[1:], np.cumsum(sizes)[:-1])
    return [DayTotals(Grouped(keys, np.vstack([sums[:1], own]))) for own in each]


def single_day_slicings(day: Column, plan: Plan) -> set[int]:
    """Return the numbers of the slicings whose every slice lies within one day."""
    columns = ((name, plan.columns[name]) for name in plan.keys)
    keys = {n for n, c in columns if c.name == day.name and c.cut in (None, "hour", "day")}
    return {number for number, each in enumerate(plan.slicings) if keys.intersection(each.keys)}


def day_column(time: str | None, encoding: Encoding) -> Column | None:
    """Return the column that dates the rows: --time, or else the first date or period of --by."""
    if time:
        return Column(time, "key", "time", "day")
    plan, slices = encoding.plan, encoding.slices
    for key, title in plan.titles.items():
        if plan.columns[key].bucket or slices.table[title].dtype in (pl.Date, pl.Datetime):
            return replace(plan.columns[key], cut="day")
    return None


@dataclass(frozen=True)
class _DayScan(Scan[Grouped]):
    plan: Plan
    encoding: Encoding
    wanted: Sequence[tuple[Aggregation, Held[RowSums]]]
    skipped: Collection[int]
    stage = "Comparing days"

    def update(self, rows: pl.DataFrame, audit: Audit) -> Grouped:
        encoding, arrays = self.encoding, Rows(rows, self.plan, self.encoding.task, audit)
        said = [Predictions(arrays, model) for model in self.plan.models]
        keys = {"day": rows["day"].cast(pl.Int32).fill_null(UNDATED).to_numpy()}
        if encoding.clusters is not None:
            keys["cluster"] = encoding.clusters.find(rows)
        rest = {"actual": arrays.actual}
        rest |= {"weight": arrays.numbers("weight")} if "weight" in rows else {}
        rest |= {"count": rows["count"].to_numpy()} if "count" in rows else {}
        pieces = []
        for slicing in self.plan.slicings_of(rows):
            slices = encoding.slices.find(slicing, rows)
            distinct, groups = _groups(pl.DataFrame({"slice": slices, **keys}))
            self._check_memory(distinct.height)
            views = {each.model: InSlices(each, slices, encoding) for each in said}
            sums: list[Array] = [tally(groups, distinct.height, rest.get("count"))[None]]
            for (key, (model,)), held in self.wanted:
                own = held.get()
                if slicing in self.skipped:
                    sums.append(np.zeros((own.sums, distinct.height)))
                    continue
                columns = columns_of({"group": groups}, [key(views[model])], rest)
                if not any(each.dtype.kind == "f" for each in columns.values()):
                    columns = condense(columns)  # floats would hardly pool
                of_cell = columns.pop("group").astype(np.int64)
                cells = cells_of(columns | {"slice": distinct["slice"].to_numpy()[of_cell]}, 1)
                sums.append(_totals(own, cells, of_cell, distinct.height))
            pieces.append(Grouped(distinct, np.vstack(sums, dtype=np.float64)))
        return _stacked(pieces)

    def merge(self, states: Sequence[Grouped]) -> Grouped:
        self._check_memory(sum(map(self.size, states)))
        return _stacked(states).by(*states[0].keys.columns)

    def size(self, state: Grouped) -> int:
        return state.keys.height

    def _check_memory(self, groups: int) -> None:
        size = 24 * groups * sum(own.get().sums for _, own in self.wanted)
        memory.require(size, "Comparing each slice's days", "Use fewer slices or fewer metrics.")


def _groups(keys: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """Return the distinct rows in order, and each row's number among them."""
    distinct, numbers = numbered([key.to_numpy() for key in keys])
    return pl.DataFrame(dict(zip(keys.columns, distinct, strict=True))), numbers


def _stacked(pieces: Sequence[Grouped]) -> Grouped:
    return Grouped(pl.concat(p.keys for p in pieces), np.hstack([p.sums for p in pieces]))


def _totals(own: RowSums, cells: Cells, groups: Array, size: int) -> Floats:
    """Return the sums of each group of cells."""
    totals, step = np.zeros(own.sums * size), max(1024, _AT_ONCE // max(own.sums, 32))
    for start in range(0, len(cells), step):
        block = cells[start : start + step]
        slots, values = own.gradient(block)
        targets = slots * size + groups[start : start + step]
        np.add.at(totals, targets.ravel(), (values * block.mass).ravel())
    return totals.reshape(own.sums, size)
