"""The kinds of task. Each owns its classes, its default metrics and its checks.

A new kind is a subclass of `Task` in `TASKS`, a branch of `presume`, and the metrics that name it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import ClassVar, Literal

from fastevals.count import seen_classes
from fastevals.count.seen_classes import (
    MAX_CLASSES,
    NOT_CLASSES,
    Seen,
    class_names,
    in_order,
    is_conventional,
    refuse_strays,
    too_many_classes,
)
from fastevals.errors import InputError, listing, suggest
from fastevals.metrics import REGISTRY, Metric
from fastevals.metrics.values import as_mean
from fastevals.read.classes import LISTED, NEGATIVE, POSITIVE, UNLISTED, class_of

BINARY_OPTIONS = ("score", "positive", "negative", "listed", "unlisted")


@dataclass(frozen=True)
class TaskOptions:
    task: str | None
    label: str | None
    classes: tuple[str, ...]
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    listed: str | None
    unlisted: str | None
    blocked: str | None
    score: tuple[str, ...]
    class_scores: tuple[str, ...]
    prediction: tuple[str, ...]
    value: tuple[str, ...]
    lower_is_better: bool
    per: str | None
    missing_score: str | None

    @property
    def binary_flags(self) -> list[str]:
        """The given options that only a binary task takes."""
        return [f"--{name}" for name in BINARY_OPTIONS if getattr(self, name)]


@dataclass(frozen=True)
class Task:
    """What a model predicts. These defaults suit a task of numbers, which has no classes."""

    kind: ClassVar[str]  # as --task, the metadata and `Metric.tasks` call it
    defaults: ClassVar[tuple[str, ...]]  # the metrics of a run that names none
    score_defaults: ClassVar[tuple[str, ...]] = ()  # and further ones, if a model has scores
    monitored: ClassVar[tuple[str, ...]]  # the default metrics of `monitor`
    model_flag: ClassVar[str]  # the option of a model that can give all its metrics
    has_classes: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False  # for every one of its metrics

    names: tuple[str, ...] = ()  # of the classes, by number
    is_graded: bool = False  # whether the labels are grades of relevance

    def fitted(self, metric: Metric) -> Metric:
        """Return the metric as this task measures it."""
        return metric

    def with_values(self, kind: "ValueKind") -> "Task":
        """Return the task once it is known what kind of numbers the models' values are."""
        return self

    @property
    def role(self) -> Literal["class", "number"]:
        """How the reader converts labels and predictions."""
        return "class" if self.has_classes else "number"

    @property
    def positive(self) -> str | None:
        return None

    @property
    def class_labels(self) -> tuple[str | None, ...]:
        """The `class_label` of each row that a per-class metric has in a slice."""
        return (None,)

    def class_labels_of(self, metric: Metric) -> tuple[str | None, ...]:
        return self.class_labels if metric.per_class else (None,)

    def number(self, value: object) -> int:
        """Return the number of a label's class. A stray label gets 0, and `settle` refuses it."""
        raise NotImplementedError(f"A {self.kind} task has no classes.")

    def settle(self, options: TaskOptions, seen: Seen, named: Sequence[Metric], log: str) -> "Task":
        """Return the task with the classes that the log holds, or refuse those classes."""
        return self

    def check_metrics(self, metrics: Iterable[Metric]) -> None:
        """Refuse a metric of another kind of task."""
        for metric in (metric for metric in metrics if self.kind not in metric.tasks):
            similar = [
                other.key
                for other in REGISTRY.values()
                if self.kind in other.tasks and other.name.startswith(metric.name)
            ]
            choices = listing(similar) or "from `fastevals metrics`"
            way_out = f"Give --task {metric.tasks[0]}"
            if Values.kind in (self.kind, *metric.tasks):
                way_out = f"Give the model with {TASKS[metric.tasks[0]].model_flag}"
            elif Binary.kind in metric.tasks:
                way_out = "Name a class with --positive"
            raise InputError(
                f"{metric.title} is for a {' or '.join(metric.tasks)} task, and this one is "
                f"{self.kind}. {way_out}, or choose {choices}."
            )


