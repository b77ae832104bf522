"""--repeat with --value: an item's attempts become one row, so the item is what is drawn."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from fastevals.cells.values import GroupValues
from fastevals.count.groups import varies_within
from fastevals.count.plan import Plan
from fastevals.errors import InputError, Note, counted
from fastevals.metrics import Metric
from fastevals.options import Options
from fastevals.read import KEPT, REASON, Column, Log, Source
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner


def with_attempts(plan: Plan, options: Options, named: Sequence[Metric]) -> Plan:
    """Return the plan of the items, if --repeat names attempts at them."""
    if not (options.repeat and options.value):
        for metric in (metric for metric in named if metric.family == "attempts"):
            raise InputError(f"{metric.title} needs attempts. Give --value, --id and --repeat.")
        return plan
    if not options.id or options.per or options.entity:
        raise InputError("--repeat needs --id, the item. It takes neither --per nor --entity.")
    item, attempt = Column(options.id, "key", "id"), Column(options.repeat, "key", "repeat")
    columns = {**plan.columns, "item": item, "attempt": attempt}
    return replace(plan, columns=columns, grouping=_Items())


class _Items:
    def log(self, source: Source, plan: Plan, runner: Runner) -> Log:
        """Return a log with each item's mean, and its value of each metric of attempts."""
        log = source.select(plan.columns)
        rows = log.collect(list(plan.columns))
        memory.require(3 * rows.estimated_size(), "--repeat", "Keep fewer rows with --where.")
        keys = [name for name, each in plan.columns.items() if each.option in ("id", "by", "macro")]
        kept = rows.filter(pl.col(REASON) == KEPT)
        _check(kept, keys, plan)
        values = [model.columns[0] for model in plan.models]
        averaged = [*values, *plan.summands, *plan.present(["weight"])]
        items = kept.group_by(keys, maintain_order=True).agg(
            pl.col(averaged).cast(pl.Float64).fill_nan(None).mean(),
            pl.exclude(averaged).min(),
            pl.col(values).cast(pl.Float64).fill_nan(None).count().name.suffix(" tries"),
        )
        for metric in (m for m in plan.unfitted_metrics(plan.presumed) if m.family == "attempts"):
            for model, name in zip(plan.models, values, strict=True):
                tries = items[f"{name} tries"].to_numpy()
                if not kept[name].cast(pl.Float64).drop_nans().is_in([0.0, 1.0]).all():
                    raise InputError(f"{metric.title} needs values of 0 and 1. Use --metric mean.")
                if (fewest := tries[tries > 0].min(initial=10**9)) < metric.arguments[0]:
                    raise InputError(
                        f"{metric.title} needs k attempts at each item, and {model.name!r} has "
                        f"only {fewest} at some. Choose k of at most {fewest}."
                    )
                found = metric((items[name] * tries).round().to_numpy(), tries)
                items = items.with_columns(
                    pl.Series(GroupValues(metric.title).column(model.key), found)
                )
        left_out = rows.join(kept, keys, "anti", nulls_equal=True).unique(keys, maintain_order=True)
        dropped = (
            f", without {rows.height - kept.height:,} more" if kept.height < rows.height else ""
        )
        note = f"A row is an item, with the mean of its attempts: {kept.height:,} in all{dropped}."
        items = pl.concat([items, left_out], how="diagonal_relaxed")
        return replace(log.holding([items]), notes=[*log.notes, Note.remark(note)])


def _check(rows: pl.DataFrame, keys: list[str], plan: Plan) -> None:
    for name in plan.present(["cluster", "count"]):
        if varies_within(rows, keys, [name]):
            raise InputError(f"--{name} differs between the attempts at one item. Make it agree.")
    for model in plan.models if plan.missing_score is None else ():
        values = rows[model.columns[0]].cast(pl.Float64)
        # In a long log, a null is an attempt that only other models made.
        if missing := values.is_nan().fill_null(not model.stored[0].model).sum():
            raise InputError(
                f"{model.name!r} has no value in {counted(int(missing), 'attempt')}. Give "
                "--missing-score drop to leave those out, or fill in what a failure earns."
            )
