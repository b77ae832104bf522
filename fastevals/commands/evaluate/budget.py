"""The threshold that spends a budget of alerts: an exact weighted quantile, in bounded memory.

A float's bits can be made to sort as it does. Each pass counts the rows by 16 more of those bits,
and only where the budget ran out in the pass before. So four passes always settle it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, summed
from fastevals.count.audit import Audit
from fastevals.count.checks import check_values
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan, run_scan
from fastevals.errors import InputError, Note, quoted
from fastevals.read import Log
from fastevals.runtime.runner import Runner
from fastevals.steps.labels import without_labels

_BITS = 16
_BINS = 1 << _BITS
_ROUNDING = 1e-12  # so that 0.29 of 100 rows is 29
_NEARLY_ALL = 0.9  # of the budget; with less, models are not compared at equal cost


class BitCounts(NamedTuple):
    """Counts of the scores by a run of their bits, from the highest scores down."""

    mass: Floats
    lowest: Floats
    highest: Floats
    narrowest: int  # bytes of a stored score


@dataclass(frozen=True)
class Bracket:
    """How far the search for one model's threshold has come."""

    passes: int = 0
    prefix: int = 0  # the bits that the scores still in question share
    total: float = 0  # the log's weight
    spent: float = 0  # the weight of the rows that are paid for
    threshold: float = math.inf  # the lowest score that is paid for
    is_settled: bool = False

    def count(self, scores: Array, mass: Floats) -> BitCounts:
        wide = np.add(scores, 0.0, dtype=np.float64)  # -0 becomes 0
        bits = wide.view(np.uint64)
        falling = np.where(wide < 0, bits, bits ^ np.uint64(2**63 - 1))
        bins = falling >> np.uint64(64 - _BITS * (self.passes + 1))
        if self.passes:
            inside = np.flatnonzero(bins >> np.uint64(_BITS) == self.prefix)
            bins, wide, mass = bins[inside] % np.uint64(_BINS), wide[inside], mass[inside]
        bins, lowest, highest = bins.view(np.int64), *np.full((2, _BINS), [[np.inf], [-np.inf]])
        np.minimum.at(lowest, bins, wide)
        np.maximum.at(highest, bins, wide)
        return BitCounts(summed(bins, mass, _BINS), lowest, highest, scores.itemsize)

    def narrowed(self, found: BitCounts, share: float) -> "Bracket":
        total = self.total if self.passes else float(found.mass.sum())
        spent = self.spent + np.cumsum(np.append(0, found.mass))
        paid = int(np.searchsorted(spent[1:], share * total * (1 + _ROUNDING), side="right"))
        # Minus infinity stands for no score, and is never an alert.
        lowest = found.lowest[:paid]
        threshold = float(lowest.min(initial=self.threshold, where=lowest > -np.inf))
        is_tie = paid < _BINS and found.highest[paid] == found.lowest[paid]
        if is_tie:
            threshold = _clear_of(found.highest[paid], threshold, found.narrowest)
        prefix, is_settled = self.prefix * _BINS + paid, is_tie or paid == _BINS
        return Bracket(self.passes + 1, prefix, total, spent[paid], threshold, is_settled)


@np.errstate(over="ignore")
def _clear_of(refused: float, threshold: float, size: int) -> float:
    """Return a threshold that stays above the refused score when rounded to the scores' type."""
    if refused == math.inf:
        raise InputError(
            "No threshold keeps within --budget, as more rows than that have an infinite score. "
            "Raise the budget, or give those rows finite scores."
        )
    narrow = np.dtype(f"f{size}").type
    if float(narrow(threshold)) > refused:
        return threshold
    return float(np.nextafter(narrow(threshold), narrow(np.inf)))


ByModel = dict[Model, BitCounts]


@dataclass(frozen=True)
class BudgetScan(Scan[ByModel]):
    plan: Plan
    brackets: Mapping[Model, Bracket]
    stage = "Spending the budget"

    @property
    def columns(self) -> list[str]:
        unread = {"amount", *self.plan.keys, *(payoff.column for payoff in self.plan.payoffs)}
        return [name for name in self.plan.counted_columns if name not in unread]

    def update(self, rows: pl.DataFrame, audit: Audit) -> ByModel:
        check_values(rows, self.plan, audit)
        mass = np.ones(rows.height)
        for name in self.plan.present(["count", "weight"]):
            mass *= rows[name].to_numpy()
        return {
            model: bracket.count(rows[model.columns[0]].to_numpy(), mass)
            for model, bracket in self.brackets.items()
        }

    def merge(self, states: Sequence[ByModel]) -> ByModel:
        return {model: _merged([state[model] for state in states]) for model in self.brackets}

    def size(self, state: ByModel) -> int:
        return _BINS * len(state)


def _merged(counts: Sequence[BitCounts]) -> BitCounts:
    mass, lowest, highest, sizes = zip(*counts, strict=True)
    return BitCounts(np.sum(mass, 0), np.min(lowest, 0), np.max(highest, 0), min(sizes))


def share_of(budget: str) -> float:
    text = budget.strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share <= 1:
        raise InputError(
            "--budget must be a share of the log above 0 and at most 1, such as 0.005 or 0.5%, "
            f"not {quoted(budget)}."
        )
    return share


def within_budget(log: Log, plan: Plan, budget: str | None, runner: Runner) -> Plan:
    """Return the plan with each score's threshold at the lowest that keeps within the budget."""
    if budget is None:
        return plan
    share = share_of(budget)
    if unscored := [model.name for model in plan.models if model.kind != "score"]:
        raise InputError(
            f"--budget sets the threshold of a --score, and {quoted(unscored[0])} has none. "
            "Give its score with --score, or leave it out."
        )
    if any(model.threshold is not None for model in plan.models):
        raise InputError(
            "--budget sets every threshold, so it goes with neither --threshold nor "
            "--thresholds-from. Keep one of them."
        )
    brackets = dict.fromkeys(plan.models, Bracket())
    # A budget is spent on every row, but a given --weight makes the labelled ones stand for all.
    every_row = plan if "weight" in plan.columns else without_labels(plan, plan.presumed)
    while unsettled := {model: s for model, s in brackets.items() if not s.is_settled}:
        found = run_scan(BudgetScan(every_row, unsettled), log, runner)
        found.audit.judge()
        if found.state is None:
            return plan  # with no rows, which counting will explain
        brackets |= {m: unsettled[m].narrowed(each, share) for m, each in found.state.items()}
    notes = [
        Note(
            f"{quoted(model.name)} alerts on only {100 * each.spent / each.total:.3g}% of the "
            f"log, as the rows of its next score would together pass --budget {budget}."
        )
        for model, each in brackets.items()
        if each.spent < _NEARLY_ALL * share * each.total
    ]
    models = [replace(model, threshold=each.threshold) for model, each in brackets.items()]
    return replace(plan.with_models(models), notes=(*plan.notes, *notes))
