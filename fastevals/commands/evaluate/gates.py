"""The `gates` table: rules, judged on intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.count.models import model_named
from fastevals.count.plan import Plan
from fastevals.count.task import Task
from fastevals.errors import InputError, Note, counted
from fastevals.intervals import policy
from fastevals.intervals.families import NORMAL
from fastevals.intervals.looks import tail_of_a_look
from fastevals.intervals.method import FEW
from fastevals.intervals.status import TRUSTED
from fastevals.intervals.tails import Ends, Tail, extended, p_value_at, p_value_of_difference
from fastevals.metrics.rules import Rule, rule

_OVERALL = 0  # the slice
_TABLES = {"value": "metrics", "delta": "comparison", "gap": "contrasts", "ratio": "contrasts"}
_IS_TRUSTED = pl.col("status").is_in(TRUSTED)


@dataclass(frozen=True)
class GateOptions:
    require: tuple[str, ...]
    require_each: tuple[str, ...]
    fail_if: tuple[str, ...]
    min_positives: int
    against: str | None
    resamples: int
    looks: int


@dataclass(frozen=True)
class Gate:
    rule: Rule
    models: tuple[str, ...]
    is_on_each: bool

    def fitted(self, task: Task) -> "Gate":
        """Return the gate on its metric as the task measures it."""
        return replace(self, rule=replace(self.rule, metric=task.fitted(self.rule.metric)))


def gates_of(plan: Plan, options: GateOptions) -> list[Gate]:
    required = dict.fromkeys(options.require + options.require_each)
    if both := [text for text in options.fail_if if text in required]:
        raise InputError(
            f"The rule {both[0]!r} is required, and given to --fail-if too. "
            "--fail-if takes what is bad, so turn its sign around."
        )
    if options.fail_if and not options.resamples:
        raise InputError(
            "--fail-if needs intervals to show anything. Leave out --resamples 0, or judge the "
            "bare values with --require-each."
        )
    if options.looks > 1 and not options.resamples:
        raise InputError(
            "--looks widens intervals, and --resamples 0 turns them off. Leave out one of the two."
        )
    gates = []
    for text in required | dict.fromkeys(options.fail_if):
        found = replace(rule(text, plan.own), is_failure=text not in required)
        if found.is_contrast and not options.against:
            raise InputError(
                f"The rule {text!r} compares different rows. Say which with --against, "
                "as in --by arm --against arm=control."
            )
        # The whole log has no gap, so such a rule can only mean the slices.
        is_on_each = text in options.require_each or found.is_failure or found.is_contrast
        gates.append(Gate(found, _bound_models(found, plan), is_on_each))
    return gates


def _bound_models(rule: Rule, plan: Plan) -> tuple[str, ...]:
    where, baseline = f"The rule {rule.text!r}", plan.baseline
    models = [model for model in plan.models if model != baseline]
    if rule.model:
        models = [model_named(rule.model.strip(), plan.models, where)]
    if rule.is_delta and (baseline is None or baseline in models):
        raise InputError(f"{where} compares two models. Name the other one with --baseline.")
    for model in (*models, *([baseline] if baseline and rule.is_delta else [])):
        if not model.can_give(plan.presumed.fitted(rule.metric)):
            raise InputError(
                f"{where} needs scores, and {model.name!r} has none. Give it with --score, or bind "
                "the rule to another model as MODEL:RULE."
            )
    return tuple(model.name for model in models)


def gates_table(
    gates: Sequence[Gate],
    tables: Mapping[str, pl.DataFrame],
    options: GateOptions,
    design: Design,
    notes: list[Note],
    days: int = 1,
    unmatched: Sequence[int] = (),
    over_rows: Mapping[str, pl.DataFrame] | None = None,
) -> pl.DataFrame:
    """Judge each gate's checks, and add a line to `notes` on any that are exempt.

    `days` is the number of days that have rows. `unmatched` are the slices that lack a reference.
    --fail-if reads the tables `over_rows`, as a break would hide as variance between days.
    """
    judged = []
    for gate in gates:
        text = gate.rule.text
        own = over_rows if over_rows and gate.rule.is_failure else tables
        rows = own[_TABLES[gate.rule.of]].filter(
            pl.col("metric") == gate.rule.metric.title,
            pl.col("model").is_in(gate.models),
            (pl.col("slice") == _OVERALL) | gate.is_on_each,
        )
        if gate.rule.of == "ratio":
            rows = rows.with_columns(value="ratio", lower="ratio_lower", upper="ratio_upper")
        if gate.rule.is_contrast and unmatched:
            rows = pl.concat(
                [rows, _without_contrast(gate, tables["metrics"], unmatched)], how="diagonal"
            )
        is_small = pl.coalesce("positives", "rows") < options.min_positives
        is_exempt = is_small & (pl.col("slice") != _OVERALL)
        if exempt := rows.filter(is_exempt)["slice"].n_unique():
            notes.append(
                Note.remark(
                    f"Exempt from {text!r}: {counted(exempt, 'slice')} with fewer than "
                    f"{counted(options.min_positives, 'positive')}."
                )
            )
        rows = rows.filter(~is_exempt)
        if rows.is_empty():  # else the other gates alone would make a pass
            rows = _without_contrast(gate, tables["metrics"], [_OVERALL])
            verdict = pl.lit("inconclusive")
        elif gate.rule.is_failure:
            rows = _trusting_few_clusters(gate.rule, rows, design)
            verdict = _verdict_of_failure(gate.rule, rows, design)
        else:
            if options.looks > 1:
                level = 2 * tail_of_a_look(design.tail, options.looks, days)
                rows = _at_level(level, gate.rule, rows, design)
            verdict = _verdict(gate.rule, options)
        judged.append(rows.with_columns(rule=pl.lit(text), verdict=verdict))
    return pl.concat(judged, how="diagonal").sort("slice", maintain_order=True)


def _verdict(rule: Rule, options: GateOptions) -> pl.Expr:
    if options.resamples:
        ends, can_judge = ("lower", "upper"), _IS_TRUSTED
    else:
        ends, can_judge = ("value", "value"), ~pl.col("status").str.contains("short_log")
    lower, upper = (rule.is_met_by(pl.col(end)) for end in ends)
    return (
        pl.when(can_judge & lower & upper)
        .then(pl.lit("pass"))
        .when(can_judge & ~lower & ~upper)
        .then(pl.lit("fail"))
        .otherwise(pl.lit("inconclusive"))
    )


def _at_level(level: float, rule: Rule, rows: pl.DataFrame, design: Design) -> pl.DataFrame:
    """Widen the checks' intervals until each misses with only this chance."""
    found = extended(_ends(rows), partial(_p_values, rule, rows, design), level, rule.bounds)
    return rows.with_columns(pl.DataFrame(found._asdict(), nan_to_null=True))


