"""A long log has a row for each model and event. It is widened to a row for each event."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from fastevals.errors import InputError, counted, quoted
from fastevals.options import flag
from fastevals.read.columns import Column
from fastevals.read.late_labels import ID
from fastevals.read.log import Log
from fastevals.read.repeated_ids import (
    RESTARTING_KEYS,
    VALIDATION_KEYS,
    has_repeats,
    merge_agreeing,
    note_on_copies,
)
from fastevals.read.selection import FILTERED, KEPT, REASON
from fastevals.read.strings import as_text, is_blank
from fastevals.runtime import memory

MODEL = "\0model"
MOST_MODELS = 200
_COPY = "\0copy"


def models_in(log: Log) -> list[str]:
    """Return the models that the kept rows name, in order."""
    column, found = log.projection.columns[MODEL].name, set()
    for batch in log.kept([MODEL]):
        found |= set(as_text(batch[MODEL].unique()).head(MOST_MODELS + 1))
        if len(found) > MOST_MODELS:
            raise InputError(
                f"--model-column {column!r} names over {MOST_MODELS} models. Is it the right "
                "column? To choose some, give --where."
            )
    if not found:
        raise InputError(f"{log.name} has no rows to evaluate. Check the path and the filters.")
    return sorted(name for name in found if name)


def long_columns(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Return the columns to read. One that all models share is read once, under one name."""
    firsts: dict[Column, str] = {}
    return {
        name: column
        for name, column in columns.items()
        if not column.model or firsts.setdefault(replace(column, model=None), name) == name
    }


def widened(log: Log, columns: Mapping[str, Column], on_repeats: Callable[[], None]) -> Log:
    """Return the log with a row for each event, and nulls where a model lacks the event.

    `log` has the `long_columns` of `columns`, with ID and MODEL.
    """
    own, noticed = log.projection.columns, set[str]()
    rows = log.collect(noticed=noticed).with_columns(pl.col(MODEL).cast(pl.String))
    memory.require(3 * rows.estimated_size(), "--model-column", "Give each model a column.")
    kept = rows.filter(pl.col(REASON) == KEPT)
    for name in (ID, MODEL):
        if empty := int(is_blank(kept[name]).sum()):
            raise InputError(
                f"{log.name}: {flag(own[name].option)} {own[name].name!r} is empty in "
                f"{counted(empty)}. Fill it in, or leave them out with --where."
            )
    restarting = [name for name, column in own.items() if column.option in RESTARTING_KEYS]
    if has_repeats(kept.select(ID, MODEL, *restarting).hash_rows().to_numpy()):
        on_repeats()
    kept, copies = _split_copies(kept)
    event = _event(kept, own, log.name)
    shared = {n: c.name for n, c in own.items() if not c.model and n not in (*event, MODEL)}
    classes = {name for name in shared if own[name].role == "class"}
    events = kept.select(*event, *shared, REASON)
    wide = merge_agreeing(events, event, shared, classes, log.name, own[ID].name)
    firsts = {replace(column, model=None): name for name, column in own.items() if column.model}
    for name, column in ((name, column) for name, column in columns.items() if column.model):
        said = kept.filter(pl.col(MODEL) == column.model)
        said = said.select(*event, pl.col(firsts[replace(column, model=None)]).alias(name))
        if said[name].dtype.is_float():  # a missing value differs from a missing row
            said = said.with_columns(pl.col(name).fill_null(float("nan")))
        wide = wide.join(said, event, "left", nulls_equal=True, maintain_order="left")

    # The audit counts events, so the models' rows of one that is left out, or copied, count once.
    left_out = rows.filter(pl.col(REASON) != KEPT).join(kept, event, "anti", nulls_equal=True)
    left_out = left_out.sort(pl.col(REASON) == FILTERED, MODEL).unique(event, keep="first")
    copies = copies.unique([*event, _COPY]).drop(_COPY)
    wide = pl.concat([wide, left_out, copies], how="diagonal").drop(MODEL)
    notes = [*log.notes, *log.notes_from(noticed)]
    notes += [note_on_copies(len(copies), own)] if len(copies) else []
    return replace(log.holding([wide.select(*columns, REASON)]), notes=notes)


def _split_copies(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the distinct rows, and their copies, which are filtered and numbered in _COPY."""
    may_repeat = has_repeats(rows.select(ID, MODEL).hash_rows().to_numpy())
    number = pl.int_range(pl.len()).over(rows.columns) if may_repeat else pl.lit(0)
    rows = rows.with_columns(number.alias(_COPY))
    copies = rows.filter(pl.col(_COPY) > 0).with_columns(pl.lit(FILTERED, pl.UInt8).alias(REASON))
    return rows.filter(pl.col(_COPY) == 0).drop(_COPY), copies


def _event(rows: pl.DataFrame, columns: Mapping[str, Column], log: str) -> list[str]:
    """Return the columns that tell events apart. Ids may start again in each slice of --by."""
    for options in (VALIDATION_KEYS, RESTARTING_KEYS):
        event = [ID, *(name for name, column in columns.items() if column.option in options)]
        if not len(repeated := rows.filter(rows.select(*event, MODEL).is_duplicated())):
            return event
    id, model = repeated.sort(ID, MODEL).select(ID, MODEL).row(0)
    raise InputError(
        f"{log}: the model {quoted(model)} has several rows for {columns[ID].name} {quoted(id)}, "
        "and they differ. Keep one. If ids start again in each data set, name that column in --by."
    )
