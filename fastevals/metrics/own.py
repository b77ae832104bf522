"""Metrics that users define with --gain and --loss, as formulas of counts and sums."""

import ast
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fastevals.arrays import Floats
from fastevals.cells.confusion import CONFUSION, Outcomes
from fastevals.cells.statistic import Statistic
from fastevals.cells.sums import WEIGHT, Summands, Terms
from fastevals.errors import InputError, listing, quoted
from fastevals.metrics.lookup import built_in_names
from fastevals.metrics.registry import CLASSIFICATION, VALUES, Metric

COUNTS = ("tp", "fp", "fn", "tn")
MAX_LENGTH, MAX_PARTS = 10_000, 300  # characters, and names, numbers and operations outside SQL

_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
    "power": np.power,
    "least": np.minimum,
    "greatest": np.maximum,
}
_AGGREGATE = re.compile(r"(?i)\b(sum|avg)\s*\(")
_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|[()]""")
_WAY_OUT = "Write arithmetic of tp, fp, fn and tn, or of sum(...) and avg(...) of SQL on a row."

Step = float | str | np.ufunc  # a number, a variable, or a function of the values before it

_DEFINITION = re.compile(r"\s*([^\W\d][\w.-]{0,99})\s*=(.*)", re.DOTALL)
_ANY = (-math.inf, math.inf)


@dataclass(frozen=True)
class OwnFormula:
    """A formula that the user wrote.

    Its variables are the counts, or else `sum0`, `sum1` and so on, and the rows' `weight`.
    """

    steps: tuple[Step, ...]  # in postfix order
    summands: tuple[str, ...]  # the SQL of each sum

    def value(self, variables: Mapping[str, Floats]) -> Floats:
        """Evaluate the formula.

        It is NaN wherever a step is not finite, as after a division by 0.
        """
        stack: list[Any] = []
        is_defined = np.ones(np.broadcast_shapes(*map(np.shape, variables.values())), bool)
        for step in self.steps:
            if isinstance(step, np.ufunc):
                with np.errstate(all="ignore"):
                    stack[-step.nin :] = [step(*stack[-step.nin :], dtype=np.float64)]
                if step in (np.divide, np.power, np.log):  # 1 / (1 / 0) is not 0
                    is_defined &= np.isfinite(stack[-1])
            else:
                stack.append(variables[step] if isinstance(step, str) else step)
        return np.where(is_defined & np.isfinite(stack[0]), stack[0], np.nan)

    def linear_ratio(self) -> tuple[Floats, Floats] | None:
        """Return each count's factor and the constant, above and below, if the formula is linear.

        A ratio of two linear formulas counts as linear. Any other formula gives None.
        """
        one = np.eye(len(COUNTS) + 1)[-1]
        stack: list[Floats] = []
        for number, step in enumerate(self.steps, 1):
            if not isinstance(step, np.ufunc):
                stack.append(
                    np.array([*COUNTS, ""]) == step if isinstance(step, str) else step * one
                )
                continue
            operands = [np.asarray(each, float) for each in stack[-step.nin :]]
            first, last = operands[0], operands[-1]
            if step in (np.add, np.subtract, np.negative, np.positive):
                result = step(*operands)
            elif step is np.multiply and not first[:-1].any():
                result = first[-1] * last
            elif step in (np.multiply, np.divide) and not last[:-1].any() and last[-1]:
                result = step(first, last[-1])
            else:
                is_ratio = step is np.divide and number == len(self.steps) and last.any()
                return (first, last) if is_ratio else None
            stack[-step.nin :] = [result]
        return np.asarray(stack[0], float), one


def parse(text: str) -> OwnFormula:
    """Parse a user's formula, or raise a ValueError that continues a sentence about its text."""
    too_long = f"is over the limit of {MAX_LENGTH:,} characters or {MAX_PARTS} parts. Shorten it."
    if len(text) > MAX_LENGTH:
        raise ValueError(too_long)
    arithmetic, summands = _without_sql(text)
    if len(re.findall(r"[\w.]+|[-+*/^]", arithmetic)) > MAX_PARTS:
        raise ValueError(too_long)
    if "#" in arithmetic:  # Python would drop the rest
        raise ValueError(f"cannot use '#'. {_WAY_OUT}")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(arithmetic.lower().replace("^", "**").split()), mode="eval")
    except (SyntaxError, ValueError):
        raise ValueError(f"cannot be read. {_WAY_OUT}") from None
    sums = [f"sum{number}" for number in range(len(summands))]
    steps = tuple(_steps(tree.body, (*sums, "weight") if summands else COUNTS))
    if not any(isinstance(step, str) for step in steps):
        raise ValueError(f"is a constant. {_WAY_OUT}")
    return OwnFormula(steps, summands)


