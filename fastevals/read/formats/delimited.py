"""CSV and its kin. Every field is read as text, so that nothing is guessed from the first rows."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self, TextIO, cast

import numpy as np
import polars as pl

from fastevals.errors import InputError, counted, quoted
from fastevals.read.formats.dialect import Dialect, refuse_totals, sniff
from fastevals.read.formats.reader import Address, ParseOptions, Reader, Schema, Together
from fastevals.read.formats.text import CHUNK_CHARACTERS, TextFile, chunks
from fastevals.read.numbers import POINT

_MOST_QUOTED_LINES = 100_000
_END = "\uffffend"  # in no text. Not a NUL, after which older PyArrow can miss a separator


@dataclass
class Delimited(Reader):
    text: TextFile
    dialect: Dialect
    name: str
    schema: Schema
    rows: int
    parsing: ParseOptions
    notes: Sequence[str]
    hint: str | None

    @classmethod
    def open(
        cls, text: TextFile, sample: str, named: frozenset[str], known: dict[str, Dialect]
    ) -> Self:
        """Open a file. One that starts with a `known` header takes that header's dialect."""
        name, notes = text.file.name, text.notes
        dialect = known.get(sample[: sample.find("\n")])
        if not dialect or dialect.header_end > 1:
            if not (dialect := sniff(sample, named)):
                raise InputError(f"{name} has no header and no rows. Write it again, or remove it.")
            known.setdefault(dialect.header_line, dialect)
        if dialect.titles:
            notes.append(f"{name}: passed over {counted(dialect.titles, 'line')} above the header.")
        schema = dict.fromkeys(dialect.names, pl.String())
        rows = text.file.size * (sample.count("\n") + 1) // len(sample)
        mark = dialect.decimal_mark or (POINT if dialect.separator == "," else None)
        hint = None
        if dialect.is_headless:
            hint = f"It seems to have no header: it begins {quoted(dialect.header_line)}. Add one."
        return cls(text, dialect, name, schema, rows, ParseOptions(True, mark), notes, hint)

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        return [self if t is self.text else replace(self, text=t) for t in self.text.split(b'"')]

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        last_chunks = ["", ""]
        with self._body() as stream:
            for chunk in chunks(stream):
                if (frame := self._rows(chunk, columns)) is None:
                    frame = self._rows(chunk := chunk + _rest_of_quote(stream), columns)
                if '"' in chunk and (frame is None or frame.height <= chunk.count("\n", 0, -1)):
                    frame = self._check_quotes(chunk, columns, frame)
                if frame is None:
                    with self.text.whole.open() as whole:
                        raise InputError(f"{self.name}: {_fault(whole, self.dialect)}")
                last_chunks = [last_chunks[1], chunk]
                yield frame
        if self.text.stop is None:
            self._refuse_totals("".join(last_chunks))

    @classmethod
    def read_together(
        cls, readers: Sequence[Reader], columns: Sequence[str], with_owners: bool
    ) -> Together | None:
        """Parse the files as one text, if every line of it turns out to be a row."""
        alike, texts, room = cast(Sequence[Delimited], readers), [], 2 * CHUNK_CHARACTERS
        for each in alike:
            if (
                each.dialect.header_line != alike[0].dialect.header_line
                or each.text.file.size > room
            ):
                return super().read_together(readers, columns, with_owners)
            with each._body() as stream:
                texts.append(text := stream.read(room).rstrip("\n"))
                if stream.read(1):
                    return None
            each._refuse_totals(text)
            room -= len(text)
        lines = [text.count("\n") + 1 if text else 0 for text in texts]
        frame = alike[0]._rows("\n".join(filter(None, texts)), columns)
        if frame is None or frame.height != sum(lines):
            return super().read_together(readers, columns, with_owners)
        return frame, pl.Series(np.arange(len(alike), dtype=np.uint32).repeat(lines))

    @contextmanager
    def _body(self) -> Iterator[TextIO]:
        with self.text.open() as stream:
            for _ in range(0 if self.text.start else self.dialect.header_end):
                stream.readline()
            yield stream

    def _check_quotes(
        self, chunk: str, columns: Sequence[str], usual: pl.DataFrame | None
    ) -> pl.DataFrame | None:
        """Return the rows of a chunk whose quotes span lines. A TSV may quote nothing at all."""
        bare = self._rows(chunk, columns, quote_char=False) if len(self.schema) > 1 else None
        if bare is None or (usual is not None and usual.height >= bare.height):
            return usual
        if usual is not None and self.dialect.separator != "\t":
            raise InputError(
                f"{self.name}: a value in quotes spans lines that look like whole rows. Remove any "
                "stray quote, or save the file as Parquet."
            )
        return bare if self.dialect.separator == "\t" else None

    def _refuse_totals(self, end: str) -> None:
        separator = self.dialect.separator
        end = end.rstrip(f"\n {separator}")
        if re.match(r'(?i)"?(grand|total|sum)', end[end.rfind("\n") + 1 :]):
            refuse_totals(self.name, [line.partition(separator)[0] for line in end.split("\n")])

    def _rows(self, chunk: str, columns: Sequence[str], **quoting: Any) -> pl.DataFrame | None:
        """Parse a chunk, without empty rows and the headers of files joined end to end."""
        dialect, wanted = self.dialect, list(columns) or self.dialect.names[:1]
        copies = {copy: name for name in wanted for copy in dialect.copies.get(name, ())}
        wanted = list(dict.fromkeys([*wanted, *copies]))
        if dialect.is_spaced:
            chunk = re.sub(f'("[^"]*")|(?<={re.escape(dialect.separator)}) +', r"\1", chunk)
        if not quoting and "\\" in chunk and '\\"' in chunk:
            chunk = _with_doubled_quotes(chunk, dialect.separator)
        if (frame := _parse(chunk, dialect, wanted, quoting)) is None or len(self.schema) == 1:
            return frame
        for copy, name in copies.items():
            if not frame[name].equals(frame[copy]):
                raise InputError(
                    f"{self.name} has several columns called {name!r}, which differ. Rename one, "
                    f"or name {copy!r}."
                )
        # Searching the text is slow, so the parsed columns must show a sign of either first.
        fillers = []
        if all(column.has_nulls() for column in frame):
            fillers += [dialect.separator * (len(self.schema) - 1)]
        title = dialect.header[dialect.names.index(wanted[0])]
        if frame.to_series().alias("value").str.ends_with(title).any():
            fillers += [dialect.header_line, "\ufeff" + dialect.header_line]
        bare = f"\n{chunk}\n" if fillers else ""
        for line in fillers:
            while f"\n{line}\n" in bare:
                bare = bare.replace(f"\n{line}\n", "\n")
        return _parse(bare, dialect, wanted, quoting) if 0 < len(bare) <= len(chunk) else frame


