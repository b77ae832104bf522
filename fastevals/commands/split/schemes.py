"""What each scheme makes of the rows, and what may make that mislead."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import PCG64, RandomState

from fastevals.commands.split.partition import balance, equal_sets, proportional_sets
from fastevals.commands.split.periods import first_trained_fold, periods_of
from fastevals.commands.split.population import Integers, Population
from fastevals.errors import InputError, Note, counted
from fastevals.options import flag
from fastevals.options.shared import MAX_RESAMPLES

_SETTINGS = {
    "holdout": ("fractions", "repeats", "stratify"),
    "kfold": ("k", "repeats", "stratify"),
    "kx2": ("k", "stratify"),
    "loo": (),
    "bootstrap": ("repeats", "stratify"),
    "time": ("k", "time", "gap"),
}
_DEFAULT_K, _DEFAULT_FRACTIONS, _DEFAULT_BOOTSTRAPS = 5, (0.8, 0.2), 50
_GAP = re.compile(r"\d{1,6}[hdw]|\d{1,10}s|\d+(\.\d+)?")

ROLES = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(len(ROLES))
NEVER_TESTED = -1  # the fold of the earliest rows, forward in time
_CLASSES_NAMED = 10
_TOLERATED_EXCESS = 0.25  # of a set's share


@dataclass(frozen=True)
class SplitDesign:
    scheme: str
    k: int | None
    repeats: int | None
    fractions: tuple[float, ...]
    stratify: bool
    time: str | None
    gap: str | None
    seed: int

    def __post_init__(self) -> None:
        for name in ("k", "repeats", "fractions", "stratify", "time", "gap"):
            if getattr(self, name) and name not in _SETTINGS[self.scheme]:
                takers = " or ".join(other for other, names in _SETTINGS.items() if name in names)
                raise InputError(
                    f"{flag(name)} does not fit --scheme {self.scheme}. "
                    f"Leave it out, or choose {takers}."
                )
        if self.scheme == "kfold" and self.k == 1:
            raise InputError(
                "--k 1 leaves nothing to train on. Give 2 or more, or --scheme holdout."
            )
        if self.n_repeats > MAX_RESAMPLES:
            raise InputError(
                f"{self.n_repeats:,} repeats are over the limit of {MAX_RESAMPLES:,}. Use fewer."
            )
        if self.gap and not _GAP.fullmatch(self.gap):
            raise InputError(
                f"--gap must be an age such as 12h, 30d or 4w, or a number, not {self.gap!r}."
            )
        shares = self.fractions or _DEFAULT_FRACTIONS
        if len(shares) not in (2, 3) or not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise InputError(
                "--fractions must be two or three shares that add up to 1, such as 0.8,0.2 or "
                f"0.6,0.2,0.2, not {','.join(f'{share:g}' for share in shares)}."
            )

    @property
    def n_repeats(self) -> int:
        defaults = {"kx2": self.k or _DEFAULT_K, "bootstrap": _DEFAULT_BOOTSTRAPS}
        return self.repeats or defaults.get(self.scheme, 1)

    @property
    def n_folds(self) -> int:
        """The number of folds in each repeat, or 0 where the options do not fix it."""
        k = self.k or _DEFAULT_K
        return {"kfold": k, "kx2": 2, "time": k}.get(self.scheme, 0)

    @property
    def holdout_shares(self) -> tuple[float, ...]:
        return (self.fractions or _DEFAULT_FRACTIONS) if self.scheme == "holdout" else ()


@dataclass(frozen=True)
class Assignment:
    """Where one repeat puts each row. A field is None where the scheme has no such thing."""

    fold: Integers | None = None
    role: Integers | None = None  # an index into ROLES
    count: Integers | None = None
    trains_from: Integers | None = None  # forward in time: the first fold that trains on the row

    def sets(self) -> Iterator[tuple[int | None, Integers, Integers]]:
        """Yield each fit's fold, and the positions of its training rows and of its test rows."""
        if self.fold is None:
            train = np.flatnonzero(self.role == TRAIN)
            if self.count is not None:
                train = np.repeat(train, self.count[train])
            yield None, train, np.flatnonzero(self.role == TEST)
            return
        for fold in range(self.fold.max() + 1):
            trains = self.fold != fold if self.trains_from is None else self.trains_from <= fold
            yield fold, np.flatnonzero(trains), np.flatnonzero(self.fold == fold)


