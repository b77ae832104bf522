"""`interval`: the steps of `evaluate` for one metric of two arrays, with no tables to pay for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.command import Command
from fastevals.count.counts import count
from fastevals.count.plan import with_metrics
from fastevals.errors import InputError, Note, listing
from fastevals.intervals.policy import check_methods
from fastevals.intervals.status import status_text
from fastevals.metrics import Metric, metric_named, own_metrics
from fastevals.options import values
from fastevals.options.shared import MODELS
from fastevals.read.arrays import column_of, series_of, shape_of, without_enums
from fastevals.read.classes import class_of
from fastevals.resolve import resolve
from fastevals.runtime.runner import Threads
from fastevals.steps.estimates import estimate
from fastevals.steps.labels import plan_of_all_rows
from fastevals.steps.planning import design_of, open_plan

ARRAYS = ("weight", "cluster", "count", "amount")  # options that name a column elsewhere
SETTINGS = """task classes threshold positive negative missing_score profit gain loss resamples
    confidence interval stratify seed threads"""
OPTIONS = (*ARRAYS, *SETTINGS.split())
_COMMAND = Command("interval", shared_options=f"{' '.join(OPTIONS)} label {MODELS} value")


class Interval(NamedTuple):
    """A metric's value and interval. What is undefined is NaN, and `status` then says why."""

    value: float
    lower: float
    upper: float
    status: str


def interval_of(
    name: str, y_true: Any, y_score: Any, given: Mapping[str, Any]
) -> tuple[Interval, list[Note]]:
    """Return one metric's interval, and the notes on its input."""
    own = own_metrics(*(values.items(given.get(option) or ()) for option in ("gain", "loss")))
    metric = metric_named(name, own)
    frame, options = resolve(_COMMAND, *_log_of(metric, y_true, y_score, given))
    runner = Threads(options.threads)
    source, plan = open_plan(frame, options, runner)
    plan = with_metrics(replace(plan, allows_unlabelled_side=True), [metric])
    check_methods([metric], design_of(options, plan))

    counts = count(source.select(plan.columns), plan, runner)
    if of_all := plan_of_all_rows(counts):
        counts = count(source.select(of_all.columns), of_all, runner)
    if metric.per_class and not counts.task.is_binary:
        raise InputError(
            f"{name} has a value for each class. Name one with positive=, ask for an average "
            "such as f1_macro, or call evaluate."
        )
    found = estimate(counts, design_of(options, counts), runner)[plan.models][metric]
    status = status_text(found.status.item(), metric.undefined)
    numbers = (each.item() for each in (found.value, found.lower, found.upper))
    return Interval._make((*numbers, status)), counts.notes


def _log_of(
    metric: Metric, y_true: Any, y_score: Any, given: Mapping[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the arrays as a log, and the options that name its columns."""
    arrays = {"y_true": y_true} | {n: given[n] for n in ARRAYS if given.get(n) is not None}
    log = {name: column_of(name, array, len(y_true)) for name, array in arrays.items()}
    options = {**given} | {name: name for name in ARRAYS if name in log}
    if y_score is None:
        if "values" not in metric.tasks:
            raise InputError(
                f"{metric.title} needs two arrays: the truth, and what the model said."
            )
        return pl.DataFrame(log), options | {"value": "y_true"}
    options["label"] = "y_true"
    options |= {
        n: without_enums(given[n]) for n in ("classes", "positive", "negative") if n in given
    }
    if len(shape := shape_of("y_score", y_score)) == 2 and shape[1] > 1:
        log |= _class_scores(y_score, log["y_true"], options.get("classes"))
        options["class_scores"] = "y_score_{class}"
    else:
        log["y_score"] = column_of("y_score", y_score, len(y_true))
        options |= _role_of(log["y_score"], log["y_true"], metric, options)
    return pl.DataFrame(log), options


def _class_scores(y_score: Any, labels: pl.Series, listed: Any) -> dict[str, pl.Series]:
    """Match columns to classes by name, or else in the order of `classes`, or else sorted."""
    scores = np.asanyarray(y_score)
    classes = values.comma_list(values.scalar)(listed or ())
    if not classes:
        found = labels.drop_nulls().unique()
        # scikit-learn sorts by the alphabet, whatever order an Enum has.
        found = found.cast(pl.String) if found.dtype in (pl.Enum, pl.Categorical) else found
        classes = found.sort().cast(pl.String).to_list()
    classes = _classes_in_header(y_score, classes) or classes
    if scores.shape != (len(labels), len(classes)):
        raise InputError(
            f"y_score has shape {scores.shape}, for {len(labels):,} rows of {len(classes):,} "
            "classes. Give a column for each class, and list them in classes= if y_true lacks one."
        )
    columns = zip(classes, scores.T, strict=True)
    return {f"y_score_{name}": series_of(column) for name, column in columns}


def _classes_in_header(frame: Any, classes: Sequence[str]) -> list[str]:
    """Return the classes that a frame's columns are named for, as in `cat` or `p_cat`, if any."""
    header = getattr(frame, "column_names", getattr(frame, "columns", ()))
    names, wanted = list(map(str, header)), set(map(class_of, classes))
    numbered = [str(number) for number in range(len(names))]
    if [name.removeprefix("column_") for name in names] == numbered and (
        type(header).__name__ == "RangeIndex" or names != numbered
    ):
        return []  # pandas or Polars made these names up
    for start in range(min(map(len, names), default=0)):
        is_prefix = len({name[:start] for name in names}) == 1
        if is_prefix and wanted <= {class_of(name[start:]) for name in names}:
            return [name[start:] for name in names]
    if names != numbered and (lacking := wanted - set(map(class_of, names))) != wanted:
        raise InputError(
            f"y_score has columns named for some classes, and none for {listing(lacking)}. "
            "Name each column for its class, or pass a matrix."
        )
    return []


def _role_of(
    said: pl.Series, labels: pl.Series, metric: Metric, options: Mapping[str, Any]
) -> dict[str, str]:
    """Return the options that say whether one column holds numbers, scores or classes."""
    if "regression" in metric.tasks and not options.get("task"):
        is_number = len(metric.tasks) == 1 or (labels.dtype.is_numeric() and labels.n_unique() > 2)
    else:
        is_number = options.get("task") == "regression"
    if is_number:
        return {"prediction": "y_score", "task": "regression"}
    if metric.statistic.needs_scores:
        return {"score": "y_score", "threshold": "inf"}  # it uses none, so none is warned about
    has_fractions = said.dtype.is_float() and (said != said.round()).any()
    is_score = has_fractions or options.get("threshold") is not None
    return {"score" if is_score else "prediction": "y_score"}
