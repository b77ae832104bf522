"""The models of a run, and the columns that hold what each one said."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from fastevals.cells.sums import Summands
from fastevals.count.seen_classes import MAX_CLASSES, in_order
from fastevals.count.slice_thresholds import SliceThresholds
from fastevals.errors import InputError, listing, suggest
from fastevals.metrics import Metric
from fastevals.options import flag, values
from fastevals.read import Column, Source
from fastevals.read.classes import class_of
from fastevals.read.columns import Role, match

_FIELD, _OPTION = "{class}", "class_scores"

Kind = Literal["score", "prediction", "class_scores", "value"]
KINDS: tuple[Kind, ...] = ("score", "prediction", "class_scores", "value")
DEFAULT_THRESHOLD = 0.5


def class_columns(
    pattern: str, classes: Sequence[str], declared: Collection[str], source: Source
) -> dict[str, Column]:
    """Return each class's column, with the classes in order and spelled as the labels are."""
    if _FIELD not in pattern and match(pattern, source.names) is not None:
        order = tuple(classes or source.classes_in(pattern, _OPTION))
        found = {
            name: Column(pattern, "number", _OPTION, of=(name,), among=order) for name in order
        }
    elif pattern.count(_FIELD) == 1:
        found = _matching(pattern, classes, source.names)
    else:
        raise InputError(
            f"--class-scores {pattern!r} must be a column of lists, or hold {_FIELD} once where "
            f"the columns name their class, as in 'p_{_FIELD}'. "
            f"{suggest(pattern, source.names, 'columns')}"
        )
    if not classes and not all((class_of(name) or "").isdecimal() for name in found):
        found = _of_the_labels(found, declared, source)
    if len({class_of(name) for name in found} - {None}) < max(2, len(found)):
        raise InputError(
            f"--class-scores {pattern!r} needs two or more classes, in columns or a list of "
            f"scores, and finds {listing(found) or 'none'}. "
            f"{suggest(pattern, source.names, 'columns')}"
        )
    return {name: found[name] for name in in_order(found)}


def check_positions(score: str, positives: Sequence[str], source: Source) -> None:
    """Refuse a list of scores if the positive class's position in it is ambiguous.

    Of the classes 1 and 2, a list holds the first at position 0.
    """
    is_numbered = positives and all(map(str.isdecimal, positives))
    if is_numbered and len(classes := source.classes_in(score, "score")) > 1:
        known = {*map(class_of, classes), None, "-1"}
        if others := next(iter(source.label_classes()), known) - known:
            raise InputError(
                f"--score {score!r} is a list, and does not say where the class "
                f"{min(map(str, others))!r} stands in it. Give --classes in the list's order."
            )


def _matching(pattern: str, classes: Sequence[str], names: Sequence[str]) -> dict[str, Column]:
    if pattern == _FIELD and not classes:
        raise InputError(
            f"A bare {_FIELD} matches every column. List the classes: --classes A,B,C."
        )
    columns = {name: pattern.replace(_FIELD, name) for name in classes}
    form = "(.+)".join(map(re.escape, pattern.split(_FIELD)))
    for flags in (re.DOTALL, re.DOTALL | re.IGNORECASE):
        columns = columns or {
            m[1]: name for name in names if (m := re.fullmatch(form, name, flags))
        }
    return {n: Column(match(c, names) or c, "number", _OPTION) for n, c in columns.items()}


def _of_the_labels(
    found: dict[str, Column], declared: Collection[str], source: Source
) -> dict[str, Column]:
    """Drop the columns that the pattern matches by chance, as p{class} matches `predict`."""
    wanted, labels = set(map(class_of, found)), set(map(class_of, declared))
    for batch in source.label_classes():
        labels |= batch
        if labels >= wanted or len(labels) > MAX_CLASSES:
            break
    spelled = {name: _spelled(name, labels) for name in found}
    named = {name: column for name, column in found.items() if spelled[name]}
    return {
        spelled[name] or name: column
        for name, column in found.items()
        if spelled[name] or not named or column.of or _is_class(name, column, named, source)
    }


def _spelled(name: str, labels: Collection[str | None]) -> str | None:
    if class_of(name) in labels:
        return name
    return match(name, [label for label in labels if label])


def _is_class(name: str, column: Column, named: dict[str, Column], source: Source) -> bool:
    """Tell whether a column holds the scores of a class that no label has."""
    if all(map(str.isdecimal, named)):
        return name.isdecimal()
    if not source.has_numbers(column.name):
        return False
    columns = {f"class{number}": each for number, each in enumerate(named.values())}
    own, others = pl.col("own"), pl.col(list(columns))
    signs = {
        "has_fraction": own % 1 != 0,
        "is_outside": ~own.is_between(0, 1),
        "are_others_outside": pl.any_horizontal(~others.is_between(0, 1)),
        "are_others_over": pl.sum_horizontal(others) > 1.05,
        "is_over": pl.sum_horizontal(others) + own > 1.25,
    }
    seen: set[str] = set()
    for batch in source.kept(columns | {"own": column}):
        found = batch.fill_nan(None).select(**{name: sign.any() for name, sign in signs.items()})
        seen |= {name for name in signs if found[name].item()}
    if "are_others_outside" in seen:  # logits
        return "has_fraction" in seen
    if "are_others_over" in seen:  # each class against the rest
        return "has_fraction" in seen and "is_outside" not in seen
    return not seen & {"is_outside", "is_over"}


