"""The variance between days of each metric, subject and slice, and estimates that allow for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fastevals.arrays import Floats, Ints, summed
from fastevals.cells.design import Design
from fastevals.cells.statistic import Statistic
from fastevals.commands.evaluate.references import References
from fastevals.count.cells import Aggregation
from fastevals.count.counts import Counts, Subject
from fastevals.count.days import DayTotals, day_totals, single_day_slicings
from fastevals.count.models import Model
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.days import DayVariance, DesignEffect, freedom_of, residuals, widened
from fastevals.intervals.families import NORMAL
from fastevals.intervals.linearisation import Linearisation, linearise
from fastevals.intervals.tails import Ends
from fastevals.metrics import Metric
from fastevals.read import Column, Source
from fastevals.runtime.runner import Runner
from fastevals.steps.estimates import Estimates, held_samples

_AT_ONCE = 1 << 20  # floats


class _Daily(NamedTuple):
    """One model's sums of one statistic, day by day."""

    linearisation: Linearisation
    totals: DayTotals

    @np.errstate(all="ignore")
    def residuals(self, metric: Metric, parts: Floats, slices: Ints) -> Floats:
        changes = self.linearisation.change(metric, parts, parts.sum(axis=-1), slices)
        return residuals(changes, parts[0])


@dataclass(frozen=True)
class Days:
    """What each day adds to every estimate of a counted log. Arrays are by class and slice."""

    column: Column
    daily: Mapping[tuple[Model, Statistic], _Daily]

    @property
    def totals(self) -> DayTotals:
        """One aggregation's totals. Any will do, since all have the same days and rows."""
        return next(iter(self.daily.values())).totals

    def variance(self, subject: Subject, metric: Metric) -> DayVariance:
        """Return the variance of a model's metric, or of its difference from the baseline's."""
        sides, pieces = [self.daily[model, metric.statistic] for model in subject], []
        for slices in sides[0].totals.batches():
            parts = [side.totals.by_day(slices) for side in sides]
            own = [s.residuals(metric, p, slices) for s, p in zip(sides, parts, strict=True)]
            pieces.append((((own[0] - sum(own[1:])) ** 2).sum(axis=-1), freedom_of(parts[0][0])))
        variance, freedom = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
        return DayVariance(variance + _across_days(sides, metric), freedom)

    def variance_of_gaps(self, model: Model, metric: Metric, references: References) -> DayVariance:
        """Return the variance of each slice's gap. What a day does to both sides cancels."""
        daily, pieces = self.daily[model, metric.statistic], []
        is_rest = references.against.is_rest
        others = np.maximum(references.of_slice, 0) * (not is_rest)
        for slices in daily.totals.batches():
            own, other = daily.totals.by_day(slices), daily.totals.by_day(others[slices])
            other -= own * is_rest
            gaps = daily.residuals(metric, own, slices)
            gaps -= daily.residuals(metric, other, others[slices])
            freedom = np.minimum(freedom_of(own[0]), freedom_of(other[0]))
            pieces.append(((gaps**2).sum(axis=-1), freedom))
        variance, freedom = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
        across = np.broadcast_to(_across_days([daily], metric), variance.shape)
        return DayVariance(variance + across + across[:, others], freedom)


def count_days(
    source: Source, column: Column, counts: Counts, design: Design, runner: Runner
) -> Days:
    """Read the log once more, for what each day adds to each of its metrics."""
    samples = held_samples(counts, replace(design, test=None, resamples=0))
    linear = {
        (model, statistic): sample.then(partial(linearise, counts.centres))
        for ((model,), statistic), sample in samples.items()
    }
    wanted = [
        (Aggregation(statistic.columns, (model,)), each.then(itemgetter(0)))
        for (model, statistic), each in linear.items()
    ]
    skipped = single_day_slicings(column, counts.plan)  # one day has no variance
    totals = day_totals(source, column, counts.encoding, runner, wanted, skipped)
    readers = (each.then(itemgetter(1)).get() for each in linear.values())
    return Days(column, dict(zip(linear, map(_Daily, readers, totals), strict=True)))


