"""The commands as Python functions, and `interval` for two arrays.

scripts/write_stub.py shows their keywords to editors, in __init__.pyi.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from fastevals.api import job, keywords
from fastevals.api.interval import OPTIONS, Interval, interval_of
from fastevals.api.keywords import naming_keywords
from fastevals.api.result import Result
from fastevals.command import Command
from fastevals.commands import COMMANDS
from fastevals.errors import InputError, InputWarning, Note, suggest
from fastevals.options import Declaration, Options
from fastevals.read.arrays import shape_of
from fastevals.resolve import resolve

Function = TypeVar("Function", bound=Callable[..., Any])

_TERMINAL_ONLY = ("format", "json", "quiet")
_SHARED_HELP = """\
Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

Args:
    log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
        Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default."""


def _with_keywords(options: Mapping[str, Declaration]) -> Callable[[Function], Function]:
    """Show these options in a function's signature and docstring, in place of `**options`."""
    declared = {name: each for name, each in options.items() if name not in _TERMINAL_ONLY}

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        parameters = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration.default)
            for name, declaration in declared.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *parameters])
        lines = [
            f"    {name}: {each.help}" + (" One or a list." if each.repeats else "")
            for name, each in declared.items()
        ]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        return function

    return decorate


def _warn(notes: Iterable[Note]) -> None:
    for note in notes:
        if note.is_warning:
            warnings.warn(keywords.in_keywords(note.text), InputWarning, stacklevel=3)


def _function_of(command: Command) -> Callable[..., Result]:
    def function(log: Any = None, **options: Any) -> Result:
        with naming_keywords():
            result = job.run(command, *resolve(command, log, options, COMMANDS.values()))
        _warn(result.notes)
        return result

    tables = f"The result has the tables {', '.join(table.name for table in command.tables)}."
    if command.on_request:
        tables += f" On request also {', '.join(table.name for table in command.on_request)}."
    function.__doc__ = "\n".join([command.help, "", tables, _SHARED_HELP])
    function.__name__ = function.__qualname__ = command.name
    return _with_keywords(command.options)(function)


globals().update({name: _function_of(command) for name, command in COMMANDS.items()})


@_with_keywords({name: Options.declarations()[name] for name in OPTIONS})
def interval(metric: str, y_true: Any, y_score: Any = None, **options: Any) -> Interval:
    """Return one metric of two arrays, with the interval that `evaluate` would give it.

    Args:
        metric: A name such as "roc_auc" or "recall@fpr=0.01".
        y_true: The truth. Arrays are matched by position, never by a pandas index.
        y_score: Scores, predicted classes or numbers, or a column of probabilities for each class.
            A metric of values, such as "mean", takes only one array.
    """
    if unknown := [name for name in options if name not in OPTIONS]:
        hint = suggest(unknown[0], OPTIONS, "options")
        raise InputError(f"interval has no option {unknown[0]!r}. {hint}")
    if not isinstance(metric, str) or not shape_of("y_true", y_true):
        raise InputError('Give a name and two arrays, as in interval("roc_auc", y_true, y_score).')
    with naming_keywords():
        found, notes = interval_of(metric, y_true, y_score, options)
    _warn(notes)
    return found
