"""A file per family and a record per metric. Importing a family registers its metrics."""

from fastevals.metrics import (  # noqa: F401
    confusion,
    money,
    multiclass,
    operating_point,
    probability,
    ranking,
    regression,
)
from fastevals.metrics.registry import REGISTRY, Metric, Source, Term
from fastevals.metrics.request import Request, default_metrics, request

__all__ = ["REGISTRY", "Metric", "Request", "Source", "Term", "default_metrics", "request"]
