"""The opened tables of a log, and where each keeps its columns."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from fastevals.errors import InputError, counted, suggest
from fastevals.logs.columns import folded
from fastevals.logs.files import File
from fastevals.logs.formats import open_table
from fastevals.logs.formats.frames import table_of
from fastevals.logs.formats.table import Writing, fetch
from fastevals.logs.keys import common_type
from fastevals.logs.listing import REQUESTS_AT_ONCE, Listed, list_files
from fastevals.logs.options import ReadOptions
from fastevals.logs.pieces import Piece, Place
from fastevals.logs.selection import Selection
from fastevals.logs.sql_types import Variable
from fastevals.logs.strings import as_text
from fastevals.options import flag

_MOST_NOTES = 3

Placed = tuple[Piece, Mapping[str, Place]]


class Catalog:
    def __init__(
        self, name: str, pieces: list[Piece], files: Sequence[File] = (), is_pruned: bool = False
    ) -> None:
        self.name, self.pieces, self.files, self.is_pruned = name, pieces, files, is_pruned
        # Thousands of files have only a few layouts, so the first of each speaks for the rest.
        firsts: dict[Hashable, int] = {}
        self._first_alike = [firsts.setdefault(each.layout(), at) for at, each in enumerate(pieces)]
        self._layouts = {at: pieces[at] for at in firsts.values()}

    @cached_property
    def names(self) -> list[str]:
        return list({name: None for piece in self._layouts.values() for name in piece.places})

    @property
    def notes(self) -> list[str]:
        return [note for piece in self.pieces for note in piece.table.notes][:_MOST_NOTES]

    def locate(self, needs: Mapping[str, str]) -> list[Placed]:
        """Each piece with the places of the needed columns. Pieces that are alike share them."""
        places = {at: piece.locate(needs) for at, piece in self._layouts.items()}
        for name, option in needs.items():
            if lacking := {at for at in places if name not in places[at]}:
                raise self._lack(name, option, lacking)
        return list(zip(self.pieces, map(places.__getitem__, self._first_alike), strict=True))

    def variable(self, name: str, option: str) -> Variable:
        placed = [(piece, places[name]) for piece, places in self.locate({name: option})]

        def batches() -> Iterator[pl.Series]:
            in_names = [piece.partitions[name] for piece, place in placed if not place.address]
            yield pl.Series(in_names, dtype=pl.String)
            for piece, place in placed:
                for table in piece.table.split(place.address[:1]) if place.address else ():
                    for frame in table.read(place.address[:1]):
                        yield as_text(fetch(frame, place.address).alias("value"))

        places = {place for _, place in placed}
        is_untyped = any(place.is_untyped for place in places)
        return Variable(common_type(place.dtype for place in places), is_untyped, batches)

    def _lack(self, name: str, option: str, layouts: set[int]) -> InputError:
        lack = f"has no column {name!r} for {flag(option)}"
        if len(layouts) == len(self._layouts):
            hint = suggest(name, self.names, "columns") if self.names else "It has none at all."
            return InputError(f"{self.name} {lack}. {hint}")
        others = sum(at in layouts for at in self._first_alike) - 1
        also = f" (nor have {others:,} more)" if others else ""
        return InputError(
            f"{self.pieces[min(layouts)].table.name} {lack}{also}, though other files do. "
            "Add the column, or leave out the files that lack it."
        )


def open_catalog(log: Any, options: ReadOptions, selection: Selection | None = None) -> Catalog:
    """Find the files, pass over the partitions that are not selected, and read the headers."""
    locations = log if isinstance(log, list | tuple) else [log]
    if not locations:
        raise InputError("No log was given. Name a file or folder.")
    if all(isinstance(each, str | os.PathLike) for each in locations):
        return _of_files([os.fspath(each) for each in locations], options, selection)
    table = table_of(log)
    return Catalog(table.name, [Piece(table)])


def _of_files(locations: list[str], options: ReadOptions, selection: Selection | None) -> Catalog:
    columns = (options.label, options.id, options.time, *options.score, *options.prediction)
    named = frozenset(folded(column) for column in columns if column)

    def piece(each: Listed) -> Piece:
        return Piece(open_table(each.file, options.encoding, named), each.partitions, each.file)

    listed = list_files(locations)
    others = len(locations) - 1
    name = f"{locations[0]} and {counted(others, 'other')}" if others else locations[0]
    kept = selection.pruned(listed) if selection else listed
    # A folder such as run=3 in the path as it was typed must not hide the files' own column.
    typed = next((each for each in reversed(kept or listed) if each.outer), None)
    if typed and (own := typed.outer & set(piece(typed).table.schema)):
        listed = [_without(each, own) for each in listed]
        kept = selection.pruned(listed) if selection else listed
    if not kept:
        raise InputError(
            f"No partition of {name} passes --where, --since and --until: its files run from "
            f"{listed[0].file.name} to {listed[-1].file.name}. Widen the filter."
        )
    if any(each.file.is_remote for each in kept):
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            pieces = list(pool.map(piece, kept))
    else:
        pieces = list(map(piece, kept))
    if len(marks := {each.table.shown_mark for each in pieces} - {None}) == 1:
        for table in (each.table for each in pieces if each.table.writing.is_untyped):
            table.writing = Writing(True, *marks) if hasattr(table, "dialect") else table.writing
    return Catalog(name, pieces, [each.file for each in kept], len(kept) < len(listed))


def _without(listed: Listed, names: frozenset[str]) -> Listed:
    dropped = names & listed.outer
    kept = {name: value for name, value in listed.partitions.items() if name not in dropped}
    return replace(listed, partitions=kept)
