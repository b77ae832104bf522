"""The `calibration` table: the mean label against the mean score or prediction, bin by bin."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fastevals.analysis.tables import named, with_slices
from fastevals.arrays import Floats, bounds_of
from fastevals.count.calibration import KEYS, OUTSIDE, CalibrationScan, PredictionScan, starts_of
from fastevals.count.encoding import Encoding
from fastevals.errors import Remark
from fastevals.logs import Log
from fastevals.runtime.runner import Runner

_SQUARES = ("ww", "wwy", "wwyy")


def calibration_table(
    log: Log, encoding: Encoding, tail: float, runner: Runner, notes: list[str]
) -> pl.DataFrame:
    """`notes` gains a line for each model whose scores are no probabilities."""
    plan, task, starts = encoding.plan, encoding.task, []
    if not task.has_classes:
        starts = list(map(starts_of, encoding.rescan(PredictionScan(plan), log, runner)))
    sums = encoding.rescan(CalibrationScan(plan, encoding, starts), log, runner)
    unfit = sums.filter(bin=OUTSIDE)["model"].unique().sort().to_list()
    notes += [
        Remark(f"{plan.models[n].name!r} has scores outside [0, 1], so it gets no calibration.")
        for n in unfit
    ]
    bins = _by_bin(sums.filter(~pl.col("model").is_in(unfit))).filter(pl.col("w") > 0).sort(KEYS)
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


def _by_bin(sums: pl.DataFrame) -> pl.DataFrame:
    """With the squares of whole units too, which are clusters or else rows."""
    w, wy = pl.col("w"), pl.col("wy")
    is_clustered = "cluster" in sums.columns
    squares = [w * w, w * wy, wy * wy] if is_clustered else map(pl.col, _SQUARES)
    units = {f"unit_{name}": each for name, each in zip(_SQUARES, squares, strict=True)}
    return sums.with_columns(**units).drop("cluster", strict=False).group_by(KEYS).sum()


def _spread(bins: pl.DataFrame, prefix: str) -> tuple[Floats, Floats]:
    """The variance of each bin's mean label, and Kish's effective size."""
    w, wy, ww, wwy, wwyy = bins.select("w", "wy", *(prefix + n for n in _SQUARES)).to_numpy().T
    mean = wy / w
    return np.maximum(wwyy - 2 * mean * wwy + mean**2 * ww, 0) / w**2, w**2 / ww


def _means(bins: pl.DataFrame, starts: Sequence[Floats], tail: float) -> Sequence[Floats]:
    """With Student's interval."""
    from scipy.special import stdtrit

    first = bounds_of(np.array([len(each) for each in starts]))[bins["model"].to_numpy()]
    start = np.concatenate(starts)[first + bins["bin"].to_numpy()]
    mean = start + (bins["wy"] / bins["w"]).to_numpy()
    variance, size = _spread(bins, "unit_")
    freedom = np.where(size > 1.5, size - 1, np.nan)
    radius = -stdtrit(freedom, tail) * np.sqrt(variance * size / freedom)
    return mean, mean - radius, mean + radius


def _shares(bins: pl.DataFrame, tail: float) -> Sequence[Floats]:
    """With Clopper and Pearson's interval, on the effective number of each class's rows."""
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
    """What a row of one class weighs: in the bin, or where that has none, in the slice."""
    mass = pl.when(mass > 1e-12 * pl.col("w")).then(mass)  # less is only rounding
    in_slice = (squares.sum() / mass.sum()).over(KEYS[:-1])
    options = (squares / mass, in_slice, pl.col("ww") / pl.col("w"))
    usable = (pl.when(each.is_finite() & (each > 0)).then(each) for each in options)
    return bins.select(pl.coalesce(usable)).to_series().to_numpy()


def _design_effect(bins: pl.DataFrame, tail: float) -> Floats:
    """How many rows tell as much as one, as they share clusters (Korn and Graubard, 1998)."""
    from scipy.special import ndtri, stdtrit

    (alone, rows), (together, units) = _spread(bins, ""), _spread(bins, "unit_")
    is_mixed = ((bins["wy"] > 0) & (bins["wy"] < (1 - 1e-12) * bins["w"])).to_numpy()
    seen = np.maximum(together / alone, 1) * (stdtrit(units - 1, tail) / ndtri(tail)) ** 2
    # At worst, as in a bin of one class, a cluster's rows always agree.
    return np.asarray(np.fmin(np.where(is_mixed, seen, np.nan), np.maximum(rows / units, 1)))
