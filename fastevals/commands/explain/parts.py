"""Splitting a change into mix, prevalence and model, and each of those over the slices.

A part is the change from switching its factor from before to after, averaged over all orders of
switching (Shapley's value). With two factors that is Kitagawa's decomposition (1955).
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from fastevals.arrays import Array, Floats
from fastevals.commands.explain.sums import Measure, Sums
from fastevals.intervals.days import FEWEST_DAYS

PARTS = ("mix", "prevalence", "model", "total")
_STEP = 1e-6
_AT_ONCE = 1 << 18  # cells times resamples


class Contribution(NamedTuple):
    value: Floats
    error: Floats  # the standard one
    freedom: Floats

    def reach(self, tail: float) -> Floats:
        """Return how far an interval with this chance in each tail reaches from the value."""
        from scipy.special import stdtrit

        return np.asarray(-stdtrit(self.freedom, tail) * self.error)


class Split(NamedTuple):
    """One column's account of the change. Slices are its bins that have rows."""

    bins: Array
    rows: Floats  # by side and slice
    values: Floats  # the same
    parts: Contribution  # by part
    contributions: Contribution  # by part and slice
    excess: Contribution  # by slice: its change within, beyond an even share of all slices'


@np.errstate(all="ignore")
def split_of(measure: Measure, sums: Sums, resamples: int, seed: int) -> Split:
    (bins,) = np.nonzero(sums.rows.sum(axis=(0, 1)))
    sums = Sums(*(each[..., bins] for each in sums))
    by_class = measure.by_class(sums.totals)
    whole = by_class[1:].sum(axis=(1, 3))
    is_total = not np.allclose(measure.value(2 * whole), measure.value(whole), equal_nan=True)
    trials = measure.trials(by_class[1:].sum(axis=(1, 2)))
    even = by_class[0].sum(axis=(0, 1)) if trials is None else trials

    def effects(totals: Floats) -> Floats:
        """Return the parts, their contributions and each slice's excess, end to end."""
        each = _contributions(measure, measure.by_class(totals), is_total)
        within = each[1] + each[2]
        excess = within - (even / even.sum())[:, None] * within.sum(axis=0)
        return np.vstack([each.sum(axis=1), *each, excess])

    value = effects(sums.totals[..., None])[:, 0]
    error, freedom = np.full_like(value, np.nan), np.full_like(value, 1e6)
    if resamples:
        squares, defined = np.zeros((2, len(value)))
        for drawn in _draws(sums, resamples, np.random.default_rng(seed)):
            deviations = effects(drawn) - value[:, None]
            squares, defined = (
                squares + np.nansum(deviations**2, 1),
                defined + np.isfinite(deviations).sum(1),
            )
        error = np.sqrt(squares / defined)
    for groups in sums.groups if resamples else ():
        mass = groups[:, 0].sum(axis=(1, 3))
        if (fewest := np.count_nonzero(mass, axis=0).min()) >= FEWEST_DAYS:
            left = (sums.totals - groups[mass.any(axis=1)]).transpose(1, 2, 3, 4, 0)
            left = left * (left[0] > 1e-9 * sums.totals[0, ..., None])
            # Each side keeps its size, or a total would lose a group's worth.
            left = left * (mass.sum(axis=0)[:, None] / left[0].sum(axis=(0, 2)))[:, None]
            jackknife = np.sqrt(
                np.nansum((effects(left) - value[:, None]) ** 2, 1) * (1 - 1 / fewest)
            )
            share = (1 - (error / jackknife) ** 2).clip(1e-6)
            freedom = np.where(jackknife > error, (fewest - 1) / share, freedom)
            error = np.fmax(error, jackknife)
    estimates = np.array([value, error, freedom])
    parts, contributions, excess = np.split(estimates, [4, 4 + 4 * len(bins)], axis=1)
    return Split(
        bins,
        sums.rows.sum(axis=0),
        np.where(by_class[0].sum(axis=0) > 0, measure.value(by_class[1:].sum(axis=1)), np.nan),
        Contribution(*parts),
        Contribution(*contributions.reshape(3, 4, -1)),
        Contribution(*excess),
    )


def _draws(sums: Sums, resamples: int, random: np.random.Generator) -> Iterator[Floats]:
    """Yield resampled totals on a last axis. A cell's weight is gamma and its means are normal."""
    mass, squares = sums.totals[0], sums.squares
    means, unit = np.nan_to_num(sums.totals / mass), np.nan_to_num(squares[0, 0] / mass)
    crossed = means[:, None] * squares[0]
    covariance = squares - crossed - crossed.swapaxes(0, 1) + means[:, None] * means * squares[0, 0]
    scales, axes = np.linalg.eigh(np.moveaxis(covariance[1:, 1:], (0, 1), (-2, -1)))
    root = axes * np.sqrt(scales.clip(0))[..., None, :]
    step = max(_AT_ONCE // sums.totals.size, 1)
    for start in range(0, resamples, step):
        shape = (*mass.shape, min(step, resamples - start))
        drawn = (
            random.standard_gamma(np.nan_to_num(mass / unit)[..., None], shape) * unit[..., None]
        )
        totals = means[..., None] * drawn
        noise = random.standard_normal((len(means) - 1, *shape))
        totals[1:] += np.einsum("...ij,j...r->i...r", root, noise) * np.sqrt(
            np.nan_to_num(drawn / mass[..., None])
        )
        yield totals


def _contributions(measure: Measure, by_class: Floats, is_total: bool) -> Floats:
    """Return effects by part, slice and resample, from sums by class, side, slice and resample."""

    def per(part: Floats, whole: Floats) -> Floats:
        """Return a rate by side. A side that lacks the rows takes the other's."""
        rate = np.where(whole > 0, part / whole, np.nan)
        return np.moveaxis(np.nan_to_num(np.where(np.isnan(rate), np.flip(rate, -3), rate)), -3, 0)

    mass = by_class[0].sum(axis=0)
    mix = mass if is_total else mass / mass.sum(axis=1, keepdims=True)
    prevalence, rates = per(by_class[0], mass), per(by_class[1:], by_class[0])
    within = {(p, m): (prevalence[p] * rates[m]).sum(axis=1) for p, m in product((0, 1), repeat=2)}
    corners: dict[tuple[int, ...], Floats] = {
        (x, *rest): mix[x] * each for x in (0, 1) for rest, each in within.items()
    }
    totals = {corner: each.sum(axis=1) for corner, each in corners.items()}
    values = {corner: measure.value(each) for corner, each in totals.items()}
    found = np.zeros((4, *mass.shape[1:]))
    for start, part in product(corners, range(3)):
        if not start[part]:
            end = (*start[:part], 1, *start[part + 1 :])
            slopes = _slopes(measure, (totals[start] + totals[end]) / 2)
            each = np.einsum("sr,sbr->br", slopes, corners[end] - corners[start])
            # What the slopes miss of a curved metric goes to the slices that moved it.
            missed = values[end] - values[start] - each.sum(axis=0)
            each += missed * np.abs(each) / np.maximum(np.abs(each).sum(axis=0), 1e-300)
            found[part] += each / (6 if sum(start) == 1 else 3)
    found[3] = found[:3].sum(axis=0)
    return found


def _slopes(measure: Measure, sums: Floats) -> Floats:
    steps = _STEP * np.abs(sums) + 1e-300
    moved = np.eye(len(sums))[..., None] * steps
    rise = measure.value(sums[:, None] + moved) - measure.value(sums[:, None] - moved)
    return np.asarray(np.nan_to_num(rise / (2 * steps), posinf=0, neginf=0))
