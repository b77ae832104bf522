"""How many rows two slices share, which tells an incident's echo from a second incident."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fastevals.count.audit import Audit
from fastevals.count.groups import count_groups
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan, run_scan
from fastevals.read import Log
from fastevals.runtime.runner import Runner


@dataclass(frozen=True)
class _CrossScan(Scan[pl.DataFrame]):
    """A scan that counts the rows of every combination of the keys of --by."""

    plan: Plan
    stage = "Comparing slices"

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        return count_groups(rows, list(self.plan.titles))

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return count_groups(pl.concat(states), list(self.plan.titles))

    def size(self, state: pl.DataFrame) -> int:
        return state.height


@dataclass(frozen=True)
class Overlaps:
    """How many rows two slices share. The log is read again only if they may overlap in part."""

    slices: pl.DataFrame
    log: Log
    plan: Plan
    runner: Runner

    def share(self, first: int, second: int) -> float:
        """Return the share of the first slice's rows that lie in the second."""
        own, other = self._keys(first), self._keys(second)
        if any(own[key] != other[key] for key in own.keys() & other.keys()):
            return 0
        if other.keys() <= own.keys():
            return 1
        return self._rows(own | other) / max(self._rows(own), 1)

    def _keys(self, number: int) -> dict[str, object]:
        row = self.slices.row(number, named=True)
        (slicing,) = (each for each in self.plan.slicings if each.title == row["slicing"])
        return {key: row[self.plan.titles[key]] for key in slicing.by}

    def _rows(self, keys: dict[str, object]) -> int:
        holds = (pl.col(name).eq_missing(pl.lit(key)) for name, key in keys.items())
        return int(self._crossed.filter(True, *holds)["count"].sum())

    @cached_property
    def _crossed(self) -> pl.DataFrame:
        crossed = run_scan(_CrossScan(self.plan), self.log, self.runner).state
        assert crossed is not None
        return crossed
