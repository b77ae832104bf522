"""Columns that restate a model's output or the label, and so would explain every error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, log_likelihood
from fastevals.count.audit import Audit
from fastevals.count.groups import as_plain
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan, run_scan
from fastevals.count.task import Task
from fastevals.features.kinds import Feature
from fastevals.read import Log
from fastevals.runtime.runner import Runner

_PARTS, _ROWS = 4, 3000  # that are looked at, and rows of each outcome in a batch
# The share of an outcome's entropy that such a column leaves. A slice in which the model is dead
# comes near to telling where it was right, so that bound is tighter.
_NEARLY, _WHOLLY = 0.5, 0.05
_PREDICTS = 0.55  # the AUC from which numbers within [0, 1] are taken for scores
_CORRELATED = 0.95


@dataclass(frozen=True)
class _SampleScan(Scan[pl.DataFrame]):
    """A scan that keeps evenly spaced rows of each outcome.

    `stands_for` says for how many rows each stands.
    """

    plan: Plan
    task: Task
    features: Sequence[Feature]
    stage = "Checking columns"

    @property
    def columns(self) -> list[str]:
        return [*self.plan.counted_columns, *(feature.key for feature in self.features)]

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        arrays = Rows(rows, self.plan, self.task, audit)
        said = {model.key: Predictions(arrays, model).predicted for model in self.plan.models}
        first = next(iter(said.values()))
        outcomes = (
            2 * (arrays.actual == first) + (arrays.actual > 0)
            if self.task.has_classes
            else 0 * first
        )
        groups = [np.flatnonzero(outcomes == outcome) for outcome in range(4)]
        kept = [group[:: len(group) // _ROWS + 1] for group in groups]
        steps = np.repeat([len(group) // _ROWS + 1.0 for group in groups], list(map(len, kept)))
        at = np.concatenate(kept)
        some = as_plain(rows[at])
        counts = some["count"].to_numpy() * 1.0 if "count" in some else np.ones(len(at))
        columns = {
            each.key: some[each.key] if each.kind == "text" else each.numbers(some[each.key])
            for each in self.features
        }
        outputs = {name: each[at] * 1.0 for name, each in {"label": arrays.actual, **said}.items()}
        return pl.DataFrame(columns | outputs | {"count": counts, "stands_for": counts * steps})

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(states)

    def size(self, state: pl.DataFrame) -> int:
        return state.height


def leaks_in(
    log: Log, plan: Plan, task: Task, features: Sequence[Feature], runner: Runner
) -> dict[str, str]:
    """Return the columns that give the outcome away, each with the reason."""
    some = replace(log, parts=log.parts[:: max(len(log.parts) // _PARTS, 1)])
    if (sample := run_scan(_SampleScan(plan, task, features), some, runner).state) is None:
        return {}
    find = _of_classes if task.has_classes else _of_numbers
    found = {each.name: next(find(sample, each, plan), None) for each in features}
    return {name: reason for name, reason in found.items() if reason}


def _of_classes(sample: pl.DataFrame, feature: Feature, plan: Plan) -> Iterator[str]:
    values, weights = sample[feature.key], sample["stands_for"].to_numpy()
    ranks = (values.rank("dense").fill_null(0)).to_numpy().astype(np.int64)
    is_ordered = feature.kind != "text"
    if not is_ordered and 5 * ranks.max() > sample["count"].sum():
        return  # each of so many values would tell its own rows' outcomes
    label = sample["label"].to_numpy()
    has_classes = plan.has_labels and label.min() < label.max()
    if has_classes and _entropy_left(ranks, label, weights, is_ordered) < _NEARLY:
        yield "restates the label"
    for model in plan.models:
        said = sample[model.key].to_numpy()
        if _entropy_left(ranks, said, weights, is_ordered) < (_NEARLY if has_classes else _WHOLLY):
            yield "restates the prediction"
        if _entropy_left(ranks, said == label, weights, is_ordered) < _WHOLLY:
            yield "says where the model was right"
        is_share = is_ordered and ranks.max() > 10 and values.fill_nan(None).is_between(0, 1).all()
        if is_share and has_classes:
            for code in np.unique(label)[-20:]:
                if min(_auc(ranks, each == code, weights) for each in (label, said)) > _PREDICTS:
                    yield "a model's score"


def _entropy_left(ranks: Array, outcome: Array, weights: Floats, is_ordered: bool) -> float:
    """Return the share of the outcome's entropy that the values, or their best cut, leave."""
    _, codes = np.unique(outcome, return_inverse=True)
    classes, values = int(codes.max()) + 1, int(ranks.max()) + 1
    if classes < 2 or classes * values > 10**7:
        return 1
    table = np.bincount(ranks * classes + codes, weights, values * classes).reshape(-1, classes)

    below = table.cumsum(axis=0)
    is_cut = is_ordered and values > 2 * classes + 1
    if is_cut:
        best = (log_likelihood(below) + log_likelihood(below[-1] - below)).max()
    else:
        best = log_likelihood(table).sum()
    return float(best / log_likelihood(below[-1]))


def _auc(ranks: Array, is_positive: Array, weights: Floats) -> float:
    positives, negatives = (
        np.bincount(ranks, weights * each) for each in (is_positive, ~is_positive)
    )
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else 0.5


def _of_numbers(sample: pl.DataFrame, feature: Feature, plan: Plan) -> Iterator[str]:
    label = pl.col("label")
    outputs = [("restates the label", label)] if plan.has_labels else []
    for said in (pl.col(model.key) for model in plan.models):
        outputs += [("restates the prediction", said), ("restates the error", said - label)]
        outputs += [("restates the error", (said - label).abs())]
    for reason, output in outputs if feature.kind == "number" else ():
        known = sample.filter(pl.col(feature.key).is_not_nan())
        correlation = known.select(pl.corr(feature.key, output, method="spearman")).item()
        if abs(correlation or 0) > _CORRELATED:
            yield reason
