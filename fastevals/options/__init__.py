"""Every option, declared and checked once for the command line, TOML and Python."""

from fastevals.options.declared import Options, declarations, flag
from fastevals.options.resolve import describe, resolve

__all__ = ["Options", "declarations", "describe", "flag", "resolve"]
