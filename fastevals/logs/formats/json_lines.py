"""JSON Lines: an object on each line. Types come from the whole file, never from its start."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar, cast

import polars as pl

from fastevals.errors import InputError
from fastevals.logs.files import FAILURES
from fastevals.logs.formats.reader import Address, ParseOptions, Reader, Schema, outermost
from fastevals.logs.formats.text import Text, chunks
from fastevals.logs.keys import common_type

Parsed = TypeVar("Parsed")

# Python writes these words, which are not JSON. A string is matched only to be stepped over.
_NOT_JSON = re.compile(r'"(?:[^"\\\n]|\\.)*"|(NaN|-?Infinity)')
_AS_JSON = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}
# Polars infers types in a time of lines times keys, so it is given few lines at once.
_BLOCK_CHARACTERS = 1 << 14
_ONE_OBJECT = (
    "The file is one JSON object. Save its table as Parquet, CSV or an object for each line."
)


@dataclass
class JsonLines(Reader):
    text: Text
    name: str
    schema: Schema
    rows: int
    notes: Sequence[str]
    hint: str | None
    parsing = ParseOptions(is_untyped=True)

    @classmethod
    def open(cls, text: Text) -> Self:
        rows, found = 0, list[pl.DataType]()
        with text.open() as stream:
            for block in chunks(stream, _BLOCK_CHARACTERS):
                rows += block.count("\n")
                if (dtype := _parsed(text, block, _type_of)) not in found[-1:]:
                    found.append(dtype)
        hint = _ONE_OBJECT if rows <= 1 else None
        return cls(text, text.file.name, _fields(_merged(found)), rows, text.notes, hint)

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        schema = _narrowed(self.schema, [each for each in needed if each]) or {"": pl.Null()}
        return [replace(self, text=each, schema=schema) for each in self.text.split()]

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


def _type_of(lines: bytes) -> pl.DataType:
    if lines.isspace():
        return pl.Null()
    return pl.Struct(pl.scan_ndjson(lines, infer_schema_length=None).collect_schema())


def _fields(dtype: pl.DataType) -> dict[str, pl.DataType]:
    return {each.name: cast(pl.DataType, each.dtype) for each in getattr(dtype, "fields", ())}


def _merged(dtypes: list[Any]) -> pl.DataType:
    """The type that holds them all."""
    dtypes = [each for each in dtypes if not isinstance(each, pl.Null)]
    if len(dtypes) < 2:
        return dtypes[0] if dtypes else pl.Null()
    if all(isinstance(each, pl.Struct) for each in dtypes):
        fields = defaultdict(list)
        for field in (field for each in dtypes for field in each.fields):
            fields[field.name].append(field.dtype)
        return pl.Struct({name: _merged(each) for name, each in fields.items()})
    if all(isinstance(each, pl.List) for each in dtypes):
        return pl.List(_merged([each.inner for each in dtypes]))
    return pl.String() if any(each.is_nested() for each in dtypes) else common_type(dtypes)


def _narrowed(schema: Schema, needed: list[Address]) -> dict[str, pl.DataType]:
    """With only the needed fields, as an object may have ever new keys."""
    narrow = {name: schema[name] for name in outermost(needed)}
    for name in narrow.keys() - {each[0] for each in needed if not each[1:]}:
        inner = [each[1:] for each in needed if each[0] == name]
        narrow[name] = pl.Struct(_narrowed(_fields(narrow[name]), inner))
    return narrow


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
                "Put each row on one line. A table as one JSON object is not read."
            )
