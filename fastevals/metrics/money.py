"""What a model earns. A row has the `profit` of its outcome, or a positive's `amount`."""

import math

from fastevals.arrays import Array, Floats
from fastevals.cells.accumulators import Term
from fastevals.cells.sums import AMOUNT, PROFIT, WEIGHT, Values
from fastevals.metrics.registry import BINARY, CLASSIFICATION, family

metric = family("money", holds_from=30)
OF_PROFIT = {"statistic": PROFIT, "tasks": CLASSIFICATION, "bounds": (-math.inf, math.inf)}


def _profit(rows: Values) -> Array:
    return rows["profit"]


def _amount(rows: Values) -> Array:
    return rows["amount"]


def _caught(rows: Values) -> Array:
    return rows["caught"]


@metric(**OF_PROFIT, interval="heavy_tailed", terms=(Term(_profit),))
def profit(total: Floats) -> Floats:
    """The sum over rows of what --profit gives the row's outcome."""
    return total


@metric(**OF_PROFIT, interval="heavy_tailed", terms=(Term(_profit), WEIGHT))
def mean_profit(total: Floats, weight: Floats) -> Floats:
    """profit / all rows."""
    return total / weight


@metric(
    statistic=AMOUNT,
    tasks=BINARY,
    holds_from=10,
    undefined="no_positive_amount",
    terms=(Term(_caught), Term(_amount)),
)
def amount_recall(caught: Floats, amount: Floats) -> Floats:
    """The --amount of the true positives / that of all positives."""
    return caught / amount
