"""The schema of every table."""

import polars as pl

Text, Count, Measure, Truth = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
Period = pl.Unknown()  # a date, or for hours a zoned time: it keeps the type that it has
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
    "contrasts": {"model": Text, **_METRIC, "reference": Text, "difference": Measure, **_INTERVAL,
                  "ratio": Measure, "ratio_lower": Measure, "ratio_upper": Measure, "method": Text,
                  "p_value": Measure, "p_adjusted": Measure, "status": Text},
    "series": {"model": Text, **_METRIC, "period": Period, "value": Measure, "expected": Measure,
               "expected_lower": Measure, "expected_upper": Measure, **_SIZE, "status": Text},
    "changes": {"model": Text, **_METRIC, "since": Period, "detected": Period, "until": Period,
                "before": Measure, "after": Measure},
    "sweep": {"model": Text, "objective": Text, "threshold": Measure, "value": Measure,
              **_INTERVAL, **_OUTCOMES, "is_chosen": Truth, "is_near_best": Truth},
    "calibration": {"model": Text, "class_label": Text, "rows": Count, "predicted": Measure,
                    "observed": Measure, **_INTERVAL},
    "draws": {"model": Text, **_METRIC, "resample": Count, "value": Measure},
}
# Before `as_of`.
UNSLICED: dict[str, Columns] = {
    "audit": {"reason": Text, "rows": Count},
    "discoveries": {"model": Text, "metric": Text, "rank": Count, "rule": Text, **_SIZE,
                    "value": Measure, **_INTERVAL, "rest": Measure, "p_adjusted": Measure},
    "ranks": {"model": Text, "datasets": Count, "mean_value": Measure, "mean_rank": Measure,
              "baseline": Text, "p_value": Measure, "p_adjusted": Measure, "friedman_p": Measure,
              "critical_difference": Measure},
}
# fmt: on
# The --id column, in its own type, follows `row`.
SPLITS: Columns = {"row": Count, "repeat": Count, "fold": Count, "role": Text, "count": Count}

NAMES = (*SLICED, *UNSLICED, "splits")


def slice_columns(table: pl.DataFrame) -> list[str]:
    """The columns that say which slice a row is about."""
    return [name for name in table.columns if name == "slicing" or name.startswith("by_")]
