"""The search for one model's weak slices, and the `discoveries` table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastevals.arrays import Array, Floats
from fastevals.commands.discover.candidates import (
    Candidate,
    Candidates,
    CandidateScan,
    Sizes,
    SizeScan,
    pairing_of,
)
from fastevals.commands.discover.days import DAY, TrialDayScan, p_value_within_days
from fastevals.commands.discover.search import Search, failure_interval
from fastevals.commands.discover.trials import ErrorScan, Trials, TrialValueScan, UnitScan
from fastevals.count.scan import Scan, State, run_scan
from fastevals.errors import InputError, listing
from fastevals.features.binning import FEWEST_TRIALS, Binning, binning_of, codes_of, why_not_tried
from fastevals.features.kinds import Feature
from fastevals.intervals.formulas import SMALLEST_P
from fastevals.read import Log
from fastevals.runtime.runner import Runner

MOST_CANDIDATES = 2_000_000
MOST_ROUNDS = 20  # each of which reads the log
SHARES = (0.5, 0.1, 0.02)  # of the trials, in the slices for which the summary says what it can see
_FEW_PARTS = 4


class Discoveries(NamedTuple):
    table: pl.DataFrame
    facts: dict[str, Any]


@dataclass(frozen=True)
class Searcher:
    log: Log
    runner: Runner
    confidence: float
    models: int  # that are searched, which share the chance of a false finding
    are_days_clusters: bool = False  # they are then allowed for by `days`, which keeps more power

    def _run(self, scan: Scan[State], trials: Trials) -> State:
        return trials.encoding.rescan(scan, self.log, self.runner)

    def calibrated(self, trials: Trials) -> Trials:
        """Return the trials with the sizes of a large error and of the units filled in."""
        if not trials.encoding.task.has_classes:
            (errors,) = self._run(ErrorScan(trials.plan, (), trials), trials)
            # Of two values, such as right and wrong, the worse one fails however common it is.
            edges = errors.values[1:].to_list() if len(errors.values) == 2 else errors.edges(10)
            trials = replace(trials, large_from=max(edges, default=math.inf))
        if trials.plan.is_weighted or "cluster" in trials.plan.columns:
            weight, sizes = self._run(UnitScan(trials.plan, trials), trials)
            trials = replace(
                trials, most_weight=weight, cluster_sizes=None if self.are_days_clusters else sizes
            )
        return trials

    def candidates(
        self, trials: Trials, features: Sequence[Feature]
    ) -> tuple[Candidates, dict[str, str]]:
        """Return the candidate slices, and for each feature that gives none, the reason."""
        scan = TrialValueScan(trials.plan, features, trials)
        if len(self.log.parts) > _FEW_PARTS:  # a search far too large shows in the first of them
            first = run_scan(scan, replace(self.log, parts=self.log.parts[:1]), self.runner).state
            _candidates(list(map(binning_of, features, first or ())), 2 * MOST_CANDIDATES)
        histograms = self._run(scan, trials)
        binnings = list(map(binning_of, features, histograms))
        reasons = {
            binning.feature.name: why_not_tried(binning.feature, histogram)
            for binning, histogram in zip(binnings, histograms, strict=True)
            if not binning.conditions
        }
        codes = map(codes_of, features, histograms)
        return _candidates([*binnings, *filter(None, codes)], MOST_CANDIDATES), reasons

    def _log_p_within_days(
        self, trials: Trials, found: Candidate, removed: Sequence[Candidate]
    ) -> float:
        is_paired = len(trials.models) == 2
        if DAY not in trials.plan.columns or (is_paired and not self.are_days_clusters):
            return -math.inf
        days = self._run(TrialDayScan(trials.plan, trials, found, (*removed,)), trials)
        return math.log(p_value_within_days(days, is_paired, self.are_days_clusters))

    def discoveries(self, trials: Trials, candidates: Candidates) -> Discoveries:
        """Report the weakest slice, take its trials away, and look again."""
        scan, parents = CandidateScan(trials.plan, trials, candidates), candidates.parents()
        left = self._run(scan, trials)
        search = Search(left, parents, FEWEST_TRIALS, self.confidence)
        tests = max(search.tried, 1) * self.models
        log_level = math.log((1 - self.confidence) / tests)
        removed, found, log_ps, echoes = list[Candidate](), list[Candidate](), [], []
        while (weakest := search.weakest(left, log_level)) and len(removed) < MOST_ROUNDS:
            candidate = candidates.of(weakest[0], parents)
            if any(map(candidate.adjoins, removed)):  # a weakness seldom ends just at an edge
                echoes.append(candidate.sql)
            elif (log_p := self._log_p_within_days(trials, candidate, removed)) < log_level:
                found.append(candidate)
                log_ps.append(max(weakest[1], log_p))
            left = left - self._run(replace(scan, within=candidate, without=(*removed,)), trials)
            removed.append(candidate)

        sizes = self._run(SizeScan(trials.plan, trials, [Candidate(), *found]), trials)
        # A slice may be the weakest of what is left, and yet no worse than all the other rows.
        fails = np.arange(trials.layers) & 1
        is_worse = _share(sizes.mass, fails) > _share((sizes.mass[0] - sizes.mass).clip(0), fails)
        is_kept = np.append(True, is_worse[1:] | search.is_paired)
        sizes = Sizes(*(each[is_kept] for each in sizes))
        found, log_ps = list(compress(found, is_kept[1:])), list(compress(log_ps, is_kept[1:]))
        table = _table(trials, sizes, (1 - self.confidence) / 2, tests).with_columns(
            rule=pl.Series([each.sql for each in found], dtype=pl.String),
            p_adjusted=np.maximum(np.exp(log_ps) * tests, SMALLEST_P),
        )
        gaps = {share: search.detectable(share, log_level) for share in SHARES}
        values = [_plain(_value(trials, sizes.mass, side)) for side in range(len(trials.models))]
        facts = {
            "columns": sorted({binning.feature.name for binning in candidates.binnings}),
            "tried": search.tried,
            "trials": int(sizes.trials[0]),
            "trial": trials.noun,
            "value": values[0][0],
            "baseline_value": values[1][0] if search.is_paired else None,
            "baseline_values": values[1][1:] if search.is_paired else None,
            "large_from": trials.large_from if math.isfinite(trials.large_from) else None,
            "detectable": [{"share": share, "gap": gap} for share, gap in gaps.items() if gap],
            "echoes": echoes,
            "is_complete": weakest is None,
        }
        return Discoveries(table, facts)


def _candidates(binnings: Sequence[Binning], most: int) -> Candidates:
    tried = sorted((each for each in binnings if each.conditions), key=pairing_of)
    if len(candidates := Candidates(tried)) > most:
        largest = sorted(binnings, key=lambda each: -len(each.conditions))
        raise InputError(
            f"The {len(binnings):,} columns make about {len(candidates):,} slices to try, over the "
            f"limit of {MOST_CANDIDATES:,}. Name fewer with --search. Those with the most values "
            f"are {listing(each.feature.name for each in largest[:5])}."
        )
    return candidates


def _value(trials: Trials, mass: Floats, side: int = 0) -> Floats:
    """Return the metric of the model, or on side 1 of its baseline."""
    fails = np.arange(mass.shape[1]) >> side & 1
    return _share(mass, fails if trials.metric.better == "lower" else 1 - fails)


def _share(mass: Floats, results: Array) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(mass @ results / mass.sum(axis=1))


def _plain(values: Floats) -> list[float | None]:
    return pl.Series(values, nan_to_null=True).to_list()


def _table(trials: Trials, sizes: Sizes, tail: float, tests: int) -> pl.DataFrame:
    """Return the table of discoveries. The first of the `sizes` is the whole log's."""
    whole, mass, units = sizes.mass[0], sizes.mass[1:], sizes.units[1:]
    squares = units if units.ndim == 1 else (units**2).sum(axis=1)
    effective = mass.sum(axis=1) ** 2 / squares  # Kish's, as if a cluster's trials all went alike
    lower, upper = failure_interval(
        _share(mass, np.arange(trials.layers) & 1), effective, tail, tests
    )
    if trials.metric.better == "higher":
        lower, upper = 1 - upper, 1 - lower
    has_positives = trials.encoding.task.is_binary
    columns = {
        "rank": np.arange(1, len(mass) + 1),
        "rows": sizes.rows[1:],
        "positives": sizes.positives[1:] * (1 if has_positives else np.nan),
        "value": _value(trials, mass),
        "lower": lower,
        "upper": upper,
        "rest": _value(trials, (whole - mass).clip(0)),
    }
    names = {"model": pl.lit(trials.models[0].name), "metric": pl.lit(trials.metric.title)}
    return pl.DataFrame(columns, nan_to_null=True).with_columns(**names)
