"""A proportion, row by row: which rows are its trials, and on which of them a model fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, summed
from fastevals.cells.confusion import Outcomes, binary_totals
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.histograms import Histogram, of_numbers
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan
from fastevals.count.task import Values
from fastevals.features.kinds import ValueScan, histograms_of
from fastevals.metrics import Metric, metric_named

LARGE_ERROR_RATE = replace(
    metric_named("error_rate"), name="large_error_rate", tasks=("regression",)
)
FAILURE_RATE = replace(LARGE_ERROR_RATE, name="failure_rate", tasks=("values",))
NO_TRIAL = -1
_NOUNS = {"fn tp": "positive", "tn fp": "negative", "fp tp": "alert", "tn fn": "predicted negative"}
_FINEST = 2.0**-24  # shares are multiples of it, so that their sums are exact in any order


def results_of(metric: Metric) -> Array:
    """Return the result of a tn, fp, fn and tp: 1 for a failure, 0 for a success, or NO_TRIAL."""
    assert metric.proportion
    tn, fp, fn, tp = np.eye(4)
    counted, trials = metric.proportion(*binary_totals(Outcomes(tp, fp, fn, tn))(metric))
    failures = counted if metric.better == "lower" else trials - counted
    return np.where(trials > 0, failures, NO_TRIAL).astype(np.int8)


@dataclass(frozen=True)
class Trials:
    encoding: Encoding
    metric: Metric
    models: tuple[Model, ...]  # the one searched, and its baseline if it has one
    large_from: float = np.inf  # a regression's error
    most_weight: float = 1
    cluster_sizes: Floats | None = None  # in trials

    @property
    def plan(self) -> Plan:
        return self.encoding.plan

    @property
    def layers(self) -> int:
        """How many results a trial can have."""
        return 1 << len(self.models)

    @property
    def noun(self) -> str:
        """What a trial is to the user."""
        outcomes = np.array(["tn", "fp", "fn", "tp"])[self._results != NO_TRIAL]
        return _NOUNS.get(" ".join(outcomes), "row")

    @cached_property
    def _results(self) -> Array:
        return results_of(self.metric)

    def rows(self, batch: pl.DataFrame) -> Rows:
        return Rows(batch, self.plan, self.encoding.task, Audit())

    def results(self, batch: pl.DataFrame) -> Array:
        """Return 1 where the model fails, plus 2 where its baseline does.

        Other rows are negative.
        """
        rows = self.rows(batch)
        each = (self._results.take(self._outcomes(rows, model)) for model in self.models)
        return np.asarray(sum(results << side for side, results in enumerate(each)))

    def _outcomes(self, rows: Rows, model: Model) -> Array:
        """Number each row as a tn, fp, fn or tp. With no positive class, it is a tp or a fn."""
        if not rows.task.has_classes:
            return np.where(errors(rows, model) >= self.large_from, 2, 3)
        predicted = Predictions(rows, model).predicted
        if rows.task.is_binary:
            return np.asarray(2 * rows.actual + predicted)
        return np.where(predicted == rows.actual, 3, 2)

    def of(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """Return the rows that are trials, and their results."""
        is_trial = (results := self.results(batch)) >= 0
        return (batch, results) if is_trial.all() else (batch.filter(is_trial), results[is_trial])

    def clusters(self, batch: pl.DataFrame) -> Array | None:
        return None if (index := self.encoding.clusters) is None else index.find(batch)

    def shares(self, trials: pl.DataFrame) -> Floats | None:
        """Return what each row counts for in a test, or None where every row counts as 1.

        It is the row's chance to be kept, if one trial were drawn from each cluster and then kept
        in proportion to its weight. What is left is an independent sample, and by Hoeffding's
        inequality its expected counts have lighter tails still.
        """
        if not (self.plan.is_weighted or self.plan.present(["count", "cluster"])):
            return None
        shares = ones_or(trials, "weight") / self.most_weight
        if self.cluster_sizes is not None:
            shares /= self.cluster_sizes[self.clusters(trials)]
        return np.round(shares * ones_or(trials, "count") / _FINEST) * _FINEST


def ones_or(batch: pl.DataFrame, name: str) -> Floats:
    """Return the column, or 1 for each row where the run has none."""
    return batch[name].cast(pl.Float64).to_numpy() if name in batch else np.ones(batch.height)


def errors(rows: Rows, model: Model) -> Floats:
    """Return the model's errors, rounded so that 0.3 - 0.2 and 0.2 - 0.1 are one error."""
    sizes = pl.Series(Predictions(rows, model).predicted - rows.actual)
    if isinstance(rows.task, Values):  # the worse a value, the larger its error
        sizes = sizes if rows.task.better == "lower" else -sizes
    else:
        sizes = sizes.abs()
    return sizes.round_sig_figs(6).to_numpy()


@dataclass(frozen=True)
class TrialValueScan(ValueScan):
    """A scan that makes a histogram of each feature over the trials."""

    trials: Trials

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        return histograms_of(self.trials.of(rows)[0], self.features)


class ErrorScan(TrialValueScan):
    """A scan that makes a histogram of a regression's errors: the baseline's, if there is one."""

    stage = "Reading errors"

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        counts = ones_or(rows, "count") if "count" in rows else None
        return [of_numbers(errors(self.trials.rows(rows), self.trials.models[-1]), counts)]


Units = tuple[float, Floats | None]


@dataclass(frozen=True)
class UnitScan(Scan[Units]):
    """A scan for the largest weight of a trial, and for the trials of each cluster."""

    plan: Plan
    trials: Trials
    stage = "Sizing clusters"

    def update(self, rows: pl.DataFrame, audit: Audit) -> Units:
        rows, _ = self.trials.of(rows)
        most = ones_or(rows, "weight").max(initial=1e-300)
        if (clusters := self.trials.clusters(rows)) is None:
            return most, None
        return most, summed(
            clusters, ones_or(rows, "count"), len(self.trials.encoding.clusters or ())
        )

    def merge(self, states: Sequence[Units]) -> Units:
        weights, sizes = zip(*states, strict=True)
        return max(weights), None if sizes[0] is None else np.sum(sizes, axis=0)

    def size(self, state: Units) -> int:
        return 1 if state[1] is None else len(state[1])
