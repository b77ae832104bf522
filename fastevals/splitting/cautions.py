"""What may make a split mislead."""

import math

import numpy as np

from fastevals.errors import counted
from fastevals.splitting.plan import Plan
from fastevals.splitting.population import Population
from fastevals.splitting.schemes import Assignment

_CLASSES_NAMED = 10
_TOLERATED_EXCESS = 0.25  # of a set's share


def cautions(plan: Plan, population: Population, assignment: Assignment) -> list[str]:
    found = _rare_classes(plan, population), _uneven_sets(plan, population, assignment)
    return [caution for caution in found if caution]


def _rare_classes(plan: Plan, population: Population) -> str | None:
    if not any(population.classes):
        return None
    enough = math.ceil(round(1 / min(plan.fractions), 6)) if plan.fractions else max(plan.folds, 2)
    rare = [
        f"{name!r} ({counted(int(units), population.noun)})"
        for name, units in zip(population.classes, population.units_by_class, strict=True)
        if name is not None and units < enough
    ]
    if not rare:
        return None
    others = f" and {len(rare) - _CLASSES_NAMED:,} more" if len(rare) > _CLASSES_NAMED else ""
    return (
        f"A class needs {counted(enough, population.noun)} to be sure of a place in every set. "
        f"Too rare: {', '.join(rare[:_CLASSES_NAMED])}{others}."
    )


def _uneven_sets(plan: Plan, population: Population, assignment: Assignment) -> str | None:
    sets = assignment.role if plan.fractions else assignment.fold
    if sets is None or plan.scheme == "loo":
        return None
    sizes = np.unique(sets, return_counts=True)[1]
    ideal = population.rows * np.array(plan.fractions or [1 / len(sizes)] * len(sizes))
    excess = np.abs(sizes - ideal)
    if not np.any(excess > np.maximum(1, _TOLERATED_EXCESS * ideal)):
        return None
    worst = np.argmax(excess / ideal)
    return (
        f"{'Clusters' if population.is_clustered else 'Rows of one time'} stay whole, so the sets "
        f"are uneven: one has {counted(int(sizes[worst]))} for a share of {ideal[worst]:,.0f}."
    )
