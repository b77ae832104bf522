"""Scores that are valid, and yet may not mean what the metrics take them for."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.count.audit import Audit
from fastevals.count.models import DEFAULT_THRESHOLD, Model, uses_threshold
from fastevals.count.plan import Plan
from fastevals.count.rows import ROUNDING, threshold_of
from fastevals.count.task import Task
from fastevals.errors import InputError, Note, counted
from fastevals.read import Log
from fastevals.read.classes import class_of
from fastevals.read.columns import match
from fastevals.read.strings import MISSING

_FEWEST_ROWS = 5  # that make a pattern
_MANY_TIES = 0.05  # of the alerts
# Of the rows: by how many more one model lacks a score, and how many have only one of two.
_UNEVEN, _ONE_SIDED = 0.02, 0.25
# What libraries and people call a column of predicted classes, and the classes that it may hold.
_PREDICTED = re.compile(r"pred|guess|decision|output|hat$|^(scored.)?(label|class)(es|s)?$", re.I)
_BINARY_CLASSES = {"0", "1", "-1", "label_0", "label_1", "negative", "positive"}


class ScoreCounts(NamedTuple):
    """Counts of tied, fractional and out-of-range scores, by model.

    A batch counts as fractional if any of its scores is.
    """

    tied: Counter[str]  # rows exactly on the threshold
    fractional: Counter[str]  # batches with a score other than 0 and 1
    unmatched: Counter[str]  # rows of slices that have no threshold of their own
    outside: Counter[str]  # rows with a finite score outside [0, 1], beyond rounding
    low: Counter[str]  # batches with a finite score under the default threshold


def count_scores(rows: pl.DataFrame, plan: Plan) -> ScoreCounts:
    found = ScoreCounts(*(Counter() for _ in ScoreCounts._fields))
    for model in (model for model in plan.models if model.kind == "score"):
        scores = rows[model.columns[0]].to_numpy()
        found.fractional[model.name] += _is_fractional(scores[:64]) or _is_fractional(scores)
        least, greatest = scores.min(), scores.max()
        if least < -ROUNDING or greatest > 1 + ROUNDING:
            is_finite = np.isfinite(scores)
            is_outside = is_finite & ((scores < -ROUNDING) | (scores > 1 + ROUNDING))
            found.outside[model.name] += _rows(rows, is_outside)
            least = scores.min(initial=np.inf, where=is_finite)
        found.low[model.name] += bool(least < DEFAULT_THRESHOLD)
        if model.by_slice:
            found.unmatched[model.name] += _rows(rows, model.by_slice.lacks(rows))
        else:
            found.tied[model.name] += _rows(rows, scores == threshold_of(rows, model))
    return found


def _rows(rows: pl.DataFrame, where: Array) -> int:
    return int(rows["count"].filter(where).sum() if "count" in rows else np.count_nonzero(where))


def _is_fractional(scores: Array) -> bool:
    return bool(((scores != 0) & (scores != 1) & np.isfinite(scores)).any())


def check_scores(
    scores: ScoreCounts, overall: pl.DataFrame, plan: Plan, task: Task, log: Log, notes: list[Note]
) -> Plan:
    """Refuse scores that would give wrong numbers, and mark the models that lack a threshold.

    `overall` holds each model's decisions, with a `count` of rows. `notes` gains any doubts.
    """
    models = list(plan.models)
    for number, model in enumerate(plan.models):
        if model.kind != "score":
            continue
        if outside := scores.outside[model.name]:
            if model.threshold is None and plan.applies_thresholds:
                notes += _without_threshold(model, outside, plan, task)
                models[number] = model = replace(model, lacks_threshold=True)
        elif not (model.is_declared_score or scores.low[model.name]):
            _refuse_confidence(model, plan, task, log)
        notes += _notes_on(model, scores, overall, plan)
    return plan.with_models(models)


def _without_threshold(model: Model, outside: int, plan: Plan, task: Task) -> list[Note]:
    """Return a note on the default metrics that will be null, or refuse a metric that is needed."""
    metrics = plan.metrics(task)
    unmet = [metric for metric in metrics if uses_threshold(metric)]
    problem = (
        f"{model.name!r} is outside [0, 1] in {counted(outside)}, so it has no default threshold"
    )
    way_out = "Give --threshold, such as 0 for logits."
    may_be_null = plan.allows_no_threshold and len(unmet) < len(metrics)
    if needed := [metric for metric in unmet if metric in plan.asked or not may_be_null]:
        raise InputError(f"{problem}, and {needed[0].title} needs one. {way_out}")
    text = f"{problem}, and the metrics that need one are null. {way_out}"
    return [Note.remark(text)] if unmet else []


def _refuse_confidence(model: Model, plan: Plan, task: Task, log: Log) -> None:
    """Refuse a score that is the confidence in the predicted class, and so is never under 0.5.

    Filtered rows count too, since a queue of alerts also has no low score.
    """
    (name,) = model.columns
    if not (predicted := next(_predicted_columns(plan, task, log), None)):
        return
    scores = (batch[name] for part in log.parts for batch in part.batches([name]))
    if not any((each < DEFAULT_THRESHOLD).any() for each in scores):
        raise InputError(
            f"No value of {model.name!r} is under {DEFAULT_THRESHOLD}, while {predicted!r} "
            "predicts both classes. So it seems to be the confidence in the predicted class, "
            "which is no score. Log the positive class's probability, or give --prediction "
            f"{predicted}. If it is a score, give its --threshold."
        )


def _predicted_columns(plan: Plan, task: Task, log: Log) -> Iterator[str]:
    """Yield the log's columns that are named like predictions and hold both classes."""
    names = log.catalog.names
    given = {match(m.sources[0], names) for m in plan.models if m.kind == "prediction"}
    has_own_label = plan.has_labels and not log.projection.late
    label = match(plan.source("label"), names) if has_own_label else None
    known = _BINARY_CLASSES | {part.lower() for name in task.names for part in name.split("|")}
    for name in names:
        if name != label and (name in given or _PREDICTED.search(name)):
            with suppress(InputError):  # the run does not need it, so some files may lack it
                if _holds_two_of(known, log.catalog.values(name, "prediction")):
                    yield name


