"""Labels that depend on the alert, as when every alert is reviewed and few other rows are.

The share of labelled rows steps somewhere along a model's score. Labelled rows are weighed by the
inverse of their side's share, within their slice (Begg and Greenes, 1983).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fastevals.arrays import Array, Bools, Floats, Ints, log_likelihood
from fastevals.count.audit import Audit
from fastevals.count.checks import missing_in
from fastevals.count.groups import as_plain, count_groups
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan, run_scan
from fastevals.count.slices import Slices
from fastevals.count.task import Task
from fastevals.errors import InputError
from fastevals.read import Log
from fastevals.runtime.runner import Runner

_STEPS, _REACH = 500, 64  # codes for each unit of the logit, and how far they go each way
_CODES = 4 * _STEPS * _REACH + 2
_SURE = 18  # twice the log likelihood ratio, which the best of all cuts passes once in 1,000 logs
_MOST_CUTS = 3  # beyond them the share rises gradually, so something else decided the review
_FEW_LABELS = 5  # expected in a side of a slice, under which it shares the other small ones' weight
_UNSEEN = 0.05  # of a side's rows, that may have no labelled row to stand for them
_WAY_OUT = "Give each labelled row the inverse of its chance to be labelled, with --weight."
_ROWS, _LABELLED = pl.col("count").sum(), pl.col("count").filter("labelled").sum()


def _codes(rows: pl.DataFrame, model: Model, plan: Plan, task: Task) -> Array:
    """Return each row's predicted class, or its place along the score and then its alert."""
    said = Predictions(Rows(rows, plan, task, Audit()), model)
    if model.kind != "score":
        return said.predicted.astype(np.int64)
    # The logit, but for its ends, so that it goes on rising beyond 0 and 1.
    logit = np.arcsinh(1e7 * said.scores) - np.arcsinh(1e7 * (1 - said.scores))
    return np.asarray(
        2 * (_STEPS * (logit.clip(-_REACH, _REACH) + _REACH)).astype(int) + said.predicted
    )


@dataclass(frozen=True)
class Reviews:
    """A `Weighting` that lets the labelled rows stand for all."""

    plan: Plan
    task: Task
    model: Model  # whose score or class the review followed
    side_of_code: Ints
    cells: pl.DataFrame  # the keys, `side`, each model's decision, `labelled` and `count`
    weights: pl.DataFrame  # the keys, `side` and `weight`, which is null where no label is

    @property
    def columns(self) -> list[str]:
        return [*self.plan.keys, *self.model.columns]

    def sides(self, rows: pl.DataFrame) -> pl.Series:
        return pl.Series("side", self.side_of_code[_codes(rows, self.model, self.plan, self.task)])

    def of_rows(self, rows: pl.DataFrame) -> Floats:
        keys = as_plain(rows.select(*self.plan.keys, self.sides(rows)))
        found = keys.join(
            self.weights, keys.columns, "left", nulls_equal=True, maintain_order="left"
        )
        return found["weight"].fill_null(1).to_numpy()

    def unseen(self, slices: Slices, model: Model) -> Bools:
        """Return whether no label stands for a model's other rows and for its alerts, by slice."""
        keys = [*self.plan.keys, "side"]
        cells = self.cells.join(self.weights, keys, nulls_equal=True).with_columns(one=0)
        is_alert = pl.col(model.key) == 1 if self.task.is_binary else pl.lit(model != self.model)
        found = []
        for index in slices.indexes:
            own = [*index.keys.columns, "one"]
            is_unseen = (_LABELLED == 0).over(*own, "side") | pl.col("weight").is_null()
            rows = cells.with_columns(is_alert=is_alert, unseen=pl.col("count") * is_unseen)
            shares = rows.group_by(own).agg(
                (
                    pl.col("unseen").filter(each).sum()
                    > _UNSEEN * pl.col("count").filter(each).sum()
                ).alias(name)
                for name, each in {
                    "others": ~pl.col("is_alert"),
                    "alerts": pl.col("is_alert"),
                }.items()
            )
            table = index.keys.with_columns(one=0) if index.keys.width else pl.select(one=0)
            table = table.join(shares, own, "left", nulls_equal=True, maintain_order="left")
            found.append(table.select("others", "alerts").fill_null(False).to_numpy())
        return np.concatenate(found).T

    @property
    def facts(self) -> dict[str, Any]:
        """Each side's name and its share of labelled rows, for a run's metadata."""
        cells = self.cells.join(self.weights, [*self.plan.keys, "side"], "semi", nulls_equal=True)
        shares = cells.group_by("side").agg(share=_LABELLED / _ROWS).sort("side")
        names = [f"predicted {name}" for name in self.task.names]
        if self.model.kind == "score":
            names = [f"scores {each}" for each in _ranges(self.cells)]
        named = {names[side]: share for side, share in shares.rows()}
        return {"reviews": {"model": self.model.name, "shares": named}}


