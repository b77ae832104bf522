"""`evaluate`: metrics with intervals, overall and per slice."""

from typing import Any

from fastevals.analysis.calibration import calibration_table
from fastevals.analysis.contrasts import check_contrasts, contrasts_table
from fastevals.analysis.curves import curves_table, with_curves
from fastevals.analysis.dispersion import notes_on_periods
from fastevals.analysis.draws import check_draws, draws_table
from fastevals.analysis.estimates import estimate
from fastevals.analysis.findings import Findings, findings
from fastevals.analysis.gates import GateOptions, gates_of, gates_table
from fastevals.analysis.metrics import comparison_table, confusion_table, metrics_table
from fastevals.analysis.references import against_of, references_of
from fastevals.commands.steps import design_of, named_metrics, open_plan
from fastevals.counting.budget import within_budget
from fastevals.counting.counts import count
from fastevals.counting.days import days_spanned
from fastevals.counting.requirements import with_metrics
from fastevals.errors import Remark
from fastevals.inference.policy import check_methods
from fastevals.options import Options
from fastevals.runner import Runner


def evaluate(given: Any, options: Options, runner: Runner) -> Findings:
    # Whatever can be refused without reading a row is refused first.
    source, plan = open_plan(given, options, needs_labels=options.curves)
    gates = gates_of(plan, gate_options := options.narrow(GateOptions))
    rules = [gate.rule for gate in gates]
    plan = with_metrics(plan, named_metrics(options), (rule.metric for rule in rules))
    plan = with_curves(plan) if options.curves else plan
    if against := against_of(options.against, plan):
        check_contrasts(plan, against, rules)
    if options.draws:
        check_draws(plan, plan.presumed, len(plan.slicings), options.resamples)
    check_methods(plan.metrics(plan.presumed), design_of(options, plan.presumed))
    log = source.select(plan.columns)

    plan = within_budget(log, plan, options.budget, runner)
    counts = count(log, plan, runner, paired=True, one_centre=bool(against and against.is_rest))
    notes: list[str] = []
    references = references_of(against, counts.slices, notes) if against else None
    if options.draws:
        check_draws(plan, counts.task, len(counts.slices), options.resamples)

    design = design_of(options, counts.task)
    estimates = estimate(counts, design, runner)
    notes += notes_on_periods(counts, estimates, design)

    tables = {"metrics": metrics_table(counts, estimates), "confusion": confusion_table(counts)}
    if not plan.has_labels and not options.metric:
        notes.append(Remark("These metrics need no labels. For the others, give --label."))
    if plan.baseline:
        tables["comparison"] = comparison_table(counts, estimates, design)
    if references:
        tables["contrasts"] = contrasts_table(references, counts, estimates, design, runner, notes)
    if options.curves and plan.presumed.is_binary:
        tables["curves"] = curves_table(log, counts.encoding, runner)
    # A regression's page has no other chart of its errors.
    if options.curves or (options.report and counts.task.kind == "regression"):
        tables["calibration"] = calibration_table(log, counts.encoding, design.tail, runner, notes)
    if options.draws:
        tables["draws"] = draws_table(log, counts, design, runner)
    if gates:
        tables["gates"] = gates_table(gates, tables, gate_options, design, notes)
    found = findings(tables, counts, options.as_of, notes, rules)
    if options.time and gates and "inconclusive" in tables["gates"]["verdict"]:
        found.facts["days"] = days_spanned(source, options.time, counts.encoding, runner)
    return found
