"""Reading the files of --labels."""

import polars as pl

from fastevals.errors import InputError, suggest
from fastevals.logs.catalog import Catalog
from fastevals.logs.classes import LISTED, spellings
from fastevals.logs.columns import Column
from fastevals.logs.diagnostics import Diagnostics
from fastevals.logs.keys import id_type
from fastevals.logs.late_labels import ID, LABEL, LateLabels
from fastevals.logs.log import parts_of
from fastevals.logs.options import ReadOptions
from fastevals.logs.projection import Projection
from fastevals.options import flag

_MODEL_OPTIONS = ("score", "prediction", "class_scores")


def read_labels(
    files: Catalog, log: Catalog, projection: Projection, options: ReadOptions
) -> tuple[LateLabels | None, list[str]]:
    """The entries that the projection needs, and notes on them."""
    id, label = options.id or "", projection.columns.get(LABEL)
    # A model's column is always the log's, even where the labels' has the same name.
    used = projection.needs(
        name
        for name, column in projection.columns.items()
        if name != LABEL and column.option not in _MODEL_OPTIONS
    )

    def is_late(name: str) -> bool:
        return files.has(name) and not log.has(name)

    own = {name: f"other{at}" for at, name in enumerate(used) if is_late(name)}
    if not label and not own:
        return None, []
    if label and label.name in used and (label.name not in own or options.unlisted):
        raise InputError(
            f"{flag(used[label.name])} cannot use {label.name!r}, as the labels come from "
            "--labels. Use another column, or join the labels to the log beforehand."
        )
    notes = _checked(files, label, options) if label else []

    columns = {ID: Column(id, "id", "id")} | {own[n]: Column(n, "key", used[n]) for n in own}
    columns |= {LABEL: label} if label and not options.listed else {}
    stored_ids = ({at[id].dtype for _, at in side.locate({id: "id"})} for side in (log, files))
    dtypes = pl.Schema({ID: id_type(*stored_ids)})
    dtypes.update({own[name]: files.variable(name, used[name]).dtype for name in own})
    reading = Projection(columns, projection.calendar, projection.declared_classes, dtypes)

    is_number, diagnostics = label and label.role != "class", Diagnostics()
    batches = [pl.DataFrame(schema={**dtypes, LABEL: pl.Float64 if is_number else pl.String})]
    for part in parts_of(files.locate(reading.needs(columns)), reading):
        for batch in part.batches(list(columns), diagnostics):
            labels = batch.get_column(LABEL, default=pl.Series([LISTED]))
            labels = labels.cast(float).fill_nan(None) if is_number else spellings(labels)
            labels = labels if LABEL in batch else labels.new_from_index(0, batch.height)
            batches.append(batch.cast(dtypes).with_columns(labels.alias(LABEL)))
    others = {name: (own[name], files.fragments[0].reader.parsing) for name in own}
    late = LateLabels.of(pl.concat(batches), files.name, id, others, bool(options.unlisted))
    return late, [*notes, *sorted(diagnostics.notes)]


def _checked(files: Catalog, label: Column, options: ReadOptions) -> list[str]:
    if label.role != "class" and (options.listed or options.unlisted):
        raise InputError("--listed and --unlisted give classes, not numbers. Leave them out.")
    if not files.has(label.name) and not options.listed:
        raise InputError(
            f"{files.name} has no column {label.name!r} for --label. "
            f"{suggest(label.name, files.names, 'columns')} "
            "For a bare list of ids, give --listed positive."
        )
    unread = f"{label.name!r} in {files.name} is not read: --listed makes every id a positive."
    return [unread] if files.has(label.name) and options.listed else []
