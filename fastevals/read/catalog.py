"""The opened fragments of a log, and where each keeps its columns."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import polars as pl

from fastevals.errors import InputError, counted, listing, suggest
from fastevals.options import flag
from fastevals.read.column_types import WholeColumn
from fastevals.read.columns import folded, match
from fastevals.read.formats import Opener
from fastevals.read.formats.delta import Delta
from fastevals.read.formats.frames import reader_of
from fastevals.read.formats.reader import fetch
from fastevals.read.fragments import Fragment, Layout, StoredColumn
from fastevals.read.keys import common_type
from fastevals.read.listing import Listed, is_delta_table, list_files
from fastevals.read.numbers import POINT
from fastevals.read.options import ReadOptions
from fastevals.read.selection import Selection

_MOST_NOTES = 3

Located = list[tuple[Fragment, Layout]]


class Catalog:
    def __init__(self, name: str, fragments: list[Fragment], is_pruned: bool = False) -> None:
        self.name, self.fragments, self.is_pruned = name, fragments, is_pruned
        # Thousands of files have only a few layouts, so the first of each speaks for the rest.
        firsts: dict[Hashable, int] = {}
        self._first_alike = [
            firsts.setdefault(each.likeness(), at) for at, each in enumerate(fragments)
        ]
        self._firsts = {at: fragments[at] for at in firsts.values()}

    @cached_property
    def names(self) -> list[str]:
        return list({name: None for fragment in self._firsts.values() for name in fragment.layout})

    def has(self, name: str) -> bool:
        return match(name, self.names) is not None

    @property
    def notes(self) -> list[str]:
        return [note for fragment in self.fragments for note in fragment.reader.notes][:_MOST_NOTES]

    def locate(self, needs: Mapping[str, str]) -> Located:
        """Return each fragment with its layout of the needed columns.

        Those that are alike share one.
        """
        layouts = {at: fragment.locate(needs) for at, fragment in self._firsts.items()}
        for name, option in needs.items():
            lacking = {at for at in layouts if name not in layouts[at]}
            if len(lacking) < len(layouts):
                for at in [at for at in lacking if self._firsts[at].reader.omits_nulls]:
                    layouts[at] = {**layouts[at], name: StoredColumn(pl.Null(), (), False)}
                    lacking.remove(at)
            if lacking:
                raise self._lack(name, option, lacking)
        for reader in (each.reader for each in self._firsts.values() if not needs):
            if reader.hint:  # no missing column would show that the header is missing
                raise InputError(f"{reader.name} would lose its first row. {reader.hint}")
        return list(zip(self.fragments, map(layouts.__getitem__, self._first_alike), strict=True))

    def values(self, name: str, option: str) -> Iterator[pl.Series]:
        """Yield a column as it is stored, with a partition's value only once."""
        return (batch for _, batches in self._by_file(name, option) for batch in batches)

    def _by_file(self, name: str, option: str) -> Iterator[tuple[str, Iterable[pl.Series]]]:
        located = [(each, layout[name].address) for each, layout in self.locate({name: option})]
        if in_names := [each.partitions.get(name) for each, address in located if not address]:
            yield "a folder's name", [pl.Series(in_names, dtype=pl.String)]
        for fragment, address in located:
            if address:
                frames = (
                    f for r in fragment.reader.split([address], ()) for f in r.read(address[:1])
                )
                yield fragment.reader.name, map(partial(fetch, address=address), frames)

    def column(self, name: str, option: str) -> WholeColumn:
        located = self.locate({name: option})
        kinds = {layout[name] for _, layout in located}
        marks = {each.reader.parsing.decimal_mark for each, at in located if at[name].is_untyped}
        return WholeColumn(
            common_type(stored.dtype for stored in kinds),
            any(stored.is_untyped for stored in kinds),
            partial(self._by_file, name, option),
            next(iter(marks), POINT) if len(marks) < 2 else None,
            any(stored.dtype == pl.Binary for stored in kinds),
        )

    def _lack(self, name: str, option: str, lacking: set[int]) -> InputError:
        lack = f"has no column {name!r} for {flag(option)}"
        if len(lacking) == len(self._firsts):
            hint = suggest(name, self.names, "columns") if self.names else "It has none at all."
            if twins := [n for n in self.names if folded(n).startswith(f"{folded(name)} (column ")]:
                hint = f"Several columns have that name. Choose among {listing(twins)}."
            hint = self.fragments[0].reader.hint or hint
            return InputError(f"{self.name} {lack}. {hint}")
        others = sum(at in lacking for at in self._first_alike) - 1
        also = f" (nor have {others:,} more)" if others else ""
        return InputError(
            f"{self.fragments[min(lacking)].reader.name} {lack}{also}, though other files do. "
            "Add the column, or leave out the files that lack it."
        )


def open_catalog(log: Any, options: ReadOptions, selection: Selection | None = None) -> Catalog:
    """Find the files, pass over the partitions that are not selected, and read the headers."""
    locations = log if isinstance(log, list | tuple) else [log]
    if not locations:
        raise InputError("No log was given. Name a file or folder.")
    if all(isinstance(each, str | os.PathLike) for each in locations):
        return _of_files([os.fspath(each) for each in locations], options, selection)
    reader = reader_of(log)
    return Catalog(reader.name, [Fragment(reader)])


def _of_files(locations: list[str], options: ReadOptions, selection: Selection | None) -> Catalog:
    others = len(locations) - 1
    name = f"{locations[0]} and {counted(others, 'other')}" if others else locations[0]
    tables = list(filter(is_delta_table, locations))
    opened = (Delta.open(each, selection.may_hold if selection else None) for each in tables)
    readers = {each.uri: each for each in opened}.values()
    fragments, is_pruned = list(map(Fragment, readers)), any(each.predicate for each in readers)
    if not (listed := list_files(each for each in locations if each not in tables)):
        return Catalog(name, fragments, is_pruned)

    columns = (options.label, options.id, options.time, *options.score, *options.prediction)
    columns += options.value
    opener = Opener(options.encoding, frozenset(folded(column) for column in columns if column))
    kept = _pruned(listed, selection)
    # A folder such as run=3 in the path as it was typed must not hide the files' own column.
    typed = next((each for each in reversed(kept or listed) if each.outer), None)
    stored = opener.open(typed.file).schema if typed else {}
    if typed and (own := typed.outer.intersection(stored)):
        listed = [_without(each, own) for each in listed]
        kept = _pruned(listed, selection)
    if not kept:
        raise InputError(
            f"No partition of {name} passes --where, --since and --until: its files run from "
            f"{listed[0].file.name} to {listed[-1].file.name}. Widen the filter."
        )
    files = zip(opener.open_all([each.file for each in kept]), kept, strict=True)
    fragments += [Fragment(reader, each.partitions, each.file) for reader, each in files]
    return Catalog(name, fragments, is_pruned or len(kept) < len(listed))


def _pruned(listed: list[Listed], selection: Selection | None) -> list[Listed]:
    shared = set.intersection(*(set(each.partitions) for each in listed))
    if not selection or not shared:
        return listed
    values = {
        key: pl.Series([each.partitions[key] for each in listed], dtype=pl.String) for key in shared
    }
    return list(compress(listed, selection.may_hold(pl.DataFrame(values), is_untyped=True)))


def _without(listed: Listed, names: frozenset[str]) -> Listed:
    dropped = names & listed.outer
    kept = {name: value for name, value in listed.partitions.items() if name not in dropped}
    return replace(listed, partitions=kept)
