"""The slices of each slicing, worst first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from fastevals.errors import counted, listing
from fastevals.output.blocks import (
    PAGE,
    SIDE_BY_SIDE,
    Block,
    Section,
    Table,
    Text,
    View,
    count,
    remark,
    rest,
)
from fastevals.output.layout import MetricTable, Topic
from fastevals.output.names import IS_OVERALL, distinct, key_text
from fastevals.output.run import Run, better, option
from fastevals.output.schema import slice_columns
from fastevals.output.statuses import Footnotes, Row

# Of the default metrics, those that say most about a slice.
_TELLING = ("recall", "precision", "average_precision", "balanced_accuracy", "f1_macro", "mae")
_FEW = 30  # slices that a reader takes in whole


@dataclass(frozen=True)
class SlicingRows:
    run: Run
    name: str
    source: str  # the table that holds it
    estimates: pl.DataFrame  # a row per slice, model and metric; `slice` numbers the slices

    @cached_property
    def metrics(self) -> list[str]:
        return telling_first(self.run, distinct(self.estimates, "metric"))

    @cached_property
    def size(self) -> int:
        return self.estimates["slice"].n_unique()

    @property
    def keys(self) -> list[str]:
        return list(self.run.metadata["slicings"][self.name].values())

    @cached_property
    def sizes(self) -> list[str]:
        """The columns that say how large a slice is."""
        columns = self.estimates.select(pl.col("^(rows|positives)$"))
        return [column.name for column in columns if column.count()]

    def models(self, metric: str) -> list[str]:
        """Return the models that have the metric: one with no score has no ranking metric."""
        return distinct(self.estimates.select("model", "metric").filter(metric=metric), "model")

    @cached_property
    def has_one_model(self) -> bool:
        return self.estimates["model"].n_unique() == 1

    @property
    def _ranks_by_interval(self) -> bool:
        """Whether slices are ranked by their intervals, lest one unlucky row top the list."""
        return self.size > _FEW and self.estimates["lower"].count() > 0

    def ranked(self, metric: str, models: list[str]) -> pl.DataFrame:
        """Return these models' rows, worst first. `rank` counts them within each model."""
        is_cost = better(self.run, metric) == "lower"
        measure = pl.col("value")
        if self._ranks_by_interval:
            measure = pl.coalesce("lower" if is_cost else "upper", "value")
        rows = self.estimates.lazy().filter(pl.col("model").is_in(models), metric=metric)
        rows = rows.sort(measure, descending=is_cost, nulls_last=True, maintain_order=True)
        return rows.select("slice", "model", rank=pl.int_range(pl.len()).over("model")).collect()

    def worst(self, metrics: list[str], models: list[str], most: int) -> list[int]:
        """Return the worst slice of each model by each metric, then the second worst, and so on."""
        rows = pl.concat(
            self.ranked(metric, models).filter(pl.col("rank") < most) for metric in metrics
        )
        return distinct(rows.sort("rank", maintain_order=True), "slice")[:most]

    def _keeps_order(self, slices: list[int]) -> bool:
        """Tell whether these are all the bins of a number, which stay in order to show a trend."""
        is_binned = ":" in self.name and [key[-4:] for key in self.keys] == ["_bin"]
        return is_binned and len(slices) == self.size

    def in_order(self, slices: list[int], metric: str, models: list[str]) -> list[int]:
        """Return the slices, each placed by the model that does worst in it."""
        if self._keeps_order(slices):
            return sorted(slices)
        return distinct(self.ranked(metric, models).filter(pl.col("slice").is_in(slices)), "slice")

    def ranking(self, slices: list[int], metric: str, models: list[str]) -> str:
        """Say in words how `in_order` sorts the slices."""
        direction = better(self.run, metric)
        whose = models[0] if len(models) == 1 else "any model"
        if 1 < len(models) < len(self.models(metric)):
            whose = " or ".join(models)
        subject = metric if self.has_one_model else f"{metric} of {whose}"
        end = "lower" if direction == "lower" else "upper"
        how = f", by the interval's {end} end" if self._ranks_by_interval else ""
        classes = " Each shows its worst class." if self.estimates["class_label"].count() else ""
        order = f"{'worst' if direction else 'lowest'} {subject} first{how}"
        order = "in order" if self._keeps_order(slices) else order
        return f"{counted(self.size, 'slice')}, {order}.{classes}"

    @cached_property
    def _typical(self) -> dict[tuple[str, str], float]:
        medians = self.estimates.group_by("model", "metric").agg(pl.median("value"))
        return {(model, metric): value for model, metric, value in medians.rows()}

    def _is_far_behind(self, row: Row) -> bool:
        """Tell whether a slice is worse than the typical one by a tenth, and beyond chance."""
        direction = better(self.run, row["metric"])
        if self.size <= _FEW or not direction or row["lower"] is None:
            return False
        typical = self._typical[row["model"], row["metric"]]
        sign, end = (1, row["upper"]) if direction == "higher" else (-1, row["lower"])
        behind, reach = sign * (typical - row["value"]), abs(end - row["value"])
        # Over so many slices, chance reaches about this many times as far as one interval does.
        return bool(
            behind > max(reach * math.sqrt(math.log(20 * self.size) / 2), abs(typical) / 10)
        )

    def table(self, slices: list[int], columns: list[tuple[str, str]], notes: Footnotes) -> Table:
        """Return a table with the slices down the side, and a column for each model and metric."""
        wanted = pl.col("metric").is_in([metric for _, metric in columns])
        rows = self.estimates.filter(pl.col("slice").is_in(slices), wanted).to_dicts()
        rows = [row | {"is_far": self._is_far_behind(row)} for row in rows]
        cells = {(row["slice"], row["model"], row["metric"]): row for row in rows}
        about = {row["slice"]: row for row in rows}
        keys, sizes = self.keys, self.sizes
        titles = [m if self.has_one_model else f"{model} {m}" for model, m in columns]
        lines = [
            [
                Text(", ".join(key_text(about[number][key]) for key in keys)),
                *(count(about[number][size]) for size in sizes),
                *(_estimate(cells.get((number, *column)), notes) for column in columns),
            ]
            for number in slices
        ]
        return Table([self.name, *sizes, *titles], lines)


