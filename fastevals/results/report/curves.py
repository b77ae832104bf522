"""ROC and precision-recall curves."""

import math
from functools import partial

import polars as pl
from matplotlib.axes import Axes

from fastevals.results.report.drawing import GREY, LARGE, Chart, Colours, chart
from fastevals.results.run import Run
from fastevals.results.summary.names import (
    IS_OVERALL,
)

_GRID = 500  # steps across a chart: points closer than one step look the same
_RARE = 20  # negatives per positive, from which only the lowest false positive rates matter


def curves(run: Run, colours: Colours) -> list[Chart]:
    if run.curves is None or run.metrics is None:
        return []
    points = run.curves.filter(IS_OVERALL).drop_nulls(["recall", "fpr"])
    if points.is_empty():
        return []
    chosen = run.metrics.filter(IS_OVERALL).select("model", "metric", "value")
    return [
        chart("ROC curve", LARGE, partial(_roc, points, chosen, colours)),
        chart("Precision and recall", LARGE, partial(_precision_recall, points, chosen, colours)),
    ]


def thinned(points: pl.DataFrame, x: pl.Expr, y: pl.Expr) -> pl.DataFrame:
    """The points at which a line enters or leaves a square of the grid. x and y span 0 to 1."""
    square = (x * _GRID).floor() * (_GRID + 1) + (y * _GRID).floor()
    return points.filter(square.ne_missing(square.shift(1)) | square.ne_missing(square.shift(-1)))


def _roc(points: pl.DataFrame, chosen: pl.DataFrame, colours: Colours, axes: Axes) -> None:
    first = points.row(0, named=True)
    positives, negatives = first["tp"] + first["fn"], first["fp"] + first["tn"]
    across, label = pl.col("fpr"), "false positive rate"
    if negatives >= _RARE * positives:
        decades = min(6, math.floor(math.log10(negatives)))
        axes.set_xscale("symlog", linthresh=10**-decades, linscale=0.6)
        axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        axes.minorticks_off()
        across, label = (across * 10**decades + 1).log10() / decades, f"{label} (log scale)"
    else:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    for (model,), line in points.group_by("model", maintain_order=True):
        line = thinned(line, across, pl.col("recall"))
        axes.plot(line["fpr"], line["recall"], color=colours[model])
        _mark(axes, chosen.filter(model=model), "fpr", "recall", colours[model])
    axes.set(xlabel=label, ylabel="recall", xlim=(0, 1), ylim=(0, 1.02))


def _precision_recall(
    points: pl.DataFrame, chosen: pl.DataFrame, colours: Colours, axes: Axes
) -> None:
    for (model,), line in points.group_by("model", maintain_order=True):
        line = line.with_columns(pl.col("precision").backward_fill())
        line = thinned(line, pl.col("recall"), pl.col("precision"))
        # Steps, as in average precision: a straight line between points would flatter.
        axes.step(line["recall"], line["precision"], where="pre", color=colours[model])
        _mark(axes, chosen.filter(model=model), "recall", "precision", colours[model])
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))


def _mark(axes: Axes, metrics: pl.DataFrame, x: str, y: str, colour: str) -> None:
    """A dot where the model's threshold puts it."""
    values = dict(metrics.select("metric", "value").drop_nulls().iter_rows())
    if x in values and y in values:
        axes.plot(
            values[x], values[y], "o", color=colour, mec="white", ms=7, clip_on=False, zorder=3
        )
