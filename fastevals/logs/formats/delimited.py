"""CSV and its kin. Every field is read as text, so that nothing is guessed from the first rows."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self, TextIO, cast

import numpy as np
import polars as pl

from fastevals.errors import InputError, counted, quoted
from fastevals.logs.formats.dialect import Dialect, sniff
from fastevals.logs.formats.reader import Address, ParseOptions, Reader, Schema, Together
from fastevals.logs.formats.text import CHUNK_CHARACTERS, Text, chunks

_MOST_QUOTED_LINES = 100_000
_TOTALS = re.compile(r'(?i)"?((grand )?totals?|sum):?"?')
_END = "\uffffend"  # in no text. Not a NUL, after which older PyArrow can miss a separator


@dataclass
class Delimited(Reader):
    text: Text
    dialect: Dialect
    name: str
    schema: Schema
    rows: int
    parsing: ParseOptions
    notes: Sequence[str]
    hint: str | None

    @classmethod
    def open(cls, text: Text, sample: str, named: frozenset[str]) -> Self:
        name = text.file.name
        if not (dialect := sniff(sample, named)):
            raise InputError(f"{name} has no header and no rows. Write it again, or remove it.")
        schema = dict.fromkeys(_names(dialect.header), pl.String())
        rows = text.file.size * (sample.count("\n") + 1) // len(sample)
        parsing = ParseOptions(
            True, dialect.decimal_mark or ("." if dialect.separator == "," else None)
        )
        notes = text.notes
        if dialect.titles:
            notes.append(f"{name}: passed over {counted(dialect.titles, 'line')} above the header.")
        has_numbers = sum(bool(re.fullmatch(r"\s*-?[\d.,e-]*\d", each)) for each in dialect.header)
        hint = f"It seems to have no header: it begins {quoted(dialect.header_line)}. Add one."
        return cls(
            text,
            dialect,
            name,
            schema,
            rows,
            parsing,
            notes,
            hint if 2 * has_numbers >= len(schema) else None,
        )

    def split(self, needed: Collection[Address], repetitive: Collection[str]) -> Sequence[Reader]:
        return [replace(self, text=each) for each in self.text.split(b'"')]

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self._body() as stream:
            for chunk in chunks(stream):
                if (frame := self._rows(chunk, columns)) is None:
                    frame = self._rows(chunk := chunk + _rest_of_quote(stream), columns)
                if '"' in chunk and (frame is None or frame.height <= chunk.count("\n", 0, -1)):
                    frame = self._with_other_quoting(chunk, columns, frame)
                if frame is None:
                    raise self._malformed()
                if self.text.stop is None and len(chunk) < CHUNK_CHARACTERS:
                    self._check_no_totals(chunk)
                yield frame

    @classmethod
    def read_together(
        cls, readers: Sequence[Reader], columns: Sequence[str], with_owners: bool
    ) -> Together | None:
        """Parsed as one text, if every line of it turns out to be a row."""
        alike, texts, room = cast(Sequence[Delimited], readers), [], 2 * CHUNK_CHARACTERS
        for each in alike:
            with each._body() as stream:
                texts.append(text := stream.read(room).rstrip("\n"))
                if stream.read(1) or each.dialect.header_line != alike[0].dialect.header_line:
                    return super().read_together(readers, columns, with_owners)
            each._check_no_totals(text)
            room -= len(text)
        lines = [text.count("\n") + 1 if text else 0 for text in texts]
        frame = alike[0]._rows("\n".join(filter(None, texts)), columns)
        if (
            frame is None
            or frame.height != sum(lines)
            or len({r.dialect.is_spaced for r in alike}) > 1
        ):
            return super().read_together(readers, columns, with_owners)
        return frame, pl.Series(np.arange(len(alike), dtype=np.uint32).repeat(lines))

    @contextmanager
    def _body(self) -> Iterator[TextIO]:
        with self.text.open() as stream:
            for _ in range(0 if self.text.start else self.dialect.header_end):
                stream.readline()
            yield stream

    def _with_other_quoting(
        self, chunk: str, columns: Sequence[str], usual: pl.DataFrame | None
    ) -> pl.DataFrame | None:
        """Spark puts a backslash before a quote, and a TSV may quote nothing at all."""
        if usual is None and '\\"' in chunk:
            usual = self._rows(chunk, columns, escape_char="\\")
        bare = self._rows(chunk, columns, quote_char=False) if len(self.schema) > 1 else None
        if bare is None or (usual is not None and usual.height >= bare.height):
            return usual
        if usual is not None and self.dialect.separator != "\t":
            raise InputError(
                f"{self.name}: a value in quotes spans lines that look like whole rows. Remove any "
                "stray quote, or save the file as Parquet."
            )
        return bare if self.dialect.separator == "\t" else None

    def _rows(self, chunk: str, columns: Sequence[str], **quoting: Any) -> pl.DataFrame | None:
        """Without a spreadsheet's empty rows, and the headers of files joined end to end."""
        frame = self._parse(chunk, columns, quoting)
        if frame is None or len(self.schema) == 1:
            return frame
        # Searching the text is slow, so the parsed columns must show a sign of either first.
        fillers = []
        if all(column.has_nulls() for column in frame):
            fillers += [self.dialect.separator * (len(self.schema) - 1)]
        column = frame.to_series()
        title = self.dialect.header[list(self.schema).index(column.name)]
        if column.alias("value").str.ends_with(title).any():  # its name may look like a pattern
            fillers += [self.dialect.header_line, "\ufeff" + self.dialect.header_line]
        bare = _without_lines(chunk, fillers)
        return frame if len(bare) == len(chunk) else self._parse(bare, columns, quoting)

    def _check_no_totals(self, end: str) -> None:
        """A spreadsheet's last row may add up the others. A word that other rows have is data."""
        above, _, last = end.rstrip(f"\n {self.dialect.separator}").rpartition("\n")
        first = last.partition(self.dialect.separator)[0]
        if above and _TOTALS.fullmatch(first) and f"\n{first}" not in f"\n{above}":
            raise InputError(
                f"{self.name}: the last row seems to add up the others: {last[:80]!r}. "
                "Remove it, or move it up if it is a row like any other."
            )

    def _parse(self, chunk: str, columns: Sequence[str], quoting: Any) -> pl.DataFrame | None:
        """The chunk's rows, or None if one is ragged or it ends within quotes.

        PyArrow parses, as Polars would pad a short row with nulls. A last row of our own comes
        through whole only if every quote before it was closed.
        """
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        names, separator = list(self.schema), self.dialect.separator
        wanted = list(columns) or names[:1]
        if self.dialect.is_spaced:
            chunk = re.sub(f'("[^"]*")|(?<={re.escape(separator)}) +', r"\1", chunk)
        data = f"{chunk}\n{separator.join([_END] * len(names))}\n".encode()

        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.replace(separator, "").strip() else "skip"

        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    invalid_row_handler=skip_if_blank,
                    **quoting,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        frame = pl.DataFrame(table)
        return frame.head(-1) if frame.row(-1)[0] == _END else None

    def _malformed(self) -> InputError:
        """Read again, slowly, to say which line is at fault."""
        with self.text.whole.open() as stream:
            return InputError(f"{self.name}: {_fault(stream, self.dialect)}")


