"""Fit scikit-learn's estimators, and write the log that `folds` reads."""

import warnings
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from fastevals.commands.split.population import class_names
from fastevals.commands.split.splitter import Fit, filled, fits_of, height_of
from fastevals.errors import InputError, InputWarning, listing, suggest
from fastevals.logs.arrays import series_of
from fastevals.logs.classes import NEGATIVE, POSITIVE, class_of
from fastevals.options import values

_LOG_COLUMNS = ("row", "repeat", "fold", "role", "label")


def cross_predict(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    splitter: Any,
    groups: Any = None,
    *,
    positive: Any = None,
) -> pl.DataFrame:
    """Fit a copy of each model on each training set, and log what it says of the test rows.

    `splitter` is a `Splitter`, any splitter of scikit-learn, or pairs of training and test rows.

    The log has `row`, `repeat`, `fold`, `role`, `label` and a column for each model: the positive
    class's probability where the task is binary and the model has one, and else its prediction.
    A binary model with only a `decision_function` has that too, in the column NAME_decision.
    """
    _check_arguments(models, splitter)
    from sklearn.base import is_classifier

    labels = filled("y", y, height_of(X))
    classifiers = {name: model for name, model in models.items() if is_classifier(model)}
    chances = [name for name, model in classifiers.items() if hasattr(model, "predict_proba")]
    margins = [n for n, model in classifiers.items() if hasattr(model, "decision_function")]
    positives = _positives(labels, positive, is_needed=bool(chances))
    decisions = _decision_columns(
        [n for n in margins if n not in chances], models, labels, positives
    )

    def block(fit: Fit) -> pl.DataFrame:
        columns = {}
        for name, unfitted in models.items():
            model, tested = _fitted(unfitted, X, labels.to_numpy(), groups, fit)
            # A training set may lack a class, so each fit has its own columns.
            classes = (
                model.classes_.tolist() if positives and name in (*chances, *decisions) else []
            )
            is_positive = [class_of(label) in positives for label in classes]
            if name in chances and positives:
                chance = model.predict_proba(tested)[:, is_positive].sum(axis=1)
                columns[name] = pl.Series(chance.clip(max=1))
            else:
                columns[name] = series_of(model.predict(tested))
            if name in decisions:
                sign = -1 if is_positive[0] else 1
                columns[decisions[name]] = series_of(sign * model.decision_function(tested))
        return pl.DataFrame({"row": fit.test}).with_columns(
            pl.lit(fit.repeat, pl.Int64).alias("repeat"),
            pl.lit(fit.fold, pl.Int64).alias("fold"),
            pl.lit(fit.role).alias("role"),
            labels.gather(fit.test).alias("label"),
            *(columns[name].alias(name) for name in (*models, *decisions.values())),
        )

    return pl.concat(map(block, fits_of(splitter, X, y, groups)), how="vertical_relaxed")


def _fitted(unfitted: Any, X: Any, y: Any, groups: Any, fit: Fit) -> tuple[Any, Any]:
    """A copy of the model, fitted, and the features of the test rows as it takes them."""
    from sklearn import clone, config_context
    from sklearn.utils import _safe_indexing as take  # public, despite its name
    from sklearn.utils import get_tags, indexable

    model, (features,) = clone(unfitted), indexable(X)
    train, test = take(features, fit.train), take(features, fit.test)
    if get_tags(model).input_tags.pairwise:  # a precomputed kernel has a column for each row
        if (shape := np.shape(X)) != (len(y), len(y)):
            raise InputError(f"A precomputed kernel must be square, and X has shape {shape}.")
        square = features if hasattr(features, "tocsr") else np.asarray(features)
        train, test = (square[rows][:, fit.train] for rows in (fit.train, fit.test))
    if groups is not None and _takes_groups(model):
        with config_context(enable_metadata_routing=True):
            model.fit(train, y[fit.train], groups=take(groups, fit.train))
    else:
        model.fit(train, y[fit.train])
    return model, test


def _takes_groups(model: Any) -> bool:
    """Whether a search inside the model has a splitter that asks for them."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    try:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # an estimator that cannot route, such as AdaBoost
        return False


def _check_arguments(models: Mapping[str, Any], splitter: Any) -> None:
    if find_spec("sklearn") is None:
        raise InputError("cross_predict needs scikit-learn. Run: pip install scikit-learn")
    if not isinstance(models, Mapping) or not models or not all(isinstance(n, str) for n in models):
        raise InputError('Give the models by name, as in {"forest": RandomForestClassifier()}.')
    if taken := [name for name in models if name in _LOG_COLUMNS]:
        raise InputError(f"The log has its own column {listing(taken)}. Rename that model.")
    is_splitter = hasattr(splitter, "split") or isinstance(splitter, Iterable)
    if not is_splitter or isinstance(splitter, str | type):
        raise InputError(
            "splitter must be a fastevals.Splitter or one of scikit-learn's, as in "
            f"Splitter(k=5) or KFold(5), not {splitter!r}."
        )


def _positives(labels: pl.Series, positive: Any, is_needed: bool) -> set[str | None]:
    """The classes that a model's score speaks for. Empty for a task that is not binary."""
    if positive is None and labels.n_unique() > 2 and not is_needed:
        return set()
    classes = class_names(labels).drop_nulls().unique().sort().to_list()
    if positive is not None:
        named = [values.scalar(value) for value in values.items(positive)]
        for name in named:
            if class_of(name) not in classes:
                raise InputError(f"y has no class {name!r}. {suggest(name, classes, 'classes')}")
        return {class_of(name) for name in named}
    if set(classes) <= {NEGATIVE, POSITIVE} or set(classes) <= {"-1", POSITIVE}:
        return {POSITIVE}
    if len(classes) > 2 or not is_needed:
        return set()
    raise InputError(f"The classes are {listing(classes)}. Name the positive one with positive=.")


def _decision_columns(
    names: list[str], taken: Iterable[str], labels: pl.Series, positives: set[str | None]
) -> dict[str, str]:
    """The further column of each model that has margins and no probabilities."""
    if not names or labels.n_unique() != 2:
        return {}
    if not positives:
        message = (
            f"To log the decision_function of {listing(names)} too, name a class in positive=."
        )
        warnings.warn(message, InputWarning, stacklevel=3)
        return {}
    columns: dict[str, str] = {}
    for name in names:
        column = f"{name}_decision"
        while column in (*taken, *columns.values()):
            column += "_"
        columns[name] = column
    return columns
