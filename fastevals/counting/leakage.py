"""Refusing a validation that tests a row twice, or splits a cluster between folds."""

from dataclasses import dataclass

import polars as pl

from fastevals.counting.cells import used_rows
from fastevals.counting.codebook import Codebook
from fastevals.counting.ledger import Ledger
from fastevals.counting.plan import IDENTITIES
from fastevals.counting.screening import TEST
from fastevals.errors import InputError, counted
from fastevals.logs import Log, Part
from fastevals.runner import Runner

_PROBLEMS = {
    "row_id": "is tested more than once in one repeat",
    "group_id": "lies in more than one fold of one repeat",
}


def check_leakage(log: Log, book: Codebook, runner: Runner) -> None:
    plan = book.plan
    for name in plan.present(IDENTITIES):
        tested = runner.reduce("Checking for leakage", _Lister(book, name), log.parts, _joined)
        if name == "group_id":
            tested = tested.unique()
        leaked = tested.filter(tested.select(name, *plan.present(["repeat"])).is_duplicated())[name]
        if len(leaked := leaked.drop_nulls().unique()):
            raise InputError(
                f"Leakage in {log.name}: {plan.source(name)!r} {_PROBLEMS[name]} for "
                f"{counted(len(leaked), 'value')}, such as {leaked.min()!r}. Name the repeats with "
                f"--repeat, or split anew with `fastevals split --{IDENTITIES[name]}`."
            )


def _joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([table for table in tables if table.width] or [pl.DataFrame()])


@dataclass(frozen=True)
class _Lister:
    book: Codebook
    name: str

    def __call__(self, part: Part) -> pl.DataFrame:
        tables, columns = [], [self.name, *self.book.plan.present(["repeat", "fold"])]
        for used in used_rows(part, self.book, Ledger(), [self.name]):
            tested = (used.filter(role=TEST) if "role" in used.columns else used).select(columns)
            tables.append(tested.unique() if self.name == "group_id" else tested)
        return _joined(tables)
