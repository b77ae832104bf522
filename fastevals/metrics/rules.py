"""Rules on metrics, such as `recall>=0.7`, `new:delta(roc_auc)>0` and `gap(fpr)<0.01`."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from fastevals.errors import InputError
from fastevals.metrics.lookup import metric_named
from fastevals.metrics.registry import Metric

_RULE = re.compile(
    r"(?:(?P<model>.+):)?\s*(?:(?P<of>delta|gap|ratio)\s*\((?P<inner>[^()]+)\)|(?P<metric>[^<>:]+?))"
    r"\s*(?P<sign>[<>]=?)\s*(?P<bound>[^<>=]+)",
    re.DOTALL,
)
_COMPARE = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Rule:
    text: str
    model: str | None
    metric: Metric
    of: str  # the metric's "value", its "delta" from the baseline, or its "gap" or "ratio" to rows
    sign: str
    bound: float
    is_failure: bool = False  # to meet it is to fail

    @property
    def is_delta(self) -> bool:
        return self.of == "delta"

    @property
    def is_contrast(self) -> bool:
        return self.of in ("gap", "ratio")

    @property
    def is_floor(self) -> bool:
        return self.sign.startswith(">")

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the value or the difference that the rule judges."""
        if self.of == "ratio":
            return 0, math.inf
        return self.metric.bounds if self.of == "value" else self.metric.difference_bounds

    @property
    def facts(self) -> dict[str, Any]:
        """What the rule adds to a run's metadata."""
        return {
            "metric": self.metric.title,
            "of": self.of,
            "sign": self.sign,
            "bound": self.bound,
            "is_failure": self.is_failure,
        }

    def is_met_by(self, values: Any) -> Any:
        """Tell where an array or a Polars expression meets the rule.

        Within rounding counts as equal.
        """
        slack = _ROUNDING * abs(self.bound)
        shift = -slack if self.sign in (">=", "<") else slack
        return _COMPARE[self.sign](values, self.bound + shift)


def rule(text: str, own: Sequence[Metric] = ()) -> Rule:
    """Read a rule, and refuse one whose bound does not fit its metric."""
    parts = _RULE.fullmatch(text.strip())
    if not parts or not math.isfinite(bound := _number(parts["bound"])):
        raise InputError(
            f"Cannot read the rule {text!r}. Write a metric, one of >=, <=, > and <, and a number, "
            "as in 'recall>=0.7' or 'fpr<5%', with quotes in a shell."
        )
    metric = metric_named(parts["inner"] or parts["metric"], own)
    found = Rule(text, parts["model"], metric, parts["of"] or "value", parts["sign"], bound)
    is_share = math.isfinite(metric.bounds[1]) or metric.name in ("mape", "mean")
    if parts["bound"].endswith("%") and not (is_share or found.of == "ratio"):
        raise InputError(
            f"The rule {text!r} has a percentage, but {metric.title} is not a share of anything. "
            "Write the bound as a plain number, in the metric's own unit."
        )
    _check_range(found)
    return found


def _number(text: str) -> float:
    """Read a number or a percentage. Return NaN for any other text."""
    try:
        return float(Decimal(text[:-1]) / 100 if text.endswith("%") else text)
    except (ValueError, ArithmeticError):
        return math.nan


def _check_range(rule: Rule) -> None:
    (low, high), bound = rule.bounds, rule.bound
    # Nothing exceeds the top of the range, so `fpr>1` and `fpr<=1` must have meant 1%.
    is_idle = (bound, rule.sign) in ((high, ">"), (high, "<="), (low, "<"))
    if is_idle or not low <= bound <= high:
        subject = rule.metric.title if rule.of == "value" else f"{rule.of}({rule.metric.title})"
        is_percentage = bound and math.isfinite(high) and low <= bound / 100 <= high
        raise InputError(
            f"The rule {rule.text!r} would give the same answer for every log, as {subject} lies "
            f"between {low:g} and {high:g}. Choose a bound inside that range."
            + (f" For a percentage, write {bound:g}%." if is_percentage else "")
        )
