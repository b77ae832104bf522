"""Weak slices in the order found, and what the search could have seen."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fastevals.errors import counted
from fastevals.output.blocks import Block, Section, Table, Text, count, remark, rest
from fastevals.output.charts import (
    INK,
    LINE,
    MOST_LINES,
    Figure,
    colour_by_model,
    colours,
    forest,
    mark,
    number,
    on,
)
from fastevals.output.digits import decimals_for, p_value, percent, plain, with_interval
from fastevals.output.layout import Layout, Topic
from fastevals.output.names import shell_word, without_plain_quotes
from fastevals.output.run import Run, better, confidence, option
from fastevals.output.topics.applied_thresholds import STORED_THRESHOLDS
from fastevals.output.topics.rows import ROWS

Facts = dict[str, Any]


def weak_slices(run: Run, most: int) -> list[Section]:
    if (table := run.discoveries) is None:
        return []
    (metric,), baseline = run.metadata["metrics"], option(run, "baseline")
    sections = []
    for model, search in run.metadata["searches"].items():
        found = table.filter(model=model)
        title = f"Weak slices of {model}"
        title = f"Where {model} is worse than {baseline}" if baseline else title
        blocks: list[Block] = [_overall(metric, baseline, search), _how_many(found.height, search)]
        if found.is_empty():
            blocks += _in_sight(run, metric, search)
        else:
            blocks += [_ranked(metric, baseline, found.head(most), search)]
            blocks += [*rest(found.height, most, "discoveries"), *_remarks(run, search)]
        sections.append(Section(title, blocks))
    return sections


def _overall(metric: str, baseline: str | None, search: Facts) -> Text:
    if search["value"] is None:
        return Text(f"No row counts towards {metric}.", tone="doubt")
    words = f"Overall {metric} is {plain(search['value'])}"
    if baseline:
        words += f" against {plain(search['baseline_value'])}"
    words += f", over {_trials(search)}"
    if search["large_from"] is not None and metric == "failure_rate":
        edge, beyond = (1, "more") if search["is_lower_better"] else (-1, "less")
        words += f". A value fails if it is {edge * search['large_from'] + 0.0:g} or {beyond}"
    elif search["large_from"] is not None:
        words += f". An error is large from {search['large_from']:g}"
    return Text(f"{words}.")


def _trials(search: Facts) -> str:
    return counted(search["trials"], search["trial"])


def _how_many(found: int, search: Facts) -> Text:
    tried = f"{counted(search['tried'], 'slice')} of {counted(len(search['columns']), 'column')}"
    return Text(f"Tried {tried}, and found {f'{found:,}' if found else 'none'}.")


def _ranked(metric: str, baseline: str | None, found: pl.DataFrame, search: Facts) -> Table:
    rows = []
    for row in found.to_dicts():
        others = [search["baseline_values"][row["rank"] - 1]] if baseline else []
        decimals = decimals_for([row["value"], row["lower"], row["upper"]])
        rows.append(
            [
                Text(shell_word(without_plain_quotes(row["rule"]))),
                count(row["rows"]),
                *([] if row["positives"] is None else [count(row["positives"])]),
                Text(*with_interval(row["value"], row["lower"], row["upper"])),
                *(Text(plain(value, decimals), is_count=True) for value in (*others, row["rest"])),
                Text(p_value(row["p_adjusted"]), is_count=True),
            ]
        )
    sizes = ["rows"] if found["positives"].has_nulls() else ["rows", "positives"]
    return Table(
        ["rule", *sizes, metric, *filter(None, [baseline]), "elsewhere", "adjusted p"], rows
    )


def _remarks(run: Run, search: Facts) -> list[Text]:
    lines = [
        f"The next range is weak too: {shell_word(without_plain_quotes(rule))}"
        for rule in search["echoes"][:3]
    ]
    if not search["is_complete"]:
        lines.append("The search stopped before it ran out. Leave these out with --where for more.")
    level = percent(confidence(run))
    lines.append(f"The {level} intervals and p allow for the search. Paste a rule after --where.")
    return list(map(remark, lines))


def _in_sight(run: Run, metric: str, search: Facts) -> list[Block]:
    if not search["detectable"]:
        return [Text("These rows could not have shown a weakness of any size.", tone="doubt")]
    way = "lower" if better(run, metric) == "higher" else "higher"
    rows = [
        [
            Text(f"{percent(each['share'])} of the {_trials(search)}"),
            Text(f"{each['gap']:.2g} {way}"),
        ]
        for each in search["detectable"]
    ]
    against = option(run, "baseline") or "elsewhere"
    return [
        Text("A weakness of about this size would probably have been found:"),
        Table(["slice", f"{metric}, against {against}"], rows, is_whole=True),
    ]


def discovery_figures(run: Run, most: int) -> Iterator[Figure]:
    if run.discoveries is None or run.discoveries.is_empty():
        return
    legend, baseline, charts = colours(run, run.discoveries), option(run, "baseline"), []
    against = "baseline" if baseline else "rest"
    for (model, metric), found in run.discoveries.group_by("model", "metric", maintain_order=True):
        if baseline:
            values = run.metadata["searches"][model]["baseline_values"]
            found = found.with_columns(baseline=pl.Series(values, dtype=pl.Float64))
        rows = found.head(MOST_LINES).select(
            pl.col("rule").alias("name"), "model", "rows", "value", "lower", "upper", against
        )
        x = number("value")
        ring = {"x": on(x, against), "y": LINE}
        under = [
            mark("rule", ring | {"x2": {"field": "value"}}, against, strokeDash=[2, 3]),
            mark("point", ring, against, size=70, color=INK, opacity=0.7),
        ]
        charts.append(forest(f"{metric} of {model}", rows, x, colour_by_model(legend), under))
    other = f"{baseline} in the same rows" if baseline else "the value in all other rows"
    key = f"A dot is the slice, with its interval. A ring is {other}."
    is_cut = sum(chart.rows.height for chart in charts) < run.discoveries.height
    yield Figure("Slice by slice", charts, [key, *([f"The first {MOST_LINES}."] if is_cut else [])])


LAYOUT = Layout((ROWS, STORED_THRESHOLDS, Topic("Weak slices", weak_slices, [discovery_figures])))
