"""The table `standings`: each model's rank, and the range in which it lies.

A model's best rank is 1 plus the models surely above it. "Surely" allows for all pairs at once,
by the largest of their standardised differences (Mogstad, Romano, Shaikh and Wilhelm, 2024).
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Floats, Ints
from fastevals.cells.design import Design
from fastevals.count.audit import Audit
from fastevals.count.cells import InSlices
from fastevals.count.checks import used_rows
from fastevals.count.counts import Counts
from fastevals.count.rows import Predictions, Rows
from fastevals.intervals.days import FEWEST_DAYS
from fastevals.intervals.status import Status
from fastevals.metrics import Metric
from fastevals.metrics.values import mean
from fastevals.read import Log
from fastevals.runtime import memory
from fastevals.steps.estimates import Estimates
from fastevals.steps.tables import MetricRows, long_table

_DRAWS = 4000


class Pairs(NamedTuple):
    """The differences between all models, by class, slice, model and model."""

    variance: Floats
    p_value: Floats


def is_mean(metric: Metric) -> bool:
    """Return whether all pairs follow from one covariance matrix, with no count of their own."""
    return metric.formula is mean


def pairs_of_estimates(counts: Counts, estimates: Estimates, metric: Metric) -> Pairs:
    models = counts.plan.models
    shape = (len(counts.task.class_labels_of(metric)), len(counts.slices), len(models), len(models))
    variance, p_value = np.zeros(shape), np.ones(shape)
    for i, j in combinations(range(len(models)), 2):
        if found := estimates[models[i], models[j]].get(metric):
            is_trusted = (found.status & ~np.uint32(Status.CLASSES_LEFT_OUT)) == 0
            variance[..., i, j] = variance[..., j, i] = np.nan_to_num(found.std_error**2)
            p_value[..., i, j] = p_value[..., j, i] = np.where(is_trusted, found.p_value, 1)
    return Pairs(variance, p_value)


def pairs_of_means(log: Log, counts: Counts, metric: Metric, has_days: bool) -> Pairs:
    """Return the differences between the means of every two models, in each slice.

    `log` has the plan's columns, and with `has_days` the column `day`.
    """
    plan = counts.plan
    size = 48 * counts.audit["used"] * len(plan.models) * len(plan.slicings)
    memory.require(size, "--standings", "Use fewer slicings or fewer models.")
    rows = pl.concat(_rows(log, counts, metric, has_days)).sort("slice", maintain_order=True)
    found = [_differences(each, metric) for each in rows.partition_by("slice")]
    return Pairs(*(np.array(each)[None] for each in zip(*found, strict=True)))


def _rows(log: Log, counts: Counts, metric: Metric, has_days: bool) -> Iterator[pl.DataFrame]:
    plan, names = counts.plan, [*counts.plan.counted_columns, *(["day"] if has_days else [])]
    for batch in (batch for part in log.parts for batch in part.batches(names)):
        if (rows := used_rows(batch, plan, Audit())).height:
            arrays = Rows(rows, plan, counts.task, Audit())
            sides = [
                metric.statistic.columns(InSlices(Predictions(arrays, m), np.zeros(0), counts))
                for m in plan.models
            ]
            values = [np.where(s.get("defined", 1), s["predicted"], np.nan) for s in sides]
            table = rows.select(
                *(n for n in ("count", "weight", "macro", "cluster", "day") if n in rows),
                values=pl.Series(np.column_stack(values)),
            )
            for slicing in plan.slicings_of(rows):
                yield table.with_columns(slice=counts.slices.find(slicing, rows).astype(np.int64))


@np.errstate(all="ignore")
def _differences(rows: pl.DataFrame, metric: Metric) -> tuple[Floats, Floats]:
    """Return the variance and the p-value of each pair in one slice."""
    from scipy.sparse import csr_array
    from scipy.special import stdtr

    count, weight = (
        rows[name].cast(pl.Float64).to_numpy() if name in rows else np.ones(rows.height)
        for name in ("count", "weight")
    )

    def totals(name: str, values: Floats) -> tuple[Floats, Ints]:
        """Return the sums for each value of a column, and each row's value as a number."""
        codes = rows[name].rank("dense").fill_null(0).to_numpy() if name in rows else 0 * count
        codes = np.unique(codes, return_inverse=True)[1]
        return csr_array((count, (codes, np.arange(len(codes))))) @ values, codes

    values = rows["values"].to_numpy()
    weights, values = weight[:, None] * ~np.isnan(values), np.nan_to_num(values)
    (mass, strata), (sizes, _) = totals("macro", weights), totals("macro", np.ones((len(count), 1)))
    means = totals("macro", weights * values)[0] / mass
    shares = np.nan_to_num(weights / mass[strata]) / np.count_nonzero(mass, axis=0)
    influence = shares * np.nan_to_num(values - means[strata])

    def variances(units: Floats, scale: Floats | float) -> Floats:
        covariance = units.T @ (units * scale)
        return np.asarray(covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance)

    if "cluster" in rows:
        clusters = totals("cluster", influence)[0]
        freedom = max(len(clusters) - len(sizes), 1.0)
        variance = variances(clusters, len(clusters) / freedom)
    else:
        freedom = max(float((count @ weight) ** 2 / (count @ weight**2)) - len(sizes), 1)
        variance = variances(influence, count[:, None] * (sizes / (sizes - 1).clip(1))[strata])
    if "day" in rows and len(days := totals("day", influence)[0]) >= FEWEST_DAYS:
        between = variances(days, len(days) / (len(days) - 1))
        variance, freedom = np.fmax(variance, between), min(freedom, len(days) - 1)
    if metric.test == "mcnemar":  # two models may part on one more row than the log shows
        variance = variance + shares.max() ** 2
    value = np.nanmean(means, axis=0)
    t = np.abs(value - value[:, None]).round(12) / np.sqrt(variance.clip(0))
    is_enough = freedom + 1 >= min(metric.holds_from, 10)
    return variance.clip(0), np.where(is_enough & (t > 0), 2 * stdtr(freedom, -t), 1)


