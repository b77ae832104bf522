"""What a model says, whatever the truth is. A row has its `score`."""

import math

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Term
from fastevals.cells.sums import PROBABILITY, WEIGHT, Values
from fastevals.metrics.registry import BINARY, family

metric = family("scores", statistic=PROBABILITY, tasks=BINARY, better=None, needs_labels=False)


def _score(rows: Values) -> Array:
    return rows["score"]


@metric(bounds=(-math.inf, math.inf), terms=(Term(_score), WEIGHT), holds_from=30)
def mean_score(total: Floats, weight: Floats) -> Floats:
    """The mean of the score, on any scale."""
    return total / weight
