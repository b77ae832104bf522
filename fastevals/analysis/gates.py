"""The `gates` table: rules, judged on intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fastevals.counting.models import model_named
from fastevals.counting.plan import Plan
from fastevals.errors import InputError, Remark, counted
from fastevals.inference.status import TRUSTED
from fastevals.metrics.rules import Rule, rule

_OVERALL = 0  # the slice


@dataclass(frozen=True)
class GateOptions:
    require: tuple[str, ...]
    require_each: tuple[str, ...]
    min_positives: int
    resamples: int


@dataclass(frozen=True)
class Gate:
    rule: Rule
    models: tuple[str, ...]
    is_on_each: bool


def gates_of(plan: Plan, options: GateOptions) -> list[Gate]:
    rules = map(rule, dict.fromkeys(options.require + options.require_each))
    return [Gate(r, _bound_models(r, plan), r.text in options.require_each) for r in rules]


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
    gates: Sequence[Gate], tables: Mapping[str, pl.DataFrame], options: GateOptions
) -> tuple[pl.DataFrame, list[str]]:
    """The table, and a note for each rule that small slices are exempt from."""
    judged, notes = [], list[str]()
    for gate in gates:
        rows = tables["comparison" if gate.rule.is_delta else "metrics"].filter(
            pl.col("metric") == gate.rule.metric.title,
            pl.col("model").is_in(gate.models),
            (pl.col("slice") == _OVERALL) | gate.is_on_each,
        )
        is_small = pl.coalesce("positives", "rows") < options.min_positives
        is_exempt = is_small & (pl.col("slice") != _OVERALL)
        if exempt := rows.filter(is_exempt)["slice"].n_unique():
            notes.append(
                Remark(
                    f"Exempt from {gate.rule.text!r}: {counted(exempt, 'slice')} with fewer than "
                    f"{counted(options.min_positives, 'positive')}."
                )
            )
        verdict = _verdict(gate.rule, options)
        judged.append(
            rows.filter(~is_exempt).with_columns(rule=pl.lit(gate.rule.text), verdict=verdict)
        )
    return pl.concat(judged, how="diagonal").sort("slice", maintain_order=True), notes


def _verdict(rule: Rule, options: GateOptions) -> pl.Expr:
    if options.resamples:
        ends, can_judge = ("lower", "upper"), pl.col("status").is_in(TRUSTED)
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
