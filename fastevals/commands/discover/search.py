"""Picking the weakest of many slices, with tests and intervals that allow for the search.

Counts have a trial's result on the first axis: 1 where the model fails, plus 2 where its baseline
does. On the second axis, slice 0 holds every trial.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastevals.arrays import Array, Bools, Floats
from fastevals.intervals.formulas import SMALLEST_P

POWER = 0.8  # with which a weakness counts as one that could have been seen
_TERMS = 40  # of a tail that are summed, before a geometric series bounds the others


def log_excess(failures: Floats, trials: Floats, all_failures: float, all_trials: float) -> Floats:
    """Return the log of Fisher's one-sided p, that a slice holds this many failures or more.

    It is 0 where the slice does no worse than the rest.
    """
    from scipy.special import betaln

    def log_choose(n: Floats | float, k: Floats) -> Floats:
        return np.asarray(-np.log1p(n) - betaln(n - k + 1, k + 1))

    log_p = np.zeros(len(trials))
    is_worse = failures * all_trials > all_failures * trials
    k, n, all_successes = failures[is_worse], trials[is_worse], all_trials - all_failures
    first = log_choose(all_failures, k) + log_choose(all_successes, n - k)
    first -= log_choose(all_trials, n)
    total, term = np.zeros(len(k)), np.ones(len(k))
    for _ in range(_TERMS):
        ratio = ((all_failures - k) * (n - k)).clip(0) / (k + 1) / (all_successes - n + k + 1)
        total, term, k = total + term, term * ratio * (k < n), k + 1
    tail = total + term / (1 - ratio.clip(max=1 - 1e-12))
    log_p[is_worse] = np.minimum(first + np.log(tail), 0)
    return log_p


def log_mcnemar(losses: Floats, wins: Floats) -> Floats:
    """Return the log of the exact one-sided p, that a model is no worse than its baseline."""
    from scipy.special import betainc

    p_value = np.where(losses > wins, betainc(np.maximum(losses, 1e-9), wins + 1, 0.5), 1)
    return np.asarray(np.log(np.maximum(p_value, SMALLEST_P)))


@dataclass(frozen=True)
class Search:
    counts: Floats  # of the whole log
    parents: Array  # of each slice: the two that it narrows, or twice 0
    fewest: int  # trials, of a slice that is tried
    confidence: float

    @property
    def is_paired(self) -> bool:
        return len(self.counts) == 4

    @cached_property
    def _trials(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    @cached_property
    def _is_tried(self) -> Bools:
        """Which candidates are tested.

        One that holds all of a parent's trials is that parent again.
        """
        is_tried = np.asarray((self._trials < self._trials[self.parents]).all(axis=0))
        is_tried[0] = self.is_paired
        return np.asarray(is_tried & (self._trials >= self.fewest))

    @cached_property
    def tried(self) -> int:
        return int(self._is_tried.sum())

    def weakest(self, left: Floats, log_level: float) -> tuple[int, float] | None:
        """Return the slice to report of the trials that are `left`, and the log of its p."""
        trials, failures = left.sum(axis=0), left[1]
        is_open = self._is_tried & (trials >= self.fewest)
        excess = log_excess(failures * is_open, trials, failures[0], trials[0])
        log_p = log_mcnemar(failures * is_open, left[2]) if self.is_paired else excess
        if not (found := np.flatnonzero(log_p < log_level)).size:
            return None
        # A model that loses a little everywhere is surest to lose in the largest slices. Those
        # where it loses more often than elsewhere say more.
        sharp = found[excess[found] < log_level]
        found, score = (sharp, excess[sharp]) if sharp.size else (found, log_p[found])
        is_pair = self.parents[0, found] > 0
        best = found[np.lexsort((self._trials[found], is_pair, found > 0, score))[0]]

        # A condition stays only if it earns its place among all that could have been added.
        narrowing = math.log((1 - self.confidence) / np.count_nonzero(self.parents[0] == 0))
        while best:
            wider = [
                parent
                for parent in self.parents[:, best]
                if log_p[parent] < log_level
                and log_excess(failures[[best]], trials[[best]], failures[parent], trials[parent])
                > narrowing
            ]
            if not wider:
                break
            best = min(wider, key=lambda parent: log_p[parent])
        return int(best), float(log_p[best])

    def detectable(self, share: float, log_level: float) -> float | None:
        """Return the rise in failure rate at which a slice of this share of the trials is found.

        None means that no failure rate would do.
        """
        from scipy.special import betaincinv

        everywhere, trials = self._trials[0], round(share * self._trials[0])
        if trials < self.fewest:
            return None
        rates = self.counts[:, 0] / everywhere
        usual = rates[2] if self.is_paired else rates[1]

        def is_found(failures: int) -> bool:
            count = np.array([float(failures)])
            if self.is_paired:
                return bool(log_mcnemar(count, np.array([usual * trials])) < log_level)
            all_failures = failures + usual * (everywhere - trials)
            return bool(log_excess(count, np.array([trials]), all_failures, everywhere) < log_level)

        if (needed := bisect_left(range(trials + 1), True, key=is_found)) > trials:
            return None
        return float(betaincinv(needed, trials - needed + 1, POWER) - usual)


def failure_interval(
    rate: Floats, trials: Floats, tail: float, tried: int
) -> tuple[Floats, Floats]:
    """Return Clopper and Pearson's interval for a slice's failure rate.

    The search favours a high rate, so the lower end allows for it.
    """
    from scipy.special import betaincinv

    failures, successes = rate * trials, (1 - rate) * trials
    lower = np.where(failures > 0, betaincinv(failures, successes + 1, tail / tried), 0)
    return lower, np.where(successes > 0, betaincinv(failures + 1, successes, 1 - tail), 1)
