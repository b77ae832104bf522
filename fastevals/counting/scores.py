"""Scores that are valid, and yet may not mean what the metrics take them for."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array
from fastevals.counting.audit import Audit
from fastevals.counting.models import DEFAULT_THRESHOLD, Model
from fastevals.counting.plan import Plan
from fastevals.counting.rows import threshold_of
from fastevals.errors import InputError, Remark, counted

_FEWEST_ROWS = 5  # that make a pattern
_MANY_TIES = 0.05  # of the alerts
# Of the rows: by how many more one model lacks a score, and how many have only one of two.
_UNEVEN, _ONE_SIDED = 0.02, 0.25


class ScoreCounts(NamedTuple):
    """By the models' names. A batch counts as fractional if any of its scores is."""

    tied: Counter[str]  # rows exactly on the threshold
    fractional: Counter[str]  # batches with a score other than 0 and 1
    unmatched: Counter[str]  # rows of slices that have no threshold of their own


def count_scores(rows: pl.DataFrame, plan: Plan) -> ScoreCounts:
    found = ScoreCounts(Counter(), Counter(), Counter())
    for model in (model for model in plan.models if model.kind == "score"):
        scores = rows[model.columns[0]].to_numpy()
        found.fractional[model.name] += _is_fractional(scores[:64]) or _is_fractional(scores)
        if model.by_slice:
            found.unmatched[model.name] += _rows(rows, model.by_slice.lacks(rows))
        else:
            found.tied[model.name] += _rows(rows, scores == threshold_of(rows, model))
    return found


def _rows(rows: pl.DataFrame, where: Array) -> int:
    return int(rows["count"].filter(where).sum() if "count" in rows else np.count_nonzero(where))


def _is_fractional(scores: Array) -> bool:
    return bool(((scores != 0) & (scores != 1) & np.isfinite(scores)).any())


def notes_on_scores(scores: ScoreCounts, overall: pl.DataFrame, plan: Plan) -> Iterator[str]:
    """`overall` holds each model's decisions, with a `count` of rows."""
    for model in (model for model in plan.models if model.kind == "score"):
        counts = overall["count"].to_numpy()
        rows, alerts = counts.sum(), counts @ overall[model.key].to_numpy()
        if model.by_slice and (unmatched := scores.unmatched[model.name]):
            yield model.by_slice.note(model.name, unmatched, int(rows))
        if rows < _FEWEST_ROWS:
            continue
        if not scores.fractional[model.name]:
            yield (
                f"{model.name!r} holds only 0 and 1, which say little of how rows rank. Log the "
                "model's scores, or if these are predicted classes, give them with --prediction."
            )
        elif plan.applies_thresholds and not model.by_slice:
            if alerts == rows and model.alerts_from == DEFAULT_THRESHOLD:
                yield (
                    f"No score of {model.name!r} is under {DEFAULT_THRESHOLD}, so every row is an "
                    "alert. If it is the confidence in the predicted class, as PyCaret's is, log "
                    "the positive class's probability instead. Otherwise see --threshold."
                )
            if (tied := scores.tied[model.name]) >= max(_FEWEST_ROWS, _MANY_TIES * float(alerts)):
                note = (
                    f"{model.name!r} is exactly {model.alerts_from!r}, its threshold, in "
                    f"{counted(tied)}. Those count as alerts; a higher --threshold leaves them out."
                )
                yield note if model.threshold is None else Remark(note)


def notes_on_unscored(audit: Audit, plan: Plan) -> list[str]:
    """Refuses a comparison of models that never scored the same row."""
    rows = audit.rows["used"] + audit.rows["missing_score"]

    def unscored(*models: Model) -> int:
        return audit.unscored[frozenset(model.name for model in models)]

    notes: list[str] = [
        Remark(f"{model.name!r} has no score in {counted(lacking)} of {rows:,}, ranked lowest.")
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
                f"{model.name!r} lacks a score in {counted(own)} and {baseline.name!r} in "
                f"{other:,}, so their difference partly says which rows each one scored. To "
                "compare them on the rows that both scored, give --missing-score drop."
            )
    return notes if plan.missing_score == "lowest" else []
