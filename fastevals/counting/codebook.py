"""What the survey found, ready for the second pass."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from fastevals.counting.cuts import Cuts, cuts_of
from fastevals.counting.grouping import count_groups
from fastevals.counting.payoffs import check_payoffs
from fastevals.counting.plan import Plan
from fastevals.counting.slices import KeyIndex, Slices, index_of, lookalikes, text_order
from fastevals.counting.survey import Survey, Surveyor, check_slices
from fastevals.counting.task import Seen, Task, notes_on_negatives, settle
from fastevals.errors import InputError, counted
from fastevals.logs import Log
from fastevals.runner import Runner

_MAX_ROWS = 2**53  # counts are summed as floats


@dataclass(frozen=True)
class Codebook:
    plan: Plan
    task: Task
    slices: Slices
    cuts: dict[str, Cuts]  # by model
    clusters: KeyIndex | None
    groups: list[pl.DataFrame]  # as in the survey
    audit: dict[str, int]
    notes: list[str]


def survey_log(log: Log, plan: Plan, runner: Runner) -> Codebook:
    surveyor = Surveyor(plan)
    survey = runner.reduce("Reading", surveyor, log.parts, surveyor.merge) if log.parts else None
    log.check_unchanged()
    if survey is None:
        raise InputError(f"{log.name} has no rows to evaluate. Check the path and the filters.")
    notes = [*log.notes, *log.notes_from(survey.diagnostics), *survey.ledger.judge()]
    audit = survey.ledger.audit()
    _check_rows(audit, log.name, notes)

    task = settle(plan.presumed, plan.options, seen := _seen(survey, plan), log.name)
    check_payoffs(plan.payoffs, task)
    slices = _slices(survey, plan, log)
    notes += slices.notes()
    notes += notes_on_negatives(task, plan.options, seen)
    if task.kind == "multiclass":
        notes += lookalikes(pl.Series(task.names), "Classes")
    rankings = 1 if task.is_binary else len(task.names)
    cuts = {name: cuts_of(tables, slices, rankings) for name, tables in survey.cuts.items()}
    clusters = _cluster_index(survey.clusters[0]) if survey.clusters else None
    return Codebook(plan, task, slices, cuts, clusters, survey.groups, audit, notes)


def _check_rows(audit: dict[str, int], log: str, notes: list[str]) -> None:
    if audit["read"] >= _MAX_ROWS:
        raise InputError(f"The counts of {log} sum to over 2^53. For large factors use --weight.")
    if audit["read"] == 0:
        raise InputError(f"{log} has no rows to evaluate. Check the path and the filters.")
    if audit["used"] == 0:
        reasons = (
            f"{n:,} {why.replace('_', ' ')}" for why, n in audit.items() if n and why != "read"
        )
        raise InputError(
            f"{log} has no rows left to evaluate: of {counted(audit['read'])}, "
            f"{', '.join(reasons)}. Check the filters and the labels. {' '.join(notes)}".rstrip()
        )


def _seen(survey: Survey, plan: Plan) -> Seen:
    if plan.presumed.kind == "regression":
        return {}
    columns = {plan.source("label"): "label"}
    for model in plan.models:
        if model.kind == "prediction":
            columns.setdefault(model.name, model.key)
    overall, seen = survey.groups[0], {source: Counter[str | None]() for source in columns}
    for source, name in columns.items():
        table = count_groups(overall, [name]) if overall.height > 100 else overall
        for text, rows in zip(table[name], table["count"], strict=True):
            seen[source][text] += rows
    if plan.presumed.is_binary:  # each column of class scores must be on one side
        seen |= {m.name: Counter(dict.fromkeys(m.classes, 0)) for m in plan.models if m.classes}
    return seen


def _slices(survey: Survey, plan: Plan, log: Log) -> Slices:
    indexes = [
        index_of(pl.DataFrame([groups[key] for key in slicing.keys]), log.typed_keys)
        for slicing, groups in zip(plan.slicings, survey.groups, strict=True)
    ]
    pairs = zip(plan.slicings, indexes, strict=True)
    sizes = {
        slicing.title: index.keys.n_unique(slicing.by) for slicing, index in pairs if slicing.by
    }
    check_slices(sum(sizes.values()), "--by", plan)
    return Slices(plan, indexes)


def _cluster_index(clusters: pl.Series) -> KeyIndex:
    return KeyIndex(clusters.to_frame().sort(pl.lit(text_order(clusters))))
