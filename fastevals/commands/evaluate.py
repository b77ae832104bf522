"""`evaluate`: metrics with intervals, overall and per slice."""

from dataclasses import replace
from typing import Any

from fastevals.analysis.curves import curves_table
from fastevals.analysis.estimates import estimate
from fastevals.analysis.findings import Findings, findings
from fastevals.analysis.gates import GateOptions, gates_of, gates_table
from fastevals.analysis.metrics import comparison_table, confusion_table, metrics_table
from fastevals.commands.steps import design_of, named_metrics, open_plan
from fastevals.counting.budget import within_budget
from fastevals.counting.counts import count
from fastevals.counting.curve_points import CurvePointScan
from fastevals.counting.plan import Plan
from fastevals.counting.requirements import with_metrics
from fastevals.errors import InputError
from fastevals.inference.policy import check_methods
from fastevals.options import Options
from fastevals.runner import Runner


def evaluate(given: Any, options: Options, runner: Runner) -> Findings:
    source, plan = open_plan(given, options)
    gates = gates_of(plan, options.narrow(GateOptions))
    rules = [gate.rule for gate in gates]
    plan = with_metrics(plan, named_metrics(options), (rule.metric for rule in rules))
    plan = _with_curves(plan) if options.curves else plan
    check_methods(plan.metrics(plan.presumed), design_of(options, plan.presumed))
    log = source.select(plan.columns)
    plan = within_budget(log, plan, options.budget, runner)

    counts = count(log, plan, runner, paired=True)
    design = design_of(options, counts.task)
    estimates = estimate(counts, design, runner)

    tables = {"metrics": metrics_table(counts, estimates), "confusion": confusion_table(counts)}
    notes: list[str] = []
    if plan.baseline:
        tables["comparison"] = comparison_table(counts, estimates, design)
    if options.curves:
        points = counts.rescan(CurvePointScan(plan, counts.encoding), log, runner)
        tables["curves"] = curves_table(points, counts)
    if gates:
        tables["gates"], notes = gates_table(gates, tables, options.narrow(GateOptions))
    return findings(tables, counts, options.as_of, notes, rules)


def _with_curves(plan: Plan) -> Plan:
    if not plan.presumed.is_binary or all(model.kind == "prediction" for model in plan.models):
        raise InputError("--curves needs a binary model's scores. Give --score, or leave it out.")
    return replace(plan, ranked_at="positives")
