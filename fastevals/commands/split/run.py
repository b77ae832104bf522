"""`split`: assign rows to training, validation and test sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fastevals.commands.split import SplitOptions
from fastevals.commands.split.population import class_names, population_of
from fastevals.commands.split.schemes import (
    NEVER_TESTED,
    ROLES,
    Assignment,
    SplitDesign,
    assignments,
    notes_on,
)
from fastevals.errors import InputError, Note, counted
from fastevals.options import flag
from fastevals.read import Column, Log, ReadOptions, Source
from fastevals.read.columns import Role
from fastevals.read.strings import is_blank
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings

MAX_TABLE_ROWS = 500_000_000
_KINDS: dict[str, Role] = {"label": "class", "id": "key", "cluster": "key", "time": "key"}


def run(log: Any, options: SplitOptions, runner: Runner) -> Findings:
    how = options.narrow(SplitDesign)
    if options.stratify and not options.label:
        raise InputError("--stratify needs --label, the column of classes to keep in proportion.")
    if options.scheme == "time" and not options.time:
        raise InputError("--scheme time needs --time, the column that orders the rows.")

    columns = {
        role: Column(name, kind, role)
        for role, kind in _KINDS.items()
        if (name := getattr(options, role))
    }
    selected = Source(log, options.narrow(ReadOptions)).select(columns)
    noticed = set[str]()
    rows, values = _read(selected, list(columns), noticed, options)
    _check_size(selected, rows, how)
    if options.time:
        times = selected.in_time_order(values["time"], options.time)
        is_zoned = getattr(times.dtype, "time_zone", None)  # a gap's days are the calendar's
        values["time"] = times.dt.convert_time_zone(options.timezone) if is_zoned else times
    _check_keys(selected, values, options)
    population = population_of(
        rows,
        labels=values.get("label"),
        clusters=values.get("cluster"),
        ids=values.get("id"),
        times=values.get("time"),
    )

    repeats = list(assignments(how, population))
    table = pl.concat(
        _repeat_table(rows, None if how.scheme in ("loo", "time") else number, assignment)
        for number, assignment in enumerate(repeats)
    )
    if how.gap:
        table = _by_fold(table, repeats[0])
    notes = selected.notes + selected.notes_from(noticed)
    notes += _label_notes(values.get("label"), options)
    notes += notes_on(how, population, repeats[0])
    if options.id:
        name = f"id_{options.id}" if options.id in table.columns else options.id
        table.insert_column(1, values["id"].gather(table["row"]).alias(name))
        if name != options.id:
            notes.append(
                Note(f"splits has its own column {options.id!r}, so the ids are in {name!r}.")
            )
    return Findings({"splits": table}, list(selected.inputs), notes)


def _read(
    log: Log, roles: list[str], noticed: set[str], options: SplitOptions
) -> tuple[int, dict[str, pl.Series]]:
    """Return how many rows there are, and each role's whole column."""
    batches = []
    for part in log.parts:
        for batch in part.batches(roles, noticed):
            if options.label:
                batch = batch.with_columns(label=class_names(batch["label"].alias(options.label)))
            batches.append(batch)
    log.check_unchanged()
    rows = sum(batch.height for batch in batches)
    if not rows:
        raise InputError(f"{log.name} has no rows to split. Check the path.")
    return rows, pl.concat(batches, how="vertical_relaxed").to_dict() if roles else {}


def _check_size(log: Log, rows: int, how: SplitDesign) -> None:
    copies, noun = (how.n_folds, "folds") if how.gap else (how.n_repeats, "repeats")
    if copies > 1 and rows * copies > MAX_TABLE_ROWS:
        raise InputError(
            f"{copies:,} {noun} of the {counted(rows)} of {log.name} are over the limit of "
            f"{MAX_TABLE_ROWS:,} rows. Use fewer, or fastevals.Splitter, which holds one at a time."
        )


def _check_keys(log: Log, values: dict[str, pl.Series], options: SplitOptions) -> None:
    for role in ("id", "cluster", "time"):
        if role in values and len(empty := is_blank(values[role]).arg_true()):
            raise InputError(
                f"{log.name}: {flag(role)} {getattr(options, role)!r} is empty in "
                f"{counted(len(empty))}, such as row {empty[0]} (from 0). Fill or remove them."
            )
    if "id" in values and len(repeated := values["id"].filter(values["id"].is_duplicated())):
        raise InputError(
            f"{log.name}: --id {options.id!r} repeats in {counted(len(repeated))}, such as "
            f"{repeated[0]!r}. To keep the rows of one id together, give it as --cluster instead."
        )


def _label_notes(labels: pl.Series | None, options: SplitOptions) -> Iterator[Note]:
    if labels is None:
        return
    if not options.stratify:
        yield Note("Without --stratify, --label does not keep the classes in proportion.")
    elif labels.has_nulls():
        yield Note(
            f"{options.label!r} is empty in {counted(labels.null_count())}, split as one class."
        )


def _by_fold(table: pl.DataFrame, assignment: Assignment) -> pl.DataFrame:
    """List each fold's rows with their roles. With a gap, a row's own fold does not tell them."""
    row, own = pl.col("row"), pl.col("fold").fill_null(NEVER_TESTED)
    return pl.concat(
        table.filter(own <= fold).with_columns(
            fold=pl.lit(fold, pl.Int64),
            role=pl.when(own == fold)
            .then(pl.lit("test"))
            .when(row.is_in(pl.Series(train).implode()))
            .then(pl.lit("train"))
            .otherwise(pl.lit("gap")),
        )
        for fold, train, _ in assignment.sets()
    )


def _repeat_table(rows: int, repeat: int | None, assignment: Assignment) -> pl.DataFrame:
    def column(values: object) -> pl.Expr:
        return pl.lit(values, pl.Int64)

    return pl.DataFrame({"row": np.arange(rows)}).with_columns(
        repeat=column(repeat),
        fold=column(assignment.fold).replace(NEVER_TESTED, None),
        role=column(assignment.role).replace_strict(dict(enumerate(ROLES)), return_dtype=pl.String),
        count=column(assignment.count),
    )
