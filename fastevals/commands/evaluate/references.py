"""What --against names: for each slice, the rows that it is compared with."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from fastevals.arrays import Ints
from fastevals.count.groups import key_text
from fastevals.count.plan import Plan
from fastevals.count.slices import Slices
from fastevals.errors import InputError, Note, counted, quoted, suggest
from fastevals.read.columns import folded

REST = "rest"
NONE = -1  # the reference of a slice that has none
_NULL = "(null)"  # as a summary prints it


@dataclass(frozen=True)
class Against:
    title: str
    key: str | None = None  # among the plan's columns; None for the rest
    value: str = ""

    @property
    def is_rest(self) -> bool:
        return self.key is None


@dataclass(frozen=True)
class References:
    against: Against
    of_slice: Ints  # a slice's number, or NONE. For the rest it is the slice's own.
    unmatched: list[int]  # the slices that should have a reference, and have none


def against_of(text: str | None, plan: Plan) -> Against | None:
    if text is None:
        return None
    if not plan.keys:
        raise InputError(
            "--against compares slices, so it needs --by, as in --by arm --against arm=control."
        )
    if folded(text) == REST:
        return Against(REST)
    names = {}
    for key in plan.keys:
        column = plan.columns[key]
        names[f"{column.name}:{column.bucket}" if column.bucket else column.name] = key
    # A column's name may hold an equals sign too.
    splits = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == "="]
    if not splits:
        example = f"{next(iter(names))}={text}"
        raise InputError(f"--against takes KEY=VALUE or rest, as in {quoted(example)}.")
    for spelling in (str, folded):
        for typed, value in splits:
            for name, key in names.items():
                if spelling(typed) == spelling(name):
                    return Against(f"{name}={value.strip()}", key, value)
    name = splits[0][0]
    raise InputError(
        f"--against names {quoted(name)}, which is no key of --by. {suggest(name, names, 'keys')}"
    )


def references_of(against: Against, slices: Slices, notes: list[Note]) -> References:
    """Find each slice's reference, and add a line to `notes` on any slices that have none."""
    references, unmatched = np.full(len(slices), NONE), list[int]()
    for slicing, index, start in zip(
        slices.plan.slicings, slices.indexes, slices.bounds, strict=False
    ):
        numbers = start + np.arange(len(index))
        if against.key is None and slicing.by:
            references[numbers] = numbers if len(index) > 1 else NONE
        elif against.key in slicing.by:
            keys = index.keys.with_columns(number=numbers, all=0)
            others = ["all", *(key for key in slicing.keys if key != against.key)]
            chosen = keys.filter(_is_named(keys[against.key], against))
            found = keys.select(others).join(
                chosen, others, "left", nulls_equal=True, maintain_order="left"
            )["number"]
            references[numbers] = found.fill_null(NONE).to_numpy()
            references[chosen["number"].to_numpy()] = NONE
            unmatched += numbers[found.is_null().to_numpy()].tolist()
            if lacking := found.null_count():
                notes.append(
                    Note(
                        f"No contrast for {counted(lacking, 'slice')} by {slicing.title}: no "
                        f"row there has {against.title}."
                    )
                )
        elif slicing.by:
            notes.append(Note.remark(f"No contrasts by {slicing.title}, which lacks that key."))
    if (references == NONE).all():
        notes.append(Note(f"--against {against.title} finds no other rows to compare."))
    return References(against, references, unmatched)


def _is_named(keys: pl.Series, against: Against) -> pl.Series:
    """Mark the keys that --against names: as it was typed, or else the only one it can mean."""
    texts = key_text(keys)
    if (is_exact := texts.eq_missing(against.value)).any():
        return is_exact
    distinct, wanted = texts.unique(maintain_order=True), _meaning(against.value)
    if len(alike := [text for text in distinct if _is_same(_meaning(text), wanted)]) == 1:
        return texts.is_in(alike, nulls_equal=True)
    hint = suggest(against.value, distinct.fill_null(_NULL), "values")
    raise InputError(f"--against {against.title}: no row has {quoted(against.value)}. {hint}")


def _is_same(key: str | float | datetime, typed: str | float | datetime) -> bool:
    """Tell whether a key equals a typed value. A time without a zone is on the key's own clock."""
    if isinstance(key, datetime) and isinstance(typed, datetime) and not typed.tzinfo:
        return key.replace(tzinfo=None) == typed
    return key == typed


def _meaning(text: str | None) -> str | float | datetime:
    """Return what a key means, so that 1 is 1.0, True is true, and a month may lack its day."""
    text = _NULL if text is None else folded(text)
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return text if text == "nan" else float(text)
    for spelled in (text.upper(), f"{text}-01"):
        with suppress(ValueError):
            return datetime.fromisoformat(spelled)
    return _NULL if text == "null" else text
