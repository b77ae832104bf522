"""The `calibration` table: the mean label against the mean score or prediction, bin by bin."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, bounds_of, run_starts, summed, truncated
from fastevals.cells.pooling import Columns, concat, height, numbered, totalled
from fastevals.count import histograms
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.histograms import Histogram
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan
from fastevals.errors import Note
from fastevals.read import Log
from fastevals.runtime.runner import Runner
from fastevals.steps.tables import named, with_slices

KEYS = ("slice", "model", "class_label", "bin")
OUTSIDE = -1  # the bin of a score that is no probability

# Tenths, and finer towards both ends, where nearly all the scores of a rare event lie. An edge
# joins the bin below. In Float32, so that a score of 0.1 has one bin in whatever type it is stored.
_LOW = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05])
_EDGES = np.concatenate([_LOW, np.arange(1, 10) / 10, 1 - _LOW[::-1]]).astype(np.float32)
_ROUNDING = 1e-6  # by which a sum of class scores may pass 1
_RANGES = 20  # of a regression's predictions

_SQUARES = ("ww", "wwy", "wwyy")
_SUMS = {
    "rows": (),
    "w": ("weight",),
    "w_said": ("weight", "said"),
    "wy": ("weight", "y"),
    "ww": ("weight", "weight"),
    "wwy": ("weight", "weight", "y"),
    "wwyy": ("weight", "weight", "y", "y"),
}


@dataclass(frozen=True)
class PredictionScan(Scan[list[Histogram]]):
    """A scan for how each model's predicted numbers are spread."""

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
    """Return where bins of about equal size begin, and for the first, its highest value.

    Ties stay together, and a small log has fewer bins. The first bin has no lower end, and its
    lowest value may be an outlier, which would be a poor point to measure its labels from.
    """
    rows = predictions.rows
    middles = (np.cumsum(rows) - rows / 2) / rows.sum()
    bins = np.floor(middles * min(_RANGES, math.ceil(math.sqrt(rows.sum()))))
    firsts = run_starts(bins)
    firsts[0] = np.count_nonzero(bins == bins[0]) - 1
    return predictions.values.to_numpy()[firsts]


@dataclass(frozen=True)
class CalibrationScan(Scan[Columns]):
    """A scan for `rows`, and sums of the weight w and the label y, by KEYS and any cluster.

    A regression's y is measured from its bin's `starts`, so that its square keeps its digits.
    """

    plan: Plan
    encoding: Encoding
    starts: Sequence[Floats]  # of each model's bins, in a regression
    stage = "Calibrating"

    def update(self, rows: pl.DataFrame, audit: Audit) -> Columns:
        encoding, arrays = self.encoding, Rows(rows, self.plan, self.encoding.task, audit)
        factors = {name: arrays.numbers(name) for name in ("count", "weight") if name in rows}
        clusters = {} if encoding.clusters is None else {"cluster": encoding.clusters.find(rows)}
        slicings = [encoding.slices.find(n, rows) for n in self.plan.slicings_of(rows)]
        tables = []
        for model, class_label, bins, said, y in self._binned(arrays):
            for slices in slicings:
                keys = {"slice": slices, "bin": bins, **clusters}
                distinct, groups = numbered(list(keys.values()))
                own = {"model": model, "class_label": class_label}
                tables.append(
                    dict(zip(keys, distinct, strict=True))
                    | {name: np.full(len(distinct[0]), n, np.uint16) for name, n in own.items()}
                    | _sums(groups.astype(np.intp), factors | {"said": said, "y": y})
                )
        return concat(tables)

    def merge(self, states: Sequence[Columns]) -> Columns:
        return totalled(concat(states), [*KEYS, *self.plan.present(["cluster"])])

    def size(self, state: Columns) -> int:
        return height(state)

    def _binned(self, rows: Rows) -> Iterator[tuple[int, int, Array, Floats, Floats]]:
        """Yield each model and class with the rows' bins, their scores or predictions, and y."""
        for number, model in enumerate(self.plan.models):
            said = Predictions(rows, model)
            if self.starts:
                bins = _edges_below(said.predicted, np.nextafter(self.starts[number][1:], -np.inf))
                y = rows.actual - self.starts[number][bins]
                yield number, 0, bins, said.predicted, y
            elif model.kind != "prediction":
                for each, scores in enumerate(np.atleast_2d(said.scores.T)):
                    is_inside = (scores >= 0) & (scores <= 1 + _ROUNDING)
                    scores = scores.clip(0, 1)
                    bins = np.where(is_inside, _edges_below(scores.astype("f4"), _EDGES), OUTSIDE)
                    y = rows.actual == (1 if rows.task.is_binary else each)
                    yield number, each, bins, scores, y.astype(np.float64)


def _edges_below(values: Array, edges: Array) -> Array:
    """Count the edges under each value. With so few, that is quicker than a search."""
    below = np.zeros(len(values), np.int8)
    for edge in edges:
        below += (values > edge).view(np.int8)
    return below


def _sums(groups: Array, factors: Mapping[str, Floats]) -> Columns:
    """Return each group's _SUMS. A factor that is not given is 1, and `count` is in every sum."""

    @cache
    def total(*names: str) -> Floats:
        if not names:
            return np.bincount(groups).astype(np.float64)
        product = np.asarray(reduce(operator.mul, map(factors.get, names)), np.float64)
        # The leading bits add up almost exactly, so the order of the rows hardly shows.
        leading = truncated(product, 26)
        return summed(groups, leading) + summed(groups, product - leading)

    return {
        name: total(*(each for each in ("count", *names) if each in factors))
        for name, names in _SUMS.items()
    }


