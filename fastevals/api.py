"""The commands as Python functions."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

from fastevals.commands import job
from fastevals.commands.resolve import resolve
from fastevals.commands.table import COMMANDS, Command
from fastevals.errors import InputWarning, Remark
from fastevals.results.result import Result

_TERMINAL_ONLY = ("json", "quiet")
_SHARED_HELP = """\
Bad input raises `InputError`, and input that may mislead gets an `InputWarning`.

Args:
    log: A file, folder, glob or s3:// URL, or a list of them; a Polars frame, eager or lazy; an
        Arrow table; a pandas frame; or a dict of arrays. With `config`, its `logs` by default."""


def _function_of(command: Command) -> Callable[..., Result]:
    """A command as a function, with its options in its signature and its docstring."""

    def function(log: Any = None, **options: Any) -> Result:
        result = job.run(command.name, *resolve(command.name, log, options))
        for note in result.metadata["notes"]:
            if not isinstance(note, Remark):
                warnings.warn(note, InputWarning, stacklevel=2)
        return result

    declared = {name: d for name, d in command.options.items() if name not in _TERMINAL_ONLY}
    log = inspect.Parameter("log", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration.default)
        for name, declaration in declared.items()
    ]
    vars(function)["__signature__"] = inspect.Signature([log, *keywords], return_annotation=Result)
    tables = f"The result has the tables {', '.join(command.tables)}."
    tables += f" On request also {', '.join(command.on_request)}." * bool(command.on_request)
    lines = [f"    {name}: {d.help}{' One or a list.' * d.repeats}" for name, d in declared.items()]
    function.__doc__ = "\n".join([command.help, "", tables, _SHARED_HELP, *lines])
    function.__name__ = function.__qualname__ = command.name
    return function


globals().update({name: _function_of(command) for name, command in COMMANDS.items()})
