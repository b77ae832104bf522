"""The commands as Python functions, and `interval` for two arrays.

scripts/write_stub.py shows their keywords to editors, in __init__.pyi.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from fastevals.commands import job
from fastevals.commands.resolve import resolve
from fastevals.commands.table import COMMANDS, Command
from fastevals.errors import InputError, InputWarning, Remark, suggest
from fastevals.logs.arrays import column_of
from fastevals.metrics import metric_named
from fastevals.options import declarations, values
from fastevals.results.result import Result

Function = TypeVar("Function", bound=Callable[..., Any])

_TERMINAL_ONLY = ("json", "quiet")
_SHARED_HELP = """\
Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

Args:
    log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
        Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default."""
ARRAYS = ("weight", "cluster", "count", "amount")  # options that `interval` takes as arrays
_SETTINGS = """task classes threshold positive negative missing_score profit resamples
    confidence interval stratify seed threads""".split()  # noqa: SIM905


class Interval(NamedTuple):
    """A metric's value and interval. What is undefined is NaN, and `status` then says why."""

    value: float
    lower: float
    upper: float
    status: str


def _with_keywords(names: Iterable[str]) -> Callable[[Function], Function]:
    """Show these options in a function's signature and docstring, in place of `**options`."""
    declared = {name: declarations()[name] for name in names if name not in _TERMINAL_ONLY}

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration.default)
            for name, declaration in declared.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        lines = [f"    {n}: {d.help}{' One or a list.' * d.repeats}" for n, d in declared.items()]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return function

    return decorate


def _run(command: str, log: Any, options: Mapping[str, Any]) -> Result:
    result = job.run(command, *resolve(command, log, options))
    for note in result.metadata["notes"]:
        if not isinstance(note, Remark):
            warnings.warn(note, InputWarning, stacklevel=3)
    return result


def _function_of(command: Command) -> Callable[..., Result]:
    def function(log: Any = None, **options: Any) -> Result:
        return _run(command.name, log, options)

    tables = f"The result has the tables {', '.join(command.tables)}."
    tables += f" On request also {', '.join(command.on_request)}." * bool(command.on_request)
    function.__doc__ = "\n".join([command.help, "", tables, _SHARED_HELP])
    function.__name__ = function.__qualname__ = command.name
    return _with_keywords(command.options)(function)


globals().update({name: _function_of(command) for name, command in COMMANDS.items()})


@_with_keywords([*ARRAYS, *_SETTINGS])
def interval(metric: str, y_true: Any, y_score: Any, **options: Any) -> Interval:
    """One metric of two arrays, with the interval that `evaluate` would give it.

    Args:
        metric: A name such as "roc_auc" or "recall@fpr=0.01".
        y_true: The truth. Arrays are matched by position, never by a pandas index.
        y_score: Scores, predicted classes or numbers, or a column of probabilities for each class.
    """
    if unknown := [name for name in options if name not in (*ARRAYS, *_SETTINGS)]:
        hint = suggest(unknown[0], (*ARRAYS, *_SETTINGS), "options")
        raise InputError(f"interval has no option {unknown[0]!r}. {hint}")
    if not isinstance(metric, str) or not (shape := np.shape(y_true)):
        raise InputError('Give a name and two arrays, as in interval("roc_auc", y_true, y_score).')
    arrays = {"y_true": y_true} | {n: options[n] for n in ARRAYS if options.get(n) is not None}
    log = {name: column_of(name, array, shape[0]) for name, array in arrays.items()}
    options |= {name: name for name in ARRAYS if name in log}
    scores, roles = _model_of(metric, log["y_true"], y_score, options)

    given = options | roles | {"label": "y_true", "metric": metric}
    table = _run("evaluate", pl.DataFrame(log | scores), given).tables["metrics"]
    if table.height > 1:
        raise InputError(
            f"{metric} has a value for each class. Name one with positive=, ask for an average "
            "such as f1_macro, or call evaluate."
        )
    row = table.row(0, named=True)
    value, lower, upper = (np.nan if row[end] is None else row[end] for end in Interval._fields[:3])
    return Interval(value, lower, upper, row["status"])


def _model_of(
    metric: str, labels: pl.Series, y_score: Any, options: Mapping[str, Any]
) -> tuple[dict[str, pl.Series], dict[str, str]]:
    """The model's columns, and the options that say what they hold."""
    if len(shape := np.shape(y_score)) == 2 and shape[1] > 1:
        known = values.comma_list(values.scalar)(options.get("classes") or ())
        classes = known or labels.drop_nulls().unique().sort().cast(pl.String).to_list()
        if shape != (len(labels), len(classes)):
            raise InputError(
                f"y_score has shape {shape}, for {len(labels):,} rows of {len(classes):,} classes. "
                "Give a column for each class, and list them in classes= if y_true lacks one."
            )
        columns = zip(classes, np.asarray(y_score).T, strict=True)
        return {f"y_score_{c}": pl.Series(s) for c, s in columns}, {
            "class_scores": "y_score_{class}"
        }

    said, wanted = column_of("y_score", y_score, len(labels)), metric_named(metric)
    roles = {"prediction": "y_score"}
    if wanted.tasks == ("regression",) or options.get("task") == "regression":
        roles["task"] = options.get("task") or "regression"
    elif wanted.statistic.needs_scores:
        roles = {"score": "y_score", "threshold": "inf"}  # it has no use for one, nor for warnings
    elif options.get("threshold") is not None or (
        said.dtype.is_float() and (said != said.round()).any()
    ):
        roles = {"score": "y_score"}
    return {"y_score": said}, roles
