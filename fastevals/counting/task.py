"""What kind of task a log holds, and which classes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from fastevals.errors import InputError, counted, listing, quoted, suggest
from fastevals.logs.classes import LISTED, NEGATIVE, POSITIVE, UNLISTED, class_of, spelling

MAX_CLASSES = 1000
_MANY_CLASSES = 100
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_NOT_CLASSES = "For scores use --score, and for predicted numbers --task regression."

# For each column of classes, labels first: the rows of each spelling. None is a missing one.
Seen = Mapping[str, Counter[str | None]]


@dataclass(frozen=True)
class TaskOptions:
    task: str | None
    classes: tuple[str, ...]
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    listed: str | None
    unlisted: str | None
    score: tuple[str, ...]
    class_scores: tuple[str, ...]
    missing_score: str | None


@dataclass(frozen=True)
class Task:
    kind: str  # binary, multiclass or regression
    names: tuple[str, ...] = ()  # of the classes, by number; in a binary task the positive is 1
    positives: frozenset[str | None] = frozenset()
    pooled: tuple[str, ...] = ()  # the labels' own classes, where a binary task's names join them

    @property
    def is_binary(self) -> bool:
        return self.kind == "binary"

    @property
    def positive(self) -> str | None:
        return self.names[1] if self.is_binary else None

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {class_of(name): number for number, name in enumerate(self.names)}

    def number(self, value: object) -> int:
        """The class of a label. What belongs to none is 0 here, and refused by `settle`."""
        if self.is_binary:
            return int(value == LISTED or class_of(value) in self.positives)
        return self._numbers.get(class_of(value), 0)


def in_order(classes: Iterable[str]) -> list[str]:
    """Numbers by value, and then words."""

    def rank(name: str) -> tuple[bool, float, str]:
        text = class_of(name) or ""
        return (False, float(text), "") if _NUMBER.fullmatch(text) else (True, 0, text)

    return sorted(classes, key=rank)


def distinct_classes(values: pl.Series, column: str) -> pl.Series:
    distinct = values.unique()
    if len(distinct) > 4 * MAX_CLASSES:  # a class can have several spellings
        raise _too_many_classes(column, len(distinct))
    return distinct


def _too_many_classes(column: str, found: int) -> InputError:
    return InputError(
        f"{column!r} has at least {found:,} distinct values, over the limit of {MAX_CLASSES:,} "
        f"classes. Is it the right column? {_NOT_CLASSES}"
    )


def _is_conventional(classes: Collection[str | None]) -> bool:
    return any({*classes} <= {POSITIVE, negative} for negative in (NEGATIVE, "-1"))


def presume(options: TaskOptions, score_classes: Sequence[str]) -> Task:
    """The task as far as the options fix it. Only predicted classes can still change it."""
    classes = score_classes or options.classes
    binary_signs = [
        f"--{name}"
        for name in ("score", "positive", "negative", "listed", "unlisted")
        if getattr(options, name)
    ]
    if options.task not in (None, "binary") and binary_signs:
        raise InputError(
            f"{binary_signs[0]} is for a binary task, not for --task {options.task}. "
            "Leave one out; predicted classes and numbers are given with --prediction."
        )
    if options.task == "regression":
        if classes:
            raise InputError("--task regression has no classes. Give the model with --prediction.")
        return Task("regression")
    if len(classes) > MAX_CLASSES:
        raise _too_many_classes("--classes", len(classes))
    is_open = not options.task and not binary_signs
    if options.task == "multiclass" or (
        is_open and not _is_conventional([*map(class_of, classes)])
    ):
        named = {class_of(name): spelling(name) or "" for name in classes}
        return Task("multiclass", tuple(in_order(named.values())))
    positives = frozenset(map(class_of, options.positive or [POSITIVE]))
    if both := [name for name in options.negative if class_of(name) in positives]:
        raise InputError(f"{listing(both)} is both positive and --negative. Check --positive.")
    return Task("binary", (NEGATIVE, POSITIVE), positives)


def settle(presumed: Task, options: TaskOptions, seen: Seen, log: str) -> Task:
    """The task, now that the log's classes are known."""
    if not seen:  # a regression, or scores with no labels
        return presumed
    labels = {*map(class_of, next(iter(seen.values())))} - {LISTED, UNLISTED}
    is_fixed = any(
        getattr(options, name)
        for name in ("task", "score", "positive", "negative", "listed", "unlisted", "class_scores")
    )
    if options.class_scores:  # or else a score given as a prediction has a better message below
        _check_shared_classes(options, seen, log)
    if presumed.is_binary and (is_fixed or _is_conventional(labels)):
        task = _binary(presumed, options, seen, log)
    else:
        task = _multiclass(
            Task("multiclass") if presumed.is_binary else presumed, options, seen, log
        )
    _check_shared_classes(options, seen, log)
    return task


def _check_shared_classes(options: TaskOptions, seen: Seen, log: str) -> None:
    """A model that has none of the labels' classes spells them in another way."""
    label, *models = seen
    labels = _names({label: seen[label]})
    declared = {*map(class_of, options.classes + options.positive + options.negative)}
    for model in models if labels else ():
        said = _names({model: seen[model]})
        is_known = declared.issuperset(said) or _is_conventional({*labels, *said})
        if labels.keys().isdisjoint(said) and not is_known:
            raise InputError(
                f"{log}: {label!r} holds {listing(in_order(labels.values()))} and {model!r} "
                f"{listing(in_order(said.values()))}, so they share no class. Rename one side's "
                "classes, or name those of a list with --classes. In a binary task, each spelling "
                "may be a --positive or a --negative."
            )


