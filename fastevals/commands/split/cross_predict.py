"""Fit scikit-learn's estimators, and write the log that `folds` reads."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from fastevals.arrays import Array
from fastevals.commands.split.population import class_names
from fastevals.commands.split.splitter import Fit, filled, fits_of, height_of
from fastevals.errors import InputError, InputWarning, listing, suggest
from fastevals.options import values
from fastevals.read.arrays import series_of
from fastevals.read.classes import NEGATIVE, POSITIVE, class_of, spelling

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
    Further columns hold a margin (NAME_decision), the decisions of a model with its own threshold
    (NAME_prediction), and the probabilities of several classes (NAME_p_CLASS).
    """
    _check_arguments(models, splitter)
    labels = filled("y", y, height_of(X))
    blocks: list[pl.DataFrame] = []
    outputs: dict[str, list[_Outputs]] = {name: [] for name in models}
    positives = _positives(labels, positive, is_needed=False)
    for fit in fits_of(splitter, X, y, groups):
        for name, unfitted in models.items():
            model, tested = _fitted(unfitted, X, labels.to_numpy(), groups, fit)
            outputs[name].append(found := _outputs(model, tested, labels))
            if found.probabilities is not None and not positives:
                _positives(labels, positive, is_needed=True)  # refuse before the other fits
        blocks.append(
            pl.DataFrame({"row": fit.test}).with_columns(
                pl.lit(fit.repeat, pl.Int64).alias("repeat"),
                pl.lit(fit.fold, pl.Int64).alias("fold"),
                pl.lit(fit.role).alias("role"),
                labels.gather(fit.test).alias("label"),
            )
        )
    own, further = {}, {}
    for name, model in models.items():
        columns = _columns(name, model, outputs[name], labels, positives)
        own[name] = columns.pop(name)
        for column, found_values in columns.items():
            while column in models or column in further:
                column += "_"
            further[column] = found_values
    log = pl.concat(blocks).hstack(pl.DataFrame(own | further))
    # One type for each kind of value, so that the logs of several data sets stack.
    return log.cast(
        {cs.float(): pl.Float64, cs.integer(): pl.Int64, cs.categorical() | cs.enum(): pl.String}
    )


class _Outputs(NamedTuple):
    """What one fitted model says of its test rows. What it cannot say is None."""

    classes: list[Any]  # a training set may lack some
    predictions: Array | None
    probabilities: Array | None
    margins: Array | None


def _outputs(model: Any, tested: Any, labels: pl.Series) -> _Outputs:
    """Ask the fitted model, since a stack or a search can gain or lose a method in the fit."""
    from sklearn.base import is_classifier

    if not is_classifier(model):
        return _Outputs([], model.predict(tested), None, None)

    def answer(method: str) -> Array | None:
        return np.asarray(getattr(model, method)(tested)) if hasattr(model, method) else None

    margins = answer("decision_function") if labels.n_unique() == 2 else None
    classes = np.asarray(getattr(model, "classes_", [])).tolist()
    return _Outputs(classes, answer("predict"), answer("predict_proba"), margins)


def _columns(
    name: str, model: Any, fits: list[_Outputs], labels: pl.Series, positives: set[str | None]
) -> dict[str, pl.Series]:
    """Return one model's columns over all fits. A column needs an answer from every fit."""

    def stacked(parts: Iterable[Any]) -> pl.Series:
        frames = (series_of(part).to_frame(name) for part in parts)
        return pl.concat(frames, how="vertical_relaxed").to_series()

    def probability(classes: set[str | None]) -> pl.Series:
        masks = ([class_of(label) in classes for label in fit.classes] for fit in fits)
        return stacked(
            np.asarray(fit.probabilities)[:, mask].sum(axis=1).clip(max=1)
            for fit, mask in zip(fits, masks, strict=True)
        )

    def predictions() -> pl.Series:
        return stacked(
            np.take(fit.classes, np.argmax(np.asarray(fit.probabilities), axis=1))
            if fit.predictions is None
            else fit.predictions
            for fit in fits
        )

    has_probabilities = all(fit.probabilities is not None for fit in fits)
    if has_probabilities and positives:
        own = {f"{name}_prediction": predictions()} if _has_own_threshold(model) else {}
        return {name: probability(positives), **own}
    columns = {name: predictions()}
    if has_probabilities:
        for label in sorted(labels.unique()):
            columns[f"{name}_p_{spelling(label)}"] = probability({class_of(label)})
    elif all(fit.margins is not None for fit in fits):
        if positives:
            signs = (-1 if class_of(fit.classes[0]) in positives else 1 for fit in fits)
            columns[f"{name}_decision"] = stacked(
                sign * np.asarray(fit.margins) for sign, fit in zip(signs, fits, strict=True)
            )
        else:
            message = f"To log the decision_function of {name!r} too, name a class in positive=."
            warnings.warn(message, InputWarning, stacklevel=3)
    return columns