def _parse(chunk: str, dialect: Dialect, wanted: list[str], quoting: Any) -> pl.DataFrame | None:
    """Return the chunk's rows, or None if one is ragged or the chunk ends within quotes.

    PyArrow parses, as Polars would pad a short row with nulls. A last row of our own comes
    through whole only if every quote before it was closed.
    """
    import pyarrow as pa
    from pyarrow import csv as arrow

    names, separator = dialect.names, dialect.separator
    data = f"{chunk}\n{separator.join([_END] * len(names))}\n".encode()

    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.replace(separator, "").strip() else "skip"

    quoting = {"newlines_in_values": True, "invalid_row_handler": skip_if_blank, **quoting}
    as_text = {"column_types": dict.fromkeys(wanted, pa.string()), "strings_can_be_null": True}
    try:
        table = arrow.read_csv(
            pa.BufferReader(data),
            arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow.ParseOptions(delimiter=separator, **quoting),
            arrow.ConvertOptions(include_columns=wanted, null_values=[""], **as_text),
        )
    except pa.ArrowInvalid:
        return None
    frame = pl.DataFrame(table)
    return frame.head(-1) if frame.row(-1)[0] == _END else None


def _with_doubled_quotes(chunk: str, separator: str) -> str:
    r"""Rewrite Spark's \" and \\ within quotes, unless the chunk is well formed as it stands.

    PyArrow 27 misreads \" with no error, and its `escape_char` drops a backslash outside quotes.
    """
    other = f"[^\n{re.escape(separator)}]"
    start, end = f'"(?<!{other}")', f'"(?!{other})'
    standard = re.finditer(f'{start}(?:(?:[^"]++|"")*+({end}))?', chunk)
    if all(field[1] for field in standard):
        return chunk

    def doubled(field: re.Match[str]) -> str:
        return "\\".join(each.replace('\\"', '""') for each in field[1].split("\\\\")).join('""')

    return re.sub(rf'(?s){start}((?:[^"\\]++|\\.)*+){end}', doubled, chunk)


def _rest_of_quote(stream: TextIO) -> str:
    """Read on from within quotes, up to the first line that ends outside them."""
    lines = []
    for line in islice(stream, _MOST_QUOTED_LINES):
        lines.append(line)
        if (line.count('"') - len(re.findall(r'\\"(?!"[^,;|\t\n])', line))) % 2:
            break
    return "".join(lines)


def _fault(stream: TextIO, dialect: Dialect) -> str:
    """Read a malformed file again, slowly, to say which line is at fault."""
    separator, width = dialect.separator, len(dialect.header)
    body = islice(stream, dialect.header_end, None)
    lines = (_with_doubled_quotes(each, separator) if '\\"' in each else each for each in body)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=dialect.is_spaced)
    first = line = opening = dialect.header_end + 1
    with suppress(csv.Error):  # a field of no end
        for fields in reader:
            if len(fields) != width and "".join(fields).strip():
                way_out = f"Mend or remove it, and quote any value that holds {separator!r}."
                if line == first and len(fields) == width + 1:
                    way_out += " If it begins with R's row names, save with row.names = FALSE."
                return (
                    f"line {line} has {counted(len(fields), 'field')} where the header has "
                    f"{width}: {separator.join(fields)[:80]!r}. {way_out}"
                )
            opening, line = line, first + reader.line_num
        line = opening
    return f"a quote that opens in line {line} is never closed. Close or remove it."