def _estimate(row: Row | None, notes: Footnotes) -> Text:
    text = notes.estimate(row)
    if row and row["is_far"]:
        text = replace(text, tone="bad")
    if row is None or row["class_label"] is None:
        return text
    return replace(text, aside=f"{text.aside} class {row['class_label']}".strip())


def slicings(metrics: MetricTable, run: Run) -> Iterator[SlicingRows]:
    table = metrics.of(run).filter(~IS_OVERALL)
    if table["class_label"].has_nulls():
        table = table.filter(pl.col("class_label").is_null())
    else:
        table = _worst_classes(run, table)
    for name in distinct(table, "slicing"):
        rows = table.filter(slicing=name).with_row_index("slice")
        rows = rows.with_columns(pl.col("slice").min().over(slice_columns(table)))
        yield SlicingRows(run, name, metrics.name, rows)


def _worst_classes(run: Run, table: pl.DataFrame) -> pl.DataFrame:
    """Keep each slice's worst class, which stands for it where every metric is per class."""
    costs = [metric for metric in distinct(table, "metric") if better(run, metric) == "lower"]
    goodness = pl.when(pl.col("metric").is_in(costs)).then(-pl.col("value")).otherwise("value")
    rank = goodness.fill_null(math.inf).rank("ordinal")
    return table.filter(rank.over(*slice_columns(table), "model", "metric") == 1)


def telling_first(run: Run, metrics: list[str]) -> list[str]:
    """Order the metrics: those that the user named, or else the most telling defaults, first."""
    first = run.metadata["named_metrics"] or _TELLING
    if run.metrics is not None and "no_threshold" in run.metrics["status"]:
        first = ("average_precision", "roc_auc", "mean_score")  # the others are null
    return sorted(metrics, key=lambda m: first.index(m) if m in first else len(first))


def worst_slices(metrics: MetricTable, run: Run, most: int) -> list[Section]:
    return [
        Section(f"By {slicing.name}", _worst(slicing, most)) for slicing in slicings(metrics, run)
    ]


def _worst(slicing: SlicingRows, most: int) -> list[Block]:
    lead, baseline = slicing.metrics[0], option(slicing.run, "baseline")
    # Of more models than fit on a line: the baseline, and those with the worst slices.
    models = slicing.models(lead)
    shown = sorted(distinct(slicing.ranked(lead, models), "model"), key=lambda m: m != baseline)
    shown = [model for model in models if model in shown[:SIDE_BY_SIDE]]
    judged = [model for model in shown if model != baseline] or shown
    slices = slicing.in_order(slicing.worst([lead], judged, most), lead, judged)
    metrics = slicing.metrics[: 2 if slicing.has_one_model else 1]
    notes = Footnotes()
    blocks: list[Block] = [
        remark(slicing.ranking(slices, lead, judged)),
        slicing.table(slices, [(model, m) for m in metrics for model in shown], notes),
        *notes.lines(),
        *rest(slicing.size, most, slicing.source),
    ]
    if others := [model for model in distinct(slicing.estimates, "model") if model not in shown]:
        more = counted(len(others), "more model")
        blocks.append(remark(f"The {slicing.source} table has {more}: {listing(others)}."))
    return blocks


def every_slice(metrics: MetricTable, run: Run, most: int) -> list[Section]:
    """Return a table for each slicing, with a view for each metric. They share `most` estimates."""
    sliced = sorted(enumerate(slicings(metrics, run)), key=lambda pair: pair[1].estimates.height)
    sections = {}
    for left, (place, slicing) in zip(range(len(sliced), 0, -1), sliced, strict=True):
        allowed = min(most // left, slicing.estimates.height)
        sections[place] = _slices(
            slicing, max(PAGE, slicing.size * allowed // len(slicing.estimates))
        )
        most -= allowed
    return [sections[place] for place in sorted(sections)]


def _slices(slicing: SlicingRows, most: int) -> Section:
    notes = Footnotes()
    kept = slicing.worst(slicing.metrics, distinct(slicing.estimates, "model"), most)
    row_of = {number: row for row, number in enumerate(kept)}
    pairs = [(model, metric) for metric in slicing.metrics for model in slicing.models(metric)]
    table = slicing.table(kept, pairs, notes)
    leading = len(table.header) - len(pairs)

    def view(metric: str) -> View:
        models = slicing.models(metric)
        columns = [leading + pairs.index((model, metric)) for model in models]
        rows = [row_of[number] for number in slicing.in_order(kept, metric, models)]
        return View(
            metric, slicing.ranking(kept, metric, models), [*range(leading), *columns], rows
        )

    table = replace(table, views=list(map(view, slicing.metrics)))
    blocks: list[Block] = [table, *notes.lines(), *rest(slicing.size, len(kept), slicing.source)]
    if any(cell.tone == "bad" for row in table.rows for cell in row):
        blocks.append(remark("A value in red is surely far worse than that of the typical slice."))
    return Section(f"By {slicing.name}", blocks)


def slices_topic(metrics: MetricTable) -> Topic:
    worst, every = partial(worst_slices, metrics), partial(every_slice, metrics)
    return Topic("Slices", worst, page_sections=every)
