"""The cells of a model that knows nothing: every label paired with every prediction.

The .632+ estimator measures overfitting against a metric's value on these.
"""

from dataclasses import replace

import numpy as np

from fastevals import memory
from fastevals.inference.evidence import evidence_of
from fastevals.inference.rankings import running_sums
from fastevals.metrics import Metric, Source
from fastevals.metrics.regression import SQUARED_ERROR
from fastevals.tallies import PLACES, POSITIVE, TIED, Cells, Floats, columns_named, numbered, summed


def chance_cells(cells: Cells, metric: Metric, classes: int) -> Cells | None:
    """None for money: a cell holds what its own outcome earned, and not what others would."""
    match metric.source:
        case Source.PROFIT | Source.AMOUNT:
            return None
        case Source.CONFUSION | Source.PROBABILITY:
            return _with_every_class(cells, classes)
        case Source.REGRESSION:
            return _with_two_predictions(cells, by_spread=SQUARED_ERROR in metric.terms)
        case _:
            return _all_tied(cells)


def _all_tied(cells: Cells) -> Cells:
    rankings = len(columns_named("place", cells.sides[0]))
    positives = [1] if rankings == 1 else range(rankings)
    places = [PLACES + np.where(cells.actual == positive, POSITIVE, TIED) for positive in positives]
    return replace(cells, sides=(numbered("place", places),))


def _with_every_class(cells: Cells, classes: int) -> Cells:
    size = 8 * classes * len(cells) * (4 + len(cells.sides[0]))
    memory.require(size, "The .632+ estimate", "Leave out the probability metrics.")
    mass = evidence_of(cells, classes, lambda page: page.actual).mass
    shares = mass / np.maximum(mass.sum(axis=0), 1e-300)
    crossed = cells[np.repeat(np.arange(len(cells)), classes)]
    actual = np.tile(np.arange(classes), len(cells))
    return replace(crossed, actual=actual, weight=crossed.weight * shares[actual, crossed.slice])


def _with_two_predictions(cells: Cells, *, by_spread: bool) -> Cells:
    """Two predictions for each label stand in, exactly, for all of its slice's.

    A squared error sees only their mean and variance. An absolute one sees only the mean of those
    below the label and the mean of those above.
    """
    predicted = cells.sides[0]["predicted"]  # ascending within a slice
    total = np.maximum(cells.total(lambda page: page.mass), 1e-300)[cells.slice]
    shares = cells.mass / total

    def mean_of(values: Floats) -> Floats:
        return summed(cells.slice, shares * values)[cells.slice]

    mean = mean_of(predicted)
    if by_spread:
        low_share, pull = np.full(len(cells), 0.5), -np.sqrt(mean_of((predicted - mean) ** 2)) / 2
    else:
        below = np.searchsorted(cells.slice + 1j * predicted, cells.slice + 1j * cells.actual) - 1
        sums = running_sums(np.stack([shares, shares * (predicted - mean)], axis=1), cells.bounds)
        low_share, pull = np.where(below >= cells.bounds[cells.slice], sums[below].T, 0)
    weights = np.stack([low_share, np.maximum(1 - low_share, 0)], axis=1)
    offsets = np.where(
        weights > 1e-12, np.stack([pull, -pull], axis=1) / np.maximum(weights, 1e-12), 0
    )
    crossed = cells[np.repeat(np.arange(len(cells)), 2)]
    sides = ({"predicted": (mean[:, None] + offsets).ravel()},)
    return replace(crossed, weight=crossed.weight * weights.ravel(), sides=sides)
