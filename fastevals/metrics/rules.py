"""Rules on metrics, such as `recall>=0.7`, `new:delta(roc_auc)>0` and `gap(fpr)<0.01`."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastevals.errors import InputError
from fastevals.metrics.lookup import metric_named
from fastevals.metrics.registry import Metric

_RULE = re.compile(
    r"(?:(?P<model>.+):)?\s*(?:(?P<of>delta|gap)\s*\((?P<inner>[^()]+)\)|(?P<metric>[^<>:]+?))"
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
    of: str  # the metric's "value", its "delta" from the baseline, or its "gap" to other rows
    sign: str
    bound: float
    is_failure: bool = False  # to meet it is to fail

    @property
    def is_delta(self) -> bool:
        return self.of == "delta"

    @property
    def is_floor(self) -> bool:
        return self.sign.startswith(">")

    @property
    def facts(self) -> dict[str, Any]:
        """For a run's metadata."""
        return {
            "metric": self.metric.title,
            "of": self.of,
            "sign": self.sign,
            "bound": self.bound,
            "is_failure": self.is_failure,
        }

    def is_met_by(self, values: Any) -> Any:
        """For an array or a Polars expression. A value within rounding of the bound equals it."""
        slack = _ROUNDING * abs(self.bound)
        shift = -slack if self.sign in (">=", "<") else slack
        return _COMPARE[self.sign](values, self.bound + shift)


def rule(text: str, own: Sequence[Metric] = ()) -> Rule:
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
    metric = metric_named(parts["inner"] or parts["metric"], own)
    return Rule(text, parts["model"], metric, parts["of"] or "value", parts["sign"], bound)
