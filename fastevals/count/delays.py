"""Labels that are still coming: how long reports take, and weights that stand for those to come.

The chance F that a positive of some age has been reported comes from reverse hazards (Lagakos,
Barraj and De Gruttola, 1988), with one curve for alerts and one for the other rows. A reported
positive weighs 1 / F. A row with no report weighs its chance of being a true negative.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats
from fastevals.count.audit import Audit, Fault
from fastevals.count.groups import as_plain, count_groups
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import Predictions, Rows
from fastevals.count.scan import Scan, run_scan
from fastevals.read import Column, Source
from fastevals.read.classes import UNLISTED
from fastevals.runtime.runner import Runner

DAY, REPORTED = "row_day", "report_day"
_MATURE = 0.1  # of its positives that a row must be old enough to show
_FEW_REPORTS = 10  # under which alerts or the other rows share the curve of all
_LAST_PART, _STILL_ARRIVING = 0.75, 0.05  # of the greatest age, and of the reports beyond it
EPOCH = date(1970, 1, 1)


class DelayCurve(NamedTuple):
    """The share of the positives that is reported by each age in days."""

    reported: Floats  # F
    variances: Floats  # that the step up to each age adds to log F of all lesser ages

    @classmethod
    def of(cls, delays: Array, ages: Array, counts: Array, oldest: int) -> "DelayCurve":
        arrived, left = (np.bincount(each, counts, oldest + 1) for each in (delays, ages))
        # Reports with a delay of at most k, from rows whose age is at least k.
        at_risk = arrived.cumsum() - left.cumsum() + left
        # Where all of them came at k, half a report keeps the lesser ages from a chance of 0.
        earlier = np.maximum(at_risk - arrived, np.minimum(at_risk, 1) / 2)
        kept = np.where(arrived > 0, earlier / np.maximum(at_risk, 1), 1)
        variances = arrived / np.maximum(at_risk * earlier, 0.5)
        return cls(np.append(kept[:0:-1].cumprod()[::-1], 1), variances)

    def quantile(self, level: float) -> int:
        return int(np.searchsorted(self.reported, level))

    def relative_variance(self, ages: Array, counts: Array) -> float:
        """Return what the curve's own error adds to the estimated number of these positives."""
        mass = np.bincount(ages, counts / self.reported[ages], len(self.reported))
        younger = mass.cumsum() - mass
        return float((younger**2 @ self.variances) / max(mass.sum() ** 2, 1e-300))


@dataclass(frozen=True)
class Delays:
    """A `Weighting` of young rows for the labels yet to come. Pairs are (other rows, alerts)."""

    plan: Plan
    model: Model  # whose alerts have a curve of their own
    horizon: int  # the last day with reports, counted from 1970
    curves: tuple[DelayCurve, ...]
    youngest: int  # the least age that is used
    rates: pl.DataFrame  # the keys and each model's decision, with the `rate` of positives
    is_cut_short: bool  # reports still arrive at the log's greatest age
    estimated: float  # the share of the positives that is still to come
    curve_variances: tuple[float, ...]  # relative, of the estimated positives
    unreported: tuple[float, ...]  # the share of their variance that reporting adds

    @property
    def columns(self) -> list[str]:
        return [DAY, "label", *self.plan.keys, *(c for m in self.plan.models for c in m.columns)]

    def of_rows(self, rows: pl.DataFrame) -> Floats:
        keys, is_positive = _outcomes(rows, self.plan)
        ages = (self.horizon - _days(rows[DAY])).clip(0, len(self.curves[0].reported) - 1)
        curves = np.array([each.reported for each in self.curves]).clip(_MATURE)
        reported = curves[keys[self.model.key].to_numpy(), ages]
        rates = keys.join(self.rates, keys.columns, "left", nulls_equal=True, maintain_order="left")
        rate = rates["rate"].fill_null(0).to_numpy()
        negative = np.where(
            (rows["label"] == UNLISTED).to_numpy(), (1 - rate) / (1 - rate * reported), 1
        )
        # Rounded, so that rows of nearly one weight are one cell.
        return np.where(is_positive, 1 / reported, negative).round(3).clip(0.001)

    @property
    def facts(self) -> dict[str, Any]:
        """What the weighting adds to a run's metadata."""
        curves = {
            name: {
                "median": curve.quantile(0.5),
                "p95": curve.quantile(0.95),
                "reported": curve.reported[: curve.quantile(0.999) + 8].round(4).tolist(),
            }
            for name, curve in zip(("other rows", "alerts"), self.curves, strict=True)
        }
        flags = {"estimated": self.estimated, "is_cut_short": self.is_cut_short}
        return {
            "delays": {
                "model": self.model.name,
                "curves": curves,
                "youngest": self.youngest,
                **flags,
            }
        }


