"""The command line. Until a command runs, it imports no numerical library."""

from fastevals.cli.process import main

__all__ = ["main"]
