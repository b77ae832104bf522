"""The first pass: which slices, classes and clusters there are, and where the positives score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals.counting.grouping import as_plain, count_groups
from fastevals.counting.ledger import Ledger
from fastevals.counting.models import Model
from fastevals.counting.plan import Plan, Slicing
from fastevals.counting.rows import Rows, decision, recode
from fastevals.counting.screening import check_values, screen
from fastevals.errors import InputError
from fastevals.logs import Census, Part
from fastevals.logs.classes import spelling

_SMALL = 10_000  # rows


@dataclass
class Survey:
    ledger: Ledger
    census: Census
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
        plan, ledger, census = self.plan, Ledger(part.name), Census()
        unread = {"amount"} | {p.column for p in plan.payoffs if plan.cuts != "promising"}
        surveys = [Survey(ledger, census, [], {}, [])]
        for batch in part.batches(
            [name for name in plan.counted_columns if name not in unread], census
        ):
            used = screen(batch, plan, ledger)
            check_values(used, plan, ledger)
            if used.height:
                self._check_slices_early(used)
                clusters = [used[name].unique() for name in plan.present(["cluster"])]
                surveys.append(
                    Survey(Ledger(), Census(), self._groups(used), self._cuts(used), clusters)
                )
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
        return Survey(ledger, Census.merge([s.census for s in surveys]), groups, cuts, clusters)

    @property
    def _outcome(self) -> list[str]:
        is_regression = self.plan.presumed.kind == "regression"
        return [] if is_regression else ["label", *(model.key for model in self.plan.models)]

    def _check_slices_early(self, used: pl.DataFrame) -> None:
        """A mistaken key, such as an id, shows in the first rows, before any large allocation."""
        limit = self.plan.options.max_slices
        for slicing in self.plan.slicings if used.height > 2 * limit else ():
            if (
                slicing.by
                and len(
                    set(zip(*(used[key].head(50).to_list() for key in slicing.by), strict=True))
                )
                > 45
            ):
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
        return [
            self._summed(
                [pl.DataFrame([crossed[n] for n in (*s.keys, *self._outcome, "count")])], s
            )
            for s in plan.slicings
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

    def _cuts(self, used: pl.DataFrame) -> dict[str, list[pl.DataFrame]]:
        if self.plan.cuts is None:
            return {}
        rows = Rows(used, self.plan, self.plan.presumed, Ledger())
        ranking = [model for model in self.plan.models if model.kind != "prediction"]
        return {m.name: [*map(as_plain, self._model_cuts(rows, m))] for m in ranking}

    def _model_cuts(self, rows: Rows, model: Model) -> list[pl.DataFrame]:
        plan, scores = self.plan, rows.scores(model)
        if len(scores) > 1:  # each row is a positive of its own class's ranking
            own = np.stack(scores)[rows.actual, np.arange(len(rows.actual))]
            ranking = pl.Series("ranking", rows.actual, pl.UInt16)
            return [pl.DataFrame([*rows.batch.select(plan.keys), ranking, pl.Series("score", own)])]

        table = pl.DataFrame(
            [*(rows.batch[key] for key in plan.keys), pl.Series("score", scores[0])]
        )
        is_cut, tops = rows.actual == 1, []
        if plan.cuts == "promising":  # wherever a best threshold could lie
            is_cut |= rows.profit(1) > rows.profit(0)
            tops = [table.group_by(plan.keys).max() if plan.keys else table.max()]
        return [_fewer(table if plan.cuts == "all" else table.filter(is_cut)), *tops]


def _fewer(table: pl.DataFrame, sample: int = 4096) -> pl.DataFrame:
    """Without its repeated rows, if they are many enough to repay the search."""
    repeats_often = table.height > sample and table.head(sample).n_unique() < 0.9 * sample
    return table.unique() if repeats_often else table


def check_slices(slices: int, cause: str, plan: Plan) -> None:
    if slices > plan.options.max_slices:
        raise InputError(
            f"{cause} makes at least {slices:,} slices, over the limit of "
            f"{plan.options.max_slices:,}. Slice by something coarser, or raise --max-slices."
        )
