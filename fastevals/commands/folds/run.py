"""`folds`: metrics for each fold, their summary, and tests between learning methods."""

from typing import Any

import numpy as np

from fastevals.commands.folds import FoldsOptions
from fastevals.commands.folds.design import TESTS, FoldOptions, fold_design_of, with_folds
from fastevals.commands.folds.leakage import check_leakage
from fastevals.commands.folds.tables import Validation
from fastevals.count.counts import count
from fastevals.count.plan import with_metrics
from fastevals.errors import Remark
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import estimate
from fastevals.steps.findings import Findings, findings
from fastevals.steps.planning import design_of, named_metrics, open_plan


def run(given: Any, options: FoldsOptions, runner: Runner) -> Findings:
    source, plan = open_plan(given, options)
    fold_options = options.narrow(FoldOptions)
    plan = with_metrics(with_folds(plan, fold_options), named_metrics(options))
    log = source.select(plan.columns)

    counts = count(log, plan, runner)
    fold_design = fold_design_of(counts, fold_options)
    check_leakage(log, counts, runner)
    design = design_of(options, counts.task, resamples=0, test=None, is_clustered=False)
    study = Validation(counts, estimate(counts, design, runner), fold_design, design)

    with np.errstate(divide="ignore", invalid="ignore"):
        tables = {"folds": study.folds_table(), "summary": study.summary_table()}
        if plan.baseline:
            test = TESTS[0] if options.test == "auto" else options.test
            tables["comparison"] = study.comparison_table(plan.baseline, test)
    notes: list[str] = []
    if options.by:
        notes.append(
            Remark(
                f"The overall figures pool all the slices of --by {options.by[0]}. If those are "
                "data sets, read each one's own, or compare over them with `fastevals rank`."
            )
        )
    if "role" in source.names and not options.role and not options.fold:
        notes.append("Every row is taken as a test row. To use the column 'role', give --role.")
    return findings(tables, counts, options.as_of, notes)
