"""Metrics of --value: a model's own result on each row, such as a grade or a latency."""

import math
from dataclasses import replace

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.values import (
    DISTRIBUTION,
    MEAN_TERMS,
    Distribution,
    mean_within,
)
from fastevals.metrics.registry import RANK, VALUES, Metric, Parameter, family

UNBOUNDED = -math.inf, math.inf
metric = family("values", tasks=VALUES, bounds=UNBOUNDED, needs_labels=False)


@metric(statistic=mean_within(UNBOUNDED), terms=MEAN_TERMS, interval="heavy_tailed", holds_from=30)
def mean(total: Floats, weight: Floats) -> Floats:
    """The mean of the values."""
    return total / weight


def as_mean(metric: Metric, bounds: tuple[float, float], of_groups: bool = False) -> Metric:
    """Return the mean of values within these bounds, under the metric's title and direction.

    With `of_groups`, a row is a group and its value is the metric within it.
    """
    statistic = mean_within(bounds, metric.title if of_groups else None)
    return Metric(
        metric.title,
        "groups" if of_groups else "values",
        statistic,
        mean,
        metric.definition,
        VALUES,
        metric.better,
        bounds,
        metric.undefined,
        terms=MEAN_TERMS,
        needs_labels=metric.needs_labels,
        interval="" if statistic.prior else "heavy_tailed",
        holds_from=(10 if of_groups else 0) if statistic.prior else 30,
    )


_ORDERED = {"statistic": DISTRIBUTION, "interval": "order_statistics"}


@metric(**_ORDERED, arguments=(0.5,))
def median(values: Distribution, share: float) -> Floats:
    """The middle value, or the mean of the two in the middle."""
    return values.quantile(share)


@metric(**_ORDERED, parameter=Parameter("q", float, lambda q: 0 < q < 1, "between 0 and 1"))
def quantile(values: Distribution, share: float) -> Floats:
    """The quantile by NumPy's default rule, which interpolates between two rows."""
    return values.quantile(share)


attempts = family(
    "attempts",
    tasks=VALUES,
    statistic=replace(mean_within(UNBOUNDED), needs="repeat"),
    parameter=RANK,
    needs_labels=False,
)


@attempts(name="pass")
def pass_any(successes: Floats, tries: Floats, k: int) -> Floats:
    """The chance that one of k attempts at an item succeeds (Chen et al., 2021)."""
    return 1 - pass_all(tries - successes, tries, k)


@attempts()
def pass_all(successes: Floats, tries: Floats, k: int) -> Floats:
    """The chance that all of k attempts at an item succeed (Yao et al., 2024)."""
    from scipy.special import comb

    return np.asarray(comb(successes, k) / comb(tries, k))