def share_decimal_mark(readers: Sequence[Reader]) -> None:
    """A file that shows none follows the others, as its rows would in one file with theirs."""
    delimited = [reader for reader in readers if isinstance(reader, Delimited)]
    if len(marks := {reader.dialect.decimal_mark for reader in delimited} - {None}) == 1:
        for reader in delimited:
            reader.parsing = ParseOptions(True, *marks)


def _without_lines(text: str, unwanted: list[str]) -> str:
    if not unwanted:
        return text
    text = f"\n{text}\n"
    for line in unwanted:
        while f"\n{line}\n" in text:
            text = text.replace(f"\n{line}\n", "\n")
    return text[1:-1]


def _rest_of_quote(stream: TextIO) -> str:
    """From within quotes, the lines up to the first that ends outside them."""
    lines = []
    for line in islice(stream, _MOST_QUOTED_LINES):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _names(header: Sequence[str]) -> list[str]:
    """The header's names. One that is empty or repeated is told apart by its position."""
    names = [field.strip() for field in header]
    uses = Counter(names)
    return [
        name if name and uses[name] == 1 else f"{name} (column {position})".strip()
        for position, name in enumerate(names, 1)
    ]


def _fault(stream: TextIO, dialect: Dialect) -> str:
    reader = csv.reader(
        islice(stream, dialect.header_end, None),
        delimiter=dialect.separator,
        skipinitialspace=dialect.is_spaced,
    )
    line = last_start = dialect.header_end + 1
    try:
        for fields in reader:
            if len(fields) != len(dialect.header) and "".join(fields).strip():
                is_first = line == dialect.header_end + 1 and len(fields) == len(dialect.header) + 1
                return (
                    f"line {line} has {counted(len(fields), 'field')} where the header has "
                    f"{len(dialect.header)}: {dialect.separator.join(fields)[:80]!r}. "
                    f"Mend or remove it, and quote any value that holds {dialect.separator!r}."
                    + is_first
                    * " If it begins with R's row names, save with row.names = FALSE."
                )
            last_start, line = line, dialect.header_end + reader.line_num + 1
    except csv.Error:
        last_start = line
    return f"a quote that opens in line {last_start} is never closed. Close or remove it."
