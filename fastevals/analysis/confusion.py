"""The `confusion` table."""

import math

import numpy as np
import polars as pl

from fastevals.analysis.measuring import Measured
from fastevals.analysis.tabulating import text, with_slices

_DENSE_UP_TO = 10  # classes; with more, empty cells are left out


def confusion_table(measured: Measured) -> pl.DataFrame:
    """A regression has one too, with no rows, so that every night has the same tables."""
    book, models = measured.book, measured.book.plan.models
    classes = len(book.task.names)
    shape = len(book.slices), len(models), classes, classes
    keys, counts, weights = [], [], []
    for number, model in enumerate(models):
        cells = measured.decisions(model)[: None if classes else 0]
        index = cells.slice, number, cells.actual, cells.sides[0]["predicted"]
        keys.append(np.ravel_multi_index(index, shape) if classes else np.zeros(0, np.int64))
        counts.append(cells.count)
        weights.append(cells.mass)

    if classes <= _DENSE_UP_TO:
        listed, positions = np.arange(math.prod(shape)), np.concatenate(keys)
    else:
        listed, positions = np.unique(np.concatenate(keys), return_inverse=True)
    slice_of, model_of, actual, predicted = (
        np.unravel_index(listed, shape) if classes else [listed] * 4
    )
    columns = [
        text("model", [model.name for model in models], model_of),
        text("actual", book.task.names, actual),
        text("predicted", book.task.names, predicted),
        pl.Series("count", np.bincount(positions, np.concatenate(counts), len(listed))),
        pl.Series("weight", np.bincount(positions, np.concatenate(weights), len(listed))),
    ]
    return with_slices(columns, pl.Series(slice_of.astype(np.uint32)), book)