def _without_sql(text: str) -> tuple[str, tuple[str, ...]]:
    """Return the text with a variable in place of each sum, and the SQL that the sums hold."""
    arithmetic, summands = "", dict[str, int]()
    while call := _AGGREGATE.search(text):
        depth = 1
        for bracket in _BRACKET.finditer(text, call.end()):
            if not (depth := depth + {"(": 1, ")": -1}.get(bracket[0], 0)):
                break
        else:
            raise ValueError(f"does not close the bracket of {call[1]}. Add it.")
        number = summands.setdefault(text[call.end() : bracket.start()].strip(), len(summands))
        total = f"sum{number}" if call[1].lower() == "sum" else f"(sum{number} / weight)"
        arithmetic, text = (
            f"{arithmetic}{_plain(text[: call.start()])} {total} ",
            text[bracket.end() :],
        )
    return arithmetic + _plain(text), tuple(summands)


def _plain(text: str) -> str:
    """Return text from outside the sums, and refuse a column that would pass for our variables."""
    if found := re.search(r"(?i)\b(weight|sum\d+)\b", text):
        raise ValueError(f"cannot use {found[0]!r} there. {_WAY_OUT}")
    return text


def _steps(node: ast.expr, variables: tuple[str, ...]) -> Iterator[Step]:
    operands: list[ast.expr] = []
    step: Step
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            step = float(min(number, 1e308))
        case ast.Name(id=name) if name in variables:
            step = name
        case ast.Name(id=name) if name in COUNTS:
            raise ValueError(f"mixes {name} with sums. Use counts alone, or sums alone.")
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            step, operands = _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            step, operands = _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(id=name), operands, keywords):
            if name not in _FUNCTIONS:
                known = listing(["sum", "avg", *_FUNCTIONS], most=20)
                raise ValueError(f"has no function {name!r}. The functions are {known}.")
            if keywords or len(operands) != (step := _FUNCTIONS[name]).nin:
                raise ValueError(
                    f"must give {name} {('one value', 'two values')[_FUNCTIONS[name].nin - 1]}."
                )
        case _:
            raise ValueError(f"cannot use {ast.unparse(node)!r} there. {_WAY_OUT}")
    for operand in operands:
        yield from _steps(operand, variables)
    yield step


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
            tasks=(*CLASSIFICATION, "regression", *VALUES),
            interval="heavy_tailed",
            holds_from=30,
        )
    metric = replace(metric, per_class=True)
    return _as_ratio(metric, *ratio) if (ratio := formula.linear_ratio()) else metric


def _of_counts(formula: OwnFormula, outcomes: Outcomes) -> Floats:
    return formula.value(outcomes._asdict())


def _of_sums(formula: OwnFormula, *sums: Floats) -> Floats:
    return formula.value({f"sum{n}": each for n, each in enumerate(sums)} | {"weight": sums[-1]})


def _as_ratio(metric: Metric, above: Floats, below: Floats) -> Metric:
    """Add what is known of a metric that is one weighted sum of the counts over another."""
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
