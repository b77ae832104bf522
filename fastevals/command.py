"""What a command declares. The command line, the Python API and the docs are made from this.

A command is a package. Its `__init__` holds `COMMAND`, and imports no numerical library, so that
the command line starts quickly. Its `run` and `summary` modules are loaded when they are needed.
"""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fastevals.options import Declaration, Options
from fastevals.output.schema import Schema

if TYPE_CHECKING:
    from fastevals.output.layout import Layout
    from fastevals.runtime.runner import Runner
    from fastevals.steps.findings import Findings


@dataclass(frozen=True)
class Command:
    name: str  # also of its package in commands/
    title: str = ""  # of its report
    help: str = ""
    examples: tuple[str, ...] = ()
    shared_options: str = ""  # the names of those that it takes from `Options`
    own_options: type[Options] = Options  # a subclass, which declares them
    tables: tuple[Schema, ...] = ()  # that it always writes
    on_request: tuple[Schema, ...] = ()
    argument: str = "LOG"
    hint_without_out: str = ""
    exports: Mapping[str, str] = field(default_factory=dict)  # further public names, by module

    @cached_property
    def options(self) -> Mapping[str, Declaration]:
        """Every option that the command takes."""
        names = set(self.shared_options.split())
        return {
            name: declaration
            for name, declaration in self.own_options.declarations().items()
            if name in names or declaration is not Options.declarations().get(name)
        }

    @property
    def run(self) -> "Callable[[Any, Any, Runner], Findings]":
        """The function that takes the log, the options and a runner, and does the work."""
        run: Callable[[Any, Any, Runner], Findings] = self._module("run").run
        return run

    @property
    def layout(self) -> "Layout":
        """How the command's runs are shown and judged."""
        layout: Layout = self._module("summary").LAYOUT
        return layout

    def _module(self, name: str) -> Any:
        return importlib.import_module(f"fastevals.commands.{self.name}.{name}")