def _across_days(sides: list[_Daily], metric: Metric) -> Floats | float:
    """Return the variance that clusters add by spanning days, as in two-way clustering."""
    if "cluster" not in sides[0].totals.groups.keys.columns:
        return 0
    whole, daily = (_squares(sides, metric, keys) for keys in (["cluster"], ["day", "cluster"]))
    return np.asarray(np.maximum(whole - daily, 0))


@np.errstate(all="ignore")
def _squares(sides: list[_Daily], metric: Metric, keys: list[str]) -> Floats:
    """Return each slice's sum of the squared residuals of its groups of rows."""
    each = []
    for linearisation, totals in sides:
        groups = totals.groups.by("slice", *keys)
        slices, step = groups.keys["slice"].to_numpy(), max(1, _AT_ONCE // len(groups.sums))
        pieces = [
            linearisation.change(
                metric, groups.sums[:, some, None], totals.of_slices[:, slices[some]], slices[some]
            )
            for some in (slice(start, start + step) for start in range(0, len(slices), step))
        ]
        each.append(np.concatenate(pieces, axis=1)[..., 0])
    shares = groups.sums[0] / totals.of_slices[0, slices]
    return np.array(
        [
            summed(slices, (changes - shares * summed(slices, changes)[slices]) ** 2)
            for changes in each[0] - sum(each[1:])
        ]
    )


def allow_for_days(estimates: Estimates, days: Days, design: Design) -> Estimates:
    """Return the estimates with wider intervals and larger p-values where days differ."""
    return {
        subject: {
            metric: _allowing(
                found,
                days.variance(subject, metric),
                # A difference moves on its own scale, so that its interval and its test agree.
                (NORMAL.bounds, metric.difference_bounds) if subject[1:] else (metric.bounds,) * 2,
                design.tail,
            )
            for metric, found in assessed.items()
        }
        for subject, assessed in estimates.items()
    }


@np.errstate(all="ignore")
def _allowing(
    found: Assessment, days: DayVariance, bounds: tuple[tuple[float, float], ...], tail: float
) -> Assessment:
    from scipy.special import ndtri

    ends, (scale, limits) = Ends(found.value, found.lower, found.upper), bounds
    # An exact test needs no interval, and then its p-value alone tells the spread over rows.
    has_interval, of_test = ~np.isnan(found.lower), found.value / ndtri(found.p_value / 2)
    spread = np.where(has_interval, (found.upper - found.lower) / (2 * ndtri(tail)), of_test)
    effect = DesignEffect.of(days, spread**2)
    lower, upper = np.clip(widened(ends, effect.widening(tail), scale)[1:], *limits)
    z = found.value / np.where(has_interval, (found.value - ends.end(found.value < 0)), of_test)
    z = np.where(found.value == 0, 0, z * np.where(has_interval, ndtri(tail), 1))
    p_value = np.where(
        effect.ratio > 1, np.maximum(found.p_value, effect.p_value(z)), found.p_value
    )
    return replace(
        found,
        lower=lower,
        upper=upper,
        std_error=found.std_error * np.sqrt(effect.ratio),
        p_value=p_value,
        freedom=np.minimum(found.freedom, effect.freedom),
    )


@np.errstate(all="ignore")
def facts_of_days(days: Days, over_rows: Estimates, over_days: Estimates) -> dict[str, Any]:
    """Return, for a run's metadata, how many times as wide days made each metric's intervals."""
    overall, most = dict[str, float](), dict[str, float]()
    for subject, assessed in over_rows.items():
        for metric, own in assessed.items():
            wide, title = over_days[subject][metric], metric.title
            times = np.fmax((wide.upper - wide.lower) / (own.upper - own.lower), 1).round(2)
            title = f"delta({title})" if subject[1:] else title
            overall[title] = max(overall.get(title, 1), float(times[:, 0].max()))
            most[title] = max(most.get(title, 1), float(times.max()))
    facts = {"column": days.column.name, "days": len(days.totals.days)}
    return {"days": days.totals.span, "day_widening": facts | {"overall": overall, "most": most}}
