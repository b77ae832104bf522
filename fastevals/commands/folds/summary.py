"""How a run of `folds` is shown: the summary over folds, and each fold's value."""

from collections.abc import Iterator

import polars as pl

from fastevals.output.blocks import Block, Section, Table, Text, count, rest
from fastevals.output.charts import (
    LINE,
    Figure,
    colour_by_model,
    colours,
    first_charts,
    forest,
    mark,
    number,
    on,
)
from fastevals.output.digits import plain
from fastevals.output.layout import Banner, Layout, MetricTable, Topic
from fastevals.output.names import IS_OVERALL, IS_WHOLE_LOG, distinct, metric_name, with_intervals
from fastevals.output.run import Run
from fastevals.output.statuses import Footnotes, Row, shared_decimals
from fastevals.output.topics.differences import DIFFERENCES, judged
from fastevals.output.topics.methods import methods_topic
from fastevals.output.topics.over_time import over_time_topic
from fastevals.output.topics.rows import ROWS
from fastevals.output.topics.slices import slices_topic, telling_first

_MOST_FOLDS = 200


def over_folds(run: Run, most: int) -> list[Section]:
    if run.summary is None:
        return []
    sections = []
    for (model,), table in run.summary.filter(IS_OVERALL).group_by("model", maintain_order=True):
        # In bootstrap validation, `oob` is the mean under its usual name.
        mean = "oob" if "oob" in table["estimator"] else "mean"
        others = [name for name in distinct(table, "estimator") if name not in ("mean", "oob")]
        means = table.filter(estimator=mean)
        means = means.sort(pl.col("class_label").is_not_null(), maintain_order=True)
        shown = means["class_label"].null_count() + 3 * most
        cells = {(metric_name(row), row["estimator"]): row for row in table.to_dicts()}
        notes = Footnotes()
        rows = [
            _line(row, [cells.get((metric_name(row), other)) for other in others], notes)
            for row in means.head(shown).to_dicts()
        ]
        blocks: list[Block] = [
            Table(["metric", mean, "std", *others, "folds"], rows, is_whole=len(rows) <= 30)
        ]
        blocks += [*notes.lines(), *rest(means.height, shown, "summary")]
        sections.append(Section(with_intervals(f"{model} over folds", run, table), blocks))
    return sections


def _line(mean: Row, others: list[Row | None], notes: Footnotes) -> list[Text]:
    first, *further = notes.alike([mean, *others])
    std = plain(mean["std"], shared_decimals([mean, *others]))
    return [Text(metric_name(mean)), first, Text(std), *further, count(mean["folds"])]


def fold_figures(run: Run, most: int) -> Iterator[Figure]:
    if run.folds is None or run.summary is None:
        return
    folds = run.folds.filter(IS_WHOLE_LOG).drop_nulls("value")
    means = run.summary.filter(IS_WHOLE_LOG, estimator="mean")
    metrics, remarks = first_charts(telling_first(run, distinct(folds, "metric")), "metric")
    colour, x, charts = colour_by_model(colours(run, means)), number("value"), []
    for metric in metrics:
        lines = means.filter(metric=metric).with_row_index("line")
        dots = folds.filter(
            pl.int_range(pl.len()).over("model", "metric") < _MOST_FOLDS, metric=metric
        )
        dots = dots.join(lines["model", "line"], on="model").select("line", "model", fold="value")
        lines = lines.select("line", "model", "value", "lower", "upper", name="model")
        ticks = {"x": on(x, "fold"), "y": LINE, "color": colour}
        under = [mark("tick", ticks, "fold", opacity=0.45, size=16, thickness=1.5)]
        charts.append(forest(metric, pl.concat([lines, dots], how="diagonal"), x, colour, under))
    if charts:
        key = f"A tick for each fold, {_MOST_FOLDS} at most. A dot is the mean, with its interval."
        yield Figure("Fold by fold", charts, [key, *remarks])


_MEANS = MetricTable("summary", pl.col("estimator") == "mean")


def _who_wins(run: Run) -> Banner | None:
    if (table := judged(run, run.comparison)) is None:
        return None
    lines = []
    for rows in table.filter(IS_OVERALL).partition_by("model"):
        found = [
            f"{finding} in {', '.join(distinct(own, 'metric'))}"
            for finding in ("better", "worse")
            if (own := rows.filter(finding=finding)).height
        ]
        said = f"is {', and '.join(found)}" if found else "cannot be told from it"
        lines.append(f"{rows['model'][0]} {said}.")
    return Banner("", f"Against {table['baseline'][0]}", "", lines) if lines else None


LAYOUT = Layout(
    topics=(
        ROWS,
        over_time_topic(_MEANS),
        Topic("Folds", over_folds, [fold_figures]),
        slices_topic(_MEANS),
        DIFFERENCES,
        methods_topic(
            lambda run: "corrected resampled t" if _MEANS.of(run)["lower"].count() else ""
        ),
    ),
    banner=_who_wins,
    metrics=_MEANS,
    json_tables=lambda run: {"comparison": judged(run, run.comparison)},
)