def _ranges(cells: pl.DataFrame) -> list[str]:
    """Return each side's scores in words."""
    _, *cuts = cells.group_by("side").agg(pl.min("lowest")).sort("side")["lowest"]
    return [f"under {cuts[0]:.4g}", *(f"from {cut:.4g}" for cut in cuts)]


@dataclass(frozen=True)
class _LabelScan(Scan[Any]):
    """A scan of all rows, labelled or not. Its plan has no label, so none is left out."""

    plan: Plan
    labelled: Plan
    task: Task
    stage = "Weighing labels"

    @property
    def columns(self) -> list[str]:
        models = (name for model in self.plan.models for name in model.columns)
        return [*self.plan.present(["count", "role"]), *self.plan.keys, *models, "label"]

    def is_labelled(self, rows: pl.DataFrame) -> Bools:
        missing = missing_in(rows["label"], self.labelled)
        return np.ones(rows.height, bool) if missing is None else ~missing.to_numpy()


@dataclass(frozen=True)
class _CodeScan(_LabelScan):
    """A scan that counts rows by model, code and whether they are labelled.

    With `within`, it counts them for each combination of those keys.
    """

    within: pl.DataFrame | None = None

    def update(self, rows: pl.DataFrame, audit: Audit) -> Floats:
        if self.within is not None:
            rows = as_plain(rows).join(self.within, self.plan.keys, "semi", nulls_equal=True)
        counts, is_labelled = (
            rows["count"].to_numpy() if "count" in rows else None,
            self.is_labelled(rows),
        )
        places = (2 * _codes(rows, m, self.plan, self.task) + is_labelled for m in self.plan.models)
        return np.array(
            [np.bincount(each, counts, 2 * _CODES).reshape(-1, 2) for each in places], float
        )

    def merge(self, states: Sequence[Floats]) -> Floats:
        return np.asarray(sum(states))

    def size(self, state: Floats) -> int:
        return state.size


@dataclass(frozen=True)
class _SideScan(_LabelScan):
    """A scan that counts the cells of `Reviews`. Without those, it counts by the keys alone."""

    reviews: Reviews | None = None

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        table = rows.select(*self.plan.keys, labelled=self.is_labelled(rows))
        table = table.with_columns(count=rows["count"] if "count" in rows else pl.lit(1, pl.Int64))
        if not self.reviews:
            return count_groups(table, table.columns[:-1])
        arrays = Rows(rows, self.plan, self.task, audit)
        said = (
            pl.Series(m.key, Predictions(arrays, m).predicted, pl.Int64) for m in self.plan.models
        )
        model = self.reviews.model
        lowest = arrays.numbers(model.columns[0]) if model.kind == "score" else 0.0
        return self.merge(
            [as_plain(table).with_columns(self.reviews.sides(rows), *said, lowest=lowest)]
        )

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        table = pl.concat(states)
        return table.group_by(pl.exclude("count", "lowest")).agg(_ROWS, pl.col("^lowest$").min())

    def size(self, state: pl.DataFrame) -> int:
        return state.height


def reviews_of(log: Log, plan: Plan, task: Task, runner: Runner) -> Reviews | None:
    """Return the weights, or None if labels are missing without regard to the models."""
    columns = {name: column for name, column in plan.columns.items() if name != "label"}
    plans = replace(plan, columns=columns, weightings=(), counts_incomplete=False), plan, task

    def scanned(scan: Scan[Any]) -> Any:
        return run_scan(scan, log, runner).state

    if not (found := _steepest(scanned(_CodeScan(*plans)), plan)):
        return None
    if plan.keys:  # a slice with all of its labels, or with none, says nothing of the review
        slices = scanned(_SideScan(*plans)).group_by(plan.keys).agg(_ROWS, labelled=_LABELLED)
        partial = slices.filter(pl.col("labelled").is_between(0, "count", "none"))
        if partial.height < slices.height:
            found = _steepest(scanned(_CodeScan(*plans, partial.select(plan.keys))), plan)
    if not found:
        return None
    reviews = Reviews(plan, task, *found, pl.DataFrame(), pl.DataFrame())
    cells = scanned(_SideScan(*plans, reviews))
    _refuse_other_causes(cells, plan, reviews.model, task)
    return replace(reviews, cells=cells, weights=_weights(cells, plan.keys))