def _holds_two_of(known: set[str], batches: Iterator[pl.Series]) -> bool:
    found: set[str] = set()
    for values in batches:
        if values.dtype.is_nested() or values.dtype == pl.Object:
            return False
        distinct = map(class_of, values.unique().head(len(known) + 2))
        found |= {text.lower() for text in distinct if text and text not in MISSING}
        if not found <= known:
            return False
    return len(found) > 1


def _notes_on(
    model: Model, scores: ScoreCounts, overall: pl.DataFrame, plan: Plan
) -> Iterator[Note]:
    counts = overall["count"].to_numpy()
    rows, alerts = counts.sum(), counts @ overall[model.key].to_numpy()
    if model.by_slice and (unmatched := scores.unmatched[model.name]):
        text = model.by_slice.note(model.name, unmatched, int(rows))
        yield Note(text, kind=f"new slices of {model.name}")
    if rows < _FEWEST_ROWS:
        return
    if not scores.fractional[model.name]:
        yield Note(
            f"{model.name!r} holds only 0 and 1, which say little of how rows rank. Log the "
            "model's scores, or if these are predicted classes, give them with --prediction.",
            kind=f"whole scores of {model.name}",
        )
    elif plan.applies_thresholds and not (model.by_slice or model.lacks_threshold):
        if alerts == rows and model.threshold is None:
            yield Note(
                f"No score of {model.name!r} is under {DEFAULT_THRESHOLD}, so every row is an "
                "alert. If that is meant, give --threshold.",
                kind=f"only alerts of {model.name}",
            )
        if (tied := scores.tied[model.name]) >= max(_FEWEST_ROWS, _MANY_TIES * float(alerts)):
            note = (
                f"{model.name!r} is exactly {model.alerts_from!r}, its threshold, in "
                f"{counted(tied)}. Those count as alerts; a higher --threshold leaves them out."
            )
            kind = f"ties of {model.name}"
            yield Note(note, "warning" if model.threshold is None else "remark", kind)


def notes_on_unscored(audit: Audit, plan: Plan) -> list[Note]:
    """Return notes on rows without a score. Refuse to compare models with no row in common."""
    rows = audit.rows["used"] + audit.rows["missing_score"]

    def unscored(*models: Model) -> int:
        return audit.unscored[frozenset(model.name for model in models)]

    notes: list[Note] = [
        Note.remark(
            f"{model.name!r} has no score in {counted(lacking)} of {rows:,}, ranked lowest.",
            kind=f"unscored rows of {model.name}",
        )
        for model in plan.models
        if (lacking := unscored(model))
    ]
    for model, baseline in ((m, plan.baseline) for m in plan.models if m != plan.baseline):
        if baseline is None or not rows:
            continue
        own, other, either = unscored(model), unscored(baseline), unscored(model, baseline)
        if either == rows:
            raise InputError(
                f"No row has a score of both {model.name!r} and {baseline.name!r}, so they cannot "
                "be compared on the same rows. For an A/B test, log the score in one column and "
                "the arm in another, and give --by arm --against arm=control."
            )
        if abs(own - other) > _UNEVEN * rows or 2 * either - own - other > _ONE_SIDED * rows:
            notes.append(
                Note(
                    f"{model.name!r} lacks a score in {counted(own)} and {baseline.name!r} in "
                    f"{other:,}, so their difference partly says which rows each one scored. To "
                    "compare them on the rows that both scored, give --missing-score drop."
                )
            )
    return notes if plan.missing_score == "lowest" else []
