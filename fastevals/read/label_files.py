"""Reading and checking the files of --labels."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from fastevals.errors import InputError, listing, quoted, suggest
from fastevals.options import flag
from fastevals.read.catalog import Catalog, Located
from fastevals.read.classes import LISTED, NEGATIVE, POSITIVE, UNLISTED, class_of
from fastevals.read.column_types import ColumnType
from fastevals.read.columns import MODEL_OPTIONS, Column, match
from fastevals.read.fragments import about
from fastevals.read.keys import id_type
from fastevals.read.late_labels import ID, LABEL, LateLabels, comparable_labels, late_name
from fastevals.read.log import parts_of
from fastevals.read.options import ReadOptions
from fastevals.read.projection import Projection, type_of


class LabelFiles(NamedTuple):
    late: LateLabels
    entries: pl.DataFrame  # ID, LABEL and the columns that only these files have
    log_id_type: pl.DataType
    notes: list[str]


def read_labels(
    files: Catalog, log: Catalog, projection: Projection, options: ReadOptions
) -> LabelFiles | None:
    """Read what the projection needs from --labels. Return None if it needs nothing."""
    id, label = options.id or "", projection.columns.get(LABEL)
    # A model's column is always the log's, even where the labels' has the same name.
    used = projection.needs(
        name
        for name, column in projection.columns.items()
        if name != LABEL and column.option not in MODEL_OPTIONS
    )
    used |= projection.unknown.needs() if label else {}
    late = [name for name in used if files.has(name) and not log.has(name)]
    if not label and not late:
        return None
    if label:
        _check_options(files, label, options)
    if label and label.name in used and (label.name not in late or options.unlisted):
        raise InputError(
            f"{flag(used[label.name])} cannot use {label.name!r}, as the labels come from "
            "--labels. Use another column, or join the labels to the log beforehand."
        )

    columns = {ID: Column(id, "id", "id")} | {late_name(n): Column(n, "key", used[n]) for n in late}
    columns |= {LABEL: label} if label and files.has(label.name) else {}
    ours, theirs = ({at[id].dtype for _, at in side.locate({id: "id"})} for side in (log, files))
    calendar = projection.calendar
    types = {
        name: type_of(column, files.column(*column.source), calendar)
        for name, column in columns.items()
    }
    types[ID] = ColumnType(id_type(theirs, ours), calendar)
    reading = Projection(columns, calendar, projection.declared_classes, types, options.classes)
    has_classes = not label or label.role == "class"
    entries, notes = _read(files, reading, has_classes)

    time = projection.unknown.time if label else None
    if time := time if time and time.column in late else None:
        # In order of time, so that an id's first entry counts.
        with about(files.name, "label_time", time.column):
            times = entries[late_name(time.column)]
            order, is_unknown = (
                time.calendar.instants(times).arg_sort(nulls_last=True),
                time.is_unknown(times),
            )
        entries = entries[order].filter(~is_unknown.gather(order))
    has_only_positives = False
    if label and has_classes:
        spelled = entries[LABEL].unique().drop_nulls().sort().to_list()
        _check_classes(files.name, spelled, options)
        if options.listed:
            entries, spelled, notes = entries.with_columns(label=pl.lit(LISTED)), [LISTED], []
        has_only_positives = _are_all_positive(spelled, options)
        entries = entries.cast({LABEL: pl.Enum([*spelled, UNLISTED])})
    parsing = dict.fromkeys(late, files.fragments[0].reader.parsing)
    own = _own_label(log, options) if label else None
    rules = LateLabels(
        files.name,
        parsing,
        own,
        bool(options.unlisted),
        has_only_positives,
        time.column if time else None,
    )
    return LabelFiles(rules, entries, id_type(ours, theirs), notes)


def with_own_labels(located: Located, late: LateLabels | None) -> Located:
    """Add the log's own column of labels to the layout of each file that has it."""
    if not late or not late.own_label:
        return located
    examples = {id(layout): (fragment, layout) for fragment, layout in located}
    layouts = {
        key: {**layout, **fragment.locate([late.own_label])}
        for key, (fragment, layout) in examples.items()
    }
    return [(fragment, layouts[id(layout)]) for fragment, layout in located]


def _read(files: Catalog, reading: Projection, has_classes: bool) -> tuple[pl.DataFrame, list[str]]:
    dtypes = pl.Schema({name: each.dtype for name, each in reading.types.items() if name != LABEL})
    noticed = set[str]()
    batches = [pl.DataFrame(schema={**dtypes, LABEL: pl.String if has_classes else pl.Float64})]
    for part in parts_of(files.locate(reading.needs(reading.columns)), reading):
        for batch in part.batches(list(reading.columns), noticed):
            labels = [comparable_labels(batch[LABEL], has_classes)] if LABEL in batch else []
            batches.append(batch.cast(dtypes).with_columns(labels))
    return pl.concat(batches, how="diagonal"), sorted(noticed)


def _own_label(log: Catalog, options: ReadOptions) -> str | None:
    """Return the log's own column of labels, unless it is a model's, as in a submission."""
    models = [*options.score, *options.prediction, *options.class_scores]
    label = options.label
    return label if label and log.has(label) and not match(label, models) else None


def _check_options(files: Catalog, label: Column, options: ReadOptions) -> None:
    if label.role != "class" and (options.listed or options.unlisted):
        raise InputError("--listed and --unlisted give classes, not numbers. Leave them out.")
    if options.unlisted and options.time and not (options.mature_after or options.label_time):
        raise InputError(
            "--unlisted negative would take a row whose label is still to come for a negative. "
            "Give --mature-after the age by which labels are in, such as 30d, or 0d if all are. "
            "Or say when each label came with --label-time."
        )
    if not files.has(label.name) and not options.listed:
        raise InputError(
            f"{files.name} has no column {label.name!r} for --label. "
            f"{suggest(label.name, files.names, 'columns')} "
            "For a bare list of ids, give --listed positive and --unlisted negative."
        )


def _check_classes(files: str, spelled: Collection[str], options: ReadOptions) -> None:
    positives, negatives = _positives(options), _negatives(options)
    if options.listed:
        if contrary := [text for text in spelled if class_of(text) in negatives]:
            raise InputError(
                f"--listed positive makes every id of {files} a positive, but some have the label "
                f"{quoted(contrary[0])}. Leave --listed out, and name that column with --label."
            )
    elif options.unlisted and positives & set(map(class_of, spelled)):
        # A list may hold positives alone, so a second class need not be the negative one.
        known = positives | negatives
        if unknown := [text for text in spelled if class_of(text) not in known]:
            raise InputError(
                f"{files} holds {listing(unknown)}, which may be positive or negative. Name every "
                "class with --positive or --negative."
            )


def _are_all_positive(spelled: Collection[str], options: ReadOptions) -> bool:
    """Tell whether the labels are all positive.

    Where no --positive is given, a single class counts as positive whatever it is called.
    """
    classes = set(map(class_of, spelled))
    if options.listed or options.positive:
        return bool(classes) and classes <= {LISTED, *_positives(options)}
    return len(classes) == 1 and classes.isdisjoint(_negatives(options))


def _positives(options: ReadOptions) -> set[str | None]:
    return set(map(class_of, options.positive or [POSITIVE]))


def _negatives(options: ReadOptions) -> set[str | None]:
    return {NEGATIVE, "-1", *map(class_of, options.negative)} - _positives(options)
