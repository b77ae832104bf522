"""What labels that come late, or never, do to a run's rows and to its estimates."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from fastevals.arrays import Bools, Floats, summed
from fastevals.cells.confusion import Matrix, Outcomes, binary_totals
from fastevals.count.counts import Counts, Subject
from fastevals.count.delays import DAY, EPOCH, Delays, delays_of
from fastevals.count.encoding import Encoding
from fastevals.count.plan import Plan
from fastevals.count.task import Task
from fastevals.errors import InputError
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.days import widened
from fastevals.intervals.status import Status
from fastevals.intervals.tails import Ends
from fastevals.metrics import Metric, metric_named
from fastevals.options.shared import Options
from fastevals.read import Column, Source
from fastevals.read.selection import day_after, span_of
from fastevals.runtime.runner import Runner

_STEP = 1e-6  # of a slice's weight, by which a derivative is taken


def with_delays(
    source: Source, plan: Plan, options: Options, runner: Runner
) -> tuple[Source, Plan]:
    """Weigh young rows for their reports to come, and leave out those that are too young."""
    if not (options.label_time and options.unlisted):
        return source, plan
    if not options.time:
        raise InputError("--label-time with --unlisted needs --time, to tell how old each row is.")
    assert options.as_of
    plan = replace(plan, columns={**plan.columns, DAY: Column(options.time, "key", "time", "day")})
    past = source.with_options(since=None, until=str(day_after(options.as_of)), mature_after=None)
    delays = delays_of(
        past, plan, options.label_time, options.as_of, source.holds_day(pl.col("day")), runner
    )
    if delays is None:
        return source, plan
    age = (options.as_of - EPOCH).days - delays.horizon + delays.youngest
    if timedelta(age) > (span_of(options.mature_after or "") or timedelta()):
        source = source.with_options(mature_after=f"{age}d")
    return source, replace(plan, weightings=(delays,))


def without_labels(plan: Plan, task: Task) -> Plan:
    """Return the plan of the metrics that need no labels, and so count every row."""
    unread = {"label", "amount", *plan.summands, *(payoff.column for payoff in plan.payoffs)}
    return replace(
        plan,
        columns={name: column for name, column in plan.columns.items() if name not in unread},
        named=tuple(metric for metric in plan.metrics(task) if not metric.needs_labels),
        own=(),
        further=(),
        payoffs=(),
        ranked_at=None,
        weightings=(),
        # The predictions alone might suggest another task.
        task_options=replace(plan.task_options, task=task.kind),
        presumed=plan.presumed if plan.presumed.kind == task.kind else replace(task, names=()),
    )


def plan_of_all_rows(counts: Counts) -> Plan | None:
    """Return the plan of a second count, if some metric needs no labels and some rows lack one."""
    if not (counts.audit["immature"] or counts.audit["unlabelled"]):
        return None
    plan = without_labels(counts.plan, counts.task)
    return plan if plan.named else None


def lacks_labels(encoding: Encoding, subject: Subject, metric: Metric) -> Bools:
    """Return, by slice, whether the metric reads rows for which no labelled row stands."""
    lacks = np.zeros(len(encoding.slices), bool)
    for model in subject if encoding.unseen and metric.needs_labels else ():
        others, alerts = encoding.unseen[model.name]
        lacks |= {"precision": alerts, "npv": others}.get(metric.title, alerts | others)
    return lacks


def allow_for_labels(
    found: Assessment, counts: Counts, subject: Subject, metric: Metric
) -> Assessment:
    """Return an estimate with nulls where labels lack, and wider where some are still to come."""
    if (lacks := lacks_labels(counts, subject, metric)).any():
        numbers = ("value", "lower", "upper", "std_error", "statistic", "p_value")
        nulls = {name: np.where(lacks, np.nan, getattr(found, name)) for name in numbers}
        status = np.where(lacks, np.uint32(Status.UNLABELLED_SIDE), found.status)
        found = replace(found, **nulls, status=status, method=found.method * ~lacks)
    for delays in counts.plan.weightings if metric.needs_labels else ():
        if isinstance(delays, Delays):
            found = replace(
                found, status=found.status | Status.SHORT_LOG.where(delays.is_cut_short)
            )
            if len(subject) == 1:  # two models' estimates move together with the curves
                factor = np.sqrt(
                    _variance_ratio(delays, counts, metric, subject[0] == delays.model)
                )
                ends = widened(Ends(found.value, found.lower, found.upper), factor, metric.bounds)
                found = replace(
                    found, lower=ends.lower, upper=ends.upper, std_error=factor * found.std_error
                )
    return found


@np.errstate(all="ignore")
def _variance_ratio(delays: Delays, counts: Counts, metric: Metric, is_own: bool) -> Floats:
    """Return by how much the bootstrap understates the variance, in each slice.

    It takes the curves as exact, and misses that one more positive is one negative less. Metrics
    that do not follow from the curves' own four outcomes get the larger ratio of two that do.
    """
    if not is_own or metric.statistic.accumulator is not Matrix:
        stand_ins = map(metric_named, ("recall", "precision"))
        return np.fmax(*(_variance_ratio(delays, counts, each, True) for each in stand_ins))
    cells = counts.predictions(delays.model).get()
    places = (
        2 * cells.actual.astype(int) + cells.sides[0]["predicted"]
    ) * cells.slices + cells.slice
    mass, squares = (
        summed(places, each, 4 * cells.slices).reshape(4, -1)
        for each in (cells.mass, cells.mass * cells.weight)
    )

    def value(totals: Floats) -> Floats:
        tn, fp, fn, tp = totals
        return metric(*binary_totals(Outcomes(tp, fp, fn, tn))(metric))

    step = _STEP * mass.sum(axis=0)
    slopes = np.array(
        [(value(mass + step * one[:, None]) - value(mass)) / step for one in np.eye(4)]
    )
    of_positive, of_both = slopes[2:] ** 2, (slopes[2:] - slopes[:2]) ** 2
    reporting = (of_both - of_positive).clip(0) * np.array(delays.unreported)[:, None] * squares[2:]
    curves = of_both * np.array(delays.curve_variances)[:, None] * mass[2:] ** 2
    ratio = (reporting + curves).sum(axis=0) / (slopes**2 * squares).sum(axis=0)
    return np.asarray(1 + np.nan_to_num(ratio, posinf=0))


def facts_of_labels(plan: Plan) -> dict[str, Any]:
    return {name: facts for each in plan.weightings for name, facts in each.facts.items()}
