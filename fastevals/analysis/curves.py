"""The `curves` table: exact ROC and precision-recall points, from no alert to all."""

import polars as pl

from fastevals.analysis.tabulating import named, with_slices
from fastevals.counting import Codebook, count_corners
from fastevals.logs import Log
from fastevals.runner import Runner

_CURVE = ("slice", "model")


def curves_table(log: Log, book: Codebook, runner: Runner) -> pl.DataFrame:
    """Counts are of rows, and rates follow the weights."""
    corners = count_corners(log, book, runner)
    origins = corners.select(_CURVE).unique().with_columns(threshold=float("inf"))
    points = pl.concat([origins, corners], how="diagonal").fill_null(0).sort(*_CURVE, "corner")
    points = points.with_columns(
        pl.col("tp", "fp", "tp_weight", "fp_weight").cum_sum().over(_CURVE)
    )

    def all_of(name: str) -> pl.Expr:
        return pl.col(name).last().over(_CURVE)

    tp, fp = pl.col("tp_weight"), pl.col("fp_weight")
    points = points.with_columns(
        fn=all_of("tp") - pl.col("tp"),
        tn=all_of("fp") - pl.col("fp"),
        precision=(tp / (tp + fp)).fill_nan(None),
        recall=(tp / all_of("tp_weight")).fill_nan(None),
        fpr=(fp / all_of("fp_weight")).fill_nan(None),
    )
    points = named(points, "model", [model.name for model in book.plan.models])
    return with_slices(points, points["slice"], book)
