"""Logs whose rows are first gathered: into items, into entities, or into groups with a value each.

That happens in memory. The result is a log like any other, so all later steps serve it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fastevals.count.audit import Audit
from fastevals.count.checks import missing_in, used_rows
from fastevals.count.encoding import Encoding, encode
from fastevals.count.groups import varies_within
from fastevals.count.plan import SLICING, Plan, with_metrics
from fastevals.count.task import Values
from fastevals.errors import InputError, Note, counted
from fastevals.metrics import Metric, metric_named
from fastevals.options import Options
from fastevals.read import FILTERED, KEPT, REASON, Log, Source, is_blank
from fastevals.runtime import memory
from fastevals.runtime.runner import Runner
from fastevals.steps.attempts import with_attempts
from fastevals.steps.entities import check_entities, entities_of, summed_columns
from fastevals.steps.group_values import check_groups, values_of_groups

_SEARCH_METRICS = ("ndcg@k=10", "mrr", "average_precision", "roc_auc")
_BYTES_A_VALUE = 40  # with the copies that sorting and grouping make


def with_grouping(
    source: Source, plan: Plan, options: Options, named: Sequence[Metric], runner: Runner
) -> Plan:
    """Return the plan of the items, groups or entities. Their rows are checked and counted here."""
    plan = with_attempts(plan, options, named)
    if not (keys := plan.present(["per", "entity"])):
        return plan
    is_per = "per" in keys
    defaults = []
    if is_per and plan.presumed.is_binary and plan.has_scores and plan.has_labels:
        defaults = list(map(metric_named, _SEARCH_METRICS))
    named = [*named] if options.metric else [*defaults, *named]
    plain = replace(plan, slicings=plan.slicings[:1], allows_no_threshold=not named)
    rows = encode(
        source.select(plan.columns), replace(with_metrics(plain, named), ranked_at=None), runner
    )
    if "entity" in keys:
        check_entities(rows)
    columns = {name: each for name, each in plan.columns.items() if name not in keys}
    if not is_per:
        columns.pop("count", None)
        return replace(plan, columns=columns, grouping=Groups(rows))
    task = rows.task
    usual = replace(rows.plan, named=(), own=()).unfitted_metrics(task)
    defaults = defaults or [m for m in usual if task.is_binary or not m.per_class]
    models = [
        replace(m, kind="value", stored=m.stored[:1], classes=(), by_slice=None)
        for m in plan.models
    ]
    kept = (*plan.keys, "label", "cluster", *(m.columns[0] for m in models))
    return replace(
        plan.with_models(models),
        columns={name: columns[name] for name in plan.present(kept)},
        presumed=Values(rows=task, has_labels=plan.has_labels),
        named=tuple(defaults),
        payoffs=(),
        weightings=(),
        task_options=replace(plan.task_options, missing_score="drop", unlisted=None),
        grouping=Groups(rows),
    )


@dataclass(frozen=True)
class Groups:
    """The rows beneath a log of entities or groups, as their first pass found them."""

    rows: Encoding

    def log(self, source: Source, plan: Plan, runner: Runner) -> Log:
        inner = self.rows.plan
        metrics = [] if "per" not in inner.columns else plan.unfitted_metrics(plan.presumed)
        inner = replace(inner, named=tuple(metrics), own=(), further=()) if metrics else inner
        if metrics:
            check_groups(inner, self.rows.task)
        columns = {**plan.columns, **inner.columns, **summed_columns(inner, source)}
        size = self.rows.audit["read"] * len(columns) * _BYTES_A_VALUE
        memory.require(size, "--per and --entity", "Keep fewer rows with --where or --since.")
        log = source.select(columns)
        frame = log.collect(list(columns))
        used = used_rows(frame, inner, Audit()).drop(REASON)
        identity = inner.present(["per", "entity"])
        for name in identity:
            if empty := int(is_blank(used[name]).sum()):
                raise InputError(
                    f"--{name} {inner.source(name)!r} is empty in {counted(empty)}. Fill it in, "
                    "or leave them out with --where."
                )
        _check_clusters(used, identity[0], inner)
        others = [n for n in plan.columns if n in plan.keys or n not in inner.columns]
        others += [n for n in plan.present(["cluster"]) if n not in others]
        frames, notes = list[pl.DataFrame](), list(self.rows.notes if metrics else ())
        for slicing, keys in _levels(used, identity[0], plan):
            found, rest = used, [name for name in others if name not in keys]
            if "entity" in identity:
                found = entities_of(found, [*identity, *keys], rest, inner, self.rows.task, source)
            if metrics:
                found, said = values_of_groups(
                    found, ["per", *keys], rest, inner, self.rows.task, log, runner
                )
                notes += [] if frames else said
            elif not frames:
                notes.append(Note.remark(f"The rows make {found.height:,} entities."))
            if plan.counts_incomplete:
                left = _left_out(frame, used, [identity[0], *keys], plan, bool(metrics))
                found = found.with_columns(pl.lit(KEPT, pl.UInt8).alias(REASON))
                found = pl.concat([found, left], how="diagonal_relaxed")
            frames.append(found if slicing is None else found.with_columns(**{SLICING: slicing}))
        return replace(log.holding(frames), notes=notes or log.notes, audit=self.rows.audit)


def _check_clusters(rows: pl.DataFrame, group: str, plan: Plan) -> None:
    if varies_within(rows, [group], plan.present(["cluster"])):
        raise InputError(
            f"--cluster must be coarser than --{group}, and some {plan.source(group)!r} lies in "
            "several clusters. Leave it out: each is drawn whole anyway."
        )


def _levels(rows: pl.DataFrame, group: str, plan: Plan) -> Iterator[tuple[int | None, list[str]]]:
    """Yield the keys that cut a group, for all slicings at once or else for each by its number."""
    if not varies_within(rows, [group, *plan.slicings[0].keys], plan.keys):
        yield None, plan.keys
    else:
        yield from ((number, list(each.keys)) for number, each in enumerate(plan.slicings))


def _left_out(
    rows: pl.DataFrame, used: pl.DataFrame, keys: list[str], plan: Plan, are_values: bool
) -> pl.DataFrame:
    """Return a row for each group that has none in use, and is left out for the same reason."""
    rows = rows.filter(pl.col(REASON) != FILTERED)
    rows = rows.join(used, keys, "anti", nulls_equal=True).unique(keys, maintain_order=True)
    # A group's label and its models' columns say only whether it has any.
    for name in (
        (*plan.present(["label"]), *(m.columns[0] for m in plan.models)) if are_values else ()
    ):
        is_missing = missing_in(rows[name], plan)
        rows = rows.with_columns(pl.when(is_missing is None or ~is_missing).then(0.0).alias(name))
    return rows.select(name for name in (*plan.columns, REASON) if name in rows)
