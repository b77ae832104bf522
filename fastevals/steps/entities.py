"""--entity: the rows of one card, user or account become one row."""

from collections.abc import Sequence

import polars as pl

from fastevals.arrays import Array
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.groups import varies_within
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.task import Task
from fastevals.errors import InputError
from fastevals.read import Column, Source, match

_SUMMED = "summed "  # before the name of a column that --profit or a formula reads


def check_entities(rows: Encoding) -> None:
    plan = rows.plan
    if not rows.task.is_binary or any(model.classes for model in plan.models):
        raise InputError(
            "--entity takes the highest score and any positive, so it needs a binary task with "
            "--score or --prediction. To draw whole entities, give --cluster instead."
        )
    if plan.weightings:
        raise InputError(
            "Some rows' labels are still coming or depend on the alert, so --entity cannot tell "
            "which entities are positive. Keep the rows whose labels are complete, as with "
            "--mature-after."
        )


def _formulas(plan: Plan) -> dict[str, Column]:
    return {name: each for name, each in plan.columns.items() if each.role == "sql"}


def summed_columns(plan: Plan, source: Source) -> dict[str, Column]:
    """Return the columns that the plan's SQL reads, which is worked out anew for each entity."""
    formulas = _formulas(plan).values() if "entity" in plan.columns else ()
    return {
        _SUMMED + name: Column(name, "number", each.option)
        for each in formulas
        for name in source.columns_of(each)
    }


def entities_of(
    rows: pl.DataFrame,
    keys: list[str],
    others: Sequence[str],
    plan: Plan,
    task: Task,
    source: Source,
) -> pl.DataFrame:
    """Return a row for each value of the keys. Of the `others`, it has the least."""
    arrays = Rows(rows, plan, task, Audit())

    def positive_if_any(name: str, numbers: Array) -> pl.Expr:
        nonlocal rows
        rows = rows.with_columns(pl.Series(f"{name} number", numbers))
        return pl.col(name).get(pl.col(f"{name} number").arg_max())

    said = [
        positive_if_any(model.columns[0], Predictions(arrays, model).predicted)
        if model.kind == "prediction"
        else pl.max(model.columns[0])
        for model in plan.models
    ]
    said += [positive_if_any(name, arrays.actual) for name in plan.present(["label"])]
    times = pl.col("count") if "count" in rows else 1
    outputs = [plan.source(name) for name in plan.present(["label"])]
    outputs += [model.sources[0] for model in plan.models]
    read = summed_columns(plan, source)
    sums = [
        pl.max(name)
        if name in read and match(read[name].name, outputs)
        else (pl.col(name) * times).sum()
        for name in (*plan.present(["amount"]), *read)
    ]
    if "weight" in rows and varies_within(rows, keys, ["weight"]):
        raise InputError(
            "--weight differs between the rows of one --entity, whose highest score may so be "
            "missing. Sample whole entities, or evaluate the rows."
        )
    least = [pl.min(name) for name in (*others, *plan.present(["weight"]))]
    found = rows.group_by(keys, maintain_order=True).agg(*said, *sums, *least)
    if formulas := _formulas(plan):
        inputs = found.select(keys[0], *(pl.col(name).alias(c.name) for name, c in read.items()))
        values = source.of_frame(inputs).select(formulas).collect(list(formulas))
        found = found.with_columns(values.select(*formulas))
    return found.drop(*read)