def _parts(model: Any) -> Iterator[Any]:
    """Yield the model and all that its parameters hold: steps, candidates and splitters."""
    yield model
    if hasattr(model, "get_params") and not isinstance(model, type):
        model = model.get_params(deep=False)
    if isinstance(model, dict | list | tuple):
        for part in model.values() if isinstance(model, dict) else model:
            yield from _parts(part)


def _has_own_threshold(model: Any) -> bool:
    """Tell whether `predict` applies a threshold that the model's probabilities do not show."""
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

    kinds = FixedThresholdClassifier, TunedThresholdClassifierCV
    return any(isinstance(part, kinds) for part in _parts(model))


def _fitted(unfitted: Any, X: Any, y: Any, groups: Any, fit: Fit) -> tuple[Any, Any]:
    """Return a fitted copy of the model, and the features of the test rows as it takes them."""
    from sklearn import clone
    from sklearn.utils import _safe_indexing as take  # public, despite its name
    from sklearn.utils import get_tags, indexable

    model, (features,) = clone(unfitted), indexable(X)
    train, test = take(features, fit.train), take(features, fit.test)
    if get_tags(model).input_tags.pairwise:  # a precomputed kernel has a column for each row
        if (shape := np.shape(X)) != (len(y), len(y)):
            raise InputError(f"A precomputed kernel must be square, and X has shape {shape}.")
        square = features if hasattr(features, "tocsr") else np.asarray(features)
        train, test = (square[rows][:, fit.train] for rows in (fit.train, fit.test))
    if groups is not None and any(map(_splits_by_group, _parts(model))):
        _fit_with_groups(model, train, y[fit.train], take(groups, fit.train))
    else:
        model.fit(train, y[fit.train])
    return model, test


def _splits_by_group(part: Any) -> bool:
    """Tell whether this is a splitter that asks for groups."""
    if not (hasattr(part, "get_n_splits") and hasattr(part, "get_metadata_routing")):
        return False
    return bool(part.get_metadata_routing().consumes("split", ["groups"]))


def _fit_with_groups(model: Any, X: Any, y: Any, groups: Any) -> None:
    from sklearn import config_context
    from sklearn.utils.metadata_routing import get_routing_for_object

    try:
        is_routed = bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # it holds an estimator that cannot route, such as AdaBoost
        is_routed = False
    keywords = ["groups"] if is_routed else list(_group_keywords(model))
    if not keywords:
        raise InputError(
            f"scikit-learn cannot pass groups to the splitter inside this {type(model).__name__}. "
            "Give that part a cv= that needs no groups, such as KFold."
        )
    with config_context(enable_metadata_routing=is_routed):
        model.fit(X, y, **dict.fromkeys(keywords, groups))


def _group_keywords(model: Any) -> Iterator[str]:
    """Yield the keywords of `fit` that bring groups to each search, when routing is off."""
    from sklearn.model_selection._search import BaseSearchCV

    if isinstance(model, BaseSearchCV) and _splits_by_group(model.cv):
        yield "groups"
    for name, step in getattr(model, "steps", ()):
        yield from (f"{name}__{keyword}" for keyword in _group_keywords(step))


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
    """Return the classes that a model's score speaks for. Empty for a task that is not binary."""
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
