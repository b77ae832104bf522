"""Finding a table's header and separator from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fastevals.errors import InputError
from fastevals.read.columns import folded
from fastevals.read.conventions import Choice
from fastevals.read.numbers import decimal_mark_of

_SAMPLE_ROWS = 200
_MOST_TITLES = 30
_NUMBER = re.compile(r"\s*-?[\d.,e-]*\d")

Row = tuple[int, list[str]]  # the line on which it ends, and its fields


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: list[str]
    header_line: str
    header_end: int  # how many lines come before the data
    titles: int  # how many of those hold text, besides the header
    decimal_mark: Choice | None
    is_spaced: bool  # a space follows every separator
    names: list[str]  # of the columns, all different
    copies: dict[str, list[str]]  # for a name that the header repeats, the later columns
    is_headless: bool  # the header looks like a row of data


def sniff(sample: str, named: frozenset[str]) -> Dialect | None:
    """Return the layout that explains the sample best. `named` are the run's columns."""
    hint = re.match(r'"?sep=(.)"?\n', sample)  # as Excel writes it
    readings = []
    for separator in hint[1] if hint else [each for each in "\t;,|" if each in sample] or ",":
        if rows := _rows(sample, separator)[bool(hint) :]:
            at = find_header(rows, named)
            header = rows[at][1]
            regular = sum(len(fields) == len(header) for _, fields in rows[at:]) / len(rows[at:])
            fitness = count_named(header, named), len(header) > 1, regular
            readings.append((fitness, separator, at, rows[at:]))
    if not readings:
        return None
    _, separator, titles, ((end, header), *rows) = max(readings, key=lambda each: each[0])
    body = [fields for _, fields in rows]
    mark = decimal_mark_of([field.strip() for fields in body for field in fields])
    names, copies = column_names(header), {}
    for name in {name for name in map(str.strip, header) if name and name not in names}:
        first, *rest = (at for at, field in enumerate(header) if field.strip() == name)
        if all(row[at : at + 1] == row[first : first + 1] for row in body for at in rest):
            names[first], copies[name] = name, [names[at] for at in rest]
    line, is_spaced = sample.split("\n", end)[end - 1], _is_spaced(sample, separator)
    is_headless = _is_data(header, body[0] if body else header)
    return Dialect(
        separator, header, line, end, titles, mark, is_spaced, names, copies, is_headless
    )


def find_header(rows: list[Row], named: frozenset[str]) -> int:
    """Return the first row that names most of the run's columns, and is as wide as the table."""
    width = Counter([len(fields) for _, fields in reversed(rows)]).most_common(1)[0][0]

    def likelihood(at: int) -> tuple[int, bool]:
        fields = rows[at][1]
        is_filled = sum(map(bool, fields)) >= min(width, 2)
        return count_named(fields, named), len(fields) >= width and is_filled

    return max(range(min(len(rows), _MOST_TITLES)), key=likelihood)


def count_named(fields: list[str], named: frozenset[str]) -> int:
    return len(named.intersection(map(folded, fields)))


def column_names(header: Sequence[str]) -> list[str]:
    """Return the header's names, with its position added to each that is empty or repeated."""
    uses = Counter(names := [field.strip() for field in header])
    return [
        name if name and uses[name] == 1 else f"{name} (column {position})".strip()
        for position, name in enumerate(names, 1)
    ]


def refuse_totals(file: str, first_fields: Sequence[str]) -> None:
    """Refuse a last row that adds up the others. A word that other rows have too is data."""
    last = first_fields[-1] if first_fields[1:] else ""
    if re.fullmatch(r'(?i)"?((grand )?totals?|sum):?"?', last) and first_fields.count(last) == 1:
        raise InputError(
            f"{file}: the last row, {last!r}, seems to add up the others. "
            "Remove it, or move it up if it is a row like any other."
        )


def _is_data(header: list[str], row: list[str]) -> bool:
    """Tell whether the header has numbers wherever a row has, and is not pandas' 0,1,2."""
    numbers = [title for title, field in zip(header, row, strict=False) if _NUMBER.fullmatch(field)]
    is_default = list(filter(None, header)) == list(map(str, range(sum(map(bool, header)))))
    return bool(numbers) and all(map(_NUMBER.fullmatch, numbers)) and not is_default


def _is_spaced(sample: str, separator: str) -> bool:
    unquoted = re.sub(r'"[^"]*"', '""', sample) if f"{separator} " in sample else ""
    return f"{separator} " in unquoted and not re.search(f"{re.escape(separator)}\\S", unquoted)


def _rows(sample: str, separator: str) -> list[Row]:
    is_spaced, rows = _is_spaced(sample, separator), list[Row]()
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=is_spaced)
    with suppress(csv.Error):  # the rows before a huge field will do
        filled = ((reader.line_num, fields) for fields in reader if "".join(fields).strip())
        rows.extend(islice(filled, _SAMPLE_ROWS))
    return rows
