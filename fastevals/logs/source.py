"""A log that is found and opened, before its columns are chosen."""

import os
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from fastevals.errors import InputError, counted, suggest
from fastevals.logs.columns import Column, folded, match, parse_slicing
from fastevals.logs.files import File
from fastevals.logs.formats import open_table
from fastevals.logs.formats.frames import table_of
from fastevals.logs.formats.table import Table
from fastevals.logs.keys import common_type
from fastevals.logs.late import LABEL, LateLabels, id_type, spelled, to_id
from fastevals.logs.listing import Listed, list_files
from fastevals.logs.log import Log, parts_of
from fastevals.logs.pieces import Piece, Place, Rows
from fastevals.logs.pruning import pruned
from fastevals.logs.recipe import Recipe, about
from fastevals.logs.sql import Sql
from fastevals.logs.times import Calendar
from fastevals.logs.window import Window
from fastevals.options import Options, flag

_REQUESTS_AT_ONCE = 16


class Source:
    def __init__(self, log: Any, options: Options) -> None:
        self._options = options
        self._calendar = Calendar(options.timezone, options.date_format)
        self._where = Sql.parse(options.where, "where", self._calendar) if options.where else None
        self._window = Window.of(options)
        self._files: list[File] = []
        self._is_pruned = False
        if locations := _locations(log):
            self._pieces = self._open_files(locations)
            others = len(locations) - 1
            self.name = locations[0] + (f" and {counted(others, 'other')}" if others else "")
        else:
            self._pieces = [Piece(table_of(log))]
            self.name = self._pieces[0].table.name
        # Thousands of files have a few layouts at most, so each is looked into only once.
        layouts: dict[Hashable, int] = {}
        self._layout_of = [
            layouts.setdefault(piece.layout(), at) for at, piece in enumerate(self._pieces)
        ]

    @cached_property
    def names(self) -> list[str]:
        """The columns on offer, with partitions and the fields of structs."""
        layouts = (self._pieces[at].places() for at in dict.fromkeys(self._layout_of))
        return list(dict.fromkeys(name for places in layouts for name in places))

    def slicing(self, text: str) -> list[Column]:
        return parse_slicing(text, self.names)

    def select(self, columns: Mapping[str, Column]) -> Log:
        options = self._options
        formulas = {
            name: Sql.parse(column.source, column.option, self._calendar)
            for name, column in columns.items()
            if column.role == "sql"
        }
        declared = frozenset(options.classes + options.positive + options.negative)
        recipe = Recipe(
            dict(columns), {}, formulas, self._calendar, declared, self._where, self._window,
            options.time or "",
        )  # fmt: skip
        files, notes = self._files, self._notes()
        if options.labels and LABEL in columns:
            self._check_label_unused(recipe)
            late, entries = self._late_labels(columns[LABEL])
            recipe = replace(recipe, late=late)
            files, notes = files + entries._files, notes + entries._notes()

        places = self._locate(recipe.needs(columns))
        keys = {name: column.source for name, column in columns.items() if column.role == "key"}
        stored = {name: [each[source] for each in places.values()] for name, source in keys.items()}
        key_types = {name: common_type(place.dtype for place in stored[name]) for name in keys}
        recipe = replace(recipe, key_types=key_types)
        placed = [
            (piece, places[at]) for piece, at in zip(self._pieces, self._layout_of, strict=True)
        ]
        is_untyped = any(self._pieces[at].table.writing.is_untyped for at in places)
        is_untyped |= any(not place.address for each in stored.values() for place in each)
        ids_may_repeat = bool(options.repeat or options.role or options.cluster == options.id)
        parts = parts_of(placed, recipe)
        return Log(
            self.name, parts, files, notes, recipe, is_untyped, ids_may_repeat, self._is_pruned
        )

    def _open_files(self, locations: list[str]) -> list[Piece]:
        options = self._options
        named = _named_columns(options)

        def table(each: Listed) -> Table:
            return open_table(each.file, options.encoding, named)

        listed = list_files(locations)
        if typed := next((each for each in listed if each.outer), None):
            listed = _without_chance_partitions(listed, typed, options, named)
        kept = pruned(listed, self._where, self._window, options.time or "", self._calendar)
        if not kept:
            raise InputError(
                f"No partition of {locations[0]} passes --where, --since and --until: its files "
                f"run from {listed[0].file.name} to {listed[-1].file.name}. Widen the filter."
            )
        self._files, self._is_pruned = [each.file for each in kept], len(kept) < len(listed)
        if kept[0].file.is_remote:
            with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                tables = list(pool.map(table, kept))
        else:
            tables = list(map(table, kept))
        return [Piece(table, each.partitions) for table, each in zip(tables, kept, strict=True)]

    def _notes(self) -> list[str]:
        return [note for piece in self._pieces for note in piece.table.notes][:3]

    def _locate(self, needs: Mapping[str, str]) -> dict[int, dict[str, Place]]:
        """For each layout, the place of every needed column."""
        places = {at: self._pieces[at].locate(needs) for at in dict.fromkeys(self._layout_of)}
        for name, option in needs.items():
            lacking = [at for at in places if name not in places[at]]
            if len(lacking) == len(places):
                hint = suggest(name, self.names, "columns") if self.names else "It has none."
                raise InputError(f"{self.name} has no column {name!r} for {flag(option)}. {hint}")
            if lacking:
                others = sum(at in lacking for at in self._layout_of) - 1
                raise InputError(
                    f"{self._pieces[lacking[0]].table.name} has no column {name!r} for "
                    f"{flag(option)}{f', nor have {others:,} more' if others else ''}, though the "
                    "other files do. Add the column, or leave out the files that lack it."
                )
        return places

    def _check_label_unused(self, recipe: Recipe) -> None:
        label = recipe.columns[LABEL].source
        if option := recipe.needs(name for name in recipe.columns if name != LABEL).get(label):
            raise InputError(
                f"{flag(option)} cannot use {label!r}, as the labels come from --labels. "
                "Filter the label files instead."
            )

    def _late_labels(self, label: Column) -> tuple[LateLabels, "Source"]:
        options, id = self._options, self._options.id or ""
        if label.role == "number" and (options.listed or options.unlisted):
            raise InputError("--listed and --unlisted give classes, not numbers. Leave them out.")
        unfiltered = replace(options, where=None, since=None, until=None, mature_after=None)
        entries = Source(options.labels, replace(unfiltered, labels=()))
        if not options.listed and match(label.source, entries.names, loosely=True) is None:
            raise InputError(
                f"{entries.name} has no column {label.source!r} for --label. "
                f"{suggest(label.source, entries.names, 'columns')} "
                "For a bare list of ids, give --listed positive."
            )
        stored = (source._locate({id: "id"}).values() for source in (self, entries))
        dtype = id_type(*({places[id].dtype for places in side} for side in stored))
        wanted = {} if options.listed else {LABEL: label}
        ids, labels = (
            [pl.Series(dtype=dtype)],
            [pl.Series(dtype=pl.String if label.role == "class" else pl.Float64)],
        )
        recipe = entries.select(wanted).recipe
        places = entries._locate(recipe.needs(wanted) | {id: "id"})
        for piece, at in zip(entries._pieces, entries._layout_of, strict=True):
            columns = list(dict.fromkeys(p.address[0] for p in places[at].values() if p.address))
            for frame in piece.table.read(columns):
                rows = Rows([piece], places[at], frame)
                with about(rows, "id", id):
                    ids.append(to_id(rows.column(id)[0], dtype))
                for values in recipe.cook(rows, list(wanted), None):
                    labels.append(
                        spelled(values) if label.role == "class" else values.cast(pl.Float64)
                    )
        late = LateLabels.of_entries(
            entries.name,
            id,
            pl.concat(ids),
            pl.concat(labels) if wanted else None,
            bool(options.unlisted),
        )
        return late, entries


def open_source(log: Any, options: Options) -> Source:
    """Find the log's files, pass over the partitions that are ruled out, and read the headers."""
    return Source(log, options)


def _locations(log: Any) -> list[str]:
    """The paths and URLs that the log is, or none if it is in memory."""
    each: Sequence[Any] = log if isinstance(log, list | tuple) else [log]
    if not each:
        raise InputError("No log was given. Name a file or folder.")
    if all(isinstance(location, str | os.PathLike) for location in each):
        return [os.fspath(location) for location in each]
    return []


def _named_columns(options: Options) -> frozenset[str]:
    names = (options.label, options.id, options.time, *options.score, *options.prediction)
    return frozenset(folded(name) for name in names if name)


def _without_chance_partitions(
    listed: list[Listed], example: Listed, options: Options, named: frozenset[str]
) -> list[Listed]:
    """A folder such as run=3 in the path that was typed must not hide the files' own column."""
    try:
        own = open_table(example.file, options.encoding, named).schema
    except InputError:
        return listed
    return [
        replace(
            each,
            partitions={
                k: v for k, v in each.partitions.items() if k not in each.outer or k not in own
            },
        )
        for each in listed
    ]
