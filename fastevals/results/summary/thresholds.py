"""The chosen operating points."""

import math

from fastevals.results.run import Run, option
from fastevals.results.summary.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.results.summary.digits import plain
from fastevals.results.summary.names import (
    slice_name,
)
from fastevals.results.summary.statuses import Footnotes, Row

_OUTCOMES = ("tp", "fp", "fn", "tn")


def operating_points(run: Run, most: int) -> list[Section]:
    if (table := run.thresholds) is None or table.is_empty():
        return []
    most *= table["model"].n_unique()
    objective = table["objective"][0]
    is_sliced = table["slicing"].n_unique() > 1
    is_corrected = table["corrected_value"].count() > 0
    notes = Footnotes()
    rows = [
        [
            *[Text(slice_name(run, row))] * is_sliced,
            Text(row["model"]),
            _threshold(row, notes),
            Text(plain(row["value"])),
            *[Text(plain(row["corrected_value"]))] * is_corrected,
            *(count(row[outcome]) for outcome in _OUTCOMES),
        ]
        for row in table.head(most).to_dicts()
    ]
    header = [*["slice"] * is_sliced, "model", "threshold", objective]
    blocks: list[Block] = [Table([*header, *["corrected"] * is_corrected, *_OUTCOMES], rows)]
    blocks += [*notes.lines(), *rest(table.height, most, "thresholds")]
    blocks.append(remark("A row is an alert when its score is at least the threshold."))
    if is_corrected:
        blocks.append(remark("Corrected: less the optimism of choosing on these same rows."))
    title = f"Thresholds for the {'lowest' if option(run, 'minimize') else 'highest'} {objective}"
    if rules := option(run, "subject_to"):
        title += f", subject to {' and '.join(rules)}"
    return [Section(title, blocks)]


def _threshold(row: Row, notes: Footnotes) -> Text:
    threshold, mark = row["threshold"], notes.mark(row)
    if threshold is None:
        return Text("none", mark, "doubt")
    if threshold == math.inf and not (row["tp"] or row["fp"]):
        return Text("inf", f"(no alerts) {mark}".strip())
    return Text(repr(threshold), mark)  # in full: rounded, it would raise other alerts
