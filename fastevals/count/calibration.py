"""The sums behind calibration, for each bin of a score or a prediction."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, run_starts
from fastevals.count import histograms
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.histograms import Histogram
from fastevals.count.plan import Plan
from fastevals.count.rows import Rows, Said
from fastevals.count.scan import Scan

KEYS = ("slice", "model", "class_label", "bin")
OUTSIDE = -1  # the bin of a score that is no probability

# Tenths, and finer towards both ends, where nearly all the scores of a rare event lie. An edge
# joins the bin below. In Float32, so that a score of 0.1 has one bin in whatever type it is stored.
_LOW = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05])
_EDGES = np.concatenate([_LOW, np.arange(1, 10) / 10, 1 - _LOW[::-1]]).astype(np.float32)
_ROUNDING = 1e-6  # by which a sum of class scores may pass 1
_RANGES = 20  # of a regression's predictions


@dataclass(frozen=True)
class PredictionScan(Scan[list[Histogram]]):
    """How each model's predicted numbers are spread."""

    plan: Plan
    stage = "Binning predictions"

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        count = rows["count"].to_numpy() if "count" in rows.columns else None
        said = (rows[model.columns[0]].to_numpy() for model in self.plan.models)
        return [histograms.of_numbers(each, count) for each in said]

    def merge(self, states: Sequence[list[Histogram]]) -> list[Histogram]:
        return list(map(histograms.merged, zip(*states, strict=True)))

    def size(self, state: list[Histogram]) -> int:
        return sum(len(each.rows) for each in state)


def starts_of(predictions: Histogram) -> Floats:
    """Where bins of about equal size begin. Ties stay together, and a small log has fewer."""
    rows = predictions.rows
    middles = (np.cumsum(rows) - rows / 2) / rows.sum()
    bins = np.floor(middles * min(_RANGES, math.ceil(math.sqrt(rows.sum()))))
    return predictions.values.to_numpy()[run_starts(bins)]


@dataclass(frozen=True)
class CalibrationScan(Scan[pl.DataFrame]):
    """For each of KEYS and any cluster: `rows`, and sums of the weight w and the label y.

    A regression's y is measured from where its bin starts, so that its square keeps its digits.
    """

    plan: Plan
    encoding: Encoding
    starts: Sequence[Floats]  # of each model's bins, in a regression
    stage = "Calibrating"

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        encoding, arrays = self.encoding, Rows(rows, self.plan, self.encoding.task, audit)
        count = pl.col("count") if "count" in rows.columns else None
        weight = pl.col("weight") if "weight" in rows.columns else None
        base = {name: arrays.numbers(name) for name in self.plan.present(["weight"])}
        base |= {name: rows[name].to_numpy() for name in self.plan.present(["count"])}
        clusters = {} if encoding.clusters is None else {"cluster": encoding.clusters.find(rows)}
        slicings = [encoding.slices.find(n, rows) for n in range(len(self.plan.slicings))]
        tables = []
        for model, class_label, columns in self._binned(arrays):
            table = pl.DataFrame(base | columns | clusters)
            for slices in slicings:
                groups = table.with_columns(slice=slices).group_by("slice", "bin", *clusters)
                found = groups.agg(**_sums(count, weight))
                tables.append(found.with_columns(model=model, class_label=class_label))
        return pl.concat(tables)

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return (
            pl.concat(states, how="diagonal").group_by(*KEYS, *self.plan.present(["cluster"])).sum()
        )

    def size(self, state: pl.DataFrame) -> int:
        return state.height

    def _binned(self, rows: Rows) -> Iterator[tuple[int, int, dict[str, Array]]]:
        """For each model and class: the rows' bins, what was said, and y."""
        for number, model in enumerate(self.plan.models):
            said = Said(rows, model)
            if self.starts:
                bins = np.searchsorted(self.starts[number], said.predicted, side="right") - 1
                y = rows.actual - self.starts[number][bins]
                yield number, 0, {"bin": bins, "said": said.predicted, "y": y}
            elif model.kind != "prediction":
                for each, scores in enumerate(np.atleast_2d(said.scores.T)):
                    is_inside = (scores >= 0) & (scores <= 1 + _ROUNDING)
                    scores = scores.clip(0, 1)
                    bins = np.where(is_inside, _EDGES.searchsorted(scores.astype("f4")), OUTSIDE)
                    y = rows.actual == (1 if rows.task.is_binary else each)
                    yield number, each, {"bin": bins, "said": scores, "y": y.astype(np.float64)}


def _sums(count: pl.Expr | None, weight: pl.Expr | None) -> dict[str, pl.Expr]:
    def total(*factors: pl.Expr | None) -> pl.Expr:
        given = [factor for factor in (count, *factors) if factor is not None]
        return reduce(operator.mul, given).sum() if given else pl.len()

    w, y = weight, pl.col("y")
    sums = {"w": [w], "w_said": [w, pl.col("said")], "wy": [w, y]}
    sums |= {"ww": [w, w], "wwy": [w, w, y], "wwyy": [w, w, y, y]}
    floats = {name: total(*factors).cast(pl.Float64) for name, factors in sums.items()}
    return {"rows": total().cast(pl.Int64), **floats}
