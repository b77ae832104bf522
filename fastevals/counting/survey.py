"""The first pass: which slices, classes and clusters there are, and where the positives score."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fastevals.counting.cuts import cutting_rows
from fastevals.counting.grouping import count_groups
from fastevals.counting.ledger import Ledger
from fastevals.counting.plan import Plan, Slicing
from fastevals.counting.rows import decision, recode
from fastevals.counting.screening import check_values, screen
from fastevals.errors import InputError
from fastevals.logs import Diagnostics, Part
from fastevals.logs.classes import spelling

_SMALL = 10_000  # rows


@dataclass
class Survey:
    ledger: Ledger
    diagnostics: Diagnostics
    # For each slicing, a small log of its keys, the label, the models' decisions and a count.
    groups: list[pl.DataFrame]
    cuts: dict[str, list[pl.DataFrame]]  # for each model: the keys, a ranking and a score
    clusters: list[pl.Series]

    def __len__(self) -> int:
        return sum(map(len, self.groups)) + sum(map(len, self.clusters))


@dataclass(frozen=True)
class Surveyor:
    plan: Plan

    def __call__(self, part: Part) -> Survey:
        plan, ledger, diagnostics = self.plan, Ledger(part.name), Diagnostics()
        unread = {"amount"} | {p.column for p in plan.payoffs if plan.cuts != "promising"}
        surveys = [Survey(ledger, diagnostics, [], {}, [])]
        names = [name for name in plan.counted_columns if name not in unread]
        for batch in part.batches(names, diagnostics):
            used = screen(batch, plan, ledger)
            check_values(used, plan, ledger)
            if used.height:
                self._check_slices_early(used)
                clusters = [used[name].unique() for name in plan.present(["cluster"])]
                found = self._groups(used), cutting_rows(used, plan), clusters
                surveys.append(Survey(Ledger(), Diagnostics(), *found))
        return self.merge(surveys)

    def merge(self, surveys: Sequence[Survey]) -> Survey:
        found = [survey for survey in surveys if survey.groups]
        merged = found[0] if found else surveys[0]
        groups, cuts, clusters = merged.groups, merged.cuts, merged.clusters
        if len(found) > 1:
            groups = [
                self._summed(tables, slicing)
                for slicing, *tables in zip(
                    self.plan.slicings, *(s.groups for s in found), strict=True
                )
            ]
            cuts = {name: [table for s in found for table in s.cuts[name]] for name in cuts}
            clusters = clusters and [pl.concat([s.clusters[0] for s in found]).unique()]
        ledger = Ledger.merge([survey.ledger for survey in surveys])
        return Survey(
            ledger, Diagnostics.merge([s.diagnostics for s in surveys]), groups, cuts, clusters
        )

    @property
    def _outcome(self) -> list[str]:
        is_regression = self.plan.presumed.kind == "regression"
        return [] if is_regression else ["label", *(model.key for model in self.plan.models)]

    def _check_slices_early(self, used: pl.DataFrame) -> None:
        """A mistaken key, such as an id, shows in the first rows, before any large allocation."""
        limit = self.plan.options.max_slices
        for slicing in self.plan.slicings if used.height > 2 * limit else ():
            first = zip(*(used[key].head(50).to_list() for key in slicing.by), strict=True)
            if len(set(first)) > 45:  # nearly all differ, so the count is worth its time
                found = used.head(2 * limit).n_unique(slicing.by)
                check_slices(found, f"--by {slicing.title}", self.plan)

    def _groups(self, used: pl.DataFrame) -> list[pl.DataFrame]:
        """One grouping of the rows on every key. Each slicing then takes that small table."""
        plan = self.plan
        if not self._outcome:
            crossed = count_groups(used, plan.keys)
        else:
            decided = used.hstack([decision(used, model) for model in plan.models])
            crossed = count_groups(decided, plan.keys + self._outcome)
            # Files may store classes in different types, so from here on they are text.
            spelled = {"label": plan.source("label")}
            spelled |= {m.key: m.name for m in plan.models if m.kind == "prediction"}
            for name, column in spelled.items():
                text = recode(crossed[name], column, spelling, pl.String)
                crossed.replace_column(crossed.get_column_index(name), text)
        tables = (
            [crossed[name] for name in (*s.keys, *self._outcome, "count")] for s in plan.slicings
        )
        return [
            self._summed([pl.DataFrame(t)], s) for t, s in zip(tables, plan.slicings, strict=True)
        ]

    def _summed(self, tables: Sequence[pl.DataFrame], slicing: Slicing) -> pl.DataFrame:
        """Equal rows add up in the end, so a small table is left as it is."""
        keys = [*slicing.keys, *self._outcome]
        table = tables[0] if len(tables) == 1 else pl.concat(tables)
        if table.height > _SMALL:
            table = count_groups(table, keys)
        if slicing.by and table.height > self.plan.options.max_slices:
            check_slices(table.n_unique(slicing.by), f"--by {slicing.title}", self.plan)
        return table


def check_slices(slices: int, cause: str, plan: Plan) -> None:
    if slices > plan.options.max_slices:
        raise InputError(
            f"{cause} makes at least {slices:,} slices, over the limit of "
            f"{plan.options.max_slices:,}. Slice by something coarser, or raise --max-slices."
        )