def _days(dates: pl.Series) -> Array:
    return dates.cast(pl.Int32).to_numpy()


def _outcomes(rows: pl.DataFrame, plan: Plan) -> tuple[pl.DataFrame, Array]:
    """Return each row's keys with each model's decision, and whether it is a positive."""
    arrays = Rows(rows, plan, plan.presumed, Audit())
    said = (pl.Series(m.key, Predictions(arrays, m).predicted, pl.UInt8) for m in plan.models)
    return as_plain(rows.select(*plan.keys, *said)), arrays.actual == 1


@dataclass(frozen=True)
class _DelayScan(Scan[pl.DataFrame]):
    """A scan that counts rows by keys, decisions, day and `delay`, which only positives have."""

    plan: Plan
    stage = "Timing labels"

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        keys, is_positive = _outcomes(rows, self.plan)
        delays = (rows[REPORTED] - rows[DAY]).dt.total_days().clip(0)
        fault = Fault(self.plan.source(REPORTED), "is empty for a positive", "Give each its time.")
        audit.report(fault, delays.filter(delays.is_null() & pl.Series(is_positive)))
        delay = np.where(is_positive, delays.fill_null(0).to_numpy(), -1)
        table = keys.with_columns(day=_days(rows[DAY]), delay=delay)
        return count_groups(
            table.hstack(rows.select(self.plan.present(["count"])).get_columns()), table.columns
        )

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return count_groups(pl.concat(states), states[0].columns[:-1])

    def size(self, state: pl.DataFrame) -> int:
        return state.height


def delays_of(
    past: Source, plan: Plan, label_time: str, as_of: date, window: pl.Expr, runner: Runner
) -> Delays | None:
    """Fit the curves to all rows up to `as_of`. `window` holds for the `day` of the run's own."""
    needed = {"label", "count", DAY, *plan.keys, *(c for m in plan.models for c in m.columns)}
    columns = {name: column for name, column in plan.columns.items() if name in needed}
    columns[REPORTED] = Column(label_time, "key", "label_time", "day")
    # A missing score is for the run's own passes to judge.
    options = replace(plan.task_options, missing_score=plan.missing_score or "drop")
    scan = _DelayScan(replace(plan, columns=columns, task_options=options))
    found = run_scan(scan, past.select(columns), runner)
    found.audit.judge()
    if (table := found.state) is None:
        return None
    model, today = plan.baseline or plan.models[0], (as_of - EPOCH).days
    is_report = pl.col("delay") >= 0
    # A job that runs in the morning has none of its own day's reports.
    horizon = today - table.filter(is_report, pl.col("day") + pl.col("delay") >= today).is_empty()
    table = table.with_columns(age=pl.max_horizontal(horizon - pl.col("day"), "delay", 0))
    oldest = int(table["age"].to_numpy().max())

    def curve_of(reports: pl.DataFrame) -> DelayCurve:
        reports = reports if reports["count"].sum() >= _FEW_REPORTS else table.filter(is_report)
        delays, ages, counts = (reports[name].to_numpy() for name in ("delay", "age", "count"))
        return DelayCurve.of(delays, ages, counts, oldest)

    curves = tuple(curve_of(table.filter(is_report, pl.col(model.key) == n)) for n in (0, 1))
    youngest = max(curve.quantile(_MATURE) for curve in curves)
    used = table.filter(window, pl.col("age") >= youngest)
    chances = np.array([each.reported for each in curves])[
        used[model.key].to_numpy(), used["age"].to_numpy()
    ]
    used = used.with_columns(weight=pl.when(is_report).then(1 / pl.Series(chances)).otherwise(0))
    count, weight = pl.col("count"), pl.col("weight")
    rate = ((count * weight).sum() / count.sum()).clip(0, 0.999)
    groups = [used.filter(is_report, pl.col(model.key) == n) for n in (0, 1)]
    last_part = int(_LAST_PART * oldest)

    def ratio(rows: pl.DataFrame, top: pl.Expr, bottom: pl.Expr) -> float:
        return float(
            rows.filter(is_report)
            .select(((count * top).sum() / (count * bottom).sum()).fill_nan(0))
            .item()
        )

    return Delays(
        plan,
        model,
        horizon,
        curves,
        youngest,
        used.group_by(*plan.keys, *(each.key for each in plan.models)).agg(rate=rate),
        any(curve.reported[last_part] < 1 - _STILL_ARRIVING for curve in curves),
        ratio(used, weight - 1, weight),
        tuple(
            curve.relative_variance(rows["age"].to_numpy(), rows["count"].to_numpy())
            for curve, rows in zip(curves, groups, strict=True)
        ),
        tuple(ratio(rows, weight * (weight - 1), weight**2) for rows in groups),
    )
