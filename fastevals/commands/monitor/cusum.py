"""Page's CUSUM on standard scores: when a change is seen, when it began, and when it ended."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Floats

ALLOWANCE = 1.0  # of each period's score: the chart is tuned to a shift of twice this
_ONE_PERIOD = 0.6  # of the limit, at most: one odd period never raises an alarm, nor ends one
_HINDSIGHT = 7  # periods after an alarm that help to date it
_SHIFTS = (0.5, 3)  # that a recovery is held against, so that half a recovery is none
_SETTLED = 2.5  # limits, past which a change has ended for good
_OVERSHOOT = 1.166  # Siegmund's correction for a sum that moves in steps
_MARGIN = 2  # for days whose luck is not quite normal, nor quite independent


class Change(NamedTuple):
    """Numbers of a series and of periods."""

    series: int
    since: int
    detected: int
    until: int | None  # the first period that is normal again


def limit_for(false_alarms: float, reference: int) -> float:
    """The limit at which one side of one chart raises so many false alarms a period.

    This is Siegmund's approximation (Sequential Analysis, 1985), averaged over the errors in the
    mean and the spread that a reference of so many periods leaves.
    """
    errors, weights = np.polynomial.hermite_e.hermegauss(24)
    drift = (ALLOWANCE - errors / np.sqrt(reference))[:, None]
    variance = np.exp(errors / np.sqrt(2 * reference))
    limits = np.geomspace(2, 60, 80)[:, None, None]
    ratio = np.minimum(2 * drift * (limits + _OVERSHOOT) / variance, 700)
    run_length = (np.expm1(ratio) - ratio) * variance / (2 * drift**2)
    rates = (np.outer(weights, weights) / run_length).sum(axis=(1, 2)) / weights.sum() ** 2
    return float(np.interp(-np.log(false_alarms / _MARGIN), -np.log(rates), limits.ravel()))


def changes_in(z: Floats, limit: float, reference: int) -> Iterator[Change]:
    """The rises of each series. A period whose score is NaN is passed over."""
    most = ALLOWANCE + _ONE_PERIOD * limit
    steps = np.nan_to_num(np.clip(z, -most, most) - ALLOWANCE)
    for series in np.flatnonzero((_cusum(steps) > limit).any(axis=1)).tolist():
        periods = np.flatnonzero(~np.isnan(z[series]))
        while (found := _first_change(z[series, periods], most, limit, reference)) is not None:
            since, detected, until = found
            last = None if until is None else int(periods[until])
            yield Change(series, int(periods[since]), int(periods[detected]), last)
            periods = periods[len(periods) if until is None else until :]


def _first_change(
    z: Floats, most: float, limit: float, reference: int
) -> tuple[int, int, int | None] | None:
    clipped = np.clip(z, -most, most)
    if not (is_past := _cusum(clipped - ALLOWANCE) > limit).any():
        return None
    detected = int(is_past.argmax())
    since = _start(clipped[: detected + 1], detected, reference)
    until = _recovery(clipped[since:], detected - since, limit)
    until = None if until is None else since + until
    seen = z[:until][: detected + 1 + _HINDSIGHT]
    return _start(np.clip(seen, -2 * most, 2 * most), detected, reference), detected, until


def _recovery(z: Floats, detected: int, limit: float) -> int | None:
    """A second CUSUM, of the log likelihood of the normal level against the change's own.

    Until it is far past the limit, later periods can show that the change had not ended.
    """
    shifts = np.clip(np.cumsum(z) / np.arange(1, len(z) + 1), *_SHIFTS).tolist()
    evidence, until = 0.0, detected + 1
    for period, score in enumerate(z[until:].tolist(), until):
        until = until if evidence else period
        shift = shifts[until - 1]
        evidence = max(0, evidence + min(shift * (shift / 2 - score), _ONE_PERIOD * limit))
        if evidence > _SETTLED * limit:
            break
    return until if evidence > limit else None


def _start(z: Floats, latest: int, reference: int) -> int:
    """Where the likeliest step begins, of those that last to the end.

    All scores share the error of the reference's mean, which a long run would pile up.
    """
    lengths = np.arange(len(z), 0, -1)
    steps = np.cumsum(z[::-1])[::-1] / np.sqrt(lengths * (1 + lengths / reference))
    return int(steps[: latest + 1].argmax())


def _cusum(steps: Floats) -> Floats:
    """C = max(0, C + step), for each period at once."""
    sums = np.cumsum(steps, axis=-1)
    return np.asarray(sums - np.minimum(np.minimum.accumulate(sums, axis=-1), 0))
