"""Tables on the page: how wide they are, and the data of those that a reader can search.

The page holds a long table as data and draws a few rows at a time, so that thousands stay quick.
"""

from typing import Any

from fastevals.errors import printable
from fastevals.output.blocks import PAGE, Table, Text, View

LONG = 24  # characters, from which a text may break anywhere
_FEW = 5  # rows that need no search


def is_searched(table: Table) -> bool:
    return bool(table.views) or (len(table.rows) > _FEW and not table.is_whole)


def views(table: Table) -> list[View]:
    return list(table.views) or [View("", "", range(len(table.header)), range(len(table.rows)))]


def opening(table: Table) -> Table:
    """Return the rows and columns that show where scripts do not run, as in a mail client."""
    if not is_searched(table):
        return table
    view = views(table)[0]
    rows = [[table.rows[row][column] for column in view.columns] for row in view.rows[:PAGE]]
    return Table([table.header[column] for column in view.columns], rows)


def width(table: Table) -> int:
    """Return about how many pixels a table needs. In fewer, the page sets each row as a card."""
    total = 0
    for column in max((view.columns for view in views(table)), key=len):
        cells = [row[column] for row in table.rows[:200]]
        # In characters. What is longer than these limits wraps.
        title = min(len(table.header[column]), 9)
        texts = (max(min(len(cell.text), 18), min(len(cell.aside), 13)) for cell in cells)
        total += 8 * max([title, *texts]) + 16
    return total


def data(table: Table) -> dict[str, Any]:
    """Return the table for tables.js. A cell is its text, aside and tone, with tabs between."""

    def flat(cell: Text) -> str:
        return "\t".join([printable(cell.text), printable(cell.aside), cell.tone]).rstrip("\t")

    return {
        "page": PAGE,
        "long": LONG,
        "header": list(map(printable, table.header)),
        "isCount": table.count_columns,
        "rows": [list(map(flat, row)) for row in table.rows],
        "views": [
            {"order": printable(v.order), "columns": list(v.columns), "rows": list(v.rows)}
            for v in views(table)
        ],
    }
