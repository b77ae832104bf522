"""Ranges of a regression's predictions that hold about equally many rows, in bounded memory.

A float's bits can be made to sort as it does. Rows are counted by as many leading bits as give
few enough buckets. More rows can only drop more bits, so any order of batches ends the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, Ints, run_starts
from fastevals.counting.audit import Audit
from fastevals.counting.plan import Plan
from fastevals.counting.scan import Scan

_BUCKETS = 4096  # so many that a sign and an exponent always fit
_RANGES = 20


class Buckets(NamedTuple):
    dropped: int  # bits
    keys: Ints  # ascending
    rows: Ints

    def starts(self) -> Floats:
        """Where each range begins. Equal predictions stay together, and a small log has fewer."""
        total = int(self.rows.sum())
        ranges = min(_RANGES, math.ceil(math.sqrt(total)))
        middles = np.cumsum(self.rows) - self.rows / 2
        first = run_starts(np.floor(middles / total * ranges))
        return _sortable(self.keys[first] << self.dropped).view(np.float64)


@dataclass(frozen=True)
class BucketScan(Scan[list[Buckets]]):
    """Those of each model."""

    plan: Plan
    stage = "Binning predictions"

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Buckets]:
        count = rows["count"].to_numpy() if "count" in rows.columns else None
        said = (rows[model.columns[0]].to_numpy() for model in self.plan.models)
        # Adding 0 turns -0 into 0.
        keys = (_sortable(np.add(each, 0.0, dtype=np.float64).view(np.int64)) for each in said)
        return [_buckets(0, each, count) for each in keys]

    def merge(self, states: Sequence[list[Buckets]]) -> list[Buckets]:
        merged = []
        for pieces in zip(*states, strict=True):
            dropped = max(piece.dropped for piece in pieces)
            keys = np.concatenate([piece.keys >> (dropped - piece.dropped) for piece in pieces])
            merged.append(_buckets(dropped, keys, np.concatenate([p.rows for p in pieces])))
        return merged

    def size(self, state: list[Buckets]) -> int:
        return sum(len(each.keys) for each in state)


def _sortable(bits: Ints) -> Array:
    """It is its own inverse."""
    return np.asarray(bits ^ ((bits >> 63) & (2**63 - 1)))


def _buckets(dropped: int, keys: Ints, rows: Ints | None) -> Buckets:
    if rows is None:
        keys, rows = np.sort(keys), np.ones(len(keys), np.int64)
    else:
        order = np.argsort(keys)
        keys, rows = keys[order], rows[order]
    more = 0
    if len(keys) > _BUCKETS:  # neighbours stay apart only if they differ in a bit that is kept
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        more = int(np.sort(differences)[-_BUCKETS]).bit_length()
    starts = run_starts(keys >> more)
    return Buckets(dropped + more, keys[starts] >> more, np.add.reduceat(rows, starts))
