"""The passes that tell a search which values its columns and a regression's errors have."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fastevals.arrays import Floats
from fastevals.count.audit import Audit
from fastevals.count.histograms import Histogram, merged, of_numbers, of_text
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan
from fastevals.discovery.features import Feature
from fastevals.discovery.trials import Trials, errors, ones_or


@dataclass(frozen=True)
class ValueScan(Scan[list[Histogram]]):
    """A histogram of each feature, over the trials."""

    plan: Plan
    trials: Trials
    features: Sequence[Feature] = ()
    stage = "Reading values"

    @property
    def columns(self) -> list[str]:
        return [*self.plan.counted_columns, *(feature.key for feature in self.features)]

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        rows, _ = self.trials.of(rows)
        return [
            of_text(rows.select(*self.plan.present(["count"]), value=feature.key))
            if feature.kind == "text"
            else of_numbers(feature.numbers(rows[feature.key]), _counts(rows))
            for feature in self.features
        ]

    def merge(self, states: Sequence[list[Histogram]]) -> list[Histogram]:
        return list(map(merged, zip(*states, strict=True)))

    def size(self, state: list[Histogram]) -> int:
        return sum(len(histogram.rows) + 1000 for histogram in state)


class ErrorScan(ValueScan):
    """One of a regression's errors: the baseline's, if there is one."""

    stage = "Reading errors"

    def update(self, rows: pl.DataFrame, audit: Audit) -> list[Histogram]:
        return [of_numbers(errors(self.trials.rows(rows), self.trials.models[-1]), _counts(rows))]


def _counts(rows: pl.DataFrame) -> Floats | None:
    return ones_or(rows, "count") if "count" in rows else None
