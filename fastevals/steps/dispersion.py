"""Whether periods differ by more than sampling noise, which intervals over rows take for all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats, summed
from fastevals.cells.design import Design
from fastevals.count.counts import Counts
from fastevals.count.models import Model
from fastevals.intervals.method import FEW
from fastevals.steps.estimates import Estimates

_LEVEL = 0.001  # of all the tests on one slicing together
_HARMFUL = 1.5  # times the sampling variance, where a 95% interval holds 89% of the time


class _Dispersion(NamedTuple):
    deviance: float  # chi-squared, if the periods are alike
    freedom: int
    subject: str

    @property
    def ratio(self) -> float:
        return self.deviance / self.freedom


def notes_on_periods(counts: Counts, estimates: Estimates, design: Design) -> list[str]:
    """A warning for the first slicing by time whose periods differ so."""
    if design.is_clustered or not design.resamples or not counts.plan.has_labels:
        return []
    for key, periods in _periods(counts):
        from scipy.special import chdtrc

        found = [
            each
            for model in counts.plan.models
            for each in (
                _of_rates(counts, model, periods)
                if design.classes
                else _of_errors(counts, estimates, model, periods)
            )
            if each.freedom > 0
        ]
        sure = [each for each in found if chdtrc(each.freedom, each.deviance) * len(found) < _LEVEL]
        if sure and (worst := max(sure, key=lambda each: each.ratio)).ratio >= _HARMFUL:
            return [
                f"By {key}, {worst.subject} varies {worst.ratio**0.5:.1f} times as much as "
                "sampling explains, so intervals that span several periods are too narrow. "
                f"For those, use --cluster {key}"
                + ("." if periods.max() + 1 >= FEW else f", on a log of {FEW} periods or more.")
            ]
    return []


def _periods(counts: Counts) -> Iterator[tuple[str, Array]]:
    """Each key that is a time, as typed, with every slice's period: -1 in another slicing."""
    plan, slices = counts.plan, counts.slices
    for number, slicing in enumerate(plan.slicings):
        for key in slicing.by:
            values = slices.table[plan.titles[key]]
            if plan.columns[key].bucket or values.dtype in (pl.Date, pl.Datetime):
                own, periods = slice(*slices.bounds[number : number + 2]), np.full(len(slices), -1)
                periods[own] = values[own].rank("dense").fill_null(0).to_numpy().astype(int) - 1
                yield plan.columns[key].as_typed, periods


def _by_period(periods: Array, values: Floats) -> Floats:
    return summed(periods + 1, values)[1:]


def _of_rates(counts: Counts, model: Model, periods: Array) -> Iterator[_Dispersion]:
    """The G-test of the share of errors: in each of two classes, or in all rows of more."""
    from scipy.special import rel_entr

    cells = counts.decisions(model)
    cells = cells[periods[cells.slice] >= 0]
    groups = {"recall": cells.actual == 1, "fpr": cells.actual == 0}
    for name, members in groups.items() if counts.task.is_binary else [("accuracy", slice(None))]:
        own = cells[members]
        is_wrong, period = own.actual != own.sides[0]["predicted"], periods[own.slice]
        seen = np.array([_by_period(period, own.mass * each) for each in (is_wrong, ~is_wrong)])
        if not seen.sum(axis=1).all():
            continue
        shares = seen.sum(axis=1) / seen.sum()
        squares = own.mass * (is_wrong - shares[0]) ** 2
        weight = (squares * own.weight).sum() / squares.sum()  # of a row, as the variance sees it
        deviance = 2 * rel_entr(seen, np.outer(shares, seen.sum(axis=0))).sum() / weight
        freedom = int(np.count_nonzero(seen.sum(axis=0))) - 1
        yield _Dispersion(deviance, freedom, f"the {name} of {model.name!r}")


def _of_errors(
    counts: Counts, estimates: Estimates, model: Model, periods: Array
) -> Iterator[_Dispersion]:
    """An analysis of variance of a regression's mean errors, from the overall standard error."""
    masses = counts.decisions(model).total(lambda block: block.mass)
    for metric, found in estimates[model,].items():
        std_error, sizes = found.std_error[0, 0], _by_period(periods, masses)
        if metric.name in ("mae", "bias", "mse", "rmse") and std_error > 0:
            gaps = _by_period(periods, masses * np.nan_to_num(found.value[0] - found.value[0, 0]))
            squares = gaps[sizes > 0] ** 2 / sizes[sizes > 0]
            deviance = squares.sum() / (masses[0] * std_error**2)
            yield _Dispersion(deviance, len(squares) - 1, f"the {metric.title} of {model.name!r}")
