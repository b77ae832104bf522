"""`evaluate`: metrics with intervals, overall and per slice."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from fastevals.cells.design import Design
from fastevals.commands.evaluate import EvaluateOptions
from fastevals.commands.evaluate.budget import within_budget
from fastevals.commands.evaluate.calibration import calibration_table
from fastevals.commands.evaluate.contrasts import check_contrasts, contrasts_table
from fastevals.commands.evaluate.curves import curves_table, with_curves
from fastevals.commands.evaluate.days import Days, allow_for_days, count_days, facts_of_days
from fastevals.commands.evaluate.draws import check_draws, draws_table
from fastevals.commands.evaluate.gates import Gate, GateOptions, gates_of, gates_table
from fastevals.commands.evaluate.macro import macro_averages, stratified
from fastevals.commands.evaluate.references import Against, against_of, references_of
from fastevals.commands.evaluate.standings import (
    is_mean,
    pairs_of_estimates,
    pairs_of_means,
    standings_table,
)
from fastevals.commands.evaluate.tables import comparison_table, confusion_table, metrics_table
from fastevals.count.counts import Counts, count
from fastevals.count.days import day_column
from fastevals.count.models import KINDS
from fastevals.count.plan import Plan, with_metrics
from fastevals.count.task import Regression
from fastevals.errors import InputError, Note
from fastevals.intervals.policy import check_methods
from fastevals.read import Column, Log, ReadOptions, Source
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import Estimates, estimate, with_nulls
from fastevals.steps.findings import Findings, findings
from fastevals.steps.guess import no_model_given
from fastevals.steps.labels import plan_of_all_rows
from fastevals.steps.planning import design_of, named_metrics, open_plan

Tables = dict[str, pl.DataFrame]


class _Measured(NamedTuple):
    """The tables of estimates from one count of the log."""

    counts: Counts
    tables: Tables
    over_rows: Tables  # for --fail-if, where `tables` allow for days that differ
    facts: dict[str, Any]


def run(given: Any, options: EvaluateOptions, runner: Runner) -> Findings:
    source, plan, gates, against = _planned(given, options, runner)
    log, notes = plan.log(source, runner), list[Note]()
    plan = within_budget(log, plan, options.budget, runner)
    measure = partial(_measure, source, options, gates, against, runner)
    counts, tables, over_rows, facts = found = measure(log, plan, notes)
    if plan_of_all := plan_of_all_rows(counts):
        of_all = measure(plan_of_all.log(source, runner), plan_of_all, [])
        tables = _with_all_rows(tables, of_all.tables, counts, of_all.counts)
        over_rows = _with_all_rows(over_rows, of_all.over_rows, counts, of_all.counts)
        titles = " and ".join(metric.title for metric in plan_of_all.named)
        notes.append(Note.remark(f"Immature and unlabelled rows still count in {titles}."))
    tables["confusion"] = confusion_table(counts)
    if not (counts.plan.has_labels or counts.plan.named or options.value):
        notes.append(Note.remark("These metrics need no labels. For the others, give --label."))
    tables |= _tables_of_rows(log, counts, options, runner, notes)
    if gates:
        gates = [gate.fitted(counts.task) for gate in gates]
        days = found.facts.get("day_widening", {}).get("days", 1)
        settings = options.narrow(GateOptions), design_of(options, counts)
        tables["gates"] = gates_table(gates, tables, *settings, notes, days, over_rows=over_rows)
    result = findings(tables, counts, options.as_of, notes, [gate.rule for gate in gates])
    result.facts.update(facts)
    return result


def _measure(
    source: Source,
    options: EvaluateOptions,
    gates: list[Gate],
    against: Against | None,
    runner: Runner,
    log: Log,
    plan: Plan,
    notes: list[Note],
) -> _Measured:
    counts = count(log, plan, runner, paired=True, one_centre=bool(against and against.is_rest))
    references = references_of(against, counts.slices, notes) if against else None
    if options.draws:
        check_draws(plan, counts.task, len(counts.slices), options.resamples)
    design = design_of(options, counts)
    estimates, over_rows, days = _estimated(source, counts, options, design, runner, notes)
    tables = _tables_of_estimates(counts, estimates, design)
    if options.standings:
        tables["standings"] = _standings(source, log, counts, estimates, days, options, runner)
    failures = {gate.rule.of for gate in gates if days and gate.rule.is_failure}
    narrow = _tables_of_estimates(counts, over_rows, design) if failures else {}
    if references:
        contrasts = partial(contrasts_table, references, counts, over_rows, design, runner)
        tables["contrasts"] = contrasts(notes, days)
        if failures & {"gap", "ratio"}:
            narrow["contrasts"] = contrasts([], None)
    return _Measured(
        counts, tables, narrow, facts_of_days(days, over_rows, estimates) if days else {}
    )


def _estimated(
    source: Source,
    counts: Counts,
    options: EvaluateOptions,
    design: Design,
    runner: Runner,
    notes: list[Note],
) -> tuple[Estimates, Estimates, Days | None]:
    """Return the estimates, the same with no allowance for days that differ, and those days."""
    if options.macro:
        plan = stratified(counts.plan)
        strata = count(plan.log(source, runner), plan, runner, paired=True)
        over_rows = macro_averages(estimate(strata, design, runner), strata, counts, design, notes)
    else:
        over_rows = estimate(counts, design, runner)
    if not ((day := day_column(options.time, counts)) and (design.resamples or design.test)):
        return over_rows, over_rows, None
    days = count_days(source, day, counts, design, runner)
    return allow_for_days(over_rows, days, design), over_rows, days


def _standings(
    source: Source,
    log: Log,
    counts: Counts,
    estimates: Estimates,
    days: Days | None,
    options: EvaluateOptions,
    runner: Runner,
) -> pl.DataFrame:
    plan, design = counts.plan, design_of(options, counts, test="auto")
    if not (metrics := [metric for metric in counts.metrics if metric.better]):
        raise InputError("--standings needs a metric of which more or less is better. Name one.")
    if days:
        dated = replace(plan, columns={**plan.columns, "day": days.column}).log(source, runner)
    pairs = {
        metric: pairs_of_means(dated if days else log, counts, metric, bool(days))
        for metric in filter(is_mean, metrics)
    }
    if others := tuple(metric for metric in metrics if metric not in pairs):
        named = tuple(m for m in plan.unfitted_metrics(counts.task) if m in others)
        plan = replace(plan, named=named, own=(), further=(), pairs_all=True)
        paired, _, _ = _estimated(source, count(log, plan, runner), options, design, runner, [])
        pairs |= {metric: pairs_of_estimates(counts, paired, metric) for metric in others}
    return standings_table(counts, estimates, {m: pairs[m] for m in metrics}, design)


def _with_all_rows(labelled: Tables, of_all: Tables, counts: Counts, every: Counts) -> Tables:
    """Put the metrics that count every row in place of those of the labelled rows."""
    numbers = every.slices.numbers_of(counts.slices)
    merged = {}
    for name, table in labelled.items():
        kept = table.filter(~pl.col("metric").is_in([metric.title for metric in every.metrics]))
        both = pl.concat(
            [kept.with_columns(numbers[kept["slice"]]), of_all[name]], how="vertical_relaxed"
        )
        order = (
            pl.col(key).cast(pl.Enum(table[key].unique(maintain_order=True)), strict=False)
            for key in ("model", "metric")
        )
        merged[name] = both.sort("slice", *order, maintain_order=True)
    return merged


def _planned(
    given: Any, options: EvaluateOptions, runner: Runner
) -> tuple[Source, Plan, list[Gate], Against | None]:
    """Plan the run, and refuse whatever can be refused before a row is read."""
    if not any(getattr(options, kind) for kind in KINDS):
        raise no_model_given(Source(given, options.narrow(ReadOptions), runner), given)
    rules = options.require + options.require_each + options.fail_if
    source, plan = open_plan(given, options, runner, options.curves, rules)
    gates = gates_of(plan, options.narrow(GateOptions))
    plan = with_metrics(plan, named_metrics(options), (gate.rule.metric for gate in gates))
    plan = with_curves(plan) if options.curves else replace(plan, allows_unlabelled_side=True)
    if against := against_of(options.against, plan):
        check_contrasts(plan, against, (gate.rule for gate in gates))
    else:  # a contrast of null metrics would say nothing
        plan = replace(plan, allows_no_threshold=True)
    if options.draws:
        check_draws(plan, plan.presumed, len(plan.slicings), options.resamples)
    plan = _checked_for_groups(plan, options, against)
    check_methods(plan.metrics(plan.presumed), design_of(options, plan))
    return source, plan, gates, against


def _checked_for_groups(plan: Plan, options: EvaluateOptions, against: Against | None) -> Plan:
    """Refuse the options that do not combine, and add the column of --macro."""
    is_rest = bool(against and against.is_rest)
    conflicts = {
        "--curves with --value or --per": options.curves and (options.value or options.per),
        "--budget with --per": options.budget and options.per,
        "--draws with --macro": options.draws and options.macro,
        "--against rest with --macro": is_rest and options.macro,
        "--standings with --resamples 0": options.standings and not options.resamples,
    }
    for name in (name for name, is_given in conflicts.items() if is_given):
        raise InputError(f"evaluate cannot take {name}. Leave out the first.")
    if not options.macro:
        return plan
    return replace(plan, columns={**plan.columns, "macro": Column(options.macro, "key", "macro")})


def _tables_of_estimates(
    counts: Counts, estimates: Estimates, design: Design
) -> dict[str, pl.DataFrame]:
    estimates = with_nulls(estimates, counts)
    tables = {"metrics": metrics_table(counts, estimates)}
    if counts.plan.baseline:
        tables["comparison"] = comparison_table(counts, estimates, design)
    return tables


def _tables_of_rows(
    log: Log, counts: Counts, options: EvaluateOptions, runner: Runner, notes: list[Note]
) -> dict[str, pl.DataFrame]:
    """Return the tables that may read the log again."""
    tables, design = {}, design_of(options, counts)
    if options.curves and counts.plan.presumed.is_binary:
        tables["curves"] = curves_table(log, counts.encoding, runner)
    # A regression's page has no other chart of its errors, and may be made from the tables later.
    if options.curves or isinstance(counts.task, Regression):
        tables["calibration"] = calibration_table(log, counts.encoding, design.tail, runner, notes)
    if options.draws:
        tables["draws"] = draws_table(log, counts, design, runner)
    return tables
