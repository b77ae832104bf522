"""A slicing as a list that a reader can search, and rank by any metric.

The page holds the slices as data and draws a few at a time, so that thousands stay quick.
"""

from dataclasses import dataclass
from typing import Any

from fastevals.errors import printable
from fastevals.results.summary.blocks import Table, Text, rest
from fastevals.results.summary.slices import Slicing
from fastevals.results.summary.statuses import Footnotes

PAGE = 15


@dataclass(frozen=True)
class Explorer:
    opening: Table  # all that shows where scripts do not run, as in a mail client
    ranking: str
    remarks: list[Text]
    data: dict[str, Any]  # for explorer.js


def explorer(slicing: Slicing, most: int) -> Explorer:
    """It holds the `most` worst slices by each metric."""
    notes = Footnotes()
    leading = 1 + len(slicing.sizes)
    slices: dict[int, list[str]] = {}
    views, tables = [], []
    for metric in slicing.metrics:
        models = slicing.models(metric)
        order = slicing.in_order(slicing.worst([metric], models, most), metric, models)
        table = slicing.table(order, [(model, metric) for model in models], notes)
        rows = [[_flat(cell) for cell in row] for row in table.rows]
        slices |= {number: row[:leading] for number, row in zip(order, rows, strict=True)}
        tables.append(Table(table.header, table.rows[:PAGE]))
        views.append(
            {
                "metric": metric,
                "ranking": printable(slicing.ranking(metric, models)),
                "header": list(map(printable, table.header)),
                "rows": [[n, *row[leading:]] for n, row in zip(order, rows, strict=True)],
            }
        )
    return Explorer(
        tables[0],
        str(views[0]["ranking"]),
        [*notes.lines(), *rest(slicing.size, most, slicing.source)],
        {"page": PAGE, "slices": slices, "views": views},
    )


def _flat(cell: Text) -> str:
    return printable(f"{cell.text} {cell.aside}" if cell.aside else cell.text)
