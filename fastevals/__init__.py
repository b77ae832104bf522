"""Exact metrics with honest intervals for large logs of model predictions."""

import importlib as _importlib

from fastevals.commands.table import COMMANDS as _COMMANDS
from fastevals.errors import InputError, InputWarning
from fastevals.version import __version__

# Imported on first use, so that the command line starts without Polars or NumPy.
_HOMES = {
    **dict.fromkeys(_COMMANDS, "api"),
    "interval": "api",
    "Result": "results.result",
    "load": "results.result",
    "Splitter": "learning",
    "cross_predict": "learning",
}

__all__ = ["InputError", "InputWarning", "__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastevals' has no attribute {name!r}")
    return getattr(_importlib.import_module(f"fastevals.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