@dataclass(frozen=True)
class Regression(Task):
    kind = "regression"
    defaults = ("mae", "rmse", "r2", "bias")
    monitored = ("mae", "bias")
    model_flag = "--prediction"
    needs_labels = True


class ValueKind(IntEnum):
    """The kind of numbers in a column of values. Each kind includes those before it."""

    ZERO_OR_ONE, SHARES, ANY = range(3)


@dataclass(frozen=True)
class Values(Task):
    """The task in which each row holds a model's own result.

    Under --per a row is a group, with a value for each metric.
    """

    kind = "values"
    model_flag = "--value"
    better: Literal["higher", "lower"] = "higher"
    seen: ValueKind = ValueKind.ANY
    rows: Task | None = None  # the task within each group
    has_labels: bool = False  # which only groups have

    defaults = monitored = ("mean",)

    def with_values(self, kind: ValueKind) -> Task:
        return replace(self, seen=kind)

    def fitted(self, metric: Metric) -> Metric:
        metric = replace(metric, needs_labels=self.has_labels)
        if self.rows:
            inner = replace(self.rows.fitted(metric), needs_labels=self.has_labels)
            return as_mean(inner, inner.bounds, of_groups=True)
        if metric.family == "attempts":
            return as_mean(metric, (0, 1), of_groups=True)
        if metric.name == "mean" and self.seen < ValueKind.ANY:
            metric = as_mean(metric, (0, 1))
            metric = replace(metric, test="bootstrap" if self.seen else "mcnemar")
        return replace(metric, better=self.better) if metric.family == "values" else metric


@dataclass(frozen=True)
class Multiclass(Task):
    kind = "multiclass"
    defaults = ("accuracy", "balanced_accuracy", "f1_macro", "mcc", "precision", "recall", "f1")
    monitored = ("accuracy",)
    model_flag = "--class-scores"
    has_classes = True

    @property
    def class_labels(self) -> tuple[str | None, ...]:
        return self.names or (None,)  # until the log is read, its classes may be unknown

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {class_of(name): number for number, name in enumerate(self.names)}

    def number(self, value: object) -> int:
        return self._numbers.get(class_of(value), 0)

    def settle(self, options: TaskOptions, seen: Seen, named: Sequence[Metric], log: str) -> Task:
        if not seen:  # class scores with no labels
            return self
        if options.missing_score == "lowest":
            raise InputError("A multiclass task has no lowest class. Use --missing-score drop.")
        if self.names:
            self._check_known_classes(options, seen, log)
            return self
        names = class_names(seen.values())
        if len(names) > MAX_CLASSES:
            raise too_many_classes(max(seen, key=lambda column: len(seen[column])), len(names))
        if not options.task:
            seen_classes.refuse_fractions(seen, log)
            seen_classes.refuse_lookalikes(seen, log)
            if all(Regression.kind in metric.tasks for metric in named):
                seen_classes.refuse_counts(seen, log)
            if all(Binary.kind in metric.tasks for metric in named):
                seen_classes.refuse_unknown_label(seen, log)
        seen_classes.refuse_unshared(seen, options.classes, log)
        return Multiclass(tuple(in_order(names.values())))

    def _check_known_classes(self, options: TaskOptions, seen: Seen, log: str) -> None:
        way_out = "Correct it, or add the class to --classes."
        if options.class_scores:
            seen_classes.refuse_unshared(seen, options.classes, log)
            way_out = (
                "Each class needs its score: rename the columns after the labels, or for lists "
                "give --classes in their order."
            )
        allowed = {*map(class_of, self.names)}
        refuse_strays(seen, allowed, log, f"not among {listing(self.names)}", way_out)


