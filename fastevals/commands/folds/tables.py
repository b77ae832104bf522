"""The tables of a validation: each fold, their summary, and tests between learning methods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats
from fastevals.cells.design import Design
from fastevals.commands.folds import statistics
from fastevals.commands.folds.design import TESTS, FoldDesign, Members
from fastevals.commands.folds.statistics import Spread
from fastevals.count.counts import Counts
from fastevals.count.models import Model
from fastevals.intervals import formulas
from fastevals.intervals.replicates import difference
from fastevals.intervals.sample import Sample
from fastevals.intervals.status import Status
from fastevals.metrics import Metric
from fastevals.steps.estimates import Estimates
from fastevals.steps.tables import MetricRows, adjusted, long_table

_NOTHING = np.array(np.nan)


@dataclass(frozen=True)
class Validation:
    counts: Counts
    estimates: Estimates
    arrangement: FoldDesign
    design: Design

    def _each(self) -> Iterator[tuple[Model, Metric]]:
        return ((model, r) for (model,), found in self.estimates.items() for r in found)

    def _values(self, model: Model, metric: Metric, members: Members) -> Floats:
        return self.estimates[model,][metric].value[:, members.index]

    def _spread(self, values: Floats, members: Members) -> Spread:
        return statistics.spread_of(values, members.slice_of, self.arrangement.slices.height)

    def _status(self, model: Model, metric: Metric, members: Members, value: Floats) -> Array:
        each = self.estimates[model,][metric].status[:, members.index]
        found = statistics.combined(np.bitwise_or, each, members.slice_of, value.shape[1])
        partial = (found & Status.UNDEFINED.value > 0) * Status.UNDEFINED_FOLDS.value
        return np.where(
            np.isnan(value), Status.UNDEFINED.value, found & Status.CLASSES_LEFT_OUT.value | partial
        )

    def _table(self, parts: list[MetricRows]) -> pl.DataFrame:
        return long_table(parts, self.arrangement.slices, self.counts.task)

    def folds_table(self) -> pl.DataFrame:
        index, parts = self.arrangement.folds.index, []
        for model, metric in self._each():
            found = self.estimates[model,][metric]
            arrays = {"value": found.value, "status": found.status} | self.counts.sizes(metric)
            own = {name: array[:, index] if array.ndim else array for name, array in arrays.items()}
            parts.append(MetricRows(metric, {"model": model.name}, own))
        names = self.arrangement.names.with_columns(pl.col("repeat", "fold").cast(pl.String))
        return long_table(parts, names, self.counts.task)

    def summary_table(self) -> pl.DataFrame:
        blank = dict.fromkeys(("std", "lower", "upper"), _NOTHING)
        return self._table(
            [
                MetricRows(metric, {"model": model.name, "estimator": estimator}, blank | arrays)
                for model, metric in self._each()
                for estimator, arrays in self._estimators(model, metric)
            ]
        )

    def _estimators(self, model: Model, metric: Metric) -> Iterator[tuple[str, dict[str, Array]]]:
        arrangement = self.arrangement

        def average(members: Members) -> tuple[Spread, dict[str, Array]]:
            spread = self._spread(self._values(model, metric, members), members)
            status = self._status(model, metric, members, spread.mean)
            return spread, {"value": spread.mean, "folds": spread.defined, "status": status}

        spread, mean = average(arrangement.folds)
        interval = self._interval(spread, metric.bounds)
        yield (
            "mean",
            mean | interval | {"std": spread.std, "status": mean["status"] | interval["status"]},
        )
        each = np.bincount(arrangement.folds.slice_of, minlength=arrangement.slices.height)[None]
        yield "pooled", average(arrangement.repeats)[1] | {"folds": each}
        if not arrangement.is_bootstrap:
            return

        yield "oob", mean | {"std": spread.std}
        apparent = average(arrangement.apparent)[1]
        both = mean | {"status": mean["status"] | apparent["status"]}
        yield ".632", both | {"value": statistics.point_632(apparent["value"], spread.mean)}
        chance, sign = self._chance(model, metric), -1 if metric.better == "higher" else 1
        value = statistics.point_632_plus(apparent["value"], spread.mean, chance, sign)
        yield (
            ".632+",
            both
            | {
                "value": value,
                "status": both["status"] | np.isnan(value) * Status.NO_CHANCE_LEVEL.value,
            },
        )

    def _chance(self, model: Model, metric: Metric) -> Floats:
        """Return the metric of a model that knows nothing, on the apparent rows."""
        members = self.arrangement.apparent
        if metric.statistic.chance is None:
            return _NOTHING
        cells = self.counts.cells_for(metric, (model,)).get()
        cells = cells[np.isin(cells.slice, members.index)].renumbered()
        crossed = metric.statistic.chance(cells, self.design, metric)
        sample = Sample(crossed, np.zeros(0, np.uint64), (metric,), self.design)
        return self._spread(sample.estimate(metric), members).mean

    def _interval(self, spread: Spread, bounds: tuple[float, float]) -> dict[str, Array]:
        variance = statistics.corrected_variance(spread, self.arrangement.test_to_train)
        lower, upper, *_ = formulas.symmetric(
            spread.mean, variance, spread.defined - 1, self.design.tail
        )
        status = (spread.defined == 1) * Status.ONE_FOLD.value | int(self.arrangement.status)
        status |= (upper - lower <= 1e-13 * np.abs(spread.mean)) * Status.NO_SPREAD.value
        return {
            "lower": np.clip(lower, *bounds),
            "upper": np.clip(upper, *bounds),
            "status": status,
        }

    def comparison_table(self, baseline: Model, test: str) -> pl.DataFrame:
        parts = [
            self._comparison(model, baseline, metric, test)
            for model, metric in self._each()
            if model != baseline and baseline.can_give(metric)
        ]
        method = pl.when(pl.col("lower").is_not_null()).then(pl.lit(TESTS[0]))
        return self._table(adjusted(parts, self.arrangement.slices)).with_columns(method=method)

    def _comparison(self, model: Model, baseline: Model, metric: Metric, test: str) -> MetricRows:
        folds = self.arrangement.folds
        gaps = difference(*(self._values(side, metric, folds) for side in (model, baseline)))
        spread = self._spread(gaps, folds)
        variance = statistics.corrected_variance(spread, self.arrangement.test_to_train)
        if test == "corrected_t":
            testable = np.where(np.isnan(variance), np.nan, spread.mean)
            outcome = formulas.student(testable, variance, spread.defined - 1)
        else:
            outcome = statistics.five_by_two(self._in_pairs(gaps), test)

        arrays = self._interval(spread, metric.difference_bounds)
        for side in (model, baseline):
            arrays["status"] |= self._status(side, metric, folds, spread.mean)
        if test != "corrected_t":
            why = np.where(
                spread.defined < 10, Status.UNDEFINED_FOLDS.value, Status.NO_SPREAD.value
            )
            arrays["status"] |= np.isnan(outcome.p_value) * why
        labels = {"model": model.name, "baseline": baseline.name, "test": test}
        return MetricRows(metric, labels, arrays | {"difference": spread.mean} | outcome._asdict())

    def _in_pairs(self, gaps: Floats) -> Floats:
        """Arrange the gaps by class, slice, repeat and fold. A slice that lacks a fold is NaN."""
        slice_of, slices = self.arrangement.folds.slice_of, self.arrangement.slices.height
        is_whole = np.bincount(slice_of, minlength=slices) == 10
        pairs = np.full((len(gaps), slices, 5, 2), np.nan)
        pairs[:, is_whole] = gaps[:, is_whole[slice_of]].reshape(len(gaps), -1, 5, 2)
        return pairs
