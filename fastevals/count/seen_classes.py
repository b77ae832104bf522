"""The classes that a log holds, and the refusal of those that could be read in two ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import polars as pl

from fastevals.errors import InputError, counted, listing, quoted
from fastevals.read.classes import LISTED, NEGATIVE, POSITIVE, UNLISTED, class_of

MAX_CLASSES = 1000
NOT_CLASSES = "For scores use --score, and for predicted numbers --task regression."
MANY_NUMBERS = 24  # so many whole numbers may be counts as well as classes
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")

# For each column of classes, labels first: the rows of each spelling. None is a missing one.
Seen = Mapping[str, Counter[str | None]]


def is_number(text: str | None) -> bool:
    return bool(text and _NUMBER.fullmatch(text))


def is_fraction(text: str | None) -> bool:
    return text is not None and is_number(text) and float(text) % 1 > 0


def is_conventional(classes: Collection[str | None]) -> bool:
    """Return whether the classes lie within {0, 1} or within {-1, 1}."""
    return any({*classes} <= {POSITIVE, negative} for negative in (NEGATIVE, "-1"))


def in_order(classes: Iterable[str]) -> list[str]:
    """Sort classes: numbers by value, and then words."""

    def rank(name: str) -> tuple[bool, float, str]:
        text = class_of(name) or ""
        return (False, float(text), "") if is_number(text) else (True, 0, text)

    return sorted(classes, key=rank)


def class_names(columns: Iterable[Counter[str | None]]) -> dict[str | None, str]:
    """Return each class with the spelling that names it, the commonest class first."""
    rows: Counter[str | None] = Counter()
    names: dict[str | None, str] = {}
    for column in columns:
        for text in sorted(text for text in column if text and text not in (LISTED, UNLISTED)):
            rows[class_of(text)] += column[text]
            names.setdefault(class_of(text), text)
    return {name: names[name] for name, _ in rows.most_common()}


def distinct_classes(values: pl.Series, column: str) -> pl.Series:
    distinct = values.unique()
    if len(distinct) > 4 * MAX_CLASSES:  # a class can have several spellings
        raise too_many_classes(column, len(distinct))
    return distinct


def too_many_classes(column: str, found: int) -> InputError:
    return InputError(
        f"{column!r} has at least {found:,} distinct values, over the limit of {MAX_CLASSES:,} "
        f"classes. Is it the right column? {NOT_CLASSES}"
    )


def refuse_strays(
    seen: Seen, allowed: Collection[str | None], log: str, problem: str, way_out: str
) -> None:
    for column, rows in seen.items():
        if strays := sorted(
            (-n, text or "") for text, n in rows.items() if class_of(text) not in allowed
        ):
            found = ", ".join(f"{quoted(text)} ({counted(-n)})" for n, text in strays[:5])
            more = f" and {len(strays) - 5:,} more" if len(strays) > 5 else ""
            raise InputError(f"{log}: {column!r} holds {found}{more}, {problem}. {way_out}")


def refuse_unshared(seen: Seen, declared: Collection[str], log: str) -> None:
    """Refuse a model that has none of the labels' classes, as it spells them in another way."""
    label, *models = seen
    labels, known = class_names([seen[label]]), {*map(class_of, declared)}
    for model in models if labels else ():
        said = class_names([seen[model]])
        is_known = known.issuperset(said) or is_conventional({*labels, *said})
        if labels.keys().isdisjoint(said) and not is_known:
            raise InputError(
                f"{log}: {label!r} holds {listing(in_order(labels.values()))} and {model!r} "
                f"{listing(in_order(said.values()))}, so they share no class. Rename one side's "
                "classes, or name those of a list with --classes. In a binary task, each spelling "
                "may be a --positive or a --negative."
            )


def refuse_fractions(seen: Seen, log: str) -> None:
    for column, rows in seen.items():
        if fractions := [text for text in rows if text and is_fraction(text)]:
            raise InputError(
                f"{log}: {column!r} holds fractions such as {min(fractions)}, which are hardly "
                f"classes. {NOT_CLASSES} If they are classes, give --task multiclass."
            )


def refuse_counts(seen: Seen, log: str) -> None:
    names = class_names(seen.values())
    if len(names) >= MANY_NUMBERS and all(map(is_number, names)):
        raise InputError(
            f"{log}: {listing(seen)} hold {len(names):,} different whole numbers, which may be "
            "counts or classes. For counts or amounts give --task regression, and for classes "
            "--task multiclass."
        )


def refuse_unknown_label(seen: Seen, log: str) -> None:
    """Refuse labels of -1 among 0 and 1 that no model predicts: they often mean "unknown"."""
    label, *models = seen
    is_predicted = not models or any("-1" in seen[model] for model in models)
    if class_names(seen.values()).keys() == {"-1", NEGATIVE, POSITIVE} and not is_predicted:
        raise InputError(
            f"{log}: {label!r} holds -1 in {counted(seen[label]['-1'])}, among 0 and 1, and no "
            "model predicts it. If it means unknown, leave those rows out with --where. If it is "
            "negative, give --negative 0 --negative=-1. If it is a class, give --task multiclass."
        )


def refuse_lookalikes(seen: Seen, log: str) -> None:
    groups: dict[str, list[str]] = {}
    for name in sorted(class_names(seen.values()).values()):
        folded = "".join(unicodedata.normalize("NFKC", name).casefold().split())
        groups.setdefault(folded, []).append(name)
    if alike := [name for names in groups.values() if len(names) > 1 for name in names]:
        raise InputError(
            f"{log}: the classes {listing(alike, 6)} differ only in case, spaces or Unicode form. "
            "Spell each class in one way. If they are different classes, give --task multiclass."
        )
