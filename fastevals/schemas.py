"""The schema of every table."""

import polars as pl

Text, Count, Measure = pl.String(), pl.Int64(), pl.Float64()
Columns = dict[str, pl.DataType]

_METRIC: Columns = {"metric": Text, "class_label": Text}
_INTERVAL: Columns = {"lower": Measure, "upper": Measure}
_OUTCOMES: Columns = dict.fromkeys(("tp", "fp", "fn", "tn"), Count)
_SIZE: Columns = {"rows": Count, "positives": Count}

# fmt: off
# Between the slice's columns (`slicing`, then each `by_...`) and `as_of`.
SLICED: dict[str, Columns] = {
    "metrics": {"model": Text, **_METRIC, "value": Measure, **_INTERVAL, "std_error": Measure,
                "method": Text, **_SIZE, "status": Text},
    "confusion": {"model": Text, "actual": Text, "predicted": Text, "count": Count,
                  "weight": Measure},
    "comparison": {"model": Text, "baseline": Text, **_METRIC, "difference": Measure, **_INTERVAL,
                   "method": Text, "test": Text, "statistic": Measure, "p_value": Measure,
                   "p_adjusted": Measure, "status": Text},
    "curves": {"model": Text, "threshold": Measure, **_OUTCOMES, "precision": Measure,
               "recall": Measure, "fpr": Measure},
    "thresholds": {"model": Text, "objective": Text, "threshold": Measure, "value": Measure,
                   "corrected_value": Measure, **_OUTCOMES, "status": Text},
    "gates": {"model": Text, "rule": Text, **_METRIC, "value": Measure, **_INTERVAL,
              "verdict": Text, "status": Text},
    "folds": {"model": Text, "repeat": Text, "fold": Text, **_METRIC, "value": Measure, **_SIZE,
              "status": Text},
    "summary": {"model": Text, **_METRIC, "estimator": Text, "value": Measure, "std": Measure,
                **_INTERVAL, "folds": Count, "status": Text},
}
# fmt: on
AUDIT: Columns = {"reason": Text, "rows": Count}
# The --id column, in its own type, follows `row`.
SPLITS: Columns = {"row": Count, "repeat": Count, "fold": Count, "role": Text, "count": Count}

NAMES = (*SLICED, "audit", "splits")


def slice_columns(table: pl.DataFrame) -> list[str]:
    """The columns that say which slice a row is about."""
    return [name for name in table.columns if name == "slicing" or name.startswith("by_")]