def _trusting_few_clusters(rule: Rule, rows: pl.DataFrame, design: Design) -> pl.DataFrame:
    """Clear the status of checks that lack nothing but clusters, and have at least two.

    The automatic intervals, read on Student's t, are wide enough there to prove harm.
    """
    if not design.is_clustered or design.interval != policy.AUTO:
        return rows
    excused = pl.element() == "few_clusters"
    doubts = pl.col("status").str.split("_and_")
    left = doubts.list.filter(~excused)
    if policy.automatic_interval(rule.metric).needs_jackknife:
        # A mean's status counts a class by its clusters, so see whether its rows would do.
        rarest = pl.min_horizontal("rows", "positives", pl.col("rows") - pl.col("positives"))
        excused = pl.element().is_in(["few_clusters", "few_rows", "few_positives", "few_negatives"])
        left = pl.when(rarest >= FEW).then(doubts.list.filter(~excused)).otherwise(left)
    status = pl.when(pl.col("freedom") >= 1).then(left.list.join("_and_").replace("", "ok"))
    return rows.with_columns(status=status.otherwise("status"))


def _verdict_of_failure(rule: Rule, rows: pl.DataFrame, design: Design) -> pl.Expr:
    """Fail the checks that meet the rule after Bonferroni's correction over all that can be judged.

    A model that has no such check is inconclusive.
    """
    checks = rows.filter(_IS_TRUSTED).height
    p_values = _p_values(rule, rows, design, rule.bound)
    is_shown = pl.lit(pl.Series(checks * p_values < 2 * design.tail))
    return (
        pl.when(_IS_TRUSTED & is_shown & rule.is_met_by(pl.col("value")))
        .then(pl.lit("fail"))
        .when(_IS_TRUSTED.any().over("model"))
        .then(pl.lit("pass"))
        .otherwise(pl.lit("inconclusive"))
    )


def _p_values(rule: Rule, rows: pl.DataFrame, design: Design, point: Floats | float) -> Floats:
    """Return each check's p-value of the hypothesis that its true value is the point."""
    bounds = rule.metric.difference_bounds if rule.is_delta else rule.metric.bounds
    tail = Tail.of(bounds, design, rows["rows"].to_numpy(), rows["freedom"].to_numpy())
    if rule.of == "ratio":  # on the root, which steadies a rate's variance down to a ratio of 0
        roots = Ends(*np.sqrt(np.maximum(_ends(rows), 0)))
        return p_value_at(np.sqrt(np.maximum(point, 0)), roots, tail._replace(bounds=NORMAL.bounds))
    if rule.of == "gap":
        sides = _ends(rows, "own_"), _ends(rows, "reference_")
        return p_value_of_difference(point, _ends(rows), *sides, tail)
    return p_value_at(point, _ends(rows), tail)


def _ends(rows: pl.DataFrame, prefix: str = "") -> Ends:
    return Ends(*(rows[prefix + name].to_numpy() for name in Ends._fields))


def _without_contrast(gate: Gate, metrics: pl.DataFrame, slices: Sequence[int]) -> pl.DataFrame:
    """Return a check with no value for each of the gate's models in each of the slices."""
    rows = metrics.filter(pl.col("model").is_in(gate.models), pl.col("slice").is_in(slices))
    return rows.unique(["slice", "model"], maintain_order=True).with_columns(
        pl.lit(gate.rule.metric.title).alias("metric"),
        pl.lit(None, pl.String).alias("class_label"),
        *(pl.lit(None, pl.Float64).alias(name) for name in Ends._fields),
        pl.col("rows", "positives") * 0,  # a gap has the size of its smaller side
        status=pl.lit("no_contrast"),
    )