def notes_on_classes(task: Task, options: TaskOptions, seen: Seen) -> list[str]:
    is_guessed = not (options.task or options.classes or options.class_scores)
    if is_guessed and len(task.names) >= _MANY_CLASSES and all(map(_NUMBER.fullmatch, task.names)):
        return [
            f"Each of {len(task.names):,} whole numbers was taken for a class. For counts or "
            "amounts give --task regression, and for classes --task multiclass."
        ]
    if not options.unlisted or options.negative:
        return []
    expected = {*task.positives, POSITIVE, NEGATIVE, "-1"}
    return [
        f"{quoted(text)} counts as negative, as unlisted rows do. "
        "If it should, name it with --negative."
        for name, text in _names(seen).items()
        if name not in expected
    ]


def _names(seen: Seen) -> dict[str | None, str]:
    """Each class's name, the commonest first: the spelling that sorts first among its own."""
    rows: Counter[str | None] = Counter()
    names: dict[str | None, str] = {}
    for column in seen.values():
        for text in sorted(
            text for text in column if text not in (None, LISTED, UNLISTED) and text
        ):
            rows[class_of(text)] += column[text]
            names.setdefault(class_of(text), text)
    return {name: names[name] for name, _ in rows.most_common()}


def _binary(task: Task, options: TaskOptions, seen: Seen, log: str) -> Task:
    label, names = next(iter(seen)), _names(seen)
    labels = _names({label: seen[label]})
    is_clear = _is_conventional({*labels} - {*map(class_of, options.negative)})
    has_strays = len(labels) > 2 and POSITIVE in labels  # which are named below
    if not (options.positive or is_clear or has_strays):
        raise InputError(
            f"{log}: {label!r} holds {listing(labels.values())}, and the positive class is "
            "never guessed. Name it with --positive."
        )
    others = [name for name in (*labels, *names) if name not in task.positives]
    negatives: Sequence[str | None] = [*map(class_of, options.negative)] or others[:1]
    if not options.positive and not options.negative:
        negatives = [name for name in others if name in (NEGATIVE, "-1")][:1]
    elif (
        options.unlisted
        and not options.negative
        and not _is_conventional([*task.positives, *negatives])
    ):
        # A list may hold positives alone, and a typo must not take the negative's empty place.
        positives = [str(name).casefold() for name in task.positives]
        negatives = [
            n for n in negatives if not get_close_matches(str(n).casefold(), positives, cutoff=0.75)
        ]
    allowed = {*task.positives, *negatives, LISTED, UNLISTED, None}
    absent = [name for name in options.positive if class_of(name) not in names]
    if absent and not allowed.issuperset(names):
        hint = suggest(absent[0], names.values(), "classes")
        raise InputError(f"{log}: no row has the --positive class {absent[0]!r}. {hint}")
    _refuse_strays(
        seen,
        allowed,
        log,
        f"neither positive nor the negative {listing(names.get(n, n) for n in negatives)}".rstrip(),
        "Correct it, or list every class under --positive or --negative."
        + ("" if options.score else f" For more classes use --task multiclass. {_NOT_CLASSES}"),
    )

    def spelled(classes: Iterable[str | None], given: Sequence[str]) -> list[str]:
        known = {class_of(name): name.strip() for name in given} | names
        return in_order(n if n in (NEGATIVE, POSITIVE) else known[n] for n in classes if n)

    if task.positives == {POSITIVE} and _is_conventional(negatives):
        return task
    ones, zeros = spelled(task.positives, options.positive), spelled(negatives, options.negative)
    zeros = zeros or [f"not {'|'.join(ones)}"]
    return replace(task, names=("|".join(zeros), "|".join(ones)), pooled=(*zeros, *ones))


def _multiclass(task: Task, options: TaskOptions, seen: Seen, log: str) -> Task:
    if options.missing_score == "lowest":
        raise InputError("A multiclass task has no lowest class. Use --missing-score drop.")
    if task.names:
        allowed = {*map(class_of, task.names)}
        way_out = "Correct it, or add the class to --classes."
        if options.class_scores:
            way_out = (
                "Each class needs its score: rename the columns after the labels, or for lists "
                "give --classes in their order."
            )
        _refuse_strays(seen, allowed, log, f"not among {listing(task.names)}", way_out)
        return task
    names = _names(seen)
    if len(names) > MAX_CLASSES:
        raise _too_many_classes(max(seen, key=lambda column: len(seen[column])), len(names))
    for column, rows in seen.items() if not options.task else ():
        if fractions := [t for t in rows if t and "." in t and _NUMBER.fullmatch(t)]:
            raise InputError(
                f"{log}: {column!r} holds fractions such as {min(fractions)}, which are hardly "
                f"classes. {_NOT_CLASSES} If they are classes, give --task multiclass."
            )
    return Task("multiclass", tuple(in_order(names.values())))


def _refuse_strays(
    seen: Seen, allowed: Collection[str | None], log: str, problem: str, way_out: str
) -> None:
    for column, rows in seen.items():
        if strays := sorted(
            (-n, text or "") for text, n in rows.items() if class_of(text) not in allowed
        ):
            found = ", ".join(f"{quoted(text)} ({counted(-n)})" for n, text in strays[:5])
            more = f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
            raise InputError(f"{log}: {column!r} holds {found}{more}, {problem}. {way_out}")
