"""How a delimited file is laid out, told from its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from fastevals.logs.numbers import decimal_mark_of

SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')

Row = tuple[int, list[str]]  # the line on which it ends, and its fields


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: tuple[str, ...]
    header_end: int  # how many lines come before the data
    decimal_mark: str | None


def sniff(sample: str, named: frozenset[str]) -> Dialect | None:
    """The layout that explains the sample best. `named` is what the run may call its columns."""
    hint = _EXCEL_HINT.match(sample)
    readings = []
    for separator in hint[1] if hint else SEPARATORS:
        if rows := _rows(sample, separator)[bool(hint) :]:
            at = _header_at(rows, named)
            readings.append((_fitness(rows[at:], named), separator, rows[at:]))
    if not readings:
        return None
    _, separator, ((header_end, header), *body) = max(readings, key=lambda reading: reading[0])
    mark = decimal_mark_of([field.strip() for _, fields in body for field in fields])
    return Dialect(
        separator, tuple(header), header_end, mark or ("." if separator == "," else None)
    )


def _rows(sample: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(sample), delimiter=separator)
    rows: list[Row] = []
    try:
        filled = (fields for fields in reader if "".join(fields).strip())
        rows.extend((reader.line_num, fields) for fields in islice(filled, _SAMPLE_ROWS))
    except csv.Error:
        pass  # what came before a huge field will do
    return rows


def _header_at(rows: list[Row], named: frozenset[str]) -> int:
    """The row that names most of the run's columns, or else the first that is no title."""
    width = Counter(len(fields) for _, fields in reversed(rows)).most_common(1)[0][0]
    hits = [_hits(fields, named) for _, fields in rows[:30]]
    likely = [at for at, count in enumerate(hits) if count == max(hits)]
    full = (at for at in likely if sum(map(bool, rows[at][1])) >= min(width, 2))
    if max(hits):
        # Only titles may be passed over, never rows of data that happen to hold such a word.
        full = (at for at in full if len(rows[at][1]) >= width or hits[at] > 1)
        first = next(full, likely[0])
        return next((at for at in range(first) if _is_full(rows[at][1], width, hits[at])), first)
    return next((at for at in full if len(rows[at][1]) >= width), 0)


def _is_full(fields: list[str], width: int, hits: int) -> bool:
    return bool(hits) and len(fields) == width > 2 and all(fields)


def _hits(fields: list[str], named: frozenset[str]) -> int:
    return len(named & {" ".join(field.split()).casefold() for field in fields})


def _fitness(rows: list[Row], named: frozenset[str]) -> tuple[int, bool, float]:
    header = rows[0][1]
    regular = sum(len(fields) == len(header) for _, fields in rows) / len(rows)
    return _hits(header, named), len(header) > 1, regular
