"""The models of a run, and the columns that hold what each one said."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fastevals.counting.task import in_order
from fastevals.errors import InputError, listing, suggest
from fastevals.logs.classes import class_of
from fastevals.metrics import Metric
from fastevals.options import flag, values

Kind = Literal["score", "prediction", "class_scores"]
KINDS: tuple[Kind, ...] = ("score", "prediction", "class_scores")
DEFAULT_THRESHOLD = 0.5
_FIELD = "{class}"


@dataclass(frozen=True)
class ModelOptions:
    score: tuple[str, ...]
    prediction: tuple[str, ...]
    class_scores: tuple[str, ...]
    classes: tuple[str, ...]
    threshold: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    name: str
    kind: Kind
    key: str  # its name inside our frames
    sources: tuple[str, ...]  # the log's columns: one, or one for each class
    classes: tuple[str, ...] = ()  # of those columns, as the user spells them
    threshold: float | None = None  # as given

    @property
    def alerts_from(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    def can_give(self, metric: Metric) -> bool:
        return self.kind != "prediction" or not metric.statistic.needs_scores

    @property
    def columns(self) -> list[str]:
        return [f"{self.key}_{number}" for number in range(len(self.sources))]


def models_of(options: ModelOptions, names: Sequence[str]) -> tuple[Model, ...]:
    """`names` are the log's columns."""
    thresholds = _thresholds(options)
    models: dict[str, Model] = {}
    for kind in KINDS:
        for name in getattr(options, kind):
            if name in models:
                raise InputError(
                    f"{name!r} is given both as {flag(models[name].kind)} and as {flag(kind)}. "
                    "Keep one of them."
                )
            key = f"model{len(models)}"
            if kind == "class_scores":
                found = _class_columns(name, options.classes, names)
                models[name] = Model(name, kind, key, tuple(found.values()), tuple(found))
            else:
                models[name] = Model(name, kind, key, (name,), threshold=thresholds.get(name))
    if not models:
        raise InputError("No model was given. Name its column with --score or --prediction.")
    _check_same_classes([model for model in models.values() if model.classes])
    return tuple(models.values())


def _thresholds(options: ModelOptions) -> dict[str, float]:
    given: dict[str, float] = {}
    for text in options.threshold:
        name, _, number = text.rpartition("=")
        if name and name not in options.score:
            hint = suggest(name, options.score, "scores")
            raise InputError(f"--threshold {text!r} names no --score. {hint}")
        if name in given:
            raise InputError(
                f"--threshold is given twice for {repr(name) if name else 'every score'}. "
                "Give one for all, or one for each as COL=X."
            )
        try:
            given[name] = values.number(number)
        except ValueError:
            raise InputError(f"--threshold must be a number or COL=X, not {text!r}.") from None
    return {name: given[key] for name in options.score for key in ("", name) if key in given}


def _class_columns(pattern: str, classes: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each class's column, with the classes in order."""
    if pattern.count(_FIELD) != 1:
        raise InputError(
            f"--class-scores {pattern!r} must hold {_FIELD} once, where the columns name their "
            "class, as in 'p_{class}'."
        )
    if pattern == _FIELD and not classes:
        raise InputError(
            f"A bare {_FIELD} matches every column. List the classes: --classes A,B,C."
        )
    if not classes:
        matches = re.compile("(.+)".join(map(re.escape, pattern.split(_FIELD))), re.DOTALL)
        classes = [match[1] for name in names if (match := matches.fullmatch(name))]
    if len({class_of(name) for name in classes} - {None}) < max(2, len(classes)):
        raise InputError(
            f"--class-scores {pattern!r} needs one column for each of two or more classes, and "
            f"finds {listing(classes) or 'none'}. {suggest(pattern, names, 'columns')}"
        )
    return {name: pattern.replace(_FIELD, name) for name in in_order(classes)}


def _check_same_classes(models: Sequence[Model]) -> None:
    for model in models[1:]:
        if list(map(class_of, model.classes)) != list(map(class_of, models[0].classes)):
            raise InputError(
                f"{models[0].name!r} has the classes {listing(models[0].classes)}, but "
                f"{model.name!r} has {listing(model.classes)}. Give both the same, with --classes."
            )


def model_named(name: str, models: Sequence[Model], where: str) -> Model:
    known = {model.name: model for model in models}
    if name not in known:
        raise InputError(f"{where} names no model: {name!r}. {suggest(name, known, 'models')}")
    return known[name]
