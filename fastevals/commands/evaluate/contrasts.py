"""The `contrasts` table: each slice against other rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from fastevals.arrays import Array, Bools, Floats, Ints
from fastevals.cells.design import Design
from fastevals.commands.evaluate.days import Days
from fastevals.commands.evaluate.references import NONE, Against, References
from fastevals.commands.evaluate.rest import assess_rests, covariation
from fastevals.count.counts import Counts
from fastevals.count.plan import Plan
from fastevals.errors import InputError, Note
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.days import DayVariance, DesignEffect, widened
from fastevals.intervals.replicates import measure
from fastevals.intervals.sample import Sample
from fastevals.intervals.scheduling import Assessed
from fastevals.intervals.significance import holm
from fastevals.intervals.status import Status
from fastevals.intervals.tails import (
    METHOD,
    Ends,
    Tail,
    difference_of,
    p_value_of_difference,
    ratio_of,
)
from fastevals.metrics import Metric
from fastevals.metrics.rules import Rule
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import Estimates, samples_of
from fastevals.steps.tables import MetricRows, long_table

_UNSEEN = 2  # clusters, in which the two sides might not have moved together


def check_contrasts(plan: Plan, against: Against, rules: Iterable[Rule]) -> None:
    """Refuse what the rest cannot serve."""
    metrics = plan.metrics(plan.presumed)
    needed = [plan.presumed.fitted(rule.metric) for rule in rules if rule.is_contrast]
    needed += [] if any(metric.statistic.is_sum for metric in metrics) else metrics
    if against.is_rest and (unfit := [m for m in needed if not m.statistic.is_sum]):
        raise InputError(
            f"--against rest cannot compare {unfit[0].title}, which ranks the rows within a slice. "
            "Name a slice to compare with, as in --against KEY=VALUE."
        )


def contrasts_table(
    references: References,
    counts: Counts,
    estimates: Estimates,
    design: Design,
    runner: Runner,
    notes: list[Note],
    days: Days | None,
) -> pl.DataFrame:
    """Return the table `contrasts`, with both sides' estimates for the gates.

    The `estimates` are over rows alone, as a gap varies between days less than its sides do.
    """
    against, found = references.against, {}
    for (model,), sample in samples_of(counts, replace(design, test=None)):
        if sample.statistic.is_sum or not against.is_rest:
            own = estimates[model,]
            daily = {m: days.variance_of_gaps(model, m, references) for m in sample.metrics if days}
            for metric, arrays in _contrasts(sample, own, references, counts, runner, daily):
                found[model, metric] = arrays
    parts = [
        MetricRows(metric, {"model": model.name, "reference": against.title}, found[model, metric])
        for model in counts.plan.models
        for metric in counts.metrics
        if (model, metric) in found
    ]
    if left_out := [m.title for m in counts.metrics if all(p.metric != m for p in parts)]:
        note = f"--against rest leaves out {', '.join(left_out)}. For those, use KEY=VALUE."
        notes.append(Note(note) if counts.plan.named else Note.remark(note))
    table = long_table(parts, counts.slices.table, counts.task)
    method = pl.when(pl.col("lower").is_not_null()).then(pl.lit(METHOD))
    table = table.filter((references.of_slice != NONE)[table["slice"].to_numpy()])
    return table.with_columns(difference="value", method=method)


def _contrasts(
    sample: Sample,
    own: Assessed,
    references: References,
    counts: Counts,
    runner: Runner,
    days: Mapping[Metric, DayVariance],
) -> Iterator[tuple[Metric, dict[str, Array]]]:
    against, other = references.against, references.of_slice
    shared, has_reference = None, other != NONE
    if sample.design.resamples and _shares_clusters(sample, counts.slices.bounds):
        shared = covariation(sample, None if against.is_rest else other, runner)
    if against.is_rest:
        others = assess_rests(sample, own, counts.slices, has_reference, shared, runner)
    else:
        others = {
            metric: Assessment(*(each[:, other] for each in vars(own[metric]).values()))
            for metric in sample.metrics
        }
    totals = _totals(sample)
    for metric in sample.metrics:
        correlation: Floats | float = 0
        if shared:
            seen = np.minimum(sample.size.rarest, sample.size.rarest[other])
            correlation = shared[metric].correlation
            correlation = np.minimum(correlation, correlation * (1 - _UNSEEN / (seen + _UNSEEN)))
        sizes, design = _smaller_side(metric, references, counts), sample.design
        freedom, tail = np.minimum(own[metric].freedom, others[metric].freedom), None
        sides = [Ends(each.value, each.lower, each.upper) for each in (own[metric], others[metric])]
        if days:
            gap = difference_of(sides[0], sides[1], correlation)
            effect = DesignEffect.of_interval(days[metric], gap, design.tail)
            sides = [widened(side, effect.widening(design.tail), metric.bounds) for side in sides]
            freedom = np.minimum(freedom, effect.freedom)
        if design.resamples:
            tail = Tail.of(metric.bounds, design, sizes["rows"], freedom)
        arrays = (
            _arrays(sides, own[metric].status | others[metric].status, correlation, tail) | sizes
        )
        arrays["freedom"] = freedom
        if metric in totals:
            is_unequal = _is_unequal(sample, references)
            arrays["p_value"] = np.where(is_unequal, np.nan, arrays["p_value"])
            arrays["status"] = arrays["status"] | Status.UNEQUAL_SIZES.where(is_unequal)
        p_values = np.where(has_reference, arrays["p_value"], np.nan).T
        adjusted = [holm(p_values[a:b]) for a, b in pairwise(counts.slices.bounds)]
        yield metric, arrays | {"p_adjusted": np.concatenate(adjusted).T}


def _totals(sample: Sample) -> list[Metric]:
    """Return the metrics, such as profit, that change when every row counts twice."""
    if not sample.statistic.is_sum:
        return []
    whole = replace(sample, cells=sample.cells[: sample.cells.bounds[1]])
    twice = [whole.accumulators[0].read(2 * whole.states[0])]
    return [
        metric
        for metric in sample.metrics
        if not np.allclose(measure(metric, twice)[..., 0], whole.estimate(metric), 1e-9, 0, True)
    ]


def _is_unequal(sample: Sample, references: References) -> Bools:
    """Return whether each slice and its reference differ in the weight of their rows."""
    mass = sample.cells.total(lambda block: block.mass)
    other = mass[0] - mass if references.against.is_rest else mass[references.of_slice]
    return ~np.isclose(mass, other, 1e-9, 0)


def _shares_clusters(sample: Sample, slicings: Ints) -> bool:
    """Tell whether some slicing has more units than the whole log."""
    if not sample.design.is_clustered:
        return False
    return bool(sample.size.units.sum() > sample.size.units[0] * (len(slicings) - 1))


def _arrays(
    sides: list[Ends], status: Array, correlation: Floats | float, tail: Tail | None
) -> dict[str, Array]:
    """Return the columns that compare two sides. Without resamples there is no `tail` or test."""
    first, second = sides
    difference = difference_of(first, second, correlation)
    ratio = ratio_of(first, second, correlation)
    p_value = np.full(first.value.shape, np.nan)
    if tail:
        p_value = p_value_of_difference(0, difference, first, second, tail)
    return {
        **difference._asdict(),
        **dict(zip(("ratio", "ratio_lower", "ratio_upper"), ratio, strict=True)),
        **{f"own_{name}": each for name, each in first._asdict().items()},
        **{f"reference_{name}": each for name, each in second._asdict().items()},
        "p_value": p_value,
        "status": status | Status.NO_RESAMPLES.where(tail is None),
    }


def _smaller_side(metric: Metric, references: References, counts: Counts) -> dict[str, Array]:
    """Return the `rows` and `positives` of each slice or its reference, whichever has fewer."""
    sizes = {}
    for name, each in counts.sizes(metric).items():
        if each.ndim:
            is_rest = references.against.is_rest
            each = np.minimum(each, each[:, :1] - each if is_rest else each[:, references.of_slice])
        sizes[name] = each
    return sizes
