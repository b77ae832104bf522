"""A long log has a row for each model and event. It is widened to a row for each event."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fastevals.errors import InputError, counted, quoted
from fastevals.logs.columns import Column
from fastevals.logs.diagnostics import Diagnostics
from fastevals.logs.formats.reader import ranges
from fastevals.logs.late_labels import ID, one_for_each
from fastevals.logs.log import Log, Part
from fastevals.logs.selection import FILTERED, KEPT, REASON
from fastevals.logs.strings import as_text, is_blank
from fastevals.options import flag
from fastevals.runtime import memory

MODEL = "\0model"
MOST_MODELS = 200
_VALIDATION = ("repeat", "fold", "role")  # an id comes again in each of these


@dataclass(frozen=True)
class _WidePart(Part):
    log: str
    frame: pl.DataFrame

    @property
    def name(self) -> str:
        return self.log

    def batches(
        self, names: Sequence[str], diagnostics: Diagnostics | None = None
    ) -> Iterator[pl.DataFrame]:
        yield self.frame.select(*names, REASON)


def models_in(log: Log) -> list[str]:
    """The values of MODEL in the rows that are kept."""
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
    """Those that the models share are read once, under the first name."""
    firsts: dict[Column, str] = {}
    return {
        name: column
        for name, column in columns.items()
        if not column.model or firsts.setdefault(replace(column, model=None), name) == name
    }


def widened(log: Log, columns: Mapping[str, Column]) -> Log:
    """`log` has the `long_columns`, ID and MODEL. A model that lacks an event gets nulls."""
    own, diagnostics = log.projection.columns, Diagnostics()
    rows = log.collect(diagnostics).with_columns(pl.col(MODEL).cast(pl.String))
    memory.require(3 * rows.estimated_size(), "--model-column", "Give each model a column.")
    rows = rows if REASON in rows else rows.with_columns(pl.lit(KEPT, pl.UInt8).alias(REASON))
    kept = rows.filter(pl.col(REASON) == KEPT)
    for name in (ID, MODEL):
        if empty := int(is_blank(kept[name]).sum()):
            raise InputError(
                f"{log.name}: {flag(own[name].option)} {own[name].name!r} is empty in "
                f"{counted(empty)}. Fill it in, or leave them out with --where."
            )
    event = _event(kept, own, log.name)
    shared = {
        name: "the labels" if column.option == "label" else f"the values of {quoted(column.name)}"
        for name, column in own.items()
        if not column.model and name not in (*event, MODEL)
    }
    classes = {name for name in shared if own[name].role == "class"}
    wide = one_for_each(kept, event, shared | {REASON: ""}, classes, f"{log.name}: ", own[ID].name)
    firsts = {replace(column, model=None): name for name, column in own.items() if column.model}
    for name, column in ((name, column) for name, column in columns.items() if column.model):
        said = kept.filter(pl.col(MODEL) == column.model)
        said = said.select(*event, pl.col(firsts[replace(column, model=None)]).alias(name))
        wide = wide.join(said, event, "left", nulls_equal=True, maintain_order="left")

    # An event that has no row to keep is counted once, with what --count says of it.
    left_out = rows.filter(pl.col(REASON) != KEPT).join(kept, event, "anti", nulls_equal=True)
    left_out = left_out.sort(pl.col(REASON) == FILTERED, MODEL).unique(event, keep="first")
    wide = pl.concat([wide, left_out.drop(MODEL)], how="diagonal")
    parts = [_WidePart([], {}, log.projection, log.name, wide.slice(*r)) for r in ranges(len(wide))]
    notes, projection = [*log.notes, *log.notes_from(diagnostics)], log.projection
    return replace(log, parts=parts, notes=notes, projection=replace(projection, late=None))


def _event(rows: pl.DataFrame, columns: Mapping[str, Column], log: str) -> list[str]:
    """The columns that tell events apart. Ids may start again in each slice, as in a data set."""
    for options in (_VALIDATION, (*_VALIDATION, "by")):
        event = [ID, *(name for name, column in columns.items() if column.option in options)]
        if not len(repeated := rows.filter(rows.select(*event, MODEL).is_duplicated())):
            return event
    id, model = repeated.sort(ID, MODEL).select(ID, MODEL).row(0)
    raise InputError(
        f"{log}: the model {quoted(model)} has several rows for {columns[ID].name} {quoted(id)}. "
        "Keep one. If ids start again in each data set, name that column in --by."
    )
