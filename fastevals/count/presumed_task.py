"""Which task a run has, as far as its options and its first labels tell."""

from collections.abc import Sequence

from fastevals.count.seen_classes import (
    MANY_NUMBERS,
    MAX_CLASSES,
    in_order,
    is_conventional,
    is_fraction,
    is_number,
    too_many_classes,
)
from fastevals.count.task import (
    BINARY_OPTIONS,
    Binary,
    Multiclass,
    Regression,
    Task,
    TaskOptions,
    Values,
)
from fastevals.errors import InputError, listing
from fastevals.metrics import Metric
from fastevals.options.declared import flag
from fastevals.read import Column, Source
from fastevals.read.classes import POSITIVE, class_of, spelling


def presume(
    source: Source, options: TaskOptions, score_classes: Sequence[str], named: Sequence[Metric]
) -> Task:
    """Return the task as far as it is known before the log is counted.

    A task of classes may still change its kind and its classes, in `Task.settle`.
    """
    classes, flags = score_classes or options.classes, options.binary_flags
    if options.value:
        for name in ("label", "task", "prediction", "class_scores", "classes", *BINARY_OPTIONS):
            if getattr(options, name):
                raise InputError(f"--value is a result by itself. Leave out {flag(name)}.")
        return Values(better="lower" if options.lower_is_better else "higher")
    if options.task not in (None, Binary.kind) and flags:
        raise InputError(
            f"{flags[0]} is for a binary task, not for --task {options.task}. "
            "Leave one out; predicted classes and numbers are given with --prediction."
        )
    is_open = not options.task and not flags
    if options.task == Regression.kind:
        if classes:
            raise InputError("--task regression has no classes. Give the model with --prediction.")
        return Regression()
    if is_open and not classes and _is_regression(source, options.label, named):
        return Regression()
    if len(classes) > MAX_CLASSES:
        raise too_many_classes("--classes", len(classes))
    if options.task == Multiclass.kind or (
        is_open and not is_conventional([*map(class_of, classes)])
    ):
        names = {class_of(name): spelling(name) or "" for name in classes}
        return Multiclass(tuple(in_order(names.values())))
    positives = frozenset(map(class_of, options.positive or [POSITIVE]))
    if both := [name for name in options.negative if class_of(name) in positives]:
        raise InputError(f"{listing(both)} is both positive and --negative. Check --positive.")
    is_graded = bool(options.per and options.score and options.label and not options.negative)
    return Binary(is_graded=is_graded, positives=positives, is_named=bool(options.positive))


def _is_regression(source: Source, label: str | None, named: Sequence[Metric]) -> bool:
    """Return whether the named metrics or fractions in the label show a regression.

    Reading stops at the first labels that look like classes. `Task.settle` refuses a fraction that
    comes later, so this costs a log of classes one batch of one column.
    """
    if not label or any(Regression.kind not in metric.tasks for metric in named):
        return False
    if any(metric.tasks == (Regression.kind,) for metric in named):
        return True
    for batch in source.kept({"label": Column(label, "class", "label")}):
        distinct = batch["label"].head(4 * MAX_CLASSES).unique(maintain_order=True)
        if len(distinct) < MAX_CLASSES:  # or else hashing all rows would show no more
            distinct = batch["label"].unique(maintain_order=True)
        texts = [text for text in map(spelling, distinct.head(MAX_CLASSES)) if text]
        if not all(map(is_number, texts)) or any(map(is_fraction, texts)):
            return all(map(is_number, texts))
        if texts and not MANY_NUMBERS <= len(texts) < MAX_CLASSES:
            break
    return False
