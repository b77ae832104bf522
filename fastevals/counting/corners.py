"""The corners of ROC curves. A gap between positives ends at its lowest score, which cells lack."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals.counting.cells import check_same_rows, used_rows
from fastevals.counting.codebook import Codebook
from fastevals.counting.ledger import Ledger
from fastevals.counting.rows import Rows
from fastevals.logs import Log, Part
from fastevals.runner import Runner
from fastevals.tallies import ABOVE, PLACES

_KEYS = ("slice", "model", "corner")
_SUMS = ("tp", "fp", "tp_weight", "fp_weight")


def count_corners(log: Log, book: Codebook, runner: Runner) -> pl.DataFrame:
    """For each slice, model and corner, downwards: its `threshold`, and what it adds to _SUMS."""
    found = runner.reduce("Tracing curves", _Tracer(book), log.parts, _merge)
    check_same_rows(log, book, found.ledger)
    return found.tables[0].sort(_KEYS)


@dataclass
class _Corners:
    ledger: Ledger
    tables: list[pl.DataFrame]  # one, or none without rows

    def __len__(self) -> int:
        return sum(map(len, self.tables))


def _pooled(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by(_KEYS).agg(pl.min("threshold"), pl.sum(*_SUMS))


def _merge(pieces: list[_Corners]) -> _Corners:
    tables = [table for piece in pieces for table in piece.tables]
    ledger = Ledger.merge([piece.ledger for piece in pieces])
    return _Corners(ledger, tables and [_pooled(pl.concat(tables))])


@dataclass(frozen=True)
class _Tracer:
    book: Codebook

    def __call__(self, part: Part) -> _Corners:
        book, ledger, tables = self.book, Ledger(part.name), []
        for used in used_rows(part, book, ledger):
            rows = Rows(used, book.plan, book.task, ledger)
            is_positive = rows.actual == 1
            count = used["count"].to_numpy() if "count" in used.columns else np.int64(1)
            weight = rows.numbers("weight") if "weight" in used.columns else 1.0
            tp, fp = count * is_positive, count * ~is_positive
            sums = dict(zip(_SUMS, (tp, fp, tp * weight, fp * weight), strict=True))
            for slicing in range(len(book.plan.slicings)):
                slices = book.slices.find(slicing, used)
                for number, model in enumerate(book.plan.models):
                    if model.name in book.cuts:
                        (scores,) = rows.scores(model)
                        places = book.cuts[model.name].places(slices, 0, scores, is_positive)
                        corners = places // PLACES * 2 + (places % PLACES != ABOVE)
                        table = {"slice": slices, "corner": corners, "threshold": scores, **sums}
                        tables.append(_pooled(pl.DataFrame(table).with_columns(model=number)))
        return _merge([_Corners(ledger, tables)])
