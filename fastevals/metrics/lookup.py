"""From a metric as the user typed it to a metric that the inputs can give."""

import math
from collections.abc import Sequence
from functools import lru_cache

from fastevals.errors import InputError, suggest
from fastevals.metrics.registry import REGISTRY, Metric, Parameter

# Those of scikit-learn's names that are not ours with _score after it.
_SCIKIT_LEARN = {
    "mean_absolute_error": "mae",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_percentage_error": "mape",
    "mean_squared_log_error": "msle",
    "mean_pinball_loss": "pinball",
    "mean_tweedie_deviance": "tweedie_deviance",
    "brier_score_loss": "brier",
    "matthews_corrcoef": "mcc",
    "zero_one_loss": "error_rate",
}


def built_in_names() -> dict[str, str]:
    """Return each name and alias, and the name that it stands for."""
    return {alias: m.name for m in REGISTRY.values() for alias in (m.name, *m.aliases)}


def metric_named(text: str, own: Sequence[Metric] = ()) -> Metric:
    """Return the metric that the text names. `own` are the metrics that the run defines."""
    for metric in own:
        if metric.name.lower() == text.strip().lower():
            return metric
    return _built_in(text, tuple(metric.name for metric in own))


@lru_cache
def _built_in(text: str, others: tuple[str, ...]) -> Metric:
    typed, at, setting = (piece.strip() for piece in text.partition("@"))
    names = built_in_names()
    spelled = _SCIKIT_LEARN.get(typed.lower(), typed.lower())
    if (name := names.get(spelled) or names.get(spelled.removesuffix("_score"))) is None:
        hint = suggest(typed, [*names, *_SCIKIT_LEARN, *others], "metrics")
        raise InputError(
            f"There is no metric {typed!r}. {hint} `fastevals metrics` lists them all."
        )

    key, _, value = (piece.strip() for piece in setting.partition("="))
    forms = [metric for metric in REGISTRY.values() if metric.name == name]
    for metric in forms:
        parameter = metric.parameter
        if at and parameter and parameter.name == key:
            return metric.at(_argument(text, parameter, value), f"{name}@{key}={value}")
        if not at and parameter is None:
            return metric
        if not at and parameter and parameter.default is not None:
            return metric.at(parameter.default, name)
    usage = " or ".join(f"{m.key}=X" if m.parameter else m.key for m in forms)
    problem = f"has no parameter {key!r}" if at else "needs a parameter"
    raise InputError(f"The metric {name} {problem}. Write {usage}.")


def _argument(text: str, parameter: Parameter, value: str) -> float:
    try:
        number = parameter.kind(value)
        if math.isfinite(number) and parameter.allows(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise InputError(f"In the metric {text!r}, {parameter.name} must be {parameter.expected}.")
