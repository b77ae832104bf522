"""`folds`: metrics for each fold, their summary, and tests between learning methods."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fastevals.commands.folds import FoldsOptions
from fastevals.commands.folds.design import TESTS, FoldOptions, fold_design_of, with_folds
from fastevals.commands.folds.leakage import check_leakage
from fastevals.commands.folds.tables import Validation
from fastevals.count.checks import ROLES, TEST
from fastevals.count.counts import count
from fastevals.count.plan import with_metrics
from fastevals.errors import InputError, Note
from fastevals.options import flag
from fastevals.read import Column, Source
from fastevals.read.columns import match
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import estimate
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import design_of, named_metrics, open_plan


def run(given: Any, options: FoldsOptions, runner: Runner) -> Findings:
    source, plan = open_plan(given, options, runner)
    if unnamed := _unnamed_columns(source, options):
        options = options.replace(**unnamed)
        source, plan = open_plan(given, options, runner)
    fold_options = options.narrow(FoldOptions)
    plan = with_metrics(with_folds(plan, fold_options), named_metrics(options))
    plan = replace(plan, allows_unlabelled_side=True)
    log = source.select(plan.columns)

    counts = count(log, plan, runner)
    fold_design = fold_design_of(counts, fold_options)
    check_leakage(log, counts, runner)
    design = design_of(options, counts, resamples=0, test=None, is_clustered=False)
    study = Validation(counts, estimate(counts, design, runner), fold_design, design)

    with np.errstate(divide="ignore", invalid="ignore"):
        tables = {"folds": study.folds_table(), "summary": study.summary_table()}
        if plan.baseline:
            test = TESTS[0] if options.test == "auto" else options.test
            tables["comparison"] = study.comparison_table(plan.baseline, test)
    notes: list[Note] = [
        Note.remark(f"The column {column!r} is read as {flag(name)}.")
        for name, column in unnamed.items()
    ]
    if options.by:
        notes.append(
            Note.remark(
                f"The overall figures pool all the slices of --by {options.by[0]}. If those are "
                "data sets, read each one's own, or compare over them with `fastevals rank`."
            )
        )
    return findings(tables, counts, options.as_of, notes)


def _unnamed_columns(source: Source, options: FoldsOptions) -> dict[str, Any]:
    """Find the columns `role` and `repeat`, as `split` writes them, where no option names them."""
    used = [options.label, options.fold, options.repeat, options.role, options.id, options.cluster]
    taken = {match(name, source.names) for name in used if name}
    role, repeat = (
        None if getattr(options, name) or (column := match(name, source.names)) in taken else column
        for name in ("role", "repeat")
    )
    found = {}
    if role:  # a column of job titles is no such thing
        roles = set(_rows_by_value(source, role)["value"].str.strip_chars().str.to_lowercase())
        if roles & set(ROLES) and roles != {TEST}:
            found["role"] = role
    if repeat and options.fold:
        counts = _rows_by_value(source, repeat)
        if counts.height > 1 and counts["value"].str.contains(r"\d").all():
            if counts["rows"].n_unique() > 1:
                raise InputError(
                    f"{source.name} has a column {repeat!r}, whose values have different numbers "
                    f"of rows. If it numbers the repeats, give --repeat {repeat}. If it means "
                    "something else, rename it."
                )
            found["repeat"] = repeat
    return found


def _rows_by_value(source: Source, column: str) -> pl.DataFrame:
    counts = [pl.DataFrame(schema={"value": pl.String, "rows": pl.Int64})]
    for batch in source.kept({"value": Column(column, "key", "fold")}):
        by_value = batch.group_by("value").len("rows")
        counts.append(by_value.cast({"value": pl.String, "rows": pl.Int64}))
    return pl.concat(counts).drop_nulls().group_by("value").sum()
