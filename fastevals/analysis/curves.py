"""The `curves` table: exact ROC and precision-recall points, from no alert to all."""

from dataclasses import replace

import numpy as np
import polars as pl

from fastevals.analysis.tables import named, with_slices
from fastevals.arrays import run_starts
from fastevals.cells.accumulators import running_sums
from fastevals.cells.curve import Curve
from fastevals.count.curve_points import KEYS, SUMS, CurvePointScan
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.errors import InputError
from fastevals.logs import Log
from fastevals.runtime.runner import Runner


def with_curves(plan: Plan) -> Plan:
    """Class probabilities and a regression have calibration alone."""
    if plan.presumed.has_classes and not plan.has_scores:
        raise InputError(
            "--curves needs scores, or a regression. Give --score or --class-scores, or for "
            "predicted numbers --task regression."
        )
    return replace(plan, ranked_at="positives") if plan.presumed.is_binary else plan


def curves_table(log: Log, encoding: Encoding, runner: Runner) -> pl.DataFrame:
    """Counts are of rows, and rates follow the weights."""
    points = encoding.rescan(CurvePointScan(encoding.plan, encoding), log, runner)
    origins = points.select("slice", "model").unique().with_columns(threshold=np.inf)
    points = pl.concat([origins, points], how="diagonal").fill_null(0).sort(KEYS)
    starts = run_starts(points["slice"].to_numpy(), points["model"].to_numpy())
    bounds = np.append(starts, points.height)
    tp, fp, *weights = running_sums(points.select(SUMS).cast(pl.Float64).to_numpy(), bounds).T
    rows, weighed = Curve(tp, fp, bounds), Curve(weights[0], weights[1], bounds)
    with np.errstate(invalid="ignore"):
        columns = {
            "tp": tp,
            "fp": fp,
            "fn": rows.positives - tp,
            "tn": rows.negatives - fp,
            "precision": weighed.tp / (weighed.tp + weighed.fp),
            "recall": weighed.tp / weighed.positives,
            "fpr": weighed.fp / weighed.negatives,
        }
    points = points.with_columns(pl.DataFrame(columns, nan_to_null=True))
    points = named(points, "model", [model.name for model in encoding.plan.models])
    return with_slices(points, points["slice"], encoding.slices)
