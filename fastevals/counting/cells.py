"""The second pass: from rows to cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from fastevals.counting.codebook import Codebook
from fastevals.counting.condense import Table, concat, condense, height, merge
from fastevals.counting.ledger import Ledger
from fastevals.counting.rows import Rows
from fastevals.counting.screening import screen
from fastevals.counting.slices import CHANGED
from fastevals.counting.traits import Order, Trait, columns_of, places_of
from fastevals.errors import InputError
from fastevals.logs import Log, Part
from fastevals.runner import Runner, accumulate
from fastevals.tallies import Cells


def count_cells(
    log: Log, book: Codebook, orders: Iterable[Order], runner: Runner
) -> dict[Order, Cells]:
    wanted = list(dict.fromkeys(orders))
    is_plain = book.task.kind != "regression" and not book.plan.present(["weight", "cluster"])
    surveyed = [order for order in wanted if is_plain and order.traits == (Trait.PREDICTED,)]
    counter = _Counter(book, surveyed)
    pieces = [counter.count(groups, [n], Ledger()) for n, groups in enumerate(book.groups)]
    tables = {order: concat([piece[order] for piece in pieces]) for order in surveyed}

    if rest := [order for order in wanted if order not in surveyed]:
        counted = runner.reduce("Counting", _Counter(book, rest), log.parts, _merge)
        check_same_rows(log, book, counted.ledger)
        tables |= counted.tables
    return {order: _cells(tables[order], len(order.models)) for order in wanted}


def used_rows(
    part: Part, book: Codebook, ledger: Ledger, extra: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """A part's rows once more."""
    for batch in part.batches([*book.plan.counted_columns, *extra]):
        if (used := screen(batch, book.plan, ledger)).height:
            yield used


def check_same_rows(log: Log, book: Codebook, ledger: Ledger) -> None:
    log.check_unchanged()
    if ledger.audit() != book.audit:
        raise InputError(CHANGED)
    ledger.judge()


@dataclass
class _Counted:
    ledger: Ledger
    tables: dict[Order, Table]

    def __len__(self) -> int:
        return sum(map(height, self.tables.values()))


def _merge(pieces: list[_Counted]) -> _Counted:
    found = [piece.tables for piece in pieces if piece.tables]
    tables = {order: merge([tables[order] for tables in found]) for order in (found or [{}])[0]}
    return _Counted(Ledger.merge([piece.ledger for piece in pieces]), tables)


@dataclass(frozen=True)
class _Counter:
    book: Codebook
    orders: Sequence[Order]

    def __call__(self, part: Part) -> _Counted:
        ledger, slicings = Ledger(part.name), range(len(self.book.plan.slicings))
        pieces = (
            _Counted(Ledger(), self.count(used, slicings, ledger))
            for used in used_rows(part, self.book, ledger)
        )
        return _Counted(ledger, accumulate(pieces, _merge).tables)

    def count(
        self, batch: pl.DataFrame, slicings: Iterable[int], ledger: Ledger
    ) -> dict[Order, Table]:
        if not self.orders:
            return {}
        book, rows = self.book, Rows(batch, self.book.plan, self.book.task, ledger)
        # Cells sort by slice and cluster, then by what the models said, then by the rest.
        clusters = {} if book.clusters is None else {"cluster": book.clusters.find(batch)}
        rest = {"actual": rows.actual}
        if "weight" in batch.columns:
            rest["weight"] = rows.numbers("weight")
        if "count" in batch.columns:
            rest["count"] = batch["count"].to_numpy()
        columns, scores = cache(columns_of), cache(rows.scores)

        pieces: dict[Order, list[Table]] = {order: [] for order in self.orders}
        for slicing in slicings:
            slices = book.slices.find(slicing, batch)
            small = slices.astype(np.min_scalar_type(len(book.slices)))
            places = {
                model: places_of(scores(model), book.cuts[model.name], slices, rows.actual)
                for model in {m for o in self.orders if Trait.PLACE in o.traits for m in o.models}
            }
            for order, found in pieces.items():
                said = {
                    f"{side}:{name}": column
                    for side, model in enumerate(order.models)
                    for trait in order.traits
                    for name, column in (
                        places[model] if trait is Trait.PLACE else columns(trait, model, rows)
                    ).items()
                }
                found.append(condense({"slice": small, **clusters, **said, **rest}))
        return {order: concat(found) for order, found in pieces.items()}


def _cells(table: Table, models: int) -> Cells:
    sides: tuple[Table, ...] = tuple({} for _ in range(models))
    for key, column in table.items():
        side, _, name = key.partition(":")
        if name:
            sides[int(side)][name] = column
    weight = table.get("weight", np.broadcast_to(1.0, height(table)))
    return Cells(
        table["slice"], table["count"], table["actual"], weight, table.get("cluster"), sides
    )
