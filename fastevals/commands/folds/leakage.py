"""Refusing a validation that tests a row twice, or splits a cluster between folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fastevals.count.audit import Audit
from fastevals.count.checks import TEST
from fastevals.count.encoding import Encoding
from fastevals.count.groups import as_plain
from fastevals.count.plan import IDENTITIES, Plan
from fastevals.count.scan import Scan
from fastevals.errors import InputError, counted, quoted
from fastevals.read import Log
from fastevals.runtime.runner import Runner

_PROBLEMS = {
    "row_id": "is tested more than once in one repeat",
    "group_id": "lies in more than one fold of one repeat",
}


def check_leakage(log: Log, encoding: Encoding, runner: Runner) -> None:
    plan = encoding.plan
    for name in plan.present(IDENTITIES):
        tested = encoding.rescan(_TestedScan(plan, name), log, runner)
        # Ids may restart in each data set, so they must be sound within the slices of some --by.
        leaked = min((_leaked(tested, name, by) for by in _data_sets(plan)), key=len)
        if len(leaked):
            raise InputError(
                f"Leakage in {log.name}: {plan.source(name)!r} {_PROBLEMS[name]} for "
                f"{counted(len(leaked), 'value')}, such as {quoted(leaked.min())}. Name the "
                f"repeats with --repeat, or split anew with `fastevals split --{IDENTITIES[name]}`."
            )


def _data_sets(plan: Plan) -> list[tuple[str, ...]]:
    """Return each slicing's keys. One by the fold is skipped, since it hides every leak."""
    folds = set(map(plan.source, plan.present(["fold"])))
    return [s.by for s in plan.slicings if folds.isdisjoint(map(plan.source, s.by))]


def _leaked(tested: pl.DataFrame, identity: str, by: Sequence[str]) -> pl.Series:
    keys = [identity, *by, *(["repeat"] if "repeat" in tested.columns else [])]
    if identity == "group_id":
        tested = tested.unique([*keys, *(["fold"] if "fold" in tested.columns else [])])
    return tested.filter(tested.select(keys).is_duplicated())[identity].drop_nulls().unique()


@dataclass(frozen=True)
class _TestedScan(Scan[pl.DataFrame]):
    """A scan for the folds in which each row, or each cluster, was tested."""

    plan: Plan
    identity: str
    stage = "Checking for leakage"

    @property
    def columns(self) -> list[str]:
        return [*self.plan.counted_columns, self.identity]

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        tested = rows.filter(role=TEST) if "role" in rows.columns else rows
        names = [self.identity, *self.plan.present(["repeat", "fold"]), *self.plan.titles]
        return self.merge([as_plain(tested.select(names))])

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(states).unique() if self.identity == "group_id" else pl.concat(states)

    def size(self, state: pl.DataFrame) -> int:
        return state.height
