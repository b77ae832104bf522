"""Options, declared and checked once for the command line, TOML and Python."""

from fastevals.options.declared import Declaration, Texts, flag, option, switch
from fastevals.options.shared import Options

__all__ = ["Declaration", "Options", "Texts", "flag", "option", "switch"]
