"""Our schemes as scikit-learn's `cv=`, and the fits that any splitter asks for."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.commands.split import COMMAND
from fastevals.commands.split.periods import times_in
from fastevals.commands.split.population import Integers, Population, population_of
from fastevals.commands.split.schemes import SplitDesign, assignments, notes_on
from fastevals.errors import InputError, InputWarning, counted
from fastevals.options import Options
from fastevals.read.arrays import column_of
from fastevals.read.strings import is_blank
from fastevals.resolve import resolve

_APPARENT_REPEAT = -1  # no resample


class Fit(NamedTuple):
    """The rows that a model is fitted on, and those that it is then scored on."""

    repeat: int
    fold: int | None
    train: Integers
    test: Integers
    role: str = "test"


@dataclass(frozen=True)
class Splitter:
    """The schemes of `fastevals split`, as scikit-learn's `cv=`.

    Rows that share a value of `groups` stay together. The scheme `time` takes the rows to be in
    time order, unless `groups` holds dates or times: then those give the order. Its `gap` is a
    number of rows, or with such dates an age, as in "30d".
    """

    scheme: str = "kfold"
    _: KW_ONLY
    k: int | None = None
    repeats: int | None = None
    stratify: bool = False
    seed: int = 0
    fractions: Sequence[float] | None = None
    gap: int | str | timedelta | None = None

    def __post_init__(self) -> None:
        self._options()  # refuse bad settings here, not deep inside a search

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Integers, Integers]]:
        """Yield the positions of the training rows and of the test rows, for each fit."""
        for fit in self._fits(X, y, groups):
            yield fit.train, fit.test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        how = self._options()
        if how.scheme != "loo":
            return how.n_repeats * (how.n_folds or 1)
        if X is None and groups is None:
            raise InputError("Leave-one-out has a split for each row or group. Pass X or groups.")
        return self._population(groups if X is None else X, y, groups).units

    def get_metadata_routing(self) -> Any:
        """Ask for `groups`, where scikit-learn's metadata routing is on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _options(self) -> SplitDesign:
        given = asdict(self) | {"gap": self.gap or None}
        if self.gap and isinstance(self.gap, timedelta):
            days, rest = divmod(self.gap, timedelta(days=1))
            given["gap"] = f"{math.ceil(self.gap.total_seconds())}s" if rest else f"{days}d"
        options: Options = resolve(COMMAND, "X", given)[1]
        return options.narrow(SplitDesign)

    def _population(self, X: Any, y: Any, groups: Any) -> Population:
        rows = height_of(X)
        if self.stratify and y is None:
            raise InputError("stratify=True needs the labels. Pass y.")
        labels = filled("y", y, rows) if self.stratify else None
        clusters = None if groups is None else filled("groups", groups, rows)
        if self.scheme == "time" and clusters is not None:
            if (times := times_in(clusters)) is not None:
                return population_of(rows, times=times)
            if not clusters.unique(maintain_order=True).is_sorted():
                raise InputError(
                    "groups holds no dates and is not in order, so the order in time is unclear. "
                    "If groups says when, pass it as dates, or sort the rows by it. If the rows "
                    "are in time order, number the groups as they appear, as pandas.factorize does."
                )
        return population_of(rows, labels=labels, clusters=clusters)

    def _fits(self, X: Any, y: Any, groups: Any) -> Iterator[Fit]:
        how, population = self._options(), self._population(X, y, groups)
        for repeat, assignment in enumerate(assignments(how, population)):
            for note in notes_on(how, population, assignment) if repeat == 0 else ():
                warnings.warn(note.text, InputWarning, stacklevel=3)
            yield from (Fit(repeat, *sets) for sets in assignment.sets())


def fits_of(splitter: Any, X: Any, y: Any, groups: Any) -> Iterator[Fit]:
    from sklearn.model_selection import BaseShuffleSplit, check_cv

    rows = np.arange(height_of(X))
    if isinstance(splitter, Splitter):
        yield from splitter._fits(X, y, groups)
        if splitter.scheme == "bootstrap":
            yield Fit(_APPARENT_REPEAT, None, rows, rows, "apparent")
        return
    pairs = [(rows[train], rows[test]) for train, test in check_cv(splitter).split(X, y, groups)]
    if not pairs:
        raise InputError("splitter gave no split. If it is a generator, it may be used up.")
    # Folds are test sets that share no row. Where there are none, each fit is a holdout.
    tested, folds = np.zeros(len(rows), bool), 0
    while folds < len(pairs) and not tested[pairs[folds][1]].any():
        tested[pairs[folds][1]] = True
        folds += 1
    tests = [test for _, test in pairs]
    repeats = (np.concatenate(tests[at : at + folds]) for at in range(0, len(tests), folds))
    is_folded = folds > 1 and not isinstance(splitter, BaseShuffleSplit)
    is_folded &= all(np.array_equal(np.sort(each), rows[tested]) for each in repeats)
    for number, pair in enumerate(pairs):
        yield Fit(*divmod(number, folds), *pair) if is_folded else Fit(number, None, *pair)


def height_of(X: Any) -> int:
    rows = int(X.shape[0] if hasattr(X, "shape") else len(X))
    if not rows:
        raise InputError("X has no rows to split. Pass some.")
    return rows


def filled(name: str, given: Any, rows: int) -> pl.Series:
    column = column_of(name, given, rows)
    if len(empty := is_blank(column).arg_true()):
        raise InputError(
            f"{name} is missing in {counted(len(empty))}, such as row {empty[0]} (from 0). "
            "Fill or remove them."
        )
    return column