@dataclass(frozen=True)
class Binary(Task):
    kind = "binary"
    defaults = ("accuracy", "balanced_accuracy", "precision", "recall", "fpr", "f1", "mcc")
    score_defaults = ("roc_auc", "average_precision")
    monitored = ("recall", "precision", "alert_rate")
    model_flag = "--score"
    has_classes = True
    is_binary = True

    names: tuple[str, ...] = (NEGATIVE, POSITIVE)
    positives: frozenset[str | None] = frozenset([POSITIVE])
    pooled: tuple[str, ...] = ()  # the labels' own classes, where `names` joins several
    is_named: bool = False  # whether --positive gave the positives

    @property
    def positive(self) -> str:
        return self.names[1]

    def number(self, value: object) -> int:
        if self.is_graded and not self.is_named:
            return int(grade_of(value) > 0)
        return int(value == LISTED or class_of(value) in self.positives)

    def settle(self, options: TaskOptions, seen: Seen, named: Sequence[Metric], log: str) -> Task:
        if not seen:  # scores with no labels
            return self
        if self.is_graded:
            if all(grade_of(label) >= 0 for label in next(iter(seen.values()))):
                return self
            return replace(self, is_graded=False).settle(options, seen, named, log)
        is_fixed = options.task or options.binary_flags or options.class_scores
        if not (is_fixed or is_conventional(class_names([next(iter(seen.values()))]))):
            return Multiclass().settle(options, seen, named, log)
        declared = options.classes + options.positive + options.negative
        if options.class_scores:  # else a score given as a prediction has a better message below
            seen_classes.refuse_unshared(seen, declared, log)
        negatives = self._negatives(options, seen, log)
        seen_classes.refuse_unshared(seen, declared, log)
        if self.positives == {POSITIVE} and is_conventional(negatives):
            return self

        def spelled(classes: Iterable[str | None], given: Sequence[str]) -> list[str]:
            known = {class_of(name): name.strip() for name in given} | class_names(seen.values())
            return in_order(n if n in (NEGATIVE, POSITIVE) else known[n] for n in classes if n)

        ones = spelled(self.positives, options.positive)
        zeros = spelled(negatives, options.negative) or [f"not {'|'.join(ones)}"]
        return replace(self, names=("|".join(zeros), "|".join(ones)), pooled=(*zeros, *ones))

    def _negatives(self, options: TaskOptions, seen: Seen, log: str) -> Sequence[str | None]:
        """Return the negative classes, and refuse any class that is on neither side."""
        label = next(iter(seen))
        labels, names = class_names([seen[label]]), class_names(seen.values())
        is_clear = is_conventional({*labels} - {*map(class_of, options.negative)})
        has_strays = len(labels) > 2 and POSITIVE in labels  # which are named below
        if not (options.positive or is_clear or has_strays):
            raise InputError(
                f"{log}: {label!r} holds {listing(labels.values())}, and the positive class is "
                "never guessed. Name it with --positive."
            )
        others = [name for name in (*labels, *names) if name not in self.positives]
        negatives: Sequence[str | None] = others[:1]
        if options.negative:
            negatives = [*map(class_of, options.negative)]
        elif not options.positive:
            negatives = [name for name in others if name in (NEGATIVE, "-1")][:1]
        elif options.unlisted:
            # A list may hold positives alone, so another class may be a typo or a positive too.
            negatives = [n for n in others if n in (NEGATIVE, "-1") or n not in labels][:1]
        allowed = {*self.positives, *negatives, LISTED, UNLISTED, None}
        absent = [name for name in options.positive if class_of(name) not in names]
        if absent and not allowed.issuperset(names):
            hint = suggest(absent[0], names.values(), "classes")
            raise InputError(f"{log}: no row has the --positive class {absent[0]!r}. {hint}")
        shown = listing(names.get(name, name) for name in negatives)
        way_out = "Correct it, or list every class under --positive or --negative."
        if not options.score:
            way_out += f" For more classes use --task multiclass. {NOT_CLASSES}"
        problem = f"neither positive nor the negative {shown}" if shown else "which no option names"
        refuse_strays(seen, allowed, log, problem, way_out)
        return negatives


def grade_of(label: object) -> int:
    """Return a label's grade, or -1 if it is no whole number from 0."""
    name = {LISTED: POSITIVE, UNLISTED: NEGATIVE}.get(str(label)) or class_of(label) or ""
    return int(name) if name.isdecimal() else -1


TASKS: dict[str, type[Task]] = {
    task.kind: task for task in (Binary, Multiclass, Regression, Values)
}
