"""`explain`: the change in a metric, split by each column in turn."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fastevals.commands.explain import ExplainOptions
from fastevals.commands.explain.parts import PARTS, Contribution, Split, split_of
from fastevals.commands.explain.sums import DAY, GROUPS, SIDE, Measure, SumScan
from fastevals.count.plan import Plan, with_metrics
from fastevals.count.task import Task
from fastevals.errors import InputError
from fastevals.features.binning import Binning, binning_of, why_not_tried
from fastevals.features.kinds import ValueScan
from fastevals.read import Column, Source, sql_equals, sql_name, sql_value
from fastevals.read.classes import POSITIVE, meanings
from fastevals.read.selection import bound_of
from fastevals.read.times import Calendar
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner
from fastevals.steps.features import ONE_SIDED, open_features, passed_over
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import named_metrics, open_plan

_ALL_OF_A_SIDE = 0.8  # of its rows, in slices that the other side lacks


def run(given: Any, options: ExplainOptions, runner: Runner) -> Findings:
    if bool(options.at) == bool(options.against):
        raise InputError("Say what to compare, with either --at TIME or --against KEY=VALUE.")
    source, plan = open_plan(given, options, runner, needs_labels=False)
    plan = with_metrics(replace(plan, defaults=_default_metrics), named_metrics(options))
    for metric in (each for each in plan.asked if not each.statistic.is_sum):
        raise InputError(
            f"{metric.title} ranks rows against each other, so it does not split into slices. "
            "Explain a metric such as recall or log_loss."
        )
    key, condition = _after(source, options)
    columns = {SIDE: Column(condition, "sql", "at" if options.at else "against")}
    if options.time:
        columns[DAY] = Column(options.time, "key", "time", "day")
    plan = replace(plan, columns={**plan.columns, **columns})
    log, encoding, features, reasons = open_features(source, plan, options, runner, [key])
    plan, task = encoding.plan, encoding.task
    task.check_metrics(metrics := plan.metrics(task))
    for metric in (each for each in metrics if each.per_class and not task.is_binary):
        raise InputError(f"{metric.title} has a value for each class. Name one with --positive.")

    binnings = []
    for feature, histogram in zip(
        features, encoding.rescan(ValueScan(plan, features), log, runner), strict=True
    ):
        if (binning := binning_of(feature, histogram)).conditions:
            binnings.append(binning)
        else:
            reasons[feature.name] = why_not_tried(feature, histogram)
    tables, answers = [], []
    for measure in (
        Measure(encoding, m, metric)
        for m in plan.models
        for metric in metrics
        if m.can_give(metric)
    ):
        size = 64 * GROUPS * measure.kinds * sum(each.size for each in binnings)
        memory.require(size, "Explaining so many classes and slices", "Name fewer with --search.")
        sums = encoding.rescan(SumScan(plan, measure, binnings), log, runner)
        work = partial(split_of, measure, resamples=options.resamples, seed=options.seed)
        whole, *splits = runner.map("Resampling", work, sums)
        _check_sides(whole, measure, options)
        tried = []
        for binning, split in zip(binnings, splits, strict=True):
            if _is_one_sided(split):
                reasons[binning.feature.name] = ONE_SIDED
            else:
                tried.append((binning, split))
        found, answer = _ranked(measure, whole, tried, (1 - options.confidence) / 2)
        tables.append(found)
        answers.append(answer)
    joined = {name: pl.concat(each[name] for each in tables) for name in tables[0]}
    result = findings(joined, encoding, options.as_of, passed_over(reasons, options))
    result.facts["answers"] = answers
    return result


def _default_metrics(task: Task, plan: Plan) -> tuple[str, ...]:
    return task.monitored[:1]


def _after(source: Source, options: ExplainOptions) -> tuple[str, str]:
    """Return the column that tells the sides apart, and SQL that holds for the second side."""
    if options.at and options.time:
        moment = bound_of(options.at, "at", options.as_of, Calendar(options.timezone, None))
        return options.time, f"{sql_name(options.time)} >= {sql_value(moment)}"
    key, equals, text = str(options.against).partition("=")
    if not equals:
        raise InputError(f"--against takes KEY=VALUE, such as arm=control, not {key!r}.")
    dtype, value = source.column(key, "against").dtype, pl.Series([text])
    if dtype == pl.Boolean:
        value = meanings(value) == POSITIVE
    elif dtype.is_numeric():
        value = value.cast(pl.Float64, strict=False).fill_null(np.inf)
    return key, f"NOT ({sql_equals(key, value.item())})"


def _check_sides(whole: Split, measure: Measure, options: ExplainOptions) -> None:
    cut = f"--at {options.at}" if options.at else f"--against {options.against}"
    names = ("before", "from then on") if options.at else ("with that value", "without it")
    for name, rows, value in zip(names, whole.rows[:, 0], whole.values[:, 0], strict=True):
        if not rows or np.isnan(value):
            lack = f"no value of {measure.metric.title}" if rows else "no rows"
            raise InputError(f"{cut} leaves {lack} {name}. Check it, and the filters.")


def _is_one_sided(split: Split) -> bool:
    """Tell whether a column mostly tells the sides apart, and so would call any change mix."""
    lacking = split.rows[:, ~split.rows.all(axis=0)].sum(axis=1)
    sizes = split.rows.sum(axis=1)
    return bool(lacking.sum() > sizes.sum() / 2 or (lacking > _ALL_OF_A_SIDE * sizes).any())


def _beyond_chance(found: Contribution, tail: float) -> Any:
    return np.nan_to_num(np.abs(found.value) - np.nan_to_num(found.reach(tail))).clip(0)


@np.errstate(all="ignore")
def _ranked(
    measure: Measure, whole: Split, columns: Sequence[tuple[Binning, Split]], tail: float
) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
    """Return the tables, with the column that tells most first, and what the summary says.

    A column tells as much of the change as its mix accounts for, and its slices hold beyond an
    even share. Only what chance would not give counts, so many values earn nothing.
    """
    change = whole.parts.value[-1]

    def told(split: Split) -> tuple[float, Any]:
        mix = _beyond_chance(split.parts, tail / len(columns))[0] * (
            split.parts.value[0] * change > 0
        )
        excess = _beyond_chance(split.excess, tail / len(columns) / len(split.bins))
        return min(mix, abs(change)), excess * (split.excess.value * change > 0)

    def merit(column: tuple[Binning, Split]) -> tuple[float, float]:
        mix, excess = told(split := column[1])
        scores = np.nan_to_num(
            split.excess.value * np.sign(change) / split.excess.reach(tail / len(split.bins))
        )
        return -round(mix + excess.sum(), 12), -float(scores.max())

    ranked: list[tuple[Binning | None, Split]] = [*sorted(columns, key=merit)] or [(None, whole)]
    parts = [
        number for number, part in enumerate(PARTS) if measure.classes > 1 or part != "prevalence"
    ]
    names = {"model": pl.lit(measure.model.name), "metric": pl.lit(measure.metric.title)}
    tables: dict[str, list[pl.DataFrame]] = {"explanation": [], "contributions": []}
    for rank, (binning, split) in enumerate(ranked, 1):
        named = names | {"column": pl.lit(binning and binning.feature.name, pl.String)}
        rows = _effects(split.parts, tail, parts).with_columns(**named, rank=rank)
        tables["explanation"].append(rows)
        rules = [binning.rule(n) if binning else (None, "TRUE") for n in split.bins.tolist()]
        slices = pl.DataFrame(rules, {"key": pl.String, "rule": pl.String}, orient="row")
        for number, side in enumerate(("before", "after")):
            sizes = {f"rows_{side}": split.rows[number], f"value_{side}": split.values[number]}
            slices = slices.with_columns(**sizes).fill_nan(None)
        order = np.argsort(-split.contributions.value[-1] * np.sign(change), kind="stable")
        effects = Contribution(*(each[:, order].T for each in split.contributions))
        rows = slices[order.repeat(len(parts))].hstack(_effects(effects, tail, parts))
        tables["contributions"].append(rows.with_columns(**named))
    binning, first = ranked[0]
    mix, excess = told(first) if binning else (0, np.zeros(1))
    blamed = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)]
    answer = {
        "model": measure.model.name,
        "metric": measure.metric.title,
        "values": whole.values[:, 0].tolist(),
        "rows": whole.rows[:, 0].astype(int).tolist(),
        "is_sure": bool(_beyond_chance(whole.parts, tail)[-1] > 1e-12),
        "is_mix": bool(mix > 0),
        "slices": [binning.rule(int(n))[1] for n in first.bins[blamed]] if binning else [],
    }
    return {name: pl.concat(each) for name, each in tables.items()}, answer


def _effects(found: Contribution, tail: float, parts: list[int]) -> pl.DataFrame:
    """Return a row for each of the parts, which are on the last axis."""
    effect, reach = (
        each[..., parts].ravel() for each in (found.value.round(14), found.reach(tail))
    )
    names = np.resize(np.array(PARTS)[parts], len(effect))
    columns = {
        "part": names,
        "effect": effect + 0.0,
        "lower": effect - reach,
        "upper": effect + reach,
    }
    return pl.DataFrame(columns, nan_to_null=True)
