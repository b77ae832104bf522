"""The scores that part each slice's ranking into steps, and a row's rank bin among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals import kernels
from fastevals.arrays import Array, Bools, Floats, Ints, bounds_of, run_starts, tally
from fastevals.cells.sorting import sorted_rows
from fastevals.count.audit import Audit
from fastevals.count.groups import as_plain
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.slices import Slices

_IN_STEP = 512  # rows that are searched together


@dataclass(frozen=True)
class Thresholds:
    """The distinct scores of every ranking, ascending.

    Run `slice * rankings + ranking` is one's.
    """

    rankings: int
    scores: Floats
    bounds: Ints
    index: tuple[Array, Array, Array]  # see kernels/search.py

    def rank_bins(self, slices: Array, scores: Floats, actual: Array) -> Array:
        """Return the rank bins of the positive class's scores, or each class's on a second axis."""
        columns = np.atleast_2d(scores.T)
        bins = np.empty(columns.shape, np.uint32)
        for ranking, own in enumerate(columns):
            runs = slices * np.uint32(self.rankings) + ranking if self.rankings > 1 else slices
            positive = ranking + (self.rankings == 1)
            rows = runs, np.ascontiguousarray(own), np.equal(actual, positive)
            found = bins[ranking], np.empty((3, _IN_STEP), np.uint64)
            kernels.find_rank_bins(self.scores, self.bounds, *self.index, *rows, *found)
        return bins.T.reshape(scores.shape)

    def score_at(self, slices: Array, steps: Array) -> Floats:
        """Return the score of a step in a single ranking. Step 0 lies above every score."""
        scores = np.append(self.scores, np.inf)
        return scores[np.where(steps > 0, self.bounds[slices + 1] - steps, -1)]


def threshold_rows(used: pl.DataFrame, plan: Plan) -> dict[str, list[pl.DataFrame]]:
    """Return, for each model that ranks, the keys and scores that make its thresholds."""
    rows = Rows(used, plan, plan.presumed, Audit())
    models = [model for model in plan.models if plan.ranked_at and model.has_scores]
    return {model.name: [*map(as_plain, _threshold_rows(rows, model, plan))] for model in models}


def _threshold_rows(rows: Rows, model: Model, plan: Plan) -> list[pl.DataFrame]:
    keys, scores = [rows.batch[key] for key in plan.keys], Predictions(rows, model).scores
    if scores.ndim > 1:  # each row is a positive of its own class's ranking
        own = pl.Series("score", scores[np.arange(len(scores)), rows.actual])
        return [pl.DataFrame([*keys, pl.Series("ranking", rows.actual, pl.UInt16), own])]

    def table_of(where: Bools) -> pl.DataFrame:
        at = np.flatnonzero(where)
        return pl.DataFrame(
            [*(key.gather(at) for key in keys), pl.Series("score", scores.take(at))]
        )

    if plan.ranked_at == "positives":
        return [_fewer(table_of(rows.actual == 1))]
    table = pl.DataFrame([*keys, pl.Series("score", scores)])
    if plan.ranked_at == "all":
        return [_fewer(table)]
    # Wherever a best threshold could lie.
    weighed = [table.filter(rows.batch[name] > 0) for name in plan.present(["weight"])]
    tops = (
        t.group_by(plan.keys).max() if keys else t.max().drop_nulls() for t in (table, *weighed)
    )
    return [_fewer(table_of((rows.actual == 1) | np.greater(*rows.payoffs))), *tops]


def _fewer(table: pl.DataFrame, sample: int = 4096) -> pl.DataFrame:
    """Drop a table's repeated rows, if they are many enough to repay the search."""
    repeats_often = table.height > sample and table.head(sample).n_unique() < 0.9 * sample
    return table.unique() if repeats_often else table


def thresholds_of(tables: Sequence[pl.DataFrame], slices: Slices, rankings: int) -> Thresholds:
    found, lengths, pieces = pl.concat(tables), [], []
    for index in slices.indexes:
        runs, scores = index.find(found), found["score"].to_numpy()
        if rankings > 1:
            runs = runs * np.uint32(rankings) + found["ranking"].to_numpy()
        if len(index) * rankings > 1:
            order, begins = sorted_rows([runs, scores])
            distinct = order[begins]
            lengths.append(tally(runs.take(distinct), len(index) * rankings))
            pieces.append(scores.take(distinct))
        else:
            scores = np.sort(scores)
            pieces.append(scores[run_starts(scores)])
            lengths.append(np.array([len(pieces[-1])]))
    scores, bounds = np.concatenate(pieces), bounds_of(np.concatenate(lengths))

    bucket_bounds = bounds_of(np.minimum(4 * np.diff(bounds), np.diff(bounds) // 4 + (1 << 20)) + 4)
    shifts, below = np.zeros(len(bounds) - 1, np.uint64), np.zeros(bucket_bounds[-1], np.uint32)
    kernels.index_thresholds(scores, bounds, bucket_bounds, shifts, below)
    return Thresholds(rankings, scores, bounds, (bucket_bounds, shifts, below))
