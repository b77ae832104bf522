"""What each scheme makes of the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import PCG64, RandomState

from fastevals.errors import InputError, counted
from fastevals.splitting.balancing import balance
from fastevals.splitting.dealing import deal_evenly, deal_shares
from fastevals.splitting.plan import Plan
from fastevals.splitting.population import Integers, Population
from fastevals.splitting.timeline import blocks_in_time

ROLES = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(len(ROLES))
NEVER_TESTED = -1  # the fold of the earliest rows, forward in time


@dataclass(frozen=True)
class Assignment:
    """One repeat: a value for each row, or None where the scheme has no such thing."""

    fold: Integers | None = None
    role: Integers | None = None  # an index into ROLES
    count: Integers | None = None


def assignments(plan: Plan, population: Population) -> Iterator[Assignment]:
    for repeat in range(plan.repeats):
        # NumPy freezes the draws of RandomState, but not of Generator: a seed must keep its split.
        yield _SCHEMES[plan.scheme](plan, population, RandomState(PCG64([plan.seed, repeat])))


def _holdout(plan: Plan, population: Population, random: RandomState) -> Assignment:
    roles = np.array([TRAIN, TEST] if len(plan.fractions) == 2 else [TRAIN, VALIDATION, TEST])
    _require(population, len(roles), f"A holdout of {len(roles)} sets", "Give more data.")
    if population.rows * min(plan.fractions) < 0.5:
        raise InputError(
            f"A share of {min(plan.fractions):g} of {counted(population.rows)} is an empty set. "
            "Raise it in --fractions."
        )
    dealt = deal_shares(_strata(plan, population), plan.fractions, random)
    return Assignment(role=roles[_rows_sets(dealt, plan.fractions, plan, population, random)])


def _kfold(plan: Plan, population: Population, random: RandomState) -> Assignment:
    way_out = "Lower --k." if plan.folds > 2 else "Give more data."
    _require(population, plan.folds, f"Splitting into {plan.folds:,} folds", way_out)
    dealt = deal_evenly(_strata(plan, population), plan.folds, random)
    shares = [1 / plan.folds] * plan.folds
    return Assignment(fold=_rows_sets(dealt, shares, plan, population, random))


def _leave_one_out(plan: Plan, population: Population, random: RandomState) -> Assignment:
    _require(population, 2, "Leaving one out", "Give more data.")
    return Assignment(fold=population.unit)


def _bootstrap(plan: Plan, population: Population, random: RandomState) -> Assignment:
    _require(population, 2, "The bootstrap", "Give more data.")
    strata = _strata(plan, population)
    sizes = np.bincount(strata)
    if sizes.max() < 2:
        raise InputError(
            f"Each class has a single {population.noun}, so none is ever out of the bag. "
            "Leave out --stratify."
        )
    by_stratum, starts = np.argsort(strata, kind="stable"), np.cumsum(sizes) - sizes
    counts = np.ones_like(strata)
    while counts.all():  # a draw of everything leaves nothing to test
        drawn = by_stratum[starts[strata] + random.randint(sizes[strata], dtype=np.int64)]
        counts = np.bincount(drawn, minlength=population.units)
    count = counts[population.unit]
    return Assignment(role=np.where(count > 0, TRAIN, TEST), count=count)


def _forward(plan: Plan, population: Population, random: RandomState) -> Assignment:
    fold = blocks_in_time(population, plan.folds + 1) - 1
    return Assignment(fold=fold, role=np.where(fold == NEVER_TESTED, TRAIN, TEST))


_SCHEMES: dict[str, Callable[[Plan, Population, RandomState], Assignment]] = {
    "holdout": _holdout,
    "kfold": _kfold,
    "kx2": _kfold,
    "loo": _leave_one_out,
    "bootstrap": _bootstrap,
    "time": _forward,
}


def _require(population: Population, least: int, what: str, way_out: str) -> None:
    if population.units < least:
        raise InputError(
            f"{what} needs at least {counted(least, population.noun)}, and the data has "
            f"{population.units:,}. {way_out}"
        )


def _strata(plan: Plan, population: Population) -> Integers:
    return population.stratum if plan.stratify else np.zeros(population.units, np.int64)


def _rows_sets(
    dealt: Integers,
    shares: Sequence[float],
    plan: Plan,
    population: Population,
    random: RandomState,
) -> Integers:
    """From each unit's set to each row's. Clusters differ in size, so they are evened out first."""
    if population.is_clustered:
        rows = population.composition if plan.stratify else np.bincount(population.unit)[:, None]
        dealt = balance(dealt, rows, shares, random)
    return dealt[population.unit]
