"""The first pass: which slices, classes and clusters there are, and where the positives score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from fastevals.count.audit import Audit
from fastevals.count.checks import check_values
from fastevals.count.groups import as_plain, count_groups
from fastevals.count.plan import Plan, Slicing
from fastevals.count.rank_bins import threshold_rows
from fastevals.count.rows import decision, recode
from fastevals.count.scan import Scan
from fastevals.count.scores import ScoreCounts, count_scores
from fastevals.count.task import ValueKind
from fastevals.errors import InputError
from fastevals.read.classes import spelling

_SMALL = 10_000  # rows


class Profile(NamedTuple):
    # For each slicing, a small log of its keys, the label, the models' decisions and a count.
    groups: list[pl.DataFrame]
    thresholds: dict[str, list[pl.DataFrame]]  # for each model: the keys, a ranking and a score
    clusters: list[pl.Series]  # one, or none without --cluster
    scores: ScoreCounts
    ranges: list[pl.DataFrame]  # in a regression: all keys, with the least and the greatest label
    values: ValueKind


@dataclass(frozen=True)
class ProfileScan(Scan[Profile]):
    plan: Plan
    stage, takes_notes = "Reading", True

    @property
    def columns(self) -> list[str]:
        plan = self.plan
        unread = {"amount", *plan.summands} | {
            p.column for p in plan.payoffs if plan.ranked_at != "promising"
        }
        return [name for name in plan.counted_columns if name not in unread]

    def update(self, rows: pl.DataFrame, audit: Audit) -> Profile:
        check_values(rows, self.plan, audit)
        self._check_slices_early(rows)
        names = self.plan.present(["cluster"])
        clusters = [count_groups(rows[name].to_frame(), [name])[name] for name in names]
        return Profile(
            self._groups(rows),
            threshold_rows(rows, self.plan),
            clusters,
            count_scores(rows, self.plan),
            self._ranges([rows]),
            _kind_of_values(rows, self.plan),
        )

    def merge(self, states: Sequence[Profile]) -> Profile:
        groups, thresholds, clusters, scores, ranges, values = zip(*states, strict=True)
        return Profile(
            list(map(self._summed, zip(*groups, strict=True), self.plan.slicings)),
            {name: [t for each in thresholds for t in each[name]] for name in thresholds[0]},
            [pl.concat(each).unique() for each in zip(*clusters, strict=True)],
            ScoreCounts(*(sum(each, Counter[str]()) for each in zip(*scores, strict=True))),
            self._ranges([table for each in ranges for table in each]),
            max(values),
        )

    def size(self, state: Profile) -> int:
        return sum(map(len, state.groups)) + sum(map(len, state.clusters))

    def _ranges(self, tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
        if self._outcome or not self.plan.has_labels:
            return []
        table, keys = pl.concat(tables), self.plan.keys
        label = pl.col("label").cast(pl.Float64)
        ends = (
            table.group_by(keys).agg(end) if keys else table.select(end)
            for end in (label.min(), label.max())
        )
        return [as_plain(pl.concat(ends))]

    @property
    def _outcome(self) -> list[str]:
        said = [model.key for model in self.plan.models]
        return [*self.plan.present(["label"]), *said] if self.plan.presumed.has_classes else []

    def _check_slices_early(self, used: pl.DataFrame) -> None:
        """Refuse too many slices from the first rows, before an id as key fills the memory."""
        limit = self.plan.max_slices
        for slicing in self.plan.slicings if used.height > 2 * limit else ():
            first = zip(*(used[key].head(50).to_list() for key in slicing.by), strict=True)
            if len(set(first)) > 45:  # nearly all differ, so the count is worth its time
                found = used.head(2 * limit).n_unique(slicing.by)
                check_slices(found, f"--by {slicing.title}", self.plan)

    def _groups(self, used: pl.DataFrame) -> list[pl.DataFrame]:
        """Group the rows once on every key, and then group that small table for each slicing."""
        plan, own = self.plan, self.plan.slicings_of(used)
        if not self._outcome:
            crossed = count_groups(used, plan.keys)
        else:
            decided = used.hstack([decision(used, model) for model in plan.models])
            crossed = count_groups(decided, plan.keys + self._outcome)
            # Files may store classes in different types, so from here on they are text.
            spelled = {name: plan.source(name) for name in plan.present(["label"])}
            spelled |= {m.key: m.name for m in plan.models if m.kind == "prediction"}
            for name, column in spelled.items():
                text = recode(crossed[name], column, spelling, pl.String)
                crossed.replace_column(crossed.get_column_index(name), text)
        tables = (
            [crossed[name] for name in (*s.keys, *self._outcome, "count")] for s in plan.slicings
        )
        return [
            self._summed([pl.DataFrame(t)[: None if n in own else 0]], plan.slicings[n])
            for n, t in enumerate(tables)
        ]

    def _summed(self, tables: Sequence[pl.DataFrame], slicing: Slicing) -> pl.DataFrame:
        """Join one slicing's groups into a table.

        Only a large one has its equal rows added up now.
        """
        keys = [*slicing.keys, *self._outcome]
        table = tables[0] if len(tables) == 1 else pl.concat(tables)
        if table.height > _SMALL:
            table = count_groups(table, keys)
        if slicing.by and table.height > self.plan.max_slices:
            check_slices(table.n_unique(slicing.by), f"--by {slicing.title}", self.plan)
        return table


def _kind_of_values(rows: pl.DataFrame, plan: Plan) -> ValueKind:
    kind = ValueKind.ZERO_OR_ONE
    for values in (rows[m.columns[0]].to_numpy() for m in plan.models if m.kind == "value"):
        if values.min() < 0 or values.max() > 1:
            return ValueKind.ANY
        if ((values > 0) & (values < 1)).any():
            kind = ValueKind.SHARES
    return kind


def check_slices(slices: int, cause: str, plan: Plan) -> None:
    if slices > plan.max_slices:
        raise InputError(
            f"{cause} makes at least {slices:,} slices, over the limit of "
            f"{plan.max_slices:,}. Slice by something coarser, such as bins of a number with "
            "COL:q10 or COL:10/100, or raise --max-slices."
        )
