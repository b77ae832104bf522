"""What we record about a metric."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.accumulators import Term
from fastevals.cells.statistic import Statistic

Formula = TypeVar("Formula", bound=Callable[..., Any])

BINARY = ("binary",)
MULTICLASS = ("multiclass",)
VALUES = ("values",)
CLASSIFICATION = BINARY + MULTICLASS


class Parameter(NamedTuple):
    name: str
    kind: type[int] | type[float]
    allows: Callable[[float], bool]
    expected: str
    default: int | None = None


def share(name: str) -> Parameter:
    return Parameter(name, float, lambda x: 0 <= x <= 1, "from 0 to 1")


RANK = Parameter("k", int, lambda k: k >= 1, "a whole number from 1")


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric, which can be built at run time and sent to a worker. Its title identifies it."""

    name: str
    family: str
    statistic: Statistic
    formula: Callable[..., Floats]  # NaN where undefined
    definition: str
    tasks: tuple[str, ...]
    better: Literal["higher", "lower"] | None = "higher"
    bounds: tuple[float, float] = (0, 1)
    undefined: str = "no_weight"  # a key of UNDEFINED
    aliases: tuple[str, ...] = ()
    parameter: Parameter | None = None
    arguments: tuple[float, ...] = ()  # the parameter's value, once it has one
    spelling: str = ""  # with that value, as the user wrote it
    terms: tuple[Term, ...] = ()
    terms_at: Callable[..., tuple[Term, ...]] | None = None  # where they need the parameter
    per_class: bool = False
    needs_labels: bool = True
    proportion: Callable[..., tuple[Floats, Floats]] | None = None  # successes and trials
    averaged: Callable[..., Floats] | None = None  # the classes' values, if it is their average
    test: str = "bootstrap"  # the paired test for independent, unweighted rows
    interval: str = ""  # the automatic one, where it is not what the statistic suggests
    is_optimistic: bool = False  # noise raises it, as it does a maximum
    is_monotone: bool = True  # one false alarm less never makes it worse, nor undefined
    holds_from: float = 0  # rows of the rarest class, from which the automatic interval holds

    @property
    def title(self) -> str:
        """The metric's name in tables."""
        return self.spelling or self.name

    def at(self, argument: float, spelling: str) -> "Metric":
        terms = self.terms_at(argument) if self.terms_at else self.terms
        return replace(self, arguments=(argument,), spelling=spelling, terms=terms)

    def __call__(self, *totals: Any) -> Floats:
        """Return the metric's value. A metric with terms has had its parameter applied in those."""
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.formula(*totals, *(() if self.terms else self.arguments))
        return values.clip(*self.bounds)  # sums of weights can round past a bound

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self.title == other.title

    def __hash__(self) -> int:
        return hash(self.title)

    @property
    def difference_bounds(self) -> tuple[float, float]:
        least, most = self.bounds
        return least - most, most - least

    @property
    def key(self) -> str:
        return f"{self.name}@{self.parameter.name}" if self.parameter else self.name


UNDEFINED = {
    "no_weight": "every row has weight 0",
    "no_positives": "there is no positive",
    "no_negatives": "there is no negative",
    "no_alerts": "nothing is predicted positive",
    "only_alerts": "everything is predicted positive",
    "no_positives_or_alerts": "there is no positive, and none is predicted",
    "one_class": "there is only one class",
    "empty_margin": "the labels or the predictions are all one class",
    "one_class_or_out_of_reach": "there is only one class, or no threshold meets the bound",
    "one_class_or_no_false_alarms": "there is only one class, or no false positive",
    "one_class_or_no_true_negatives": "there is only one class, or no true negative",
    "no_positive_amount": "the positives' amounts sum to 0",
    "constant_label": "the label is constant",
    "zero_label": "a label is 0",
    "outside_domain": "a label or a prediction is outside the metric's domain",
    "formula_undefined": "the formula has no finite value, as after a division by 0",
}

REGISTRY: dict[str, Metric] = {}


def register(metric: Metric) -> None:
    REGISTRY[metric.key] = metric


def family(name: str, **shared: Any) -> Callable[..., Callable[[Formula], Formula]]:
    """Return a decorator that registers formulas under their own names, with their docstrings."""

    def metric(**fields: Any) -> Callable[[Formula], Formula]:
        def decorate(formula: Formula) -> Formula:
            record = {
                "name": formula.__name__,
                "formula": formula,
                "definition": " ".join((formula.__doc__ or "").split()),
                **shared,
                **fields,
            }
            if record.pop("is_proportion", False):
                record["proportion"] = formula
                record["formula"] = lambda totals: np.divide(*formula(totals))
            register(Metric(family=name, **record))
            return formula

        return decorate

    return metric


def mean_of_defined(values: Floats, weights: Floats | float = 1.0) -> Floats:
    """Return the mean over the first axis, leaving out what is undefined."""
    defined = ~np.isnan(values)
    total: Floats = np.where(defined, values * weights, 0).sum(axis=0)
    return np.asarray(total / (defined * weights).sum(axis=0))
