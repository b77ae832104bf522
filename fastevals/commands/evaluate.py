"""`evaluate`: metrics with intervals, overall and per slice."""

from dataclasses import replace
from typing import Any

from fastevals.analysis.contrasts import contrasts_table, with_contrasts
from fastevals.analysis.curves import curves_table
from fastevals.analysis.estimates import estimate
from fastevals.analysis.findings import Findings, findings
from fastevals.analysis.gates import GateOptions, gates_of, gates_table
from fastevals.analysis.metrics import comparison_table, confusion_table, metrics_table
from fastevals.analysis.references import against_of
from fastevals.commands.steps import design_of, named_metrics, open_plan
from fastevals.counting.budget import within_budget
from fastevals.counting.counts import count
from fastevals.counting.curve_points import CurvePointScan
from fastevals.counting.days import days_spanned
from fastevals.counting.plan import Plan
from fastevals.counting.requirements import with_metrics
from fastevals.errors import InputError, Remark
from fastevals.inference.policy import check_methods
from fastevals.options import Options
from fastevals.runner import Runner


def evaluate(given: Any, options: Options, runner: Runner) -> Findings:
    source, plan = open_plan(given, options, needs_labels=options.curves)
    gates = gates_of(plan, options.narrow(GateOptions))
    rules = [gate.rule for gate in gates]
    plan = with_metrics(plan, named_metrics(options), (rule.metric for rule in rules))
    against = against_of(options.against, plan) if options.against else None
    plan = with_contrasts(plan, against, rules) if against else plan
    plan = _with_curves(plan) if options.curves else plan
    check_methods(plan.metrics(plan.presumed), design_of(options, plan.presumed))
    log = source.select(plan.columns)
    plan = within_budget(log, plan, options.budget, runner)

    counts = count(log, plan, runner, paired=True, one_centre=bool(against and against.is_rest))
    design = design_of(options, counts.task)
    estimates = estimate(counts, design, runner)

    tables = {"metrics": metrics_table(counts, estimates), "confusion": confusion_table(counts)}
    notes: list[str] = []
    if not plan.has_labels and not options.metric:
        notes.append(Remark("These metrics need no labels. For the others, give --label."))
    if plan.baseline:
        tables["comparison"] = comparison_table(counts, estimates, design)
    if against:
        tables["contrasts"] = contrasts_table(against, counts, estimates, design, runner, notes)
    if options.curves:
        points = counts.rescan(CurvePointScan(plan, counts.encoding), log, runner)
        tables["curves"] = curves_table(points, counts)
    if gates:
        tables["gates"] = gates_table(gates, tables, options.narrow(GateOptions), design, notes)
    found = findings(tables, counts, options.as_of, notes, rules)
    if options.time and gates and "inconclusive" in tables["gates"]["verdict"]:
        found.facts["days"] = days_spanned(source, options.time, counts.encoding, runner)
    return found


def _with_curves(plan: Plan) -> Plan:
    if not plan.presumed.is_binary or all(model.kind == "prediction" for model in plan.models):
        raise InputError("--curves needs a binary model's scores. Give --score, or leave it out.")
    return replace(plan, ranked_at="positives")
