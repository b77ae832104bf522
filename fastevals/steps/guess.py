"""What a new user is told who names only the log: its columns, and a command to paste."""

import os
import re
import shlex
from contextlib import suppress
from typing import Any

import polars as pl

from fastevals.errors import InputError, listing
from fastevals.read import Column, Source

_MOST_COLUMNS, _MOST_MODELS, _ROWS = 200, 3, 10_000
# Words in a column's name, the most telling first.
_WORDS = {
    "label": "label|true|truth|target|actual|gold|observed|obs|outcome|class|y|fraud|rel",
    "score": "score|prob|proba|probability|p",
    "prediction": "pred|prediction|predicted|predict|hat|forecast",
    "value": "correct|reward|win|match|acc|em|f1|grade|latency|passed",
    "model-column": "model|system|method",
    "id": "id|item",
}


def _named(role: str, names: list[str]) -> list[str]:
    words = {name: re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name) for name in names}
    found = (
        name
        for word in _WORDS[role].split("|")
        for name in names
        if word in map(str.lower, words[name])
    )
    return list(dict.fromkeys(found))


def _numbers(source: Source, names: list[str]) -> dict[str, pl.Series]:
    """Return the first values of the columns that hold numbers."""
    found = {}
    for name in names:
        with suppress(InputError, StopIteration):
            batch = next(source.kept({"values": Column(name, "number", "value")}))
            if len(values := batch["values"].head(_ROWS).cast(pl.Float64).drop_nulls()):
                found[name] = values
    return found


def guessed_options(source: Source) -> list[tuple[str, str]]:
    """Return options and their columns, by the columns' names and else by their values."""
    names = source.names[:_MOST_COLUMNS]
    numbers = _numbers(source, names)
    binary = [name for name, each in numbers.items() if each.is_in([0.0, 1.0]).all()]
    shares = [n for n, each in numbers.items() if each.is_between(0, 1).all() and n not in binary]
    scores = [name for name in _named("score", names) if name in numbers]
    predictions = [name for name in _named("prediction", names) if name not in scores]
    labels = _named("label", [name for name in names if name not in (*scores, *predictions)])
    if predictions and not labels:
        labels = [name for name in (*binary, *numbers, *names) if name not in predictions + scores]
    values = [name for name in _named("value", names) if name in numbers]
    options = []
    if labels or (binary and not values and (scores or predictions or shares)):
        label = (labels or binary)[0]
        is_numeric = label in numbers and numbers[label].n_unique() > 2
        scores += [name for name in predictions if name in shares and not is_numeric]
        scores = scores or ([] if predictions else [name for name in shares if name != label])
        rest = [name for name in (*shares, *numbers, *names) if name != label][:1]
        models = [("score", n) for n in scores] or [("prediction", n) for n in predictions or rest]
        options = [("label", label), *models[:_MOST_MODELS]]
    elif scores and not values:
        options = [("score", scores[0])]
    else:
        options = [("value", name) for name in (values or [*binary, *shares, *numbers])[:1]]
    long = [(role, found[0]) for role in ("model-column", "id") if (found := _named(role, names))]
    if len(long) == 2 and long[0][1] not in numbers:
        options = [*options[: 1 + (options[0][0] == "label")], *long] if options else long
    return options


def no_model_given(source: Source, given: Any) -> InputError:
    paths = given if isinstance(given, list | tuple) else [given]
    paths = [os.fspath(each) if isinstance(each, str | os.PathLike) else "LOG" for each in paths]
    words = [word for name, column in guessed_options(source) for word in (f"--{name}", column)]
    guess = f"\nThis is a guess, so check it:\n  fastevals evaluate {shlex.join([*paths, *words])}"
    return InputError(
        "No model was given. Name the truth with --label, and each model with --score, "
        f"--prediction or --value.\nThe columns are {listing(source.names, 60)}."
        + (guess if words else ""),
    )
