"""The scores that cut each slice's ranking into steps, and a row's place among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals import kernels
from fastevals.counting.grouping import as_plain
from fastevals.counting.ledger import Ledger
from fastevals.counting.models import Model
from fastevals.counting.plan import Plan
from fastevals.counting.rows import Rows
from fastevals.counting.slices import Slices
from fastevals.tallies import Array, Bools, Floats, Ints, bounds_of, run_starts


@dataclass(frozen=True)
class Cuts:
    """Run `slice * rankings + ranking` holds that ranking's distinct scores, ascending."""

    rankings: int
    scores: Floats
    bounds: Ints
    index: tuple[Array, Array, Array]  # see kernels/search.py

    def places(self, slices: Array, ranking: int, scores: Floats, is_positive: Bools) -> Array:
        runs = (
            slices * np.uint32(self.rankings) + np.uint32(ranking) if self.rankings > 1 else slices
        )
        places = np.empty(len(scores), np.uint32)
        kernels.find_places(
            self.scores, self.bounds, *self.index, runs, scores, is_positive, places
        )
        return places

    def score_at(self, slices: Array, steps: Array) -> Floats:
        """The score of a step in a single ranking. Step 0 lies above every score."""
        scores = np.append(self.scores, np.inf)
        return scores[np.where(steps > 0, self.bounds[slices + 1] - steps, -1)]


def cutting_rows(used: pl.DataFrame, plan: Plan) -> dict[str, list[pl.DataFrame]]:
    """For each model that ranks, the keys and the score of the rows that make its cuts."""
    rows = Rows(used, plan, plan.presumed, Ledger())
    models = [model for model in plan.models if plan.cuts and model.kind != "prediction"]
    return {model.name: [*map(as_plain, _cutting_rows(rows, model, plan))] for model in models}


def _cutting_rows(rows: Rows, model: Model, plan: Plan) -> list[pl.DataFrame]:
    keys, scores = [rows.batch[key] for key in plan.keys], rows.scores(model)
    if len(scores) > 1:  # each row is a positive of its own class's ranking
        own = np.stack(scores)[rows.actual, np.arange(len(rows.actual))]
        return [
            pl.DataFrame(
                [*keys, pl.Series("ranking", rows.actual, pl.UInt16), pl.Series("score", own)]
            )
        ]

    table, is_cut, tops = pl.DataFrame([*keys, pl.Series("score", scores[0])]), rows.actual == 1, []
    if plan.cuts == "promising":  # wherever a best threshold could lie
        is_cut |= rows.profit(1) > rows.profit(0)
        weighed = [table.filter(rows.batch[name] > 0) for name in plan.present(["weight"])]
        tops = [
            t.group_by(plan.keys).max() if keys else t.max().drop_nulls() for t in (table, *weighed)
        ]
    return [_fewer(table if plan.cuts == "all" else table.filter(is_cut)), *tops]


def _fewer(table: pl.DataFrame, sample: int = 4096) -> pl.DataFrame:
    """Without its repeated rows, if they are many enough to repay the search."""
    repeats_often = table.height > sample and table.head(sample).n_unique() < 0.9 * sample
    return table.unique() if repeats_often else table


def cuts_of(tables: Sequence[pl.DataFrame], slices: Slices, rankings: int) -> Cuts:
    found = pl.concat(tables).sort("score")
    lengths, pieces = [], []
    for index in slices.indexes:
        runs, scores = index.find(found), found["score"].to_numpy()
        if rankings > 1:
            runs = runs * np.uint32(rankings) + found["ranking"].to_numpy()
        if len(index) * rankings > 1:
            order = np.argsort(
                runs.astype(np.min_scalar_type(len(index) * rankings)), kind="stable"
            )
            runs, scores = runs[order], scores[order]
        distinct = run_starts(runs, scores)
        lengths.append(np.bincount(runs[distinct], minlength=len(index) * rankings))
        pieces.append(scores[distinct])
    scores, bounds = np.concatenate(pieces), bounds_of(np.concatenate(lengths))

    bucket_bounds = bounds_of(np.minimum(8 * np.diff(bounds), np.diff(bounds) // 4 + (1 << 18)) + 4)
    shifts, below = np.zeros(len(bounds) - 1, np.uint64), np.zeros(bucket_bounds[-1], np.uint32)
    kernels.index_cuts(scores, bounds, bucket_bounds, shifts, below)
    return Cuts(rankings, scores, bounds, (bucket_bounds, shifts, below))
