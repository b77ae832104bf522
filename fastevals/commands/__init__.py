"""A package for each command, and the one list of them. No command imports another."""

import importlib

from fastevals.command import Command

_NAMES = (
    "evaluate",
    "monitor",
    "discover",
    "explain",
    "thresholds",
    "folds",
    "split",
    "rank",
)

COMMANDS: dict[str, Command] = {
    name: importlib.import_module(f"{__name__}.{name}").COMMAND for name in _NAMES
}
