"""Everything that we say of one metric on a batch of slices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from fastevals.inference import intervals, methods, significance
from fastevals.inference.intervals import Bca, Interval, Replicates
from fastevals.inference.jackknife import Influence, jackknife
from fastevals.inference.priors import DIRICHLET_UP_TO
from fastevals.inference.sample import Draw, Sample, measure
from fastevals.inference.status import Doubt
from fastevals.metrics import Metric
from fastevals.tallies import Array, Floats

METHODS = (
    None,
    "dirichlet",
    "smoothed",
    "expanded_bca",
    "percentile",
    "basic",
    "bca",
    "wilson",
    "delong",
)
_MISRANKED = 5  # rows' worth; with fewer, a difference in AUC is too skewed for DeLong's interval
_FLATTERY = 0.75  # standard errors by which a maximum over thresholds exceeds the truth, roughly

Drawn = dict[Draw, dict[Metric, Floats]]
Kin = list[Metric]  # metrics that get the same methods


@dataclass(frozen=True)
class Assessment:
    """Arrays by class and slice, NaN where there is nothing to say."""

    value: Floats
    doubts: Array
    lower: Floats
    upper: Floats
    std_error: Floats
    method: Array  # an index into METHODS
    statistic: Floats
    p_value: Floats

    def __getitem__(self, index: int) -> "Assessment":
        return Assessment(*(values[index] for values in vars(self).values()))

    def estimates(self) -> dict[str, Array]:
        test = self.test()
        return {name: values for name, values in vars(self).items() if name not in test}

    def test(self) -> dict[str, Array]:
        return {"statistic": self.statistic, "p_value": self.p_value}

    @staticmethod
    def concat(pieces: Sequence["Assessment"]) -> "Assessment":
        if len(pieces) == 1:
            return pieces[0]
        columns = ([getattr(piece, field.name) for piece in pieces] for field in fields(Assessment))
        return Assessment(*map(_joined, columns))


def _joined(arrays: list[Array]) -> Array:
    if not any(any(array.strides) for array in arrays):  # all are the same filler
        return np.broadcast_to(arrays[0][:, :1], (len(arrays[0]), sum(a.shape[1] for a in arrays)))
    return np.concatenate(arrays, axis=1)


def draw_all(sample: Sample, resamples: range, threads: int = 1) -> Drawn:
    needed = methods.draws(sample.metrics, sample.design, sample.is_paired)
    return {
        draw: sample.replicates(draw, metrics, resamples, threads)
        for draw, metrics in needed.items()
    }


class Assessor:
    """Kin are assessed at once, on a further first axis: small arrays cost by the call."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._design = sample, sample.design
        self._influence: dict[Metric, Influence] = {}

    def get_ahead(self) -> None:
        """Do the long steps that need no resamples. `assess` finds them cached."""
        with np.errstate(all="ignore"):
            for metric in self._sample.metrics:
                self._sample.estimate(metric)
                if methods.is_accelerated(metric, self._design):
                    self._influence_on(metric)

    def assess(self, drawn: Drawn) -> dict[Metric, Assessment]:
        assessed: dict[Metric, Assessment] = {}
        for kin in methods.alike(self._sample.metrics, self._design):
            with np.errstate(all="ignore"):
                found = self._assess(kin, drawn)
            assessed |= {metric: found[number] for number, metric in enumerate(kin)}
        return assessed

    def _assess(self, kin: Kin, drawn: Drawn) -> Assessment:
        value = np.array([self._sample.estimate(metric) for metric in kin])
        nothing = np.broadcast_to(np.nan, value.shape)
        no_method = np.broadcast_to(np.uint8(0), value.shape)
        doubts = self._value_doubts(kin, value)
        found = Assessment(value, doubts, nothing, nothing, nothing, no_method, nothing, nothing)
        replicates = {
            draw: Replicates([values[metric] for metric in kin])
            for draw, values in drawn.items()
            if kin[0] in values
        }
        if self._design.resamples:
            found = self._with_interval(found, kin, replicates)
        if self._sample.is_paired and self._design.test:
            found = self._with_test(found, kin, replicates)
        return found

    def _value_doubts(self, kin: Kin, value: Floats) -> Array:
        doubts = np.isnan(value) * np.uint32(Doubt.UNDEFINED)
        if self._design.is_weighted:
            doubts |= (self._sample.evidence.mass.sum(axis=0) == 0) * np.uint32(Doubt.NO_WEIGHT)
        for metric, own in zip(kin, doubts, strict=True):
            if metric.averaged and not self._design.is_binary:
                for tallies in self._sample.tallies:
                    classes = metric.averaged(*tallies(metric), *metric.arguments)
                    own |= np.isnan(classes[..., 0]).any(axis=0) * np.uint32(Doubt.CLASSES_LEFT_OUT)
        return doubts

    def _with_interval(
        self, found: Assessment, kin: Kin, replicates: dict[Draw, Replicates]
    ) -> Assessment:
        design, value, doubts = self._design, found.value, found.doubts.copy()
        draw = methods.interval_draw(kin[0], design)
        method: Array | int
        if draw is None:
            interval, method = self._by_formula(kin, value), METHODS.index(design.interval)
        else:
            interval, method = self._by_resampling(kin, value, replicates[draw])
            is_patchy = replicates[draw].defined < (1 - methods.MANY_UNDEFINED) * design.resamples
            doubts |= is_patchy * np.uint32(Doubt.MANY_UNDEFINED)
            doubts |= np.uint32(Doubt.FEW_RESAMPLES) * (
                (design.resamples + 1) * design.tail < 1 - 1e-9
            )

        lower, upper = np.clip(interval[:2], *self._bounds(kin))
        doubts |= ~(upper - lower > 1e-13 * np.abs(value)) * np.uint32(Doubt.NO_SPREAD)
        doubts |= self._size_doubts(kin[0])
        has_interval = ~np.isnan(value + lower + upper)
        lower, upper, std_error = np.where(has_interval, [lower, upper, interval.std_error], np.nan)
        used = (has_interval * method).astype(np.uint8)
        return replace(
            found, doubts=doubts, lower=lower, upper=upper, std_error=std_error, method=used
        )

    def _bounds(self, kin: Kin) -> tuple[Floats, Floats]:
        is_paired, metrics = self._sample.is_paired, (metric for metric in kin)
        ends = np.array([m.difference_bounds if is_paired else m.bounds for m in metrics], float)
        return ends[:, 0, None, None], ends[:, 1, None, None]

    def _by_formula(self, kin: Kin, value: Floats) -> Interval:
        if self._design.interval == "delong":
            return intervals.symmetric(value, *self._delong(kin), self._design.tail)
        (tallies,) = self._sample.tallies
        counts = [r.proportion(*tallies(r)) for r in kin if r.proportion]
        successes, trials = (np.reshape(each, value.shape) for each in zip(*counts, strict=True))
        return intervals.wilson(successes, trials, self._design.tail)

    def _by_resampling(
        self, kin: Kin, value: Floats, replicates: Replicates
    ) -> tuple[Interval, Array | int]:
        design, tail, metric = self._design, self._design.tail, kin[0]
        if design.interval == "percentile":
            return intervals.percentile(replicates, tail), METHODS.index("percentile")
        if design.interval == "basic":
            return intervals.basic(value, replicates, tail), METHODS.index("basic")
        if methods.is_accelerated(metric, design):
            bca = self._bca(kin, value, replicates, is_expanded=design.interval == "auto")
            return bca.interval(tail), METHODS.index("expanded_bca" if bca.is_expanded else "bca")

        evidence = self._sample.evidence
        interval = intervals.smoothed(value, replicates, tail, self._bounds(kin))
        if metric.is_flattered and not self._sample.is_paired:
            interval = interval._replace(lower=interval.lower - _FLATTERY * interval.std_error)
        is_dirichlet = evidence.units <= DIRICHLET_UP_TO
        method = np.where(is_dirichlet, METHODS.index("dirichlet"), METHODS.index("smoothed"))
        if self._sample.is_paired and design.is_plain and metric.test == "delong":
            delong = intervals.symmetric(value, *self._delong(kin), tail)
            areas = np.array([[measure(r, [s])[..., 0] for r in kin] for s in self._sample.tallies])
            misranked = evidence.rarest * np.minimum(areas, 1 - areas).min(axis=0)
            holds = (evidence.rarest >= methods.FEW) & (misranked >= _MISRANKED)
            holds &= delong.std_error > 1e-12
            interval = Interval(*np.where(holds, delong, interval))
            method = np.where(holds, METHODS.index("delong"), method)
        return interval, method

    def _size_doubts(self, metric: Metric) -> Array:
        design, evidence = self._design, self._sample.evidence
        least = metric.holds_from
        if least == math.inf:
            return np.array(Doubt.BIASED_RESAMPLES, np.uint32)
        if design.interval != "auto":
            least = max(least, methods.FEW)
        if design.is_binary:
            is_few = (evidence.mass > 0) & (evidence.effective < least)
            doubts = is_few[0] * Doubt.FEW_NEGATIVES.value | is_few[1] * Doubt.FEW_POSITIVES.value
        else:
            sizes = evidence.effective if metric.per_class else evidence.rarest
            doubts = (sizes < least) * Doubt.FEW_ROWS.value
        has_few_clusters = design.is_clustered & (evidence.units < methods.FEW)
        return np.asarray(doubts | has_few_clusters * Doubt.FEW_CLUSTERS.value, np.uint32)

    def _with_test(
        self, found: Assessment, kin: Kin, replicates: dict[Draw, Replicates]
    ) -> Assessment:
        test, value = methods.paired_test(kin[0], self._design), found.value
        if test == "mcnemar":
            outcome = significance.mcnemar(self._sample.cells)
        elif test == "delong":
            outcome = significance.student(value, *self._delong(kin))
        elif self._design.resamples:
            drawn = replicates[draw := methods.automatic_draw(kin[0], self._design)]
            bca = self._bca(kin, value, drawn, is_expanded=True) if draw is Draw.PLAIN else None
            outcome = significance.bootstrap(value, drawn, bca)
        else:
            return replace(found, doubts=found.doubts | np.uint32(Doubt.NO_RESAMPLES))
        statistic, p_value = (np.where(np.isnan(value), np.nan, each) for each in outcome)
        doubts = found.doubts | np.isnan(p_value) * np.uint32(Doubt.NO_SPREAD)
        return replace(found, doubts=doubts, statistic=statistic, p_value=p_value)

    def _bca(self, kin: Kin, value: Floats, drawn: Replicates, *, is_expanded: bool) -> Bca:
        influence = Influence(*np.stack([self._influence_on(metric) for metric in kin], axis=1))
        return Bca(value, drawn, influence, is_expanded, self._sample.is_paired)

    def _influence_on(self, metric: Metric) -> Influence:
        if not self._influence:  # in Python 3.11, one cached_property would lock out other threads
            by_class = self._design.stratify
            self._influence = jackknife(self._sample, self._sample.metrics, by_class=by_class)
        return self._influence[metric]

    @cached_property
    def _influence_by_class(self) -> dict[Metric, Influence]:
        areas = [metric for metric in self._sample.metrics if metric.test == "delong"]
        return jackknife(self._sample, areas, by_class=True)

    def _delong(self, kin: Kin) -> tuple[Floats, Floats]:
        """DeLong's variance, which is the jackknife's within classes, and its freedom."""
        rarest = self._sample.evidence.rarest
        variances = [self._influence_by_class[metric].variance for metric in kin]
        variance = np.where(rarest > 1, variances, np.nan)
        is_few = self._sample.is_paired & (rarest < methods.FEW)
        return variance, np.where(is_few, rarest - 1, np.inf)
