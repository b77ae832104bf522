"""Reading the files of --labels into one entry for each id."""

import polars as pl

from fastevals.errors import InputError, counted, listing, suggest
from fastevals.logs.catalog import Catalog
from fastevals.logs.classes import LISTED, UNLISTED, class_of, spelling
from fastevals.logs.columns import Column, match
from fastevals.logs.diagnostics import Diagnostics
from fastevals.logs.keys import id_type
from fastevals.logs.late_labels import LABEL, LateLabels
from fastevals.logs.log import parts_of
from fastevals.logs.options import ReadOptions
from fastevals.logs.projection import Projection

ID = "id"


def read_labels(
    files: Catalog, log: Catalog, projection: Projection, options: ReadOptions
) -> tuple[LateLabels, list[str]]:
    """The labels for the projection's LABEL, and notes on them."""
    label, id = projection.columns[LABEL], options.id or ""
    notes = _checked(files, label, options)
    dtype = id_type(*({at[id].dtype for _, at in side.locate({id: ID})} for side in (log, files)))
    columns = {ID: Column(id, "id", ID)} | ({} if options.listed else {LABEL: label})
    own = Projection(columns, projection.calendar, projection.declared_classes, {ID: dtype})

    diagnostics = Diagnostics()
    label_type = pl.String if label.role == "class" else pl.Float64
    batches = [pl.DataFrame(schema={ID: dtype, LABEL: label_type})]
    for part in parts_of(files.locate(own.needs(columns)), own):
        for batch in part.batches(list(columns), diagnostics):
            values = pl.lit(LISTED) if options.listed else _uniform(batch[LABEL], label)
            batches.append(batch.with_columns(label=values))
    entries = pl.concat(batches)
    unmatchable = entries[ID].null_count()

    entries = _one_for_each_id(entries.drop_nulls(ID), files.name, id)
    unlisted = pl.Series([UNLISTED if options.unlisted else None], dtype=label_type)
    labels = pl.concat([entries[LABEL], unlisted], rechunk=True)
    if label.role == "class":
        labels = labels.cast(pl.Enum(labels.drop_nulls().unique().sort()))
    late = LateLabels(files.name, id, entries[ID].rechunk(), labels, unmatchable)
    return late, [*files.notes, *notes, *sorted(diagnostics.notes)]


def _checked(files: Catalog, label: Column, options: ReadOptions) -> list[str]:
    if label.role != "class" and (options.listed or options.unlisted):
        raise InputError("--listed and --unlisted give classes, not numbers. Leave them out.")
    has_labels = match(label.name, files.names) is not None
    if not has_labels and not options.listed:
        raise InputError(
            f"{files.name} has no column {label.name!r} for --label. "
            f"{suggest(label.name, files.names, 'columns')} "
            "For a bare list of ids, give --listed positive."
        )
    unread = f"{label.name!r} in {files.name} is not read: --listed makes every id a positive."
    return [unread] if has_labels and options.listed else []


def _uniform(values: pl.Series, label: Column) -> pl.Series:
    """In one type, as the files' own may differ."""
    if label.role != "class":
        return values.cast(pl.Float64).fill_nan(None)
    distinct = values.unique().drop_nulls()
    spellings = pl.Series([spelling(each) for each in distinct], dtype=pl.String)
    if not len(distinct):
        return values.cast(pl.String)
    return values.replace_strict(distinct, spellings, default=None, return_dtype=pl.String)


def _one_for_each_id(entries: pl.DataFrame, name: str, id: str) -> pl.DataFrame:
    """Sorted by id. An empty label gives way to any other entry of its id."""
    entries = entries.sort(ID)
    is_repeat = pl.col(ID) == pl.col(ID).shift()
    if not entries.select(is_repeat.any()).item():
        return entries
    meaning = pl.col(LABEL)
    if entries[LABEL].dtype == pl.String:
        spellings = entries[LABEL].unique().drop_nulls()
        meaning = meaning.replace({each: class_of(each) for each in spellings})
    entries = entries.sort(ID, LABEL, nulls_last=True)
    if len(disputed := entries.filter(is_repeat & (meaning != meaning.shift()))[ID]):
        labels = entries.filter(entries[ID] == disputed.head(1))[LABEL].drop_nulls().unique()
        raise InputError(
            f"{name}: the labels disagree for {counted(disputed.n_unique(), 'id')}, such as "
            f"{id} {disputed[0]!r} with {listing(labels.sort())}. Keep one entry for each id."
        )
    return entries.filter(~is_repeat.fill_null(False))
