"""The slices of each slicing, worst first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fastevals.errors import counted
from fastevals.metrics import metric_named
from fastevals.results.result import Result
from fastevals.results.summary.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.results.summary.measures import SIDE_BY_SIDE
from fastevals.results.summary.reading import (
    IS_OVERALL,
    better,
    distinct,
    key_columns,
    key_text,
    option,
)
from fastevals.results.summary.statuses import Footnotes
from fastevals.schemas import slice_columns

# Of the default metrics, those that say most about a slice.
_TELLING = ("recall", "precision", "average_precision", "balanced_accuracy", "f1_macro", "mae")
_FEW = 30  # slices that a reader takes in whole


@dataclass(frozen=True)
class Slicing:
    name: str
    source: str  # the table that holds it
    estimates: pl.DataFrame  # a row per slice, model and metric; `slice` numbers the slices
    metrics: list[str]  # the most telling first
    baseline: str | None

    @cached_property
    def size(self) -> int:
        return self.estimates["slice"].n_unique()

    @property
    def keys(self) -> list[str]:
        return list(key_columns(self.name, self.estimates.columns).values())

    @cached_property
    def sizes(self) -> list[str]:
        """The columns that say how large a slice is."""
        columns = self.estimates.select(pl.col("^(rows|positives)$"))
        return [column.name for column in columns if column.count()]

    def models(self, metric: str) -> list[str]:
        """The models that have the metric: one with no score has no ranking metric."""
        return distinct(self.estimates.select("model", "metric").filter(metric=metric), "model")

    def _ranked_model(self, metric: str) -> str:
        """The first that is not the baseline."""
        return min(self.models(metric), key=lambda model: model == self.baseline)

    @cached_property
    def has_one_model(self) -> bool:
        return self.estimates["model"].n_unique() == 1

    @property
    def _ranks_by_interval(self) -> bool:
        """Among many slices, those of one unlucky row would crowd out the surely bad ones."""
        return self.size > _FEW and self.estimates["lower"].count() > 0

    def worst(self, metric: str, most: int) -> list[int]:
        """The numbers of the worst slices, worst first."""
        is_cost = better(metric) == "lower"
        measure = pl.col("value")
        if self._ranks_by_interval:
            measure = pl.coalesce("lower" if is_cost else "upper", "value")
        rows = self.estimates.filter(metric=metric, model=self._ranked_model(metric))
        ranked = rows.select(
            pl.col("slice").sort_by(
                measure, descending=is_cost, nulls_last=True, maintain_order=True
            )
        )
        return ranked["slice"].head(most).to_list()

    def ranking(self, metric: str) -> str:
        """What `worst` does, in words."""
        worst = "worst" if better(metric) else "lowest"
        subject = metric if self.has_one_model else f"{metric} of {self._ranked_model(metric)}"
        end = "lower" if better(metric) == "lower" else "upper"
        how = f", by the interval's {end} end" if self._ranks_by_interval else ""
        classes = " Each shows its worst class." if self.estimates["class_label"].count() else ""
        return f"{counted(self.size, 'slice')}, {worst} {subject} first{how}.{classes}"

    def table(self, slices: list[int], columns: list[tuple[str, str]], notes: Footnotes) -> Table:
        """The slices down the side, and a column for each pair of a model and a metric."""
        wanted = pl.col("metric").is_in([metric for _, metric in columns])
        rows = self.estimates.filter(pl.col("slice").is_in(slices), wanted).to_dicts()
        cells = {(row["slice"], row["model"], row["metric"]): row for row in rows}
        about = {row["slice"]: row for row in rows}
        keys, sizes = self.keys, self.sizes
        titles = [m if self.has_one_model else f"{model} {m}" for model, m in columns]
        lines = [
            [
                Text(", ".join(key_text(about[number][key]) for key in keys)),
                *(count(about[number][size]) for size in sizes),
                *(notes.estimate(cells.get((number, *column))) for column in columns),
            ]
            for number in slices
        ]
        return Table([self.name, *sizes, *titles], lines)


def slicings(result: Result) -> Iterator[Slicing]:
    source, table = "metrics", result.metrics
    if result.summary is not None:
        source, table = "summary", result.summary.filter(estimator="mean")
    if table is None:
        return
    table = table.filter(~IS_OVERALL)
    if table["class_label"].has_nulls():
        table = table.filter(pl.col("class_label").is_null())
    else:
        table = _worst_classes(table)
    for name in distinct(table, "slicing"):
        rows = table.filter(slicing=name).with_row_index("slice")
        rows = rows.with_columns(pl.col("slice").min().over(slice_columns(table)))
        metrics = telling_first(result, distinct(rows, "metric"))
        yield Slicing(name, source, rows, metrics, option(result, "baseline"))


def _worst_classes(table: pl.DataFrame) -> pl.DataFrame:
    """Where every metric is per class, a slice's worst class stands for it."""
    costs = [metric for metric in distinct(table, "metric") if better(metric) == "lower"]
    goodness = pl.when(pl.col("metric").is_in(costs)).then(-pl.col("value")).otherwise("value")
    rank = goodness.fill_null(math.inf).rank("ordinal")
    return table.filter(rank.over(*slice_columns(table), "model", "metric") == 1)


def telling_first(result: Result, metrics: list[str]) -> list[str]:
    """The metrics that the user named, or else the most telling defaults, before the others."""
    first = [metric_named(text).title for text in option(result, "metric") or _TELLING]
    return sorted(metrics, key=lambda m: first.index(m) if m in first else len(first))


def worst_slices(result: Result, most: int) -> list[Section]:
    sections = []
    for slicing in slicings(result):
        metrics = slicing.metrics[: 2 if slicing.has_one_model else 1]
        columns = [(model, m) for m in metrics for model in slicing.models(m)][:SIDE_BY_SIDE]
        notes = Footnotes()
        blocks: list[Block] = [
            remark(slicing.ranking(metrics[0])),
            slicing.table(slicing.worst(metrics[0], most), columns, notes),
            *notes.lines(),
            *rest(slicing.size, most, slicing.source),
        ]
        sections.append(Section(f"By {slicing.name}", blocks))
    return sections
