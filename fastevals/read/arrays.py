"""Array-likes from Python, as columns. Rows go by position: a pandas index is ignored."""

import sys
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from fastevals.errors import InputError, counted


def shape_of(name: str, given: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(given))
    except ValueError:
        raise InputError(
            f"The rows of {name} differ in length. Give each as many values."
        ) from None


def without_enums(given: Any) -> Any:
    """Replace a member of a Python Enum, or each in a list or array, by its value."""
    if isinstance(given, Enum):
        return given.value
    holds_objects = isinstance(given, list | tuple) or str(getattr(given, "dtype", "")) == "object"
    if holds_objects and any(issubclass(kind, Enum) for kind in set(map(type, given))):
        return list(map(without_enums, given))
    return given


def column_of(name: str, given: Any, rows: int) -> pl.Series:
    """Return an argument as a column, and refuse it unless it holds one value for each row."""
    if (shape := shape_of(name, given)) not in ((rows,), (rows, 1)):
        raise InputError(f"{name} has shape {shape}. Give one value for each of {counted(rows)}.")
    return series_of(given).alias(name)


def series_of(given: Any) -> pl.Series:
    if isinstance(given, pl.Series):
        return given
    if isinstance(given, np.ma.MaskedArray):
        masked = np.flatnonzero(np.ma.getmaskarray(given))
        return series_of(given.data).clone().scatter(masked, None)
    given = without_enums(given)
    array = np.asarray(given).ravel()
    pandas = sys.modules.get("pandas")
    if pandas and pandas.api.types.infer_dtype(array) == "period":  # else read as serial numbers
        given = pandas.Series(pandas.PeriodIndex(array).to_timestamp())
    if type(given).__name__ == "Series":  # pandas, whose own types NumPy would lose
        return pl.Series(pl.from_pandas(given))
    if array.dtype.kind == "M":  # Polars takes only some of NumPy's time units
        array = array.astype(np.promote_types(array.dtype, "datetime64[ms]"))
    return pl.Series(array.tolist() if array.dtype == object else array, strict=False)
