"""JSON Lines: an object on each line. Types come from the whole file, never from its start."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.files import FAILURES
from fastevals.logs.formats.reader import Address, ParseOptions, Reader, Schema
from fastevals.logs.formats.text import Text, chunks

Parsed = TypeVar("Parsed")

# Python writes these words, which are not JSON. A string is matched only to be stepped over.
_NOT_JSON = re.compile(r'"(?:[^"\\\n]|\\.)*"|(NaN|-?Infinity)')
_AS_JSON = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}


@dataclass
class JsonLines(Reader):
    text: Text
    name: str
    schema: Schema
    rows: int
    notes: Sequence[str]
    parsing = ParseOptions(is_untyped=True)

    @classmethod
    def open(cls, text: Text) -> Self:
        rows, empties = 0, []
        with text.open() as stream:
            for chunk in chunks(stream):
                rows += chunk.count("\n")
                empties.append(_parsed(text, chunk, _no_rows))
            schema = pl.concat(empties, how="diagonal_relaxed").schema
        return cls(text, text.file.name, dict(schema), rows, text.notes)

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        return [replace(self, text=each) for each in self.text.split()]

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        schema = {name: self.schema[name] for name in columns or list(self.schema)[:1]}

        def rows(lines: bytes) -> pl.DataFrame:
            with suppress(*FAILURES):
                return pl.read_ndjson(lines, schema=schema)
            # Such as true among numbers: each role knows what to make of the text.
            return pl.read_ndjson(lines, schema={n: _as_text(t) for n, t in schema.items()})

        with self.text.open() as stream:
            for chunk in chunks(stream):
                yield _parsed(self.text, chunk, rows)


def _no_rows(lines: bytes) -> pl.DataFrame:
    return pl.DataFrame(schema=pl.scan_ndjson(lines, infer_schema_length=None).collect_schema())


def _as_text(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: _as_text(inner) for name, inner in pl.Schema(dtype).items()})
    return pl.String()


def _parsed(text: Text, chunk: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    with suppress(*FAILURES):
        return parse(chunk.encode())
    try:
        return parse(_NOT_JSON.sub(lambda found: _AS_JSON.get(found[1], found[0]), chunk).encode())
    except FAILURES:
        _refuse_first_bad_line(text.whole)
        raise


def _refuse_first_bad_line(text: Text) -> None:
    with text.open() as stream:
        for number, line in enumerate(stream, 1):
            with suppress(ValueError):
                if line.isspace() or isinstance(json.loads(line), dict):
                    continue
            raise InputError(
                f"{text.file.name}: line {number} is not a JSON object: {line.strip()[:80]!r}. "
                "Put one whole object on each line."
            )