def calibration_table(
    log: Log, encoding: Encoding, tail: float, runner: Runner, notes: list[Note]
) -> pl.DataFrame:
    """Return the table `calibration`, and note each model whose scores are no probabilities."""
    plan, task, starts = encoding.plan, encoding.task, []
    if not task.has_classes:
        starts = list(map(starts_of, encoding.rescan(PredictionScan(plan), log, runner)))
    sums = _by_bin(encoding.rescan(CalibrationScan(plan, encoding, starts), log, runner))
    unfit = sums.filter(bin=OUTSIDE)["model"].unique().sort().to_list()
    notes += [
        Note.remark(
            f"{plan.models[n].name!r} has scores outside [0, 1], so it gets no calibration."
        )
        for n in unfit
    ]
    bins = sums.filter(~pl.col("model").is_in(unfit), pl.col("w") > 0)
    with np.errstate(all="ignore"):
        found = _means(bins, starts, tail) if starts else _shares(bins, tail)
    table = bins.with_columns(
        pl.DataFrame(
            dict(zip(("observed", "lower", "upper"), found, strict=True)), nan_to_null=True
        )
    ).with_columns(predicted=pl.col("w_said") / pl.col("w"))
    table = named(table, "model", [model.name for model in plan.models])
    table = named(table, "class_label", task.class_labels)
    return with_slices(table, table["slice"], encoding.slices)


def _by_bin(sums: Columns) -> pl.DataFrame:
    """Add up each bin, with the squares of whole units too, which are clusters or else rows."""
    w, wy, is_clustered = sums["w"], sums["wy"], sums.pop("cluster", None) is not None
    squares = [w * w, w * wy, wy * wy] if is_clustered else [sums[name] for name in _SQUARES]
    units = {f"unit_{name}": each for name, each in zip(_SQUARES, squares, strict=True)}
    return pl.DataFrame(totalled(sums | units, KEYS))


def _spread(bins: pl.DataFrame, prefix: str) -> tuple[Floats, Floats]:
    """Return the variance of each bin's mean label, and Kish's effective size."""
    w, wy, ww, wwy, wwyy = bins.select("w", "wy", *(prefix + n for n in _SQUARES)).to_numpy().T
    mean = wy / w
    squares = wwyy - 2 * mean * wwy + mean**2 * ww
    squares[squares < 1e-13 * wwyy] = 0  # equal labels leave only rounding, which a root magnifies
    return squares / w**2, w**2 / ww


def _means(bins: pl.DataFrame, starts: Sequence[Floats], tail: float) -> Sequence[Floats]:
    """Return each bin's mean label, with Student's interval."""
    from scipy.special import stdtrit

    first = bounds_of(np.array([len(each) for each in starts]))[bins["model"].to_numpy()]
    start = np.concatenate(starts)[first + bins["bin"].to_numpy()]
    mean = start + (bins["wy"] / bins["w"]).to_numpy()
    variance, size = _spread(bins, "unit_")
    freedom = np.where(size > 1.5, size - 1, np.nan)
    radius = -stdtrit(freedom, tail) * np.sqrt(variance * size / freedom)
    return mean, mean - radius, mean + radius


def _shares(bins: pl.DataFrame, tail: float) -> Sequence[Floats]:
    """Return each bin's share of positives, with Clopper and Pearson's interval.

    The interval rests on the effective number of each class's rows.
    """
    from scipy.special import betaincinv

    mass = pl.col("wy"), (pl.col("w") - pl.col("wy")).clip(0)
    squares = pl.col("wwy"), (pl.col("ww") - pl.col("wwy")).clip(0)
    positive, negative = (bins.select(each).to_series().to_numpy() for each in mass)
    weights = [_row_weight(bins, *each) for each in zip(mass, squares, strict=True)]
    effect = _design_effect(bins, tail)
    hits, misses = positive / weights[0] / effect, negative / weights[1] / effect
    lower = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    upper = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)
    weighed = (
        end * weights[0] / (end * weights[0] + (1 - end) * weights[1]) for end in (lower, upper)
    )
    return positive / (positive + negative), *weighed


def _row_weight(bins: pl.DataFrame, mass: pl.Expr, squares: pl.Expr) -> Floats:
    """Return what a row of one class weighs: in the bin, or where that has none, in the slice."""
    mass = pl.when(mass > 1e-12 * pl.col("w")).then(mass)  # less is only rounding
    in_slice = (squares.sum() / mass.sum()).over(KEYS[:-1])
    options = (squares / mass, in_slice, pl.col("ww") / pl.col("w"))
    usable = (pl.when(each.is_finite() & (each > 0)).then(each) for each in options)
    return bins.select(pl.coalesce(usable)).to_series().to_numpy()


def _design_effect(bins: pl.DataFrame, tail: float) -> Floats:
    """Return how many rows of shared clusters tell as much as one (Korn and Graubard, 1998)."""
    from scipy.special import ndtri, stdtrit

    (alone, rows), (together, units) = _spread(bins, ""), _spread(bins, "unit_")
    is_mixed = ((bins["wy"] > 0) & (bins["wy"] < (1 - 1e-12) * bins["w"])).to_numpy()
    seen = np.maximum(together / alone, 1) * (stdtrit(units - 1, tail) / ndtri(tail)) ** 2
    # At worst, as in a bin of one class, a cluster's rows always agree.
    return np.asarray(np.fmin(np.where(is_mixed, seen, np.nan), np.maximum(rows / units, 1)))
