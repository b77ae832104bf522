"""`folds`: metrics for each fold, their summary, and tests between learning methods."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fastevals.analysis import choosing
from fastevals.analysis.compare import adjusted
from fastevals.analysis.findings import Findings
from fastevals.analysis.fold_design import TESTS, FoldDesign, Members, design_of, with_folds
from fastevals.analysis.measuring import Measured, measure
from fastevals.analysis.tabulating import Block, findings, long_table
from fastevals.counting import Model, order_for, plan_of, survey_log
from fastevals.counting.leakage import check_leakage
from fastevals.inference import intervals, significance, validation
from fastevals.inference.chance import chance_cells
from fastevals.inference.design import Design
from fastevals.inference.sample import Sample, difference
from fastevals.inference.status import Doubt
from fastevals.inference.validation import Spread
from fastevals.logs import ReadOptions, open_source
from fastevals.metrics import Metric
from fastevals.options import Options
from fastevals.runner import Runner
from fastevals.tallies import Array, Floats

_NOTHING = np.array(np.nan)


def folds(given: Any, options: Options, runner: Runner) -> Findings:
    source = open_source(given, options.narrow(ReadOptions))
    plan = with_folds(plan_of(source, options))
    baseline = choosing.baseline_of(plan)
    plan = choosing.with_needs(plan, choosing.metrics_for(plan, plan.presumed))

    log = source.select(dict(plan.columns))
    book = survey_log(log, plan, runner)
    metrics = choosing.metrics_for(plan, book.task)
    choosing.check_task(metrics, book.task)
    arrangement = design_of(book)
    check_leakage(log, book, runner)

    task = book.task
    design = Design(
        len(task.names), task.is_binary, bool(options.weight), confidence=options.confidence
    )
    measured = measure(log, book, [(model,) for model in plan.models], metrics, design, runner)
    study = _Validation(measured, arrangement, design)
    with np.errstate(divide="ignore", invalid="ignore"):
        tables = {"folds": study.folds_table(), "summary": study.summary_table()}
        if baseline:
            test = TESTS[0] if options.test == "auto" else options.test
            tables["comparison"] = study.comparison_table(baseline, test)

    notes = choosing.notes_on_models(metrics, plan)
    if "role" in source.names and not options.role and not options.fold:
        notes.append("Every row is taken as a test row. To use the column 'role', give --role.")
    return findings(tables, log, book, notes)


@dataclass(frozen=True)
class _Validation:
    measured: Measured
    arrangement: FoldDesign
    design: Design

    def _each(self) -> Iterator[tuple[Model, Metric]]:
        return ((model, r) for (model,), found in self.measured.assessed.items() for r in found)

    def _values(self, model: Model, metric: Metric, members: Members) -> Floats:
        return self.measured.assessed[model,][metric].value[:, members.index]

    def _spread(self, values: Floats, members: Members) -> Spread:
        return validation.spread_of(values, members.slice_of, self.arrangement.slices.height)

    def _doubts(self, model: Model, metric: Metric, members: Members, value: Floats) -> Array:
        each = self.measured.assessed[model,][metric].doubts[:, members.index]
        found = validation.combined(np.bitwise_or, each, members.slice_of, value.shape[1])
        partial = (found & Doubt.UNDEFINED.value > 0) * Doubt.UNDEFINED_FOLDS.value
        return np.where(
            np.isnan(value), Doubt.UNDEFINED.value, found & Doubt.CLASSES_LEFT_OUT.value | partial
        )

    def _table(self, blocks: list[Block]) -> pl.DataFrame:
        return long_table(blocks, self.arrangement.slices, self.measured.book.task)

    def folds_table(self) -> pl.DataFrame:
        index, blocks = self.arrangement.folds.index, []
        for model, metric in self._each():
            found = self.measured.assessed[model,][metric]
            arrays = {"value": found.value, "doubts": found.doubts} | self.measured.sizes(metric)
            own = {name: array[:, index] if array.ndim else array for name, array in arrays.items()}
            blocks.append(Block(metric, {"model": model.name}, own))
        names = self.arrangement.names.with_columns(pl.col("repeat", "fold").cast(pl.String))
        return long_table(blocks, names, self.measured.book.task)

    def summary_table(self) -> pl.DataFrame:
        blank = dict.fromkeys(("std", "lower", "upper"), _NOTHING)
        return self._table(
            [
                Block(metric, {"model": model.name, "estimator": estimator}, blank | arrays)
                for model, metric in self._each()
                for estimator, arrays in self._estimators(model, metric)
            ]
        )

    def _estimators(self, model: Model, metric: Metric) -> Iterator[tuple[str, dict[str, Array]]]:
        arrangement = self.arrangement

        def average(members: Members) -> tuple[Spread, dict[str, Array]]:
            spread = self._spread(self._values(model, metric, members), members)
            doubts = self._doubts(model, metric, members, spread.mean)
            return spread, {"value": spread.mean, "folds": spread.defined, "doubts": doubts}

        spread, mean = average(arrangement.folds)
        interval = self._interval(spread, metric.bounds)
        yield (
            "mean",
            mean | interval | {"std": spread.std, "doubts": mean["doubts"] | interval["doubts"]},
        )
        each = np.bincount(arrangement.folds.slice_of, minlength=arrangement.slices.height)[None]
        yield "pooled", average(arrangement.repeats)[1] | {"folds": each}
        if not arrangement.is_bootstrap:
            return

        yield "oob", mean | {"std": spread.std}
        apparent = average(arrangement.apparent)[1]
        both = mean | {"doubts": mean["doubts"] | apparent["doubts"]}
        yield ".632", both | {"value": validation.point_632(apparent["value"], spread.mean)}
        chance, sign = self._chance(model, metric), -1 if metric.better == "higher" else 1
        value = validation.point_632_plus(apparent["value"], spread.mean, chance, sign)
        yield (
            ".632+",
            both
            | {
                "value": value,
                "doubts": both["doubts"] | np.isnan(value) * Doubt.NO_CHANCE_LEVEL.value,
            },
        )

    def _chance(self, model: Model, metric: Metric) -> Floats:
        """The metric of a model that knows nothing, on the apparent rows."""
        members = self.arrangement.apparent
        cells = self.measured.cells[order_for(metric.source, model)]
        cells = cells[np.isin(cells.slice, members.index)].renumbered()
        if (crossed := chance_cells(cells, metric, self.design.classes)) is None:
            return _NOTHING
        sample = Sample(crossed, np.zeros(0, np.uint64), (metric,), self.design)
        return self._spread(sample.estimate(metric), members).mean

    def _interval(self, spread: Spread, bounds: tuple[float, float]) -> dict[str, Array]:
        variance = validation.corrected_variance(spread, self.arrangement.test_to_train)
        lower, upper, _ = intervals.symmetric(
            spread.mean, variance, spread.defined - 1, self.design.tail
        )
        doubts = (spread.defined == 1) * Doubt.ONE_FOLD.value | int(self.arrangement.doubt)
        doubts |= (upper - lower <= 1e-13 * np.abs(spread.mean)) * Doubt.NO_SPREAD.value
        return {
            "lower": np.clip(lower, *bounds),
            "upper": np.clip(upper, *bounds),
            "doubts": doubts,
        }

    def comparison_table(self, baseline: Model, test: str) -> pl.DataFrame:
        blocks = [
            self._comparison(model, baseline, metric, test)
            for model, metric in self._each()
            if model != baseline and choosing.can_give(baseline, metric)
        ]
        method = pl.when(pl.col("lower").is_not_null()).then(pl.lit(TESTS[0]))
        return self._table(adjusted(blocks)).with_columns(method=method)

    def _comparison(self, model: Model, baseline: Model, metric: Metric, test: str) -> Block:
        folds = self.arrangement.folds
        gaps = difference(*(self._values(side, metric, folds) for side in (model, baseline)))
        spread = self._spread(gaps, folds)
        variance = validation.corrected_variance(spread, self.arrangement.test_to_train)
        if test == "corrected_t":
            testable = np.where(np.isnan(variance), np.nan, spread.mean)
            outcome = significance.student(testable, variance, spread.defined - 1)
        else:
            outcome = validation.five_by_two(self._in_pairs(gaps), test)

        arrays = self._interval(spread, metric.difference_bounds)
        for side in (model, baseline):
            arrays["doubts"] |= self._doubts(side, metric, folds, spread.mean)
        if test != "corrected_t":
            why = np.where(spread.defined < 10, Doubt.UNDEFINED_FOLDS.value, Doubt.NO_SPREAD.value)
            arrays["doubts"] |= np.isnan(outcome.p_value) * why
        labels = {"model": model.name, "baseline": baseline.name, "test": test}
        return Block(metric, labels, arrays | {"difference": spread.mean} | outcome._asdict())

    def _in_pairs(self, gaps: Floats) -> Floats:
        """By class, slice, repeat and fold. NaN for a slice that lacks one of the ten folds."""
        slice_of, slices = self.arrangement.folds.slice_of, self.arrangement.slices.height
        is_whole = np.bincount(slice_of, minlength=slices) == 10
        pairs = np.full((len(gaps), slices, 5, 2), np.nan)
        pairs[:, is_whole] = gaps[:, is_whole[slice_of]].reshape(len(gaps), -1, 5, 2)
        return pairs
