"""The `gates` table: rules, judged on intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fastevals.arrays import Floats
from fastevals.cells.design import Design
from fastevals.count.models import model_named
from fastevals.count.plan import Plan
from fastevals.errors import InputError, Remark, counted
from fastevals.intervals.status import TRUSTED
from fastevals.intervals.tails import Ends, Tail, p_value_at, p_value_of_difference
from fastevals.metrics.rules import Rule, rule

_OVERALL = 0  # the slice
_TABLES = {"value": "metrics", "delta": "comparison", "gap": "contrasts"}
_IS_TRUSTED = pl.col("status").is_in(TRUSTED)


@dataclass(frozen=True)
class GateOptions:
    require: tuple[str, ...]
    require_each: tuple[str, ...]
    fail_if: tuple[str, ...]
    min_positives: int
    against: str | None
    resamples: int


@dataclass(frozen=True)
class Gate:
    rule: Rule
    models: tuple[str, ...]
    is_on_each: bool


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
    gates = []
    for text in required | dict.fromkeys(options.fail_if):
        found = replace(rule(text, plan.own), is_failure=text not in required)
        if found.of == "gap" and not options.against:
            raise InputError(
                f"The rule {text!r} compares different rows. Say which with --against, "
                "as in --by arm --against arm=control."
            )
        # The whole log has no gap, so such a rule can only mean the slices.
        is_on_each = text in options.require_each or found.is_failure or found.of == "gap"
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
        if not model.can_give(rule.metric):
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
    notes: list[str],
) -> pl.DataFrame:
    """`notes` gains a line on any checks that were not made."""
    judged = []
    for gate in gates:
        text = gate.rule.text
        rows = tables[_TABLES[gate.rule.of]].filter(
            pl.col("metric") == gate.rule.metric.title,
            pl.col("model").is_in(gate.models),
            (pl.col("slice") == _OVERALL) | gate.is_on_each,
        )
        is_small = pl.coalesce("positives", "rows") < options.min_positives
        is_exempt = is_small & (pl.col("slice") != _OVERALL)
        if exempt := rows.filter(is_exempt)["slice"].n_unique():
            notes.append(
                Remark(
                    f"Exempt from {text!r}: {counted(exempt, 'slice')} with fewer than "
                    f"{counted(options.min_positives, 'positive')}."
                )
            )
        rows = rows.filter(~is_exempt)
        if gate.rule.is_failure:
            verdict = _verdict_of_failure(gate.rule, rows, design)
            if rows.filter(_IS_TRUSTED).is_empty():
                notes.append(f"--fail-if {text!r} could not fail: it has no interval to trust.")
        else:
            verdict = _verdict(gate.rule, options)
            if rows.is_empty():  # else the other gates alone would make a pass
                rows, verdict = _unjudged(gate, tables["metrics"]), pl.lit("inconclusive")
        judged.append(rows.with_columns(rule=pl.lit(text), verdict=verdict))
    return pl.concat(judged, how="diagonal").sort("slice", maintain_order=True)


def _verdict(rule: Rule, options: GateOptions) -> pl.Expr:
    if options.resamples:
        ends, can_judge = ("lower", "upper"), _IS_TRUSTED
    else:
        ends, can_judge = ("value", "value"), pl.lit(True)
    lower, upper = (rule.is_met_by(pl.col(end)) for end in ends)
    return (
        pl.when(can_judge & lower & upper)
        .then(pl.lit("pass"))
        .when(can_judge & ~lower & ~upper)
        .then(pl.lit("fail"))
        .otherwise(pl.lit("inconclusive"))
    )


def _verdict_of_failure(rule: Rule, rows: pl.DataFrame, design: Design) -> pl.Expr:
    """By Bonferroni's correction, over all the rule's checks that could fail."""
    checks = rows.filter(_IS_TRUSTED).height
    is_shown = pl.lit(pl.Series(checks * _p_values(rule, rows, design) < 2 * design.tail))
    fails = _IS_TRUSTED & is_shown & rule.is_met_by(pl.col("value"))
    return pl.when(fails).then(pl.lit("fail")).otherwise(pl.lit("pass"))


def _p_values(rule: Rule, rows: pl.DataFrame, design: Design) -> Floats:
    def ends(prefix: str = "") -> Ends:
        return Ends(*(rows[prefix + name].to_numpy() for name in Ends._fields))

    bounds = rule.metric.difference_bounds if rule.is_delta else rule.metric.bounds
    tail = Tail.of(bounds, design, rows["rows"].to_numpy())
    if rule.of == "gap":
        return p_value_of_difference(rule.bound, ends(), ends("own_"), ends("reference_"), tail)
    return p_value_at(rule.bound, ends(), tail)


def _unjudged(gate: Gate, metrics: pl.DataFrame) -> pl.DataFrame:
    """A row for each model of a rule that binds no slice."""
    rows = metrics.filter(pl.col("model").is_in(gate.models), slice=_OVERALL)
    return rows.unique("model", maintain_order=True).with_columns(
        pl.lit(gate.rule.metric.title).alias("metric"),
        pl.lit(None, pl.String).alias("class_label"),
        *(pl.lit(None, pl.Float64).alias(name) for name in Ends._fields),
        status=pl.lit("no_contrast"),
    )