@dataclass(frozen=True)
class ModelOptions:
    score: tuple[str, ...]
    prediction: tuple[str, ...]
    class_scores: tuple[str, ...]
    value: tuple[str, ...]
    classes: tuple[str, ...]
    threshold: tuple[str, ...]
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    model_column: str | None


@dataclass(frozen=True)
class Model:
    name: str
    kind: Kind
    key: str  # its name inside our frames
    stored: tuple[Column, ...]  # in the log: one, or one for each class
    classes: tuple[str, ...] = ()  # of those columns, as the user spells them
    threshold: float | None = None  # as given
    by_slice: SliceThresholds | None = field(default=None, compare=False)  # in place of that
    # The user gave its threshold, and so said that the column is a score.
    is_declared_score: bool = field(default=False, compare=False)
    # It has no threshold, and its scores lie outside [0, 1], where the default one means nothing.
    lacks_threshold: bool = field(default=False, compare=False)

    @property
    def alerts_from(self) -> float:
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    @property
    def has_scores(self) -> bool:
        return self.kind in ("score", "class_scores")

    def can_give(self, metric: Metric) -> bool:
        if metric.statistic.needs_scores:
            return self.has_scores
        return not (self.lacks_threshold and uses_threshold(metric))

    @property
    def columns(self) -> list[str]:
        return [f"{self.key}_{number}" for number in range(len(self.stored))]

    @property
    def sources(self) -> tuple[str, ...]:
        """What the user calls its columns."""
        return tuple(column.name for column in self.stored)

    def to_read(self, predicted: Role) -> dict[str, Column]:
        """Return the columns to read.

        `predicted` says whether a --prediction is a class or a number.
        """
        role = predicted if self.kind == "prediction" else "number"
        return {n: replace(c, role=role) for n, c in zip(self.columns, self.stored, strict=True)}


def uses_threshold(metric: Metric) -> bool:
    """Return whether the metric reads the alerts, and not the scores or the user's own sums."""
    return not (metric.statistic.needs_scores or isinstance(metric.statistic.columns, Summands))


def models_in(source: Source, options: ModelOptions) -> tuple[Model, ...]:
    models: dict[str, Model] = {}
    for kind in KINDS:
        for name in getattr(options, kind):
            if name in models:
                raise InputError(
                    f"{name!r} is given both as {flag(models[name].kind)} and as {flag(kind)}. "
                    "Keep one of them."
                )
            if kind == "class_scores":
                declared = options.positive + options.negative
                found = class_columns(name, options.classes, declared, source)
                models[name] = Model(name, kind, "", tuple(found.values()), tuple(found))
            else:
                if kind == "score" and not options.classes:
                    check_positions(name, options.positive, source)
                models[name] = Model(name, kind, "", (Column(name, "number", kind),))
    if not models:
        raise InputError(
            "No model was given. Name its column with --score, --prediction or --value."
        )
    _check_same_classes([model for model in models.values() if model.classes])
    if options.model_column:
        models = _of_long_log(list(models.values()), source)
    thresholds = _thresholds(options, [m.name for m in models.values() if m.kind == "score"])
    return tuple(
        replace(
            model,
            key=f"model{number}",
            threshold=thresholds.get(model.name),
            is_declared_score=model.name in thresholds,
        )
        for number, model in enumerate(models.values())
    )


def _of_long_log(given: list[Model], source: Source) -> dict[str, Model]:
    model, *others = given
    if others:
        raise InputError(
            "--model-column takes one --score, --prediction, --class-scores or --value."
        )
    return {
        name: replace(model, name=name, stored=tuple(replace(c, model=name) for c in model.stored))
        for name in source.models()
    }


def _thresholds(options: ModelOptions, scores: Sequence[str]) -> dict[str, float]:
    given: dict[str, float] = {}
    for text in options.threshold:
        name, _, number = text.rpartition("=")
        if name and name not in scores:
            hint = suggest(name, scores, "scores")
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
    return {name: given[key] for name in scores for key in ("", name) if key in given}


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
        hint = suggest(name, known, "models")
        if len(models) == 1 and not models[0].stored[0].model:
            hint += " If each row names its model in a column, give --model-column and --id."
        raise InputError(f"{where} names no model: {name!r}. {hint}")
    return known[name]
