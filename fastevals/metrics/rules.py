"""Rules on metrics, such as `recall>=0.7` and `new:delta(roc_auc)>0`."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Any

from fastevals.errors import InputError
from fastevals.metrics.lookup import metric_named
from fastevals.metrics.registry import Metric

_RULE = re.compile(
    r"(?:(?P<model>.+):)?\s*(?:delta\s*\((?P<delta>[^()]+)\)|(?P<metric>[^<>:]+?))"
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
    is_delta: bool
    sign: str
    bound: float

    @property
    def is_floor(self) -> bool:
        return self.sign.startswith(">")

    @property
    def facts(self) -> dict[str, Any]:
        """For a run's metadata."""
        of = "delta" if self.is_delta else "value"
        return {
            "metric": self.metric.title,
            "of": of,
            "sign": self.sign,
            "bound": self.bound,
            "is_failure": False,
        }

    def is_met_by(self, values: Any) -> Any:
        """For an array or a Polars expression. A value within rounding of the bound equals it."""
        slack = _ROUNDING * abs(self.bound)
        shift = -slack if self.sign in (">=", "<") else slack
        return _COMPARE[self.sign](values, self.bound + shift)


def rule(text: str) -> Rule:
    parts = _RULE.fullmatch(text.strip())
    try:
        bound = float(parts["bound"]) if parts else math.nan
    except ValueError:
        bound = math.nan
    if not parts or not math.isfinite(bound):
        raise InputError(
            f"Cannot read the rule {text!r}. Write a metric, one of >=, <=, > and <, and a number, "
            "as in 'recall>=0.7', with quotes in a shell."
        )
    metric = metric_named(parts["delta"] or parts["metric"])
    return Rule(text, parts["model"], metric, bool(parts["delta"]), parts["sign"], bound)
