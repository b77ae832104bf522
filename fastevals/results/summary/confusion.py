"""The overall confusion matrices, and what they say about accuracy."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fastevals.results.result import Result
from fastevals.results.summary.blocks import Block, Section, Table, Text, count, remark
from fastevals.results.summary.digits import percent
from fastevals.results.summary.reading import IS_OVERALL, option

MOST_CLASSES = 10  # for a whole matrix


def matrices(result: Result, most: int) -> list[Section]:
    blocks: list[Block] = []
    for model, cells in _by_model(result):
        classes = list(dict.fromkeys([*cells["actual"], *cells["predicted"]]))
        classes.sort(key=lambda name: name != result.metadata.get("positive"))
        title = model + _cut(result, model)
        if len(classes) <= MOST_CLASSES:
            blocks.append(_matrix(title, cells, classes))
        else:
            blocks.append(_mistakes(title, cells, most))
    if blocks and option(result, "weight"):
        blocks.append(remark("These count rows. The confusion table also has their weights."))
    return [Section("Confusion", blocks)] * bool(blocks)


def majority_warnings(result: Result) -> Iterator[Text]:
    """A line for each model that is right no more often than one constant answer."""
    for model, cells in _by_model(result):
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


def _by_model(result: Result) -> Iterator[tuple[str, pl.DataFrame]]:
    if result.confusion is not None:
        overall = result.confusion.filter(IS_OVERALL)
        for (model,), cells in overall.group_by("model", maintain_order=True):
            yield model, cells


def _cut(result: Result, model: str) -> str:
    """The threshold that made a score into predictions."""
    if model not in (option(result, "score") or ()):
        return ""
    given = dict(text.rpartition("=")[::2] for text in option(result, "threshold") or ())
    return f" >= {given.get(model, given.get('', '0.5'))}"


def _matrix(title: str, cells: pl.DataFrame, classes: list[str]) -> Table:
    counts = {(a, p): n for a, p, n in cells.select("actual", "predicted", "count").iter_rows()}
    # With many classes, only the first column says what the columns are.
    header = [f"predicted {p}" if len(classes) <= 4 or p == classes[0] else p for p in classes]
    rows = []
    for actual in classes:
        line = [counts.get((actual, predicted), 0) for predicted in classes]
        shaded = (replace(count(n), shade=n and n / sum(line)) for n in line)
        rows.append([Text(f"actual {actual}"), *shaded])
    return Table([title, *header], rows)


def _mistakes(title: str, cells: pl.DataFrame, most: int) -> Block:
    wrong = cells.filter(pl.col("actual") != pl.col("predicted"))
    if wrong.is_empty():
        return Text(f"{title} makes no mistake.")
    commonest = wrong.sort("count", descending=True, maintain_order=True).head(most)
    rows = [
        [Text(f"actual {actual}"), Text(f"predicted {predicted}"), count(n)]
        for actual, predicted, n in commonest.select("actual", "predicted", "count").iter_rows()
    ]
    return Table([title, "commonest mistakes", "rows"], rows)
