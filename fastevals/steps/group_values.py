"""--per: each metric within each group. The groups are then the rows of a log of values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.cells.values import GroupValues
from fastevals.count.audit import Audit
from fastevals.count.counts import count
from fastevals.count.models import Model
from fastevals.count.plan import OVERALL, Plan, Slicing, check_inputs, with_metrics
from fastevals.count.rows import Predictions, Rows
from fastevals.count.task import Task
from fastevals.errors import InputError, Note, counted
from fastevals.intervals.scheduling import batched
from fastevals.metrics import Metric
from fastevals.metrics.groups import Rankings, of_rankings
from fastevals.metrics.registry import UNDEFINED
from fastevals.read import Column, Log
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import samples_of

_GROUP = "group"


def check_groups(plan: Plan, task: Task) -> None:
    """Refuse the plan's named metrics that cannot be averaged over groups."""
    check_inputs(plan.named, plan)
    task.check_metrics(plan.named)
    for metric in plan.named:
        if metric.per_class and not task.is_binary:
            raise InputError(
                f"{metric.title} has a value for each class. Name one with --positive."
            )
        if of_rankings(metric) and plan.is_weighted:
            raise InputError(
                f"{metric.title} within a group needs all of the group's rows, and these are "
                "weighed, by --weight or for missing labels. Give each row a label, such as 0 "
                "where it was not judged, or choose another metric."
            )
        for model in (model for model in plan.models if not model.can_give(metric)):
            raise InputError(
                f"{model.name!r} gives no {metric.title}. Give it with --score, and if it lies "
                "outside [0, 1] with --threshold, or choose another metric."
            )


def values_of_groups(
    rows: pl.DataFrame,
    keys: list[str],
    others: Sequence[str],
    plan: Plan,
    task: Task,
    log: Log,
    runner: Runner,
) -> tuple[pl.DataFrame, list[Note]]:
    """Return a row for each value of the keys, with the plan's named metrics, and notes on them."""
    means = [pl.mean(m.columns[0]) if m.kind == "value" else pl.lit(0.0) for m in plan.models]
    firsts = (mean.alias(m.columns[0]) for m, mean in zip(plan.models, means, strict=True))
    groups = rows.group_by(keys).agg(*firsts, *map(pl.min, others)).sort(keys)
    numbers = groups.select(keys).with_row_index(_GROUP)
    rows = rows.join(numbers, keys, "left", nulls_equal=True, maintain_order="left")
    found = _by_engine(rows, [m for m in plan.named if not of_rankings(m)], plan, log, runner)
    if ranked := [each for metric in plan.named if (each := of_rankings(metric))]:
        for model in plan.models:
            rankings = _rankings(rows, model, plan, task)
            found |= {(model, metric): metric(rankings) for metric in ranked}
    columns = {GroupValues(m.title).column(model.key): each for (model, m), each in found.items()}
    notes = [Note.remark(f"Each metric is a mean over {counted(groups.height, 'group')}.")]
    for metric in plan.named:
        if lacking := max(np.isnan(found[model, metric]).sum() for model in plan.models):
            why = UNDEFINED[metric.undefined]
            notes.append(Note.remark(f"{metric.title} leaves out {lacking:,} of them: {why}."))
    return groups.with_columns(**columns, **dict.fromkeys(plan.present(["label"]), 0.0)), notes


def _rankings(rows: pl.DataFrame, model: Model, plan: Plan, task: Task) -> Rankings:
    arrays = Rows(rows, plan, task, Audit())
    table = pl.DataFrame(
        {
            _GROUP: rows[_GROUP],
            "score": Predictions(arrays, model).scores,
            "is_positive": arrays.actual.astype(np.int8),
            "gain": arrays.gains,
        }
    )
    if "count" in rows:
        table = table[np.repeat(np.arange(table.height), rows["count"].to_numpy())]
    table = table.sort(_GROUP, "score", descending=[False, True])
    return Rankings(*(column.to_numpy() for column in table))


def _by_engine(
    rows: pl.DataFrame, metrics: Sequence[Metric], plan: Plan, log: Log, runner: Runner
) -> dict[tuple[Model, Metric], Floats]:
    """Count the groups as slices, so that every metric has its one definition here too."""
    if not metrics:
        return {}
    columns = {n: c for n, c in plan.columns.items() if n in rows and n != "cluster"}
    added = {_GROUP: Column(_GROUP, "key", "per"), "weight": Column("weight", "number", "weight")}
    columns |= {name: column for name, column in added.items() if name in rows}
    slicings = (Slicing(OVERALL, within=(_GROUP,)),)
    plan = replace(plan, columns=columns, slicings=slicings, weightings=())
    counts = count(log.holding([rows]), with_metrics(plan, metrics), runner)
    design = Design(len(counts.task.names), counts.task.is_binary, plan.is_weighted)
    models = dict(zip(counts.plan.models, plan.models, strict=True))
    return {
        (models[model], metric): np.concatenate(
            [each.estimate(metric)[0] for each in batched(sample)]
        )
        for (model,), sample in samples_of(counts, design)
        for metric in sample.metrics
    }
