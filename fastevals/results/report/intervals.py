"""Charts of estimates with their intervals: over time, between models and over folds."""

import math
from functools import partial

import numpy as np
import polars as pl
from matplotlib import dates
from matplotlib.axes import Axes

from fastevals.inference.status import TRUSTED
from fastevals.results.report.drawing import GREY, SMALL, TONES, Chart, Colours, chart
from fastevals.results.run import Run, bounds
from fastevals.results.summary import comparison
from fastevals.results.summary.names import (
    IS_OVERALL,
    distinct,
)
from fastevals.results.summary.slices import Slicing, telling_first

MOST_PERIODS = 500
MOST_FOLDS = 200
_MOST_CHARTS = 6
_MOST_DOTS = 100
_YEARS = (1900, 2999)  # beyond them are placeholders, such as 9999-12-31

_IS_WHOLE = IS_OVERALL & pl.col("class_label").is_null()
_IS_TRUSTED = pl.col("status").is_in(TRUSTED)


def over_time(slicing: Slicing, colours: Colours) -> list[Chart]:
    """A chart per metric, if the slicing's one key is a time."""
    keys = slicing.keys
    if len(keys) != 1 or slicing.estimates[keys[0]].dtype not in (pl.Date, pl.Datetime):
        return []
    # Midnight, or the clock's time in the key's own zone.
    time = slicing.estimates[keys[0]]
    time = time.cast(pl.Datetime) if time.dtype == pl.Date else time.dt.replace_time_zone(None)
    rows = slicing.estimates.with_columns(time=time).filter(
        pl.col("time").dt.year().is_between(*_YEARS)
    )
    rows = rows.filter(pl.col("time").rank("dense", descending=True) <= MOST_PERIODS).sort("time")
    if rows["time"].n_unique() < 2:
        return []
    return [
        chart(metric, SMALL, partial(_bands, rows.filter(metric=metric), colours))
        for metric in slicing.metrics[:_MOST_CHARTS]
    ]


def differences(run: Run, judged: pl.DataFrame) -> list[Chart]:
    """One model's overall differences, in the metrics that share a scale."""
    bounded = [m for m in distinct(judged, "metric") if math.isfinite(sum(bounds(run, m)))]
    rows = judged.filter(_IS_WHOLE, pl.col("metric").is_in(bounded)).drop_nulls("difference")
    if rows.is_empty():
        return []
    size = (SMALL[0], 0.35 + 0.33 * rows.height)
    return [chart("Difference from the baseline", size, partial(_forest, rows))]


def over_folds(run: Run, colours: Colours) -> list[Chart]:
    if run.folds is None or run.summary is None:
        return []
    folds = run.folds.filter(_IS_WHOLE).drop_nulls("value")
    means = run.summary.filter(_IS_WHOLE, estimator="mean")
    return [
        chart(m, SMALL, partial(_strips, folds.filter(metric=m), means.filter(metric=m), colours))
        for m in telling_first(run, distinct(folds, "metric"))[:_MOST_CHARTS]
    ]


def _bands(rows: pl.DataFrame, colours: Colours, axes: Axes) -> None:
    for (model,), line in rows.group_by("model", maintain_order=True):
        colour = colours[model]
        time, value, lower, upper = (
            line[c].to_numpy() for c in ("time", "value", "lower", "upper")
        )
        axes.fill_between(time, lower, upper, color=colour, alpha=0.14, linewidth=0)
        axes.plot(time, value, color=colour, linewidth=1.3)
        if line.height <= _MOST_DOTS:
            faces = np.where(line.select(_IS_TRUSTED).to_series(), colour, "white")
            axes.scatter(time, value, s=9, c=faces, edgecolors=colour, linewidths=0.8, zorder=3)
    locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _forest(rows: pl.DataFrame, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    for place, row in enumerate(rows.to_dicts()):
        colour = TONES[comparison.TONES.get(row["finding"], "")]
        if row["lower"] is not None:
            axes.plot([row["lower"], row["upper"]], [place, place], color=colour, linewidth=2)
        axes.plot(row["difference"], place, "o", color=colour, mec="white", ms=7)
    axes.set_yticks(range(rows.height), rows["metric"].to_list())
    axes.set_ylim(rows.height - 0.5, -0.5)
    axes.locator_params("x", nbins=4)
    axes.spines["left"].set_visible(False)


def _strips(folds: pl.DataFrame, means: pl.DataFrame, colours: Colours, axes: Axes) -> None:
    for place, mean in enumerate(means.to_dicts()):
        colour = colours[mean["model"]]
        values = folds.filter(model=mean["model"])["value"]
        values = values.gather_every(math.ceil(len(values) / MOST_FOLDS) or 1)
        spread = np.linspace(place - 0.25, place + 0.05, len(values))
        axes.scatter(spread, values, s=16, color=colour, alpha=0.5, linewidths=0)
        if mean["lower"] is not None:
            axes.plot([place + 0.2] * 2, [mean["lower"], mean["upper"]], color=colour, linewidth=2)
        if mean["value"] is not None:
            axes.plot(place + 0.2, mean["value"], "D", color=colour, mec="white", ms=7)
    axes.set(xticks=[], xlim=(-0.6, means.height - 0.4))
