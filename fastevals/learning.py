"""Validation for scikit-learn's estimators: a `cv=` object, and the log that `folds` reads."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.commands.resolve import resolve
from fastevals.errors import InputError, InputWarning, counted, listing, suggest
from fastevals.logs.classes import NEGATIVE, POSITIVE, class_of
from fastevals.logs.strings import is_blank
from fastevals.options import values
from fastevals.splitting.options import SplitOptions
from fastevals.splitting.population import Integers, Population, class_names, population_of
from fastevals.splitting.schemes import TEST, TRAIN, Assignment, assignments, notes_on

_LOG_COLUMNS = ("row", "repeat", "fold", "role", "label")
_APPARENT_REPEAT = -1  # no resample


class _Fit(NamedTuple):
    """One fit, and the rows that it is scored on."""

    repeat: int
    fold: int | None
    train: Integers
    test: Integers
    role: str = "test"


@dataclass(frozen=True)
class Splitter:
    """The schemes of `fastevals split`, as scikit-learn's `cv=`.

    Rows that share a value of `groups` stay together. The scheme `time` takes the rows to be in
    time order, unless `groups` holds dates or times: then those give the order.
    """

    scheme: str = "kfold"
    _: KW_ONLY
    k: int | None = None
    repeats: int | None = None
    stratify: bool = False
    seed: int = 0
    fractions: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self._options()  # refuse bad settings here, not deep inside a search

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Integers, Integers]]:
        """The positions of the training rows and of the test rows, for each fit."""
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

    def _options(self) -> SplitOptions:
        return resolve("split", "X", asdict(self))[1].narrow(SplitOptions)

    def _population(self, X: Any, y: Any, groups: Any) -> Population:
        rows = _height(X)
        if self.stratify and y is None:
            raise InputError("stratify=True needs the labels. Pass y.")
        labels = _column("y", y, rows) if self.stratify else None
        clusters = None if groups is None else _column("groups", groups, rows)
        if self.scheme == "time" and clusters is not None and clusters.dtype.is_temporal():
            return population_of(rows, times=clusters)
        return population_of(rows, labels=labels, clusters=clusters)

    def _fits(self, X: Any, y: Any, groups: Any) -> Iterator[_Fit]:
        how, population = self._options(), self._population(X, y, groups)
        for repeat, assignment in enumerate(assignments(how, population)):
            for note in notes_on(how, population, assignment) if repeat == 0 else ():
                warnings.warn(note, InputWarning, stacklevel=3)
            yield from _fits_of(repeat, assignment, forward=how.scheme == "time")


def cross_predict(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    splitter: Splitter,
    groups: Any = None,
    *,
    positive: Any = None,
) -> pl.DataFrame:
    """Fit a copy of each model on each training set, and log what it says of the test rows.

    The log has `row`, `repeat`, `fold`, `role`, `label` and a column for each model: the positive
    class's probability where the task is binary and the model has one, and else its prediction.
    """
    _check_arguments(models, splitter)
    from sklearn.base import clone, is_classifier
    from sklearn.utils import _safe_indexing as take  # public, despite its name
    from sklearn.utils import indexable

    labels = _column("y", y, _height(X))
    scorers = {n for n, m in models.items() if is_classifier(m) and hasattr(m, "predict_proba")}
    positives = _positives(labels, positive) if scorers or positive is not None else set()
    (features,), targets = indexable(X), labels.to_numpy()

    def predictions(name: str, fit: _Fit) -> pl.Series:
        model = clone(models[name])
        model.fit(take(features, fit.train), targets[fit.train])
        tested = take(features, fit.test)
        if name not in scorers or not positives:
            return _series(model.predict(tested))
        # A training set may lack a class, so each fit has its own columns.
        is_positive = [class_of(label) in positives for label in model.classes_.tolist()]
        return pl.Series(model.predict_proba(tested)[:, is_positive].sum(axis=1).clip(max=1))

    def block(fit: _Fit) -> pl.DataFrame:
        return pl.DataFrame({"row": fit.test}).with_columns(
            pl.lit(fit.repeat, pl.Int64).alias("repeat"),
            pl.lit(fit.fold, pl.Int64).alias("fold"),
            pl.lit(fit.role).alias("role"),
            labels.gather(fit.test).alias("label"),
            *(predictions(name, fit).alias(name) for name in models),
        )

    blocks = [block(fit) for fit in splitter._fits(X, y, groups)]
    if splitter.scheme == "bootstrap":
        every_row = np.arange(len(labels))
        blocks.append(block(_Fit(_APPARENT_REPEAT, None, every_row, every_row, "apparent")))
    return pl.concat(blocks, how="vertical_relaxed")


def _fits_of(repeat: int, assignment: Assignment, forward: bool) -> Iterator[_Fit]:
    if (folds := assignment.fold) is not None:
        for fold in range(folds.max() + 1):
            trains = folds < fold if forward else folds != fold
            yield _Fit(repeat, fold, np.flatnonzero(trains), np.flatnonzero(folds == fold))
    else:
        train = np.flatnonzero(assignment.role == TRAIN)
        if assignment.count is not None:
            train = np.repeat(train, assignment.count[train])
        yield _Fit(repeat, None, train, np.flatnonzero(assignment.role == TEST))


def _check_arguments(models: Mapping[str, Any], splitter: Splitter) -> None:
    if find_spec("sklearn") is None:
        raise InputError("cross_predict needs scikit-learn. Run: pip install scikit-learn")
    if not isinstance(models, Mapping) or not models or not all(isinstance(n, str) for n in models):
        raise InputError('Give the models by name, as in {"forest": RandomForestClassifier()}.')
    if taken := [name for name in models if name in _LOG_COLUMNS]:
        raise InputError(f"The log has its own column {listing(taken)}. Rename that model.")
    if not isinstance(splitter, Splitter):
        raise InputError(f"splitter must be a fastevals.Splitter, not {type(splitter).__name__}.")


def _positives(labels: pl.Series, positive: Any) -> set[str | None]:
    """The classes whose probability is a model's score. Empty for a multiclass task."""
    classes = class_names(labels).drop_nulls().unique().sort().to_list()
    if positive is not None:
        named = [values.scalar(value) for value in values.items(positive)]
        for name in named:
            if class_of(name) not in classes:
                raise InputError(f"y has no class {name!r}. {suggest(name, classes, 'classes')}")
        return {class_of(name) for name in named}
    if len(classes) > 2:
        return set()
    if set(classes) <= {NEGATIVE, POSITIVE} or set(classes) <= {"-1", POSITIVE}:
        return {POSITIVE}
    raise InputError(f"The classes are {listing(classes)}. Name the positive one with positive=.")


def _height(X: Any) -> int:
    rows = int(X.shape[0] if hasattr(X, "shape") else len(X))
    if not rows:
        raise InputError("X has no rows to split. Pass some.")
    return rows


def _column(name: str, given: Any, rows: int) -> pl.Series:
    """`y` or `groups`, checked to hold one value for each row."""
    if (shape := np.shape(given)) not in ((rows,), (rows, 1)):
        raise InputError(f"{name} has shape {shape}. Give one value for each of {counted(rows)}.")
    column = _series(given).alias(name)
    if len(empty := is_blank(column).arg_true()):
        raise InputError(
            f"{name} is missing in {counted(len(empty))}, such as row {empty[0]} (from 0). "
            "Fill or remove them."
        )
    return column


def _series(given: Any) -> pl.Series:
    if isinstance(given, pl.Series):
        return given
    if type(given).__name__ == "Series":  # pandas, whose own types NumPy would lose
        return pl.Series(pl.from_pandas(given))
    array = np.asarray(given).ravel()
    if array.dtype.kind == "M":  # Polars takes only some of NumPy's time units
        array = array.astype(np.promote_types(array.dtype, "datetime64[ms]"))
    return pl.Series(array.tolist() if array.dtype == object else array, strict=False)
