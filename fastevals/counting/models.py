"""The models of a run, and the columns that hold what each one said."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fastevals.cells.sums import Summands
from fastevals.counting.class_scores import check_positions, class_columns
from fastevals.counting.slice_thresholds import SliceThresholds
from fastevals.errors import InputError, listing, suggest
from fastevals.logs import Column, Source
from fastevals.logs.classes import class_of
from fastevals.logs.columns import Role
from fastevals.metrics import Metric
from fastevals.options import flag, values

Kind = Literal["score", "prediction", "class_scores"]
KINDS: tuple[Kind, ...] = ("score", "prediction", "class_scores")
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class ModelOptions:
    score: tuple[str, ...]
    prediction: tuple[str, ...]
    class_scores: tuple[str, ...]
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

    def can_give(self, metric: Metric) -> bool:
        if metric.statistic.needs_scores:
            return self.kind != "prediction"
        return not (self.lacks_threshold and uses_threshold(metric))

    @property
    def columns(self) -> list[str]:
        return [f"{self.key}_{number}" for number in range(len(self.stored))]

    @property
    def sources(self) -> tuple[str, ...]:
        """What the user calls its columns."""
        return tuple(column.name for column in self.stored)

    def to_read(self, predicted: Role) -> dict[str, Column]:
        """`predicted` says whether a --prediction is a class or a number."""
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
        raise InputError("No model was given. Name its column with --score or --prediction.")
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
        raise InputError("--model-column takes one --score, --prediction or --class-scores.")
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
