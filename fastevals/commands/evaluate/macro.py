"""--macro: each metric is the mean of its values in the strata, which are drawn independently."""

from dataclasses import replace

import numpy as np

from fastevals.arrays import Floats, Ints
from fastevals.cells.design import Design
from fastevals.count.counts import Counts
from fastevals.count.plan import Plan
from fastevals.errors import InputError, Note
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.status import Status
from fastevals.intervals.tails import Ends, Tail, p_value_at
from fastevals.metrics import Metric
from fastevals.steps.estimates import Estimates


def stratified(plan: Plan) -> Plan:
    """Return a plan that counts each stratum of a slice as a slice of its own."""
    return replace(plan, slicings=tuple(replace(s, within=("macro",)) for s in plan.slicings))


def macro_averages(
    estimates: Estimates, strata: Counts, counts: Counts, design: Design, notes: list[Note]
) -> Estimates:
    """Return the estimates of the slices of `counts`, from those of their `strata`."""
    owners = counts.slices.numbers_of(strata.slices).to_numpy().astype(np.int64)
    _check_clusters(strata, int(np.count_nonzero(owners == 0)))
    name = strata.plan.source("macro")
    notes.append(Note.remark(f"Each of the {sum(owners == 0):,} values of {name!r} counts alike."))
    lacking = {
        metric.title
        for assessed in estimates.values()
        for metric, found in assessed.items()
        if np.isnan(found.value).any()
    }
    if lacking:
        notes.append(Note.remark(f"Left out where undefined: {', '.join(sorted(lacking))}."))
    rows = counts.sizes(counts.metrics[0])["rows"]
    return {
        subject: {
            metric: _mean(found, owners, metric, design if subject[1:] else None, rows)
            for metric, found in assessed.items()
        }
        for subject, assessed in estimates.items()
    }


def _check_clusters(strata: Counts, overall: int) -> None:
    cells = strata.predictions(strata.plan.models[0]).get()
    if cells.cluster is not None:
        pairs = np.unique((cells.cluster + 1j * cells.slice)[cells.slice < overall])
        if len(np.unique(pairs.real)) < len(pairs):
            raise InputError(
                "--macro draws within each of its values, and some cluster spans several. Give "
                "--cluster a column that lies within them, or use --by in place of --macro."
            )


@np.errstate(all="ignore")
def _mean(
    found: Assessment, owners: Ints, metric: Metric, of_test: Design | None, rows: Floats
) -> Assessment:
    """Assess the mean over the strata.

    The strata's distances to each end add up as standard errors do (Zou and Donner, 2008).
    """
    is_defined = ~np.isnan(found.value)

    def total(values: Floats) -> Floats:
        return np.array([np.bincount(owners, each) for each in np.where(is_defined, values, 0)])

    strata = total(np.ones(1))
    value = total(found.value) / strata
    below, above, std_error = (
        np.sqrt(total(each**2)) / strata
        for each in (found.value - found.lower, found.upper - found.value, found.std_error)
    )
    status = np.zeros(value.shape, np.uint32)
    np.bitwise_or.at(status.T, owners, np.where(is_defined, found.status, 0).astype(np.uint32).T)
    status &= ~Status.NO_SPREAD.where(below + above > 0)
    method = np.zeros(value.shape, np.uint8)
    np.maximum.at(method.T, owners, found.method.astype(np.uint8).T)
    ends = Ends(value, value - below, value + above)
    freedom, p_value = total(found.freedom), np.full(value.shape, np.nan)
    if of_test:
        tail = Tail.of(metric.difference_bounds, of_test, rows, freedom)
        p_value = np.where(value == 0, 1, p_value_at(0, ends, tail))
    status |= Status.UNDEFINED.where(strata == 0)
    statistic = value / std_error
    return Assessment(value, status, *ends[1:], std_error, method, statistic, p_value, freedom)