@cache
def _normals(models: int) -> Floats:
    return np.random.default_rng(0).standard_normal((models, _DRAWS))


def _level(variance: Floats, risk: float) -> float:
    """Return the p-value under which a pair's difference is sure, if all pairs share the risk."""
    from scipy.special import ndtr

    first, second = np.nonzero(np.triu(variance, 1) > 0)
    if len(first) < 2:
        return risk
    centring = np.eye(len(variance)) - 1 / len(variance)
    scales, axes = np.linalg.eigh(-centring @ variance @ centring / 2)
    draws = (axes * np.sqrt(scales.clip(0))) @ axes.T @ _normals(len(variance))
    largest = np.zeros(_DRAWS)
    for model in np.unique(first):
        others = second[first == model]
        spread = np.sqrt(variance[model, others])[:, None]
        largest = np.maximum(largest, (np.abs(draws[model] - draws[others]) / spread).max(axis=0))
    level = 2 * ndtr(-np.quantile(largest, 1 - risk, method="higher"))
    # Bonferroni's level always holds, and the draws cannot show a very small risk.
    return float(max(level if risk * _DRAWS >= 20 else 0, risk / len(first)))


def standings_table(
    counts: Counts, estimates: Estimates, pairs: Mapping[Metric, Pairs], design: Design
) -> pl.DataFrame:
    """Return the table `standings`. Equal values share the better rank, and no value has none."""
    parts = []
    for metric, (variance, p_value) in pairs.items():
        models, shape = counts.plan.models, variance.shape[:2]
        each = [estimates[model,].get(metric) for model in models]
        values = np.stack([e.value if e else np.full(shape, np.nan) for e in each], axis=-1)
        merit = (values if metric.better == "higher" else -values).round(12)
        is_above = merit[..., None, :] > merit[..., None]
        levels = [_level(variance[at], 2 * design.tail) for at in np.ndindex(shape)]
        is_sure = is_above & (p_value < np.reshape(levels, (*shape, 1, 1)))
        ranks = {
            "rank": 1 + is_above.sum(axis=-1),
            "best_rank": 1 + is_sure.sum(axis=-1),
            "worst_rank": (~np.isnan(values)).sum(axis=-1, keepdims=True) - is_sure.sum(axis=-2),
        }
        for number, model in enumerate(models):
            own = {n: (r + 0 * values)[..., number] for n, r in ranks.items()}
            own["status"] = np.zeros(shape, np.uint32)
            parts += [MetricRows(metric, {"model": model.name}, own)] if each[number] else []
    return long_table(parts, counts.slices.table, counts.task)
