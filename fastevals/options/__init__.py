"""Every option, declared and checked once for the command line, TOML and Python."""

from fastevals.options.declared import Options, declarations, flag

__all__ = ["Options", "declarations", "flag"]
