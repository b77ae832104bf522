"""The schema of every table."""

import polars as pl

Text, Count, Measure, Truth = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
Period = pl.Unknown()  # a date, or for hours a zoned time: it keeps the type that it has
Columns = dict[str, pl.DataType]

_METRIC: Columns = {"metric": Text, "class_label": Text}
_INTERVAL: Columns = {"lower": Measure, "upper": Measure}
_OUTCOMES: Columns = dict.fromkeys(("tp", "fp", "fn", "tn"), Count)
_SIZE: Columns = {"rows": Count, "positives": Count}


class _Table:
    """A table's columns before `as_of`. As an attribute of a run, it gives the table or None."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, run: "Tables | None", owner: type) -> pl.DataFrame | None:
        return None if run is None else run.tables.get(self._name)


class _Sliced(_Table):
    """One that starts with the slice's columns: `slicing`, then each `by_...`."""


class Tables:
    """Every table that a run can hold."""

    tables: dict[str, pl.DataFrame]

    # fmt: off
    metrics = _Sliced({"model": Text, **_METRIC, "value": Measure, **_INTERVAL,
                       "std_error": Measure, "method": Text, **_SIZE, "status": Text})
    confusion = _Sliced({"model": Text, "actual": Text, "predicted": Text, "count": Count,
                         "weight": Measure})
    comparison = _Sliced({"model": Text, "baseline": Text, **_METRIC, "difference": Measure,
                          **_INTERVAL, "method": Text, "test": Text, "statistic": Measure,
                          "p_value": Measure, "p_adjusted": Measure, "status": Text})
    curves = _Sliced({"model": Text, "threshold": Measure, **_OUTCOMES, "precision": Measure,
                      "recall": Measure, "fpr": Measure})
    thresholds = _Sliced({"model": Text, "objective": Text, "threshold": Measure, "value": Measure,
                          "corrected_value": Measure, **_OUTCOMES, "status": Text})
    gates = _Sliced({"model": Text, "rule": Text, **_METRIC, "value": Measure, **_INTERVAL,
                     "verdict": Text, "status": Text})
    folds = _Sliced({"model": Text, "repeat": Text, "fold": Text, **_METRIC, "value": Measure,
                     **_SIZE, "status": Text})
    summary = _Sliced({"model": Text, **_METRIC, "estimator": Text, "value": Measure,
                       "std": Measure, **_INTERVAL, "folds": Count, "status": Text})
    contrasts = _Sliced({"model": Text, **_METRIC, "reference": Text, "difference": Measure,
                         **_INTERVAL, "ratio": Measure, "ratio_lower": Measure,
                         "ratio_upper": Measure, "method": Text, "p_value": Measure,
                         "p_adjusted": Measure, "status": Text})
    series = _Sliced({"model": Text, **_METRIC, "period": Period, "value": Measure,
                      "expected": Measure, "expected_lower": Measure, "expected_upper": Measure,
                      **_SIZE, "status": Text})
    changes = _Sliced({"model": Text, **_METRIC, "since": Period, "detected": Period,
                       "until": Period, "before": Measure, "after": Measure})
    sweep = _Sliced({"model": Text, "objective": Text, "threshold": Measure, "value": Measure,
                     **_INTERVAL, **_OUTCOMES, "is_chosen": Truth, "is_near_best": Truth})
    calibration = _Sliced({"model": Text, "class_label": Text, "rows": Count, "predicted": Measure,
                           "observed": Measure, **_INTERVAL})
    draws = _Sliced({"model": Text, **_METRIC, "resample": Count, "value": Measure})
    audit = _Table({"reason": Text, "rows": Count})
    discoveries = _Table({"model": Text, "metric": Text, "rank": Count, "rule": Text, **_SIZE,
                          "value": Measure, **_INTERVAL, "rest": Measure, "p_adjusted": Measure})
    ranks = _Table({"model": Text, "datasets": Count, "mean_value": Measure, "mean_rank": Measure,
                    "baseline": Text, "p_value": Measure, "p_adjusted": Measure,
                    "friedman_p": Measure, "critical_difference": Measure})
    # The --id column, in its own type, follows `row`, and there is no `as_of`.
    splits = _Table({"row": Count, "repeat": Count, "fold": Count, "role": Text, "count": Count})
    # fmt: on


_ALL = {name: table for name, table in vars(Tables).items() if isinstance(table, _Table)}
NAMES = tuple(_ALL)
SLICED = {name: table.columns for name, table in _ALL.items() if isinstance(table, _Sliced)}
UNSLICED = {name: table.columns for name, table in _ALL.items() if name not in SLICED}
SPLITS = UNSLICED.pop("splits")


def slice_columns(table: pl.DataFrame) -> list[str]:
    """The columns that say which slice a row is about."""
    return [name for name in table.columns if name == "slicing" or name.startswith("by_")]
