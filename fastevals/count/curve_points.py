"""The points of ROC curves. A gap between positives ends at its lowest score, which cells lack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals.cells.curve import curve_point
from fastevals.count.audit import Audit
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.count.rows import Rows, Said
from fastevals.count.scan import Scan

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
        for slicing in range(len(self.plan.slicings)):
            slices = encoding.slices.find(slicing, rows)
            for number, model in enumerate(self.plan.models):
                if model.name in encoding.thresholds:
                    scores = Said(arrays, model).scores
                    bins = encoding.thresholds[model.name].rank_bins(slices, scores, arrays.actual)
                    table = {"slice": slices, "point": curve_point(bins), "threshold": scores}
                    tables.append(
                        self.merge([pl.DataFrame(table | sums).with_columns(model=number)])
                    )
        return pl.concat(tables)

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(states).group_by(KEYS).agg(pl.min("threshold"), pl.sum(*SUMS))

    def size(self, state: pl.DataFrame) -> int:
        return state.height
