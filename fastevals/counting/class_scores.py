"""Which columns, or which places in one column, a --class-scores means."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from fastevals.counting.seen_classes import MAX_CLASSES, in_order
from fastevals.errors import InputError, listing, suggest
from fastevals.logs import Column, Source
from fastevals.logs.classes import class_of
from fastevals.logs.columns import match

_FIELD, _OPTION = "{class}", "class_scores"


def class_columns(
    pattern: str, classes: Sequence[str], declared: Collection[str], source: Source
) -> dict[str, Column]:
    """Each class's column, with the classes in order and spelled as the labels are."""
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
    """Of the classes 1 and 2, a list holds the first at position 0."""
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
    """Without the columns that the pattern matches by chance, as p{class} does `predict`."""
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
    """Whether a column holds the scores of a class that no label has."""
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
