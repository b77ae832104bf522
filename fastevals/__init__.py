"""Exact metrics with honest intervals for large logs of model predictions."""

import importlib as _importlib

from fastevals.commands import COMMANDS as _COMMANDS
from fastevals.errors import InputError, InputWarning
from fastevals.version import __version__

# Imported on first use, so that the command line starts without Polars or NumPy.
_HOMES = {
    **dict.fromkeys([*_COMMANDS, "interval"], "api.functions"),
    **dict.fromkeys(["Result", "load"], "api.result"),
    **{
        name: f"commands.{command.name}.{module}"
        for command in _COMMANDS.values()
        for name, module in command.exports.items()
    },
}

__all__ = ["InputError", "InputWarning", "__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastevals' has no attribute {name!r}")
    return getattr(_importlib.import_module(f"fastevals.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
