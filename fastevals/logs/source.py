"""A log that is found and opened, before its columns are chosen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastevals.errors import InputError
from fastevals.logs.catalog import open_catalog
from fastevals.logs.columns import Column, parse_slicing
from fastevals.logs.entries import read_labels
from fastevals.logs.late_labels import LABEL
from fastevals.logs.log import Log, parts_of
from fastevals.logs.options import ReadOptions
from fastevals.logs.projection import Projection
from fastevals.logs.selection import Selection
from fastevals.logs.sql import Sql
from fastevals.logs.strings import MISSING
from fastevals.logs.times import Calendar
from fastevals.options import flag
from fastevals.runner import check_not_forked


class Source:
    def __init__(self, log: Any, options: ReadOptions) -> None:
        check_not_forked()
        self._options = options
        self._calendar = Calendar(options.timezone, options.date_format)
        self._selection = Selection.of(options, self._calendar)
        self._catalog = open_catalog(log, options, self._selection)

    @property
    def name(self) -> str:
        return self._catalog.name

    @property
    def names(self) -> list[str]:
        """The columns on offer, with partitions and the fields of structs."""
        return self._catalog.names

    def slicing(self, text: str) -> list[Column]:
        return parse_slicing(text, self.names)

    def select(self, columns: Mapping[str, Column]) -> Log:
        """The log with these columns, under the caller's own names for them."""
        options, catalog = self._options, self._catalog
        projection = self._projection(columns)
        files, notes = list(catalog.files), catalog.notes
        if options.labels and LABEL in columns:
            _check_own_labels_unused(projection)
            label_files = open_catalog(options.labels, options)
            late, label_notes = read_labels(label_files, catalog, projection, options)
            projection = replace(projection, late=late)
            files += label_files.files
            notes += label_notes

        located = catalog.locate(projection.needs(columns))
        keys = {
            name: catalog.variable(column.name, column.option)
            for name, column in columns.items()
            if column.role == "key"
        }
        projection = replace(projection, key_types={name: key.dtype for name, key in keys.items()})
        return Log(
            catalog.name,
            parts_of(located, projection),
            files,
            notes,
            projection,
            has_untyped_keys=any(key.is_untyped for key in keys.values()),
            ids_may_repeat=bool(options.repeat or options.role or options.cluster == options.id),
            is_pruned=catalog.is_pruned,
        )

    def _projection(self, columns: Mapping[str, Column]) -> Projection:
        options = self._options
        formulas = {
            name: self._typed(Sql.parse(column.name, column.option, self._calendar))
            for name, column in columns.items()
            if column.role == "sql"
        }
        scored = {column.name for column in columns.values() if column.option == "class_scores"}
        declared = frozenset(options.classes + options.positive + options.negative) | {
            word
            for word in MISSING
            for p in options.class_scores
            if p.replace("{class}", word) in scored
        }
        selection = self._selection
        if selection and selection.where:
            selection = replace(selection, where=self._typed(selection.where))
        return Projection(dict(columns), self._calendar, declared, {}, formulas, selection)

    def _typed(self, sql: Sql) -> Sql:
        sql.check_constants(self.names)
        return sql.typed({name: self._catalog.variable(name, sql.option) for name in sql.columns})


def open_source(log: Any, options: ReadOptions) -> Source:
    """A path, glob, folder or s3:// URL, a list of them, or a frame in memory."""
    return Source(log, options)


def _check_own_labels_unused(projection: Projection) -> None:
    """Late labels replace the log's own, so nothing else may look at those."""
    label = projection.columns[LABEL].name
    if option := projection.needs(name for name in projection.columns if name != LABEL).get(label):
        raise InputError(
            f"{flag(option)} cannot use {label!r}, as the labels come from --labels. "
            "Use another column, or join the labels to the log beforehand."
        )
