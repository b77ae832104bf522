"""The `curves` table: exact ROC and precision-recall points, from no alert to all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastevals.arrays import run_starts
from fastevals.cells.accumulators import running_sums
from fastevals.cells.curve import Curve, curve_point
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.count.rows import Rows, Said
from fastevals.count.scan import Scan
from fastevals.errors import InputError
from fastevals.read import Log
from fastevals.runtime.runner import Runner
from fastevals.steps.tables import named, with_slices

KEYS = ("slice", "model", "point")
SUMS = ("tp", "fp", "tp_weight", "fp_weight")


@dataclass(frozen=True)
class CurvePointScan(Scan[pl.DataFrame]):
    """For each of KEYS: its `threshold`, and what it adds to SUMS."""

    plan: Plan
    encoding: Encoding
    stage = "Tracing curves"

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        encoding, tables = self.encoding, []
        arrays = Rows(rows, self.plan, encoding.task, audit)
        count = rows["count"].to_numpy() if "count" in rows.columns else np.int64(1)
        weight = arrays.numbers("weight") if "weight" in rows.columns else 1.0
        tp, fp = count * (arrays.actual == 1), count * (arrays.actual != 1)
        sums = dict(zip(SUMS, (tp, fp, tp * weight, fp * weight), strict=True))
        for slicing in self.plan.slicings_of(rows):
            slices = encoding.slices.find(slicing, rows)
            for number, model in enumerate(self.plan.models):
                if model.name in encoding.thresholds:
                    scores = Said(arrays, model).scores
                    bins = (
                        encoding.thresholds[model.name]
                        .get()
                        .rank_bins(slices, scores, arrays.actual)
                    )
                    table = {"slice": slices, "point": curve_point(bins), "threshold": scores}
                    tables.append(
                        self.merge([pl.DataFrame(table | sums).with_columns(model=number)])
                    )
        return pl.concat(tables)

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(states).group_by(KEYS).agg(pl.min("threshold"), pl.sum(*SUMS))

    def size(self, state: pl.DataFrame) -> int:
        return state.height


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
