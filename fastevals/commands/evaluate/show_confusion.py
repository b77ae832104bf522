"""The overall confusion matrices, and what they say about accuracy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from fastevals.errors import printable
from fastevals.output.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.output.charts import (
    PALETTE,
    Chart,
    Figure,
    Spec,
    mark,
    tooltip,
)
from fastevals.output.digits import percent
from fastevals.output.names import IS_OVERALL
from fastevals.output.run import Run, option

MOST_CLASSES = 10  # for a whole matrix


_MOST_CLASSES = 40


def matrices(run: Run, most: int) -> list[Section]:
    blocks: list[Block] = []
    thresholds = run.metadata["thresholds"]
    for model, cells in by_model(run):
        title = model
        if model in thresholds:
            if not uses_threshold(run):
                continue
            cut = thresholds[model]
            title += ", at each slice's threshold" if cut is None else f" >= {cut}"
        classes = classes_of(run, cells)
        is_small = len(classes) <= MOST_CLASSES
        blocks += [_matrix(title, cells, classes)] if is_small else _mistakes(title, cells, most)
    if blocks and option(run, "weight"):
        blocks.append(remark("These count rows. The confusion table also has their weights."))
    return [Section("Confusion", blocks)] if blocks else []


def uses_threshold(run: Run) -> bool:
    return any(facts["uses_threshold"] for facts in run.metadata["metrics"].values())


def classes_of(run: Run, cells: pl.DataFrame) -> list[str]:
    """Return the classes with the positive one first, or else in the order of --classes."""
    first: list[Any] = [run.metadata.get("positive"), *(option(run, "classes") or ())]
    classes = dict.fromkeys([*cells["actual"], *cells["predicted"]])
    return list(dict.fromkeys([*(name for name in first if name in classes), *classes]))


def majority_warnings(run: Run) -> Iterator[Text]:
    """Yield a line for each model that is right no more often than one constant answer."""
    for model, cells in by_model(run):
        totals = cells.group_by("actual", maintain_order=True).agg(pl.col("weight").sum())
        majority, weight = max(totals.iter_rows(), key=lambda total: total[1])
        right = cells.filter(pl.col("actual") == pl.col("predicted"))["weight"].sum()
        if weight and right <= weight * (1 + 1e-12):
            share = percent(weight / totals["weight"].sum())
            yield Text(
                f"The accuracy of {model} is no better than always answering the majority class, "
                f"{majority} ({share}).",
                tone="doubt",
            )


def by_model(run: Run) -> Iterator[tuple[str, pl.DataFrame]]:
    if run.confusion is not None:
        overall = run.confusion.filter(IS_OVERALL)
        for (model,), cells in overall.group_by("model", maintain_order=True):
            yield model, cells.with_columns(share=pl.col("count") / pl.sum("count").over("actual"))


def _matrix(title: str, cells: pl.DataFrame, classes: list[str]) -> Table:
    counts = {(a, p): n for a, p, n in cells.select("actual", "predicted", "count").iter_rows()}
    # With many classes, only the first column says what the columns are.
    header = [f"predicted {p}" if len(classes) <= 4 or p == classes[0] else p for p in classes]
    rows = []
    for actual in classes:
        line = [counts.get((actual, predicted), 0) for predicted in classes]
        shaded = (replace(count(n), shade=n and n / sum(line)) for n in line)
        rows.append([Text(f"actual {actual}"), *shaded])
    return Table([title, *header], rows, is_whole=True)


def _mistakes(title: str, cells: pl.DataFrame, most: int) -> list[Block]:
    """List a model's worst mistakes by share of the class, so that a small class shows too."""
    wrong = cells.filter(pl.col("actual") != pl.col("predicted"), pl.col("count") > 0)
    if wrong.is_empty():
        return [Text(f"{title} makes no mistake.")]
    worst = wrong.sort("share", "count", descending=True, maintain_order=True).head(most)
    rows = [
        [Text(actual), Text(predicted), Text(percent(share), is_count=True), count(n)]
        for actual, predicted, share, n in worst["actual", "predicted", "share", "count"].rows()
    ]
    header = [f"{title}: actual", "mistaken for", "share of the class", "rows"]
    return [Table(header, rows), *rest(wrong.height, most, "confusion")]


def matrix_figures(run: Run, most: int) -> Iterator[Figure]:
    for model, cells in by_model(run):
        classes = classes_of(run, cells)
        if len(classes) <= MOST_CLASSES:
            continue
        wrong = cells.filter(pl.col("actual") != pl.col("predicted"))
        pairs = wrong.sort("share", "count", descending=True)["actual", "predicted"].rows()
        worst = list(dict.fromkeys([*(name for pair in pairs for name in pair), *classes]))
        shown = [name for name in classes if name in worst[:_MOST_CLASSES]]
        rows = cells.filter(pl.col("actual").is_in(shown), pl.col("predicted").is_in(shown))
        rows = rows.select("actual", "predicted", "share", rows="count")
        shade = {"field": "share", "type": "quantitative", "legend": None}
        encoding = {
            "x": _classes("predicted", shown, orient="top", labelAngle=-90),
            "y": _classes("actual", shown),
            "opacity": shade | {"scale": {"domain": [0, 1], "range": [0.03, 1]}},
            "tooltip": tooltip(rows, "actual", "predicted", "share", "rows"),
        }
        chart = Chart("", rows, [mark("rect", encoding, color=PALETTE[0])], {"step": 18})
        remarks = ["A cell's shade is its share of the actual class's rows."]
        if len(shown) < len(classes):
            remarks.append(f"These are the {len(shown)} most confused of {len(classes):,} classes.")
        yield Figure(f"Classes that {model} confuses", [chart], remarks)


def _classes(column: str, names: list[str], **axis: object) -> Spec:
    scale = {"domain": list(map(printable, names)), "paddingInner": 0.06}
    labels = {"title": column, "labelLimit": 110, "labelOverlap": True, "labelSeparation": 0}
    return {"field": column, "type": "nominal", "scale": scale, "axis": labels | axis}
