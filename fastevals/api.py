"""The commands as Python functions."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from fastevals import job
from fastevals.errors import InputWarning, Remark
from fastevals.options import declarations, resolve
from fastevals.results.result import Result

Command = TypeVar("Command", bound=Callable[..., Result])

_TERMINAL_ONLY = ("json", "quiet")
_SHARED_HELP = """\
Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

Args:
    log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
        Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default."""


def _documented(function: Command) -> Command:
    """Show the command's options in the function's signature and docstring."""
    declared = {
        name: declaration
        for name, declaration in declarations(function.__name__).items()
        if name not in _TERMINAL_ONLY
    }
    log = inspect.Parameter("log", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration.default)
        for name, declaration in declared.items()
    ]
    vars(function)["__signature__"] = inspect.Signature([log, *keywords], return_annotation=Result)
    lines = [f"    {name}: {d.help}{' One or a list.' * d.repeats}" for name, d in declared.items()]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", _SHARED_HELP, *lines])
    return function


@_documented
def evaluate(log: Any = None, **options: Any) -> Result:
    """Measure models against the truth, with intervals, overall and per slice.

    The result has `metrics`, `confusion` and `audit`, and on request `comparison`, `curves` and
    `gates`. A failed gate raises nothing: read `result.verdict`.

        evaluate("log.parquet", label="label", score=["old", "new"], by="country", baseline="old")
    """
    return _run("evaluate", log, options)


@_documented
def thresholds(log: Any = None, **options: Any) -> Result:
    """Choose each model's best threshold. The result has `thresholds` and `audit`.

    thresholds(log, label="label", score="new", maximize="recall", subject_to="fpr<=0.001")
    """
    return _run("thresholds", log, options)


@_documented
def folds(log: Any = None, **options: Any) -> Result:
    """Summarise and compare cross-validated predictions.

    The result has `folds`, `summary` and `audit`, and with a baseline `comparison`.

        folds(log, label="label", score=["old", "new"], fold="fold", baseline="old")
    """
    return _run("folds", log, options)


@_documented
def split(log: Any = None, **options: Any) -> Result:
    """Assign rows to training, validation and test sets. The result has `splits`.

    split("data.parquet", scheme="kfold", k=5, label="label", stratify=True)
    """
    return _run("split", log, options)


def _run(command: str, log: Any, given: dict[str, Any]) -> Result:
    result = job.run(*resolve(command, log, given))
    for note in result.metadata["notes"]:
        if not isinstance(note, Remark):
            warnings.warn(note, InputWarning, stacklevel=3)
    return result
