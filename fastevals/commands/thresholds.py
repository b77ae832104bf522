"""`thresholds`: the exact best threshold for an objective under constraints, per slice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastevals.analysis import choosing
from fastevals.analysis.findings import Findings
from fastevals.analysis.tabulating import Block, findings, long_table
from fastevals.counting import Codebook, Model, Order, Plan, Trait, count_cells, plan_of, survey_log
from fastevals.errors import InputError
from fastevals.inference.design import Design
from fastevals.inference.methods import MANY_UNDEFINED, check_methods
from fastevals.inference.operating import NO_STEP, Choice, Goal, Search
from fastevals.inference.scheduling import batches
from fastevals.inference.status import Doubt
from fastevals.inference.stretches import divided
from fastevals.logs import ReadOptions, open_source
from fastevals.metrics import Source, metric_named
from fastevals.metrics.rules import rule
from fastevals.options import Options
from fastevals.runner import Runner
from fastevals.tallies import PLACES, Array, Cells, Floats

_TRAITS = {Source.CONFUSION: Trait.PLACE, Source.PROFIT: Trait.PAYOFFS, Source.AMOUNT: Trait.AMOUNT}
_OUTCOMES = ("tn", "fp", "fn", "tp")


def thresholds(given: Any, options: Options, runner: Runner) -> Findings:
    source = open_source(given, options.narrow(ReadOptions))
    plan = plan_of(source, options)
    goals = _goals(plan)
    check_methods(
        [], Design(2, True, is_clustered=bool(options.cluster), stratify=options.stratify)
    )
    is_monotone = all(goal.spares_false_alarms for goal in goals.values())
    plan = replace(plan, cuts="promising" if is_monotone else "all")

    log = source.select(dict(plan.columns))
    book = survey_log(log, plan, runner)
    orders = {model: _order(model, goal) for model, goal in goals.items()}
    cells = count_cells(log, book, orders.values(), runner)
    blocks = [
        _block(book, model, goal, cells[orders[model]], runner) for model, goal in goals.items()
    ]
    table = long_table(blocks, book.slices.table, book.task)
    return findings({"thresholds": table}, log, book, _notes(next(iter(goals.values()))))


def _goals(plan: Plan) -> dict[Model, Goal]:
    options = plan.options
    if bool(options.maximize) == bool(options.minimize):
        raise InputError("Give one objective, with --maximize or with --minimize.")
    objective = metric_named(options.maximize or options.minimize or "")
    rules = [rule(text) for text in options.subject_to]
    metrics = [objective, *(each.metric for each in rules)]
    for wanted in metrics:
        if wanted.source not in _TRAITS or "binary" not in wanted.tasks:
            raise InputError(
                f"{wanted.title} does not follow from a threshold. Choose a metric of the "
                "confusion or money family; `fastevals metrics` lists them."
            )
    choosing.check_inputs(metrics, plan)
    for each in rules:
        if each.is_delta:
            raise InputError(f"thresholds has no baseline for {each.text!r}. Leave out delta().")
        if each.model:
            choosing.model_named(each.model, plan, f"The rule {each.text!r}")
    sign = 1 if options.maximize else -1
    return {
        model: Goal(objective, sign, tuple(r for r in rules if r.model in (None, model.name)))
        for model in plan.models
    }


def _notes(goal: Goal) -> list[str]:
    better = goal.objective.better
    if better != ("lower" if goal.sign > 0 else "higher"):
        return []
    meant = "--minimize" if goal.sign > 0 else "--maximize"
    return [f"{goal.objective.title} is better when {better}. Did you mean {meant}?"]


def _order(model: Model, goal: Goal) -> Order:
    traits = [Trait.PLACE, *(_TRAITS[wanted.source] for wanted in goal.metrics)]
    return Order(tuple(dict.fromkeys(traits)), (model,))


def _block(book: Codebook, model: Model, goal: Goal, cells: Cells, runner: Runner) -> Block:
    options, cuts, slices = book.plan.options, book.cuts[model.name], np.arange(cells.slices)
    keys = book.slices.streams(options.seed)
    can_stay_quiet = cuts.score_at(slices, np.ones_like(slices)) < np.inf
    searches = [
        Search(batch, keys[span], can_stay_quiet[span], goal, options.stratify)
        for batch, span in batches(cells, values_a_slice=1)
    ]
    found = runner.map("Searching", _choose, searches)
    choice = Choice(*map(np.concatenate, zip(*found, strict=True)))
    is_found = choice.step != NO_STEP
    doubts = (
        np.where(choice.is_defined, Doubt.RULES_NOT_MET.value, Doubt.UNDEFINED.value) * ~is_found
    )

    corrected = np.full(cells.slices, np.nan)
    if options.resamples:
        total, defined = _optimism(searches, options.resamples, runner)
        corrected = choice.value - total / np.where(defined > 0, defined, np.nan)
        is_patchy = is_found & (defined < (1 - MANY_UNDEFINED) * options.resamples)
        doubts |= is_patchy * Doubt.MANY_UNDEFINED.value
    arrays = {
        "threshold": np.where(is_found, cuts.score_at(slices, choice.step), np.nan),
        "value": choice.value,
        "corrected_value": np.clip(corrected, *goal.objective.bounds),
        **{
            name: np.where(is_found, rows, np.nan)
            for name, rows in _outcomes(cells, choice).items()
        },
        "doubts": doubts,
    }
    labels = {"model": model.name, "objective": goal.objective.title}
    return Block(goal.objective, labels, {name: array[None] for name, array in arrays.items()})


def _outcomes(cells: Cells, choice: Choice) -> dict[str, Array]:
    is_alert = cells.sides[0]["place"] // PLACES <= choice.step[cells.slice]
    outcome = (2 * cells.actual.astype(np.int64) + is_alert) * cells.slices + cells.slice
    rows = np.bincount(outcome, cells.count, len(_OUTCOMES) * cells.slices)
    return dict(zip(_OUTCOMES, rows.reshape(len(_OUTCOMES), -1), strict=True))


def _optimism(searches: Sequence[Search], resamples: int, runner: Runner) -> Floats:
    shares = divided(resamples, runner.workers)
    tasks = [(search, stretch) for stretch in shares for search in searches]
    totals = np.concatenate(list(runner.map("Resampling", _resample, tasks)), axis=1)
    return np.asarray(totals.reshape(2, len(shares), -1).sum(axis=1))


# Both work on a copy, so that what a search caches ends with its task.
def _choose(search: Search) -> Choice:
    return replace(search).choose()


def _resample(task: tuple[Search, range]) -> Floats:
    return replace(task[0]).optimism(task[1])
