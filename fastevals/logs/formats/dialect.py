"""How a delimited file is laid out, told from its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from fastevals.logs.columns import folded
from fastevals.logs.numbers import decimal_mark_of

SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 200
_MOST_TITLES = 30
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')

Row = tuple[int, list[str]]  # the line on which it ends, and its fields


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: tuple[str, ...]
    header_line: str
    header_end: int  # how many lines come before the data
    titles: int  # how many of them hold text, besides the header
    decimal_mark: str | None
    is_spaced: bool  # a space follows every separator


def sniff(sample: str, named: frozenset[str]) -> Dialect | None:
    """The layout that explains the sample best. `named` is what the run may call its columns."""
    hint = _EXCEL_HINT.match(sample)
    readings = []
    for separator in hint[1] if hint else _candidates(sample, named):
        if rows := _rows(sample, separator, _is_spaced(sample, separator))[bool(hint) :]:
            at = _header_at(rows, named)
            readings.append((separator, at, rows[at:]))
    if not readings:
        return None
    if len(readings) > 1:
        readings.sort(key=lambda reading: _fitness(reading[2], named), reverse=True)
    separator, titles, rows = readings[0]
    (header_end, header), *body = rows
    mark = decimal_mark_of([field.strip() for _, fields in body for field in fields])
    line, is_spaced = sample.split("\n", header_end)[header_end - 1], _is_spaced(sample, separator)
    return Dialect(separator, tuple(header), line, header_end, titles, mark, is_spaced)


def _candidates(sample: str, named: frozenset[str]) -> str:
    """Most files begin with a plain header, which spares trying every separator."""
    first = sample.partition("\n")[0]
    present = "".join(each for each in SEPARATORS if each in first)
    is_plain = len(present) == 1 and named and _hits(first.split(present), named) == len(named)
    return present if is_plain else SEPARATORS


def _is_spaced(sample: str, separator: str) -> bool:
    if f"{separator} " not in sample:
        return False
    unquoted = _QUOTED.sub('""', sample)
    return f"{separator} " in unquoted and not re.search(f"{re.escape(separator)}\\S", unquoted)


def _rows(sample: str, separator: str, is_spaced: bool) -> list[Row]:
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=is_spaced)
    rows: list[Row] = []
    try:
        filled = ((reader.line_num, fields) for fields in reader if "".join(fields).strip())
        rows.extend(islice(filled, _SAMPLE_ROWS))
    except csv.Error:
        pass  # what came before a huge field will do
    return rows


def _header_at(rows: list[Row], named: frozenset[str]) -> int:
    """The first row that names most of the run's columns, and is as wide as the table."""
    width = Counter([len(fields) for _, fields in reversed(rows)]).most_common(1)[0][0]

    def likelihood(at: int) -> tuple[int, bool]:
        fields = rows[at][1]
        return _hits(fields, named), len(fields) >= width and sum(map(bool, fields)) >= min(
            width, 2
        )

    if likelihood(0) == (len(named), True):
        return 0
    return max(range(min(len(rows), _MOST_TITLES)), key=likelihood)


def _hits(fields: list[str], named: frozenset[str]) -> int:
    return len(named & {folded(field) for field in fields})


def _fitness(rows: list[Row], named: frozenset[str]) -> tuple[int, bool, float]:
    header = rows[0][1]
    regular = sum(len(fields) == len(header) for _, fields in rows) / len(rows)
    return _hits(header, named), len(header) > 1, regular
