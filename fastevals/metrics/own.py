"""The user's own metrics, from --gain and --loss."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from fastevals.arrays import Floats
from fastevals.errors import InputError, quoted
from fastevals.metrics.formulas import COUNTS, Formula, parse
from fastevals.metrics.lookup import built_in_names
from fastevals.metrics.registry import CLASSIFICATION, Metric
from fastevals.statistics.confusion import CONFUSION, Outcomes
from fastevals.statistics.statistic import Statistic
from fastevals.statistics.summands import Summands
from fastevals.statistics.sums import WEIGHT, Terms

_DEFINITION = re.compile(r"\s*([^\W\d][\w.-]{0,99})\s*=(.*)", re.DOTALL)
_ANY = (-math.inf, math.inf)


def own_metrics(gains: Sequence[str], losses: Sequence[str]) -> tuple[Metric, ...]:
    metrics = [_metric(text, "--gain", "higher") for text in gains]
    metrics += [_metric(text, "--loss", "lower") for text in losses]
    names = [metric.name.lower() for metric in metrics]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"--gain and --loss define {twice[0]!r} twice. Rename one, or keep one.")
    return tuple(metrics)


def _metric(text: str, option: str, better: Literal["higher", "lower"]) -> Metric:
    if not (parts := _DEFINITION.fullmatch(text)):
        raise InputError(
            f"{option} {quoted(text)} needs a name of one word. Write NAME=EXPR, as in "
            "'cost=5*fp + 100*fn'."
        )
    name, definition = parts[1], parts[2].strip()
    if name.lower() in built_in_names():
        raise InputError(f"{option}: {name} is a metric of ours. Rename yours, as to my_{name}.")
    try:
        formula = parse(definition)
    except ValueError as error:
        raise InputError(f"{option} {quoted(text)} {error}") from None

    metric = Metric(
        name,
        "own",
        CONFUSION,
        partial(_of_counts, formula),
        definition,
        CLASSIFICATION,
        better,
        _ANY,
        "formula_undefined",
        is_monotone=False,
    )
    if formula.summands:
        summands = Summands(name, formula.summands)
        return replace(
            metric,
            statistic=Statistic(summands, Terms),
            formula=partial(_of_sums, formula),
            terms=(*summands.terms, WEIGHT),
            tasks=(*CLASSIFICATION, "regression"),
            interval="heavy_tailed",
            holds_from=30,
        )
    metric = replace(metric, per_class=True)
    return _as_ratio(metric, *ratio) if (ratio := formula.linear_ratio()) else metric


def _of_counts(formula: Formula, outcomes: Outcomes) -> Floats:
    return formula.value(outcomes._asdict())


def _of_sums(formula: Formula, *sums: Floats) -> Floats:
    return formula.value({f"sum{n}": each for n, each in enumerate(sums)} | {"weight": sums[-1]})


def _as_ratio(metric: Metric, above: Floats, below: Floats) -> Metric:
    """What follows where the formula is one weighted sum of the counts over another."""
    if (below < 0).any():
        return metric
    with np.errstate(all="ignore"):
        extremes = above / (below + 0.0)  # where all rows have one outcome
    fp, tn = COUNTS.index("fp"), COUNTS.index("tn")
    false_alarm = (above[fp] - above[tn]) * (1 if metric.better == "higher" else -1)
    return replace(
        metric,
        bounds=(np.nanmin(extremes).item(), np.nanmax(extremes).item()),
        is_monotone=bool(below[fp] == below[tn] and false_alarm <= 0),
    )
