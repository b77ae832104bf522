"""The tables `metrics`, `comparison` and `confusion`."""

import math

import numpy as np
import polars as pl

from fastevals.cells.design import Design
from fastevals.count.counts import Counts
from fastevals.intervals import policy
from fastevals.steps.estimates import Estimates
from fastevals.steps.tables import MetricRows, adjusted, long_table, named, text, with_slices

_DENSE_UP_TO = 10  # classes; with more, empty cells are left out


def metrics_table(counts: Counts, estimates: Estimates) -> pl.DataFrame:
    parts = [
        MetricRows(metric, {"model": model.name}, found.estimates() | counts.sizes(metric))
        for model in counts.plan.models
        for metric, found in estimates[model,].items()
    ]
    return named(long_table(parts, counts.slices.table, counts.task), "method", policy.NAMES)


def comparison_table(counts: Counts, estimates: Estimates, design: Design) -> pl.DataFrame:
    """Return the table `comparison`, which holds each model against the baseline."""
    parts = [
        MetricRows(
            metric,
            {
                "model": pair[0].name,
                "baseline": pair[1].name,
                "test": policy.test_of(metric, design).names[0],
            },
            found.estimates() | found.test() | counts.sizes(metric),
        )
        for pair, assessed in estimates.items()
        if len(pair) == 2
        for metric, found in assessed.items()
    ]
    table = long_table(adjusted(parts, counts.slices.table), counts.slices.table, counts.task)
    return named(table, "method", policy.NAMES).with_columns(difference="value")


def confusion_table(counts: Counts) -> pl.DataFrame:
    """Return the table `confusion`.

    Without classes or labels it has no rows, so that every night has the same tables.
    """
    models = [model for model in counts.plan.models if not model.lacks_threshold]
    classes = len(counts.task.names) if counts.plan.has_labels else 0
    shape = len(counts.slices), len(models), classes, classes
    keys, rows, weights = [np.zeros(0, np.int64)], [np.zeros(0)], [np.zeros(0)]
    for number, model in enumerate(models if classes else ()):
        found = counts.decisions[model]
        keys.append(
            np.ravel_multi_index((found.slice, number, found.actual, found.predicted), shape)
        )
        rows.append(found.rows)
        weights.append(found.mass)
    if classes <= _DENSE_UP_TO:
        listed, positions = np.arange(math.prod(shape)), np.concatenate(keys)
    else:
        listed, positions = np.unique(np.concatenate(keys), return_inverse=True)
    slice_of, model_of, actual, predicted = (
        np.unravel_index(listed, shape) if classes else [listed] * 4
    )
    columns = [
        text("model", [model.name for model in models], model_of),
        text("actual", counts.task.names, actual),
        text("predicted", counts.task.names, predicted),
        pl.Series("count", np.bincount(positions, np.concatenate(rows), len(listed))),
        pl.Series("weight", np.bincount(positions, np.concatenate(weights), len(listed))),
    ]
    return with_slices(columns, pl.Series(slice_of.astype(np.uint32)), counts.slices)
