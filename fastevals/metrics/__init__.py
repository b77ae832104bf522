"""A file per family and a record per metric. Importing a family registers its metrics."""

from fastevals.metrics import (  # noqa: F401
    confusion,
    groups,
    money,
    multiclass,
    operating_point,
    probability,
    ranking,
    regression,
    scores,
    values,
)
from fastevals.metrics.lookup import metric_named
from fastevals.metrics.own import own_metrics
from fastevals.metrics.registry import REGISTRY, Metric

__all__ = ["REGISTRY", "Metric", "metric_named", "own_metrics"]
