"""The `curves` table: exact ROC and precision-recall points, from no alert to all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastevals.arrays import run_starts
from fastevals.cells.accumulators import running_sums
from fastevals.cells.curve import Curve, curve_point
from fastevals.cells.pooling import Columns, concat, height, totalled
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan
from fastevals.errors import InputError
from fastevals.read import Log
from fastevals.runtime.runner import Runner
from fastevals.steps.tables import named, with_slices

KEYS = ("slice", "model", "point")


@dataclass(frozen=True)
class CurvePointScan(Scan[Columns]):
    """A scan for the `threshold` of each of KEYS, and the rows and weight that it adds."""

    plan: Plan
    encoding: Encoding
    stage = "Tracing curves"

    def update(self, rows: pl.DataFrame, audit: Audit) -> Columns:
        encoding, tables = self.encoding, []
        arrays = Rows(rows, self.plan, encoding.task, audit)
        count = rows["count"].to_numpy() if "count" in rows.columns else 1.0
        sums = {"tp": count * (arrays.actual == 1), "fp": count * (arrays.actual != 1)}
        if "weight" in rows.columns:
            sums |= {
                f"{name}_weight": each * arrays.numbers("weight") for name, each in sums.items()
            }
        for slicing in self.plan.slicings_of(rows):
            slices = encoding.slices.find(slicing, rows)
            for number, model in enumerate(self.plan.models):
                if model.name in encoding.thresholds:
                    scores = Predictions(arrays, model).scores
                    thresholds = encoding.thresholds[model.name].get()
                    points = curve_point(thresholds.rank_bins(slices, scores, arrays.actual))
                    keys = slices, np.full(rows.height, number, np.uint16), points
                    table: Columns = dict(zip(KEYS, keys, strict=True))
                    tables.append(self.merge([table | {"threshold": scores} | sums]))
        return tables[0] if len(tables) == 1 else self.merge(tables)

    def merge(self, states: Sequence[Columns]) -> Columns:
        return totalled(concat(states), KEYS, lowest=["threshold"])

    def size(self, state: Columns) -> int:
        return height(state)


def with_curves(plan: Plan) -> Plan:
    """Return the plan with what --curves needs counted.

    Class probabilities and a regression have calibration alone.
    """
    if plan.presumed.has_classes and not plan.has_scores:
        raise InputError(
            "--curves needs scores, or a regression. Give --score or --class-scores, or for "
            "predicted numbers --task regression."
        )
    return replace(plan, ranked_at="positives") if plan.presumed.is_binary else plan


def curves_table(log: Log, encoding: Encoding, runner: Runner) -> pl.DataFrame:
    """Return the table. Its counts are of rows, and its rates follow the weights."""
    found = encoding.rescan(CurvePointScan(encoding.plan, encoding), log, runner)
    starts = run_starts(found["slice"], found["model"])
    origins = {name: found[name][starts] for name in KEYS[:2]} | {"threshold": np.inf}
    found = {name: np.insert(each, starts, origins.get(name, 0)) for name, each in found.items()}
    bounds = np.append(starts + np.arange(len(starts)), height(found))

    def curve(suffix: str) -> Curve:
        tp, fp = (
            running_sums(found[name + suffix], bounds, in_place=True) for name in ("tp", "fp")
        )
        return Curve(tp, fp, bounds)

    rows = curve("")
    weighed = curve("_weight") if "tp_weight" in found else rows
    with np.errstate(invalid="ignore"):
        columns = {
            "tp": rows.tp.astype(np.int64),
            "fp": rows.fp.astype(np.int64),
            "fn": (rows.positives - rows.tp).astype(np.int64),
            "tn": (rows.negatives - rows.fp).astype(np.int64),
            "precision": weighed.tp / (weighed.tp + weighed.fp),
            "recall": weighed.tp / weighed.positives,
            "fpr": weighed.fp / weighed.negatives,
        }
    points = pl.DataFrame(found | columns, nan_to_null=True)
    points = named(points, "model", [model.name for model in encoding.plan.models])
    return with_slices(points, points["slice"], encoding.slices)