def assignments(how: SplitDesign, population: Population) -> Iterator[Assignment]:
    for repeat in range(how.n_repeats):
        # NumPy freezes the draws of RandomState, but not of Generator: a seed must keep its split.
        yield _SCHEMES[how.scheme](how, population, RandomState(PCG64([how.seed, repeat])))


def _holdout(how: SplitDesign, population: Population, random: RandomState) -> Assignment:
    shares = how.holdout_shares
    roles = np.array([TRAIN, TEST] if len(shares) == 2 else [TRAIN, VALIDATION, TEST])
    _require(population, len(roles), f"A holdout of {len(roles)} sets", "Give more data.")
    if population.rows * min(shares) < 0.5:
        raise InputError(
            f"A share of {min(shares):g} of {counted(population.rows)} is an empty set. "
            "Raise it in --fractions."
        )
    sets = proportional_sets(_strata(how, population), shares, random)
    return Assignment(role=roles[_sets_of_rows(how, population, sets, shares, random)])


def _kfold(how: SplitDesign, population: Population, random: RandomState) -> Assignment:
    way_out = "Lower --k." if how.n_folds > 2 else "Give more data."
    _require(population, how.n_folds, f"Splitting into {how.n_folds:,} folds", way_out)
    sets = equal_sets(_strata(how, population), how.n_folds, random)
    shares = [1 / how.n_folds] * how.n_folds
    return Assignment(fold=_sets_of_rows(how, population, sets, shares, random))


def _leave_one_out(how: SplitDesign, population: Population, random: RandomState) -> Assignment:
    _require(population, 2, "Leaving one out", "Give more data.")
    return Assignment(fold=population.unit)


def _bootstrap(how: SplitDesign, population: Population, random: RandomState) -> Assignment:
    _require(population, 2, "The bootstrap", "Give more data.")
    strata = _strata(how, population)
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


def _forward(how: SplitDesign, population: Population, random: RandomState) -> Assignment:
    fold = periods_of(population, how.n_folds + 1) - 1
    role = np.where(fold == NEVER_TESTED, TRAIN, TEST)
    return Assignment(fold, role, trains_from=first_trained_fold(population, fold, how.gap))


_SCHEMES = {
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


def _strata(how: SplitDesign, population: Population) -> Integers:
    return population.stratum if how.stratify else np.zeros(population.units, np.int64)


def _sets_of_rows(
    how: SplitDesign,
    population: Population,
    sets: Integers,
    shares: Sequence[float],
    random: RandomState,
) -> Integers:
    """Put the units into sets, and return each row's set. Clusters are evened out first."""
    if population.is_clustered:
        rows = population.composition if how.stratify else np.bincount(population.unit)[:, None]
        sets = balance(sets, rows, shares, random)
    return sets[population.unit]


def notes_on(how: SplitDesign, population: Population, assignment: Assignment) -> list[Note]:
    notes = _rare_classes(how, population), _uneven_sets(how, population, assignment)
    return [Note(text) for text in notes if text]


def _rare_classes(how: SplitDesign, population: Population) -> str | None:
    if not any(population.classes):
        return None
    shares = how.holdout_shares
    enough = math.ceil(round(1 / min(shares), 6)) if shares else max(how.n_folds, 2)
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


def _uneven_sets(how: SplitDesign, population: Population, assignment: Assignment) -> str | None:
    shares = how.holdout_shares
    sets = assignment.role if shares else assignment.fold
    if sets is None or how.scheme == "loo":
        return None
    sizes = np.unique(sets, return_counts=True)[1]
    ideal = population.rows * np.array(shares or [1 / len(sizes)] * len(sizes))
    excess = np.abs(sizes - ideal)
    if not np.any(excess > np.maximum(1, _TOLERATED_EXCESS * ideal)):
        return None
    worst = np.argmax(excess / ideal)
    return (
        f"{'Clusters' if population.is_clustered else 'Rows of one time'} stay whole, so the sets "
        f"are uneven: one has {counted(int(sizes[worst]))} for a share of {ideal[worst]:,.0f}."
    )
