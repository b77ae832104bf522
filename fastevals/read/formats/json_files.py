"""JSON: an object on each line, or one value that holds the whole table."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Self, TypeVar, cast

import polars as pl

from fastevals.errors import InputError
from fastevals.read.files import FAILURES
from fastevals.read.formats.frames import Frame, from_columns
from fastevals.read.formats.reader import Address, ParseOptions, Reader, Schema, outermost
from fastevals.read.formats.text import TextFile, chunks
from fastevals.read.keys import common_type

Parsed = TypeVar("Parsed")

# Python writes these words, which are not JSON. A string is matched only to be stepped over.
_NOT_JSON = re.compile(r'"(?:[^"\\\n]|\\.)*"|(NaN|-?Infinity)')
_AS_JSON = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}
# Polars infers types in a time of lines times keys, so it is given few lines at once.
_BLOCK_CHARACTERS = 1 << 14
MOST_BYTES = 256 << 20  # of a file that is one JSON value


def open_json(text: TextFile, sample: str) -> Reader:
    first, _, rest = sample.strip().partition("\n")
    if first.startswith("{") and first.rstrip().endswith("}") and rest:
        return JsonLines.open(text)
    with text.open() as stream:
        content = stream.read(MOST_BYTES + 1) if text.file.size <= MOST_BYTES else ""
    if not 0 < len(content) <= MOST_BYTES:
        raise InputError(
            f"{text.file.name} is one JSON value of over {MOST_BYTES >> 20} MB, which would be "
            "read whole. Save it as Parquet, or as JSON Lines with a row on each line."
        )
    if (frame := _table_in(content.removeprefix("\ufeff"), first.startswith("["))) is None:
        return JsonLines.open(text)
    reader = Frame(frame, text.file.name)
    reader.notes, reader.omits_nulls = text.notes, True
    return reader


def _table_in(content: str, is_array: bool) -> pl.DataFrame | None:
    """Read an array of rows, or an object of columns as pandas writes one. None for any other."""
    if is_array:
        return _parsed(content, partial(pl.read_json, infer_schema_length=None))
    try:
        value = json.loads(content)
    except ValueError:
        return None  # as JSON Lines, it is refused with the line at fault
    match value:
        case {"columns": [*names], "data": [*rows]}:
            return from_columns({name: [row[at] for row in rows] for at, name in enumerate(names)})
        case columns if columns and all(isinstance(each, list) for each in columns.values()):
            return from_columns(columns)
        case columns if columns and all(isinstance(each, dict) for each in columns.values()):
            index = dict.fromkeys(chain.from_iterable(columns.values()))
            return from_columns({name: list(map(columns[name].get, index)) for name in columns})
    return None


@dataclass
class JsonLines(Reader):
    text: TextFile
    name: str
    schema: Schema
    rows: int
    notes: Sequence[str]
    parsing = ParseOptions(is_untyped=True)
    omits_nulls = True

    @classmethod
    def open(cls, text: TextFile) -> Self:
        rows, found = 0, list[pl.DataType]()
        with text.open() as stream, _naming_bad_line(text):
            for block in chunks(stream, _BLOCK_CHARACTERS):
                rows += block.count("\n")
                if (dtype := _parsed(block, _type_of)) not in found[-1:]:
                    found.append(dtype)
        return cls(text, text.file.name, _fields(_merged(found)), rows, text.notes)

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

        with self.text.open() as stream, _naming_bad_line(self.text):
            yield from (_parsed(chunk, rows) for chunk in chunks(stream))


def _type_of(lines: bytes) -> pl.DataType:
    if lines.isspace():
        return pl.Null()
    return pl.Struct(pl.scan_ndjson(lines, infer_schema_length=None).collect_schema())


def _fields(dtype: pl.DataType) -> dict[str, pl.DataType]:
    return {each.name: cast(pl.DataType, each.dtype) for each in getattr(dtype, "fields", ())}


def _merged(dtypes: list[Any]) -> pl.DataType:
    """Return the type that holds the values of all the given types."""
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
    """Keep only the needed fields, as an object may have ever new keys."""
    narrow = {name: schema[name] for name in outermost(needed)}
    for name in narrow.keys() - {each[0] for each in needed if not each[1:]}:
        inner = [each[1:] for each in needed if each[0] == name]
        narrow[name] = pl.Struct(_narrowed(_fields(narrow[name]), inner))
    return narrow


def _as_text(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: _as_text(inner) for name, inner in pl.Schema(dtype).items()})
    return pl.String()


def _parsed(chunk: str, parse: Callable[[bytes], Parsed]) -> Parsed:
    with suppress(*FAILURES):
        return parse(chunk.encode())
    return parse(_NOT_JSON.sub(lambda found: _AS_JSON.get(found[1], found[0]), chunk).encode())


@contextmanager
def _naming_bad_line(text: TextFile) -> Iterator[None]:
    try:
        yield
    except FAILURES:
        with text.whole.open() as stream:
            for number, line in enumerate(stream, 1):
                with suppress(ValueError):
                    if line.isspace() or isinstance(json.loads(line.lstrip("\ufeff")), dict):
                        continue
                raise InputError(
                    f"{text.file.name}: line {number} is not a JSON object: {line.strip()[:80]!r}. "
                    "Put each row on one line, or all rows in one array."
                ) from None
        raise
