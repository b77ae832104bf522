"""Lists of estimates with their intervals: differences, gaps, discoveries and folds."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from fastevals.errors import counted
from fastevals.results.report.charts import (
    INK,
    TONES,
    Chart,
    Figure,
    Spec,
    by_model,
    colours,
    in_groups,
    mark,
    number,
    on,
    tooltip,
    zero,
)
from fastevals.results.run import Run, bounds, option
from fastevals.results.summary import comparison
from fastevals.results.summary.names import IS_OVERALL, distinct, metric_name, slice_name
from fastevals.results.summary.slices import telling_first
from fastevals.results.summary.statuses import DOUBTS

_MOST_CHARTS = 6
_MOST_LINES = 20
_MOST_FOLDS = 200
_SHORT = 20  # characters of a name that fits beside its line

_IS_WHOLE = IS_OVERALL & pl.col("class_label").is_null()
_LINE = {"field": "line", "type": "ordinal", "axis": None}
_DIFFERENCE = number("difference", "difference")
_ZERO = zero("x", _DIFFERENCE)
_BY_FINDING = {
    "field": "finding",
    "scale": {
        "domain": [*comparison.TONES, "higher", "lower", "not tested"],
        "range": [*(TONES[tone] for tone in comparison.TONES.values()), *[TONES[""]] * 3],
    },
    "legend": None,
}
_FINDINGS = "Green is better, red worse, and grey not distinguishable. Blue is not judged."


def forest(caption: str, rows: pl.DataFrame, x: Spec, colour: Spec, under: Sequence[Spec]) -> Chart:
    """A line for each row that has a `name`, over the layers `under`."""
    if "line" not in rows:
        rows = rows.with_row_index("line")
    is_short = rows.select((pl.col("name").str.len_chars() <= _SHORT).all()).item()
    place: Spec = {"align": "right", "dx": -10} if is_short else {"align": "left", "dy": -15}
    point = {"x": x, "y": _LINE, "color": colour}
    values = {"tooltip": tooltip(rows, *(c for c in rows.columns if c not in ("line", "fold")))}
    label = {"x": {"value": 0}, "y": _LINE, "text": {"field": "name"}}
    span = {"x": on(x, "lower"), "x2": {"field": "upper"}}
    layers = [
        *under,
        mark("rule", point | span | values, "lower", strokeWidth=2.5, strokeCap="round"),
        mark("circle", point | values, "name", size=90),
        mark("text", label, "name", limit=0 if is_short else {"expr": "width"}, **place),
    ]
    return Chart(caption, rows, layers, {"step": 26 if is_short else 44})


def _findings(rows: pl.DataFrame, name: pl.Series, *kept: str) -> pl.DataFrame:
    finding = pl.col("finding").fill_null("not tested")
    return rows.select(*kept, name.alias("name"), "difference", "lower", "upper", finding)


def _first(names: list[str], noun: str) -> tuple[list[str], list[str]]:
    """As many as get a chart, and a remark on the others."""
    cut = f"These are {_MOST_CHARTS} of {counted(len(names), noun)}."
    return names[:_MOST_CHARTS], [cut] * (len(names) > _MOST_CHARTS)


def differences(run: Run, most: int) -> Iterator[Figure]:
    if (table := comparison.judged(run, run.comparison)) is None:
        return
    rows = table.filter(_IS_WHOLE).drop_nulls("difference")
    metrics = telling_first(run, distinct(rows, "metric"))
    # One model's metrics can share an axis if they share a scale.
    is_one_chart = rows["model"].n_unique() == 1
    is_one_chart &= all(math.isfinite(sum(bounds(run, metric))) for metric in metrics)
    across, down = ("model", "metric") if is_one_chart else ("metric", "model")
    shown, remarks = _first(distinct(rows, "model") if is_one_chart else metrics, across)
    charts = [
        forest(name, _findings(part, part[down]), _DIFFERENCE, _BY_FINDING, [_ZERO])
        for name in shown
        for part in [rows.filter(pl.col(across) == name)]
    ]
    if charts:
        yield Figure(f"Difference from {option(run, 'baseline')}", charts, [_FINDINGS, *remarks])


def contrasts(run: Run, most: int) -> Iterator[Figure]:
    if (table := comparison.judged(run, run.contrasts)) is None:
        return
    table, shown = table.drop_nulls("difference"), ["slicing", "model", "metric", "class_label"]
    if table.is_empty():
        return
    is_doubted = pl.col("status").str.contains_any(list(DOUBTS))
    table = table.with_columns(finding=pl.when(~is_doubted).then("finding"))
    surest = pl.col("p_adjusted").fill_null(1).rank("ordinal").over(shown) <= _MOST_LINES
    order = pl.col("metric").cast(pl.Enum(telling_first(run, distinct(table, "metric"))))
    # The chart opens on a choice that holds a real gap.
    is_dull = (pl.col("finding") == "not distinguishable").all().over(shown)
    rows = in_groups(table.filter(surest), shown, "difference")
    rows = rows.sort(is_dull, order, maintain_order=True).head(most)
    cells = rows.to_dicts()
    rows = rows.with_columns(metric=pl.Series(map(metric_name, cells)))
    names = pl.Series([slice_name(run, row) for row in cells])
    rows = _findings(rows, names, "metric", "slicing", "model", "reference")
    chart = forest("", rows, _DIFFERENCE, _BY_FINDING, [_ZERO])
    cut = f"Each choice shows its {_MOST_LINES} surest gaps at most."
    remarks = [
        f"Each is the slice minus its reference. {_FINDINGS}",
        *[cut] * (rows.height < table.height),
    ]
    yield Figure("Gap by gap", [chart], remarks, choices=["metric", "slicing", "model"])


def discoveries(run: Run, most: int) -> Iterator[Figure]:
    if run.discoveries is None or run.discoveries.is_empty():
        return
    legend, baseline, charts = colours(run, run.discoveries), option(run, "baseline"), []
    against = "baseline" if baseline else "rest"
    for (model, metric), found in run.discoveries.group_by("model", "metric", maintain_order=True):
        if baseline:
            values = run.metadata["searches"][model]["baseline_values"]
            found = found.with_columns(baseline=pl.Series(values, dtype=pl.Float64))
        rows = found.head(_MOST_LINES).select(
            pl.col("rule").alias("name"), "model", "rows", "value", "lower", "upper", against
        )
        x = number("value")
        ring = {"x": on(x, against), "y": _LINE}
        under = [
            mark("rule", ring | {"x2": {"field": "value"}}, against, strokeDash=[2, 3]),
            mark("point", ring, against, size=70, color=INK, opacity=0.7),
        ]
        charts.append(forest(f"{metric} of {model}", rows, x, by_model(legend), under))
    other = f"{baseline} in the same rows" if baseline else "the value in all other rows"
    key = f"A dot is the slice, with its interval. A ring is {other}."
    is_cut = sum(chart.rows.height for chart in charts) < run.discoveries.height
    yield Figure("Slice by slice", charts, [key, *[f"The first {_MOST_LINES}."] * is_cut])


def over_folds(run: Run, most: int) -> Iterator[Figure]:
    if run.folds is None or run.summary is None:
        return
    folds = run.folds.filter(_IS_WHOLE).drop_nulls("value")
    means = run.summary.filter(_IS_WHOLE, estimator="mean")
    metrics, remarks = _first(telling_first(run, distinct(folds, "metric")), "metric")
    colour, x, charts = by_model(colours(run, means)), number("value"), []
    for metric in metrics:
        lines = means.filter(metric=metric).with_row_index("line")
        dots = folds.filter(
            pl.int_range(pl.len()).over("model", "metric") < _MOST_FOLDS, metric=metric
        )
        dots = dots.join(lines["model", "line"], on="model").select("line", "model", fold="value")
        lines = lines.select("line", "model", "value", "lower", "upper", name="model")
        ticks = {"x": on(x, "fold"), "y": _LINE, "color": colour}
        under = [mark("tick", ticks, "fold", opacity=0.45, size=16, thickness=1.5)]
        charts.append(forest(metric, pl.concat([lines, dots], how="diagonal"), x, colour, under))
    if charts:
        key = f"A tick for each fold, {_MOST_FOLDS} at most. A dot is the mean, with its interval."
        yield Figure("Fold by fold", charts, [key, *remarks])