def _steepest(counts: Floats, plan: Plan) -> tuple[Model, Ints] | None:
    """Return the model along which the share of labelled rows steps most, and each code's side."""
    gains = [
        _best_cut(each)[1] if m.kind == "score" else _gain(each)
        for m, each in zip(plan.models, counts, strict=True)
    ]
    model, own = plan.models[best := int(np.argmax(gains))], counts[best]
    if model.kind != "score":
        from scipy.special import chdtri

        classes = max(int(np.count_nonzero(own.sum(axis=1))), 2)
        return (model, np.arange(_CODES)) if gains[best] > chdtri(classes - 1, 0.001) else None
    if not (cuts := _cuts(own, 0)):
        return None
    shares = [each[:, 1].sum() / each.sum() for each in np.split(own, cuts)]
    if len(cuts) > _MOST_CUTS and max(shares) > 2 * min(shares):
        raise InputError(
            f"The share of labelled rows goes from {shares[0]:.1%} to {shares[-1]:.1%} along "
            f"{model.name!r}, with no clear step, so what decided the review is not in the log. "
            f"{_WAY_OUT} Or add the score that decided it with --score."
        )
    return model, np.searchsorted(cuts, np.arange(_CODES), "right")


def _gain(counts: Floats) -> float:
    """Return twice the log likelihood ratio of a share for each row of counts, against one."""
    return float(2 * (log_likelihood(counts).sum() - log_likelihood(counts.sum(axis=0))))


def _best_cut(counts: Floats) -> tuple[int, float]:
    if len(codes := np.flatnonzero(counts.any(axis=1))) < 2:
        return 0, 0
    below = counts[codes].cumsum(axis=0)
    fits = log_likelihood(below[:-1]) + log_likelihood(below[-1] - below[:-1])
    return int(codes[fits.argmax() + 1]), float(2 * (fits.max() - log_likelihood(below[-1])))


def _cuts(counts: Floats, start: int) -> list[int]:
    """Cut at the likeliest step, and then each side again, while the steps are sure."""
    cut, gain = _best_cut(counts)
    if gain < _SURE:
        return []
    return [*_cuts(counts[:cut], start), start + cut, *_cuts(counts[cut:], start + cut)]


def _refuse_other_causes(cells: pl.DataFrame, plan: Plan, followed: Model, task: Task) -> None:
    """Refuse labels that also depend on another model's alerts (Mantel and Haenszel's test)."""
    for model in (each for each in plan.models if each != followed and task.is_binary):
        n, m, a, both = (pl.col(name).cast(float) for name in ("count", "m", "a", "both"))
        alerts = pl.col("count") * pl.col(model.key)
        tables = cells.group_by(*plan.keys, "side").agg(
            _ROWS, m=_LABELLED, a=alerts.sum(), both=alerts.filter("labelled").sum()
        )
        variance = a * (n - a) * m * (n - m) / n**2 / (n - 1).clip(1)
        excess, spread, expected = tables.select(
            excess=(both - a * m / n).sum(), spread=variance.sum(), expected=(a * m / n).sum()
        ).row(0)
        if excess**2 > _SURE * spread and abs(excess) > _UNSEEN * expected:
            raise InputError(
                f"Which rows have a label depends on both {followed.name!r} and {model.name!r}, so "
                f"the shares that were reviewed cannot be told. {_WAY_OUT}"
            )


def _weights(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return the weight of each side of each slice, but for slices with no label at all."""
    rows, labelled = pl.col("count"), pl.col("labelled")
    slice_ = [pl.col(key) for key in keys] or [pl.lit(0)]
    table = cells.group_by(*keys, "side").agg(_ROWS, labelled=_LABELLED)
    table = table.with_columns(
        is_full=(labelled == rows).all().over(slice_), is_empty=(labelled == 0).all().over(slice_)
    )
    is_partial = ~pl.col("is_full") & ~pl.col("is_empty")
    share = (labelled.filter(is_partial).sum() / rows.filter(is_partial).sum()).over("side")
    table = table.with_columns(expected=(rows * share).fill_nan(0))
    table = table.filter(
        ~pl.col("is_empty") | (pl.col("expected").sum().over(slice_) < _FEW_LABELS)
    )
    is_pooled = ~pl.col("is_full") & (pl.max_horizontal("expected", labelled) < _FEW_LABELS)
    table = table.with_columns(is_pooled=is_pooled)
    pooled = (rows.sum() / labelled.sum()).over("side", "is_pooled")
    weight = pl.when("is_pooled").then(pooled).otherwise(rows / labelled)
    return table.select(*keys, "side", weight=pl.when(weight.is_finite()).then(weight))
