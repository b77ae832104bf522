"""Whether a slice is weak within its days, and not just large on a day that was bad for all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastevals.commands.discover.candidates import Candidate
from fastevals.commands.discover.trials import Trials
from fastevals.count.audit import Audit
from fastevals.count.plan import Plan
from fastevals.count.scan import Scan
from fastevals.features.binning import FEWEST_TRIALS
from fastevals.intervals.days import FEWEST_DAYS
from fastevals.intervals.formulas import SMALLEST_P

DAY = "day"


@dataclass(frozen=True)
class TrialDayScan(Scan[pl.DataFrame]):
    """A scan that sums each day's trials and failures, inside a slice and outside it."""

    plan: Plan
    trials: Trials
    within: Candidate
    without: Sequence[Candidate]
    stage = "Comparing days"

    @property
    def columns(self) -> list[str]:
        keys = (b.feature.key for each in (self.within, *self.without) for b in each.binnings)
        return [*self.plan.counted_columns, *dict.fromkeys(keys)]

    def update(self, rows: pl.DataFrame, audit: Audit) -> pl.DataFrame:
        rows, results = self.trials.of(rows)
        shares = self.trials.shares(rows)
        mass = np.ones(rows.height) if shares is None else shares
        for other in self.without:
            mass = mass * ~other.holds(rows)
        # Against a baseline a trial is lost, won or drawn.
        failed, is_inside = (results & 1) - (results >> 1), self.within.holds(rows)
        sums = {"trials": mass, "failed": mass * failed, "decided": mass * np.abs(failed)}
        inside = {name: each * is_inside for name, each in sums.items()}
        outside = {f"other_{name}": each * ~is_inside for name, each in sums.items()}
        return self.merge([pl.DataFrame({DAY: rows[DAY], **inside, **outside})])

    def merge(self, states: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(states).group_by(DAY).sum()

    def size(self, state: pl.DataFrame) -> int:
        return state.height


def p_value_within_days(days: pl.DataFrame, is_paired: bool, are_clusters: bool) -> float:
    """Return the one-sided p of a slice's failures beyond those that its days explain.

    The variance between days counts if they are the clusters, or if the slice fills its days.
    """
    from scipy.special import ndtr, stdtr

    usual = float(days["other_failed"].sum()) / max(float(days["other_trials"].sum()), 1e-300)
    days = days.filter(pl.col("trials") > 0).sort(DAY)
    trials, failed, others, others_failed = (
        days["trials", "failed", "other_trials", "other_failed"].to_numpy().T
    )
    has_others = others >= np.minimum(FEWEST_TRIALS, trials)
    if is_paired:
        excess, variance = failed, float(days["decided"].sum())
    else:  # Mantel and Haenszel's sums
        rate = np.where(has_others, (failed + others_failed) / (trials + others), usual)
        excess = failed - trials * rate
        variance = trials * rate * (1 - rate) @ np.where(has_others, others / (trials + others), 1)
    p_value = float(ndtr(-excess.sum() / np.sqrt(max(variance, 1e-300))))
    if are_clusters or (not is_paired and trials @ has_others < trials.sum() / 2):
        if len(days) < FEWEST_DAYS:
            return 1
        residuals = excess - trials * excess.sum() / trials.sum()
        between = max(residuals @ residuals * len(days) / (len(days) - 1), variance, 1e-300)
        freedom = (len(days) - 1) / max(1 - variance / between, 1e-9)
        p_value = float(stdtr(freedom, -excess.sum() / np.sqrt(between)))
    return max(p_value, SMALLEST_P)
