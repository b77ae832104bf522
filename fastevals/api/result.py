"""What a run gives back: the stored run, with the ways to show it and to write it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from fastevals.api.tables import WideFrame
from fastevals.command import Command
from fastevals.commands import COMMANDS
from fastevals.errors import InputError, counted
from fastevals.output.migration import load_run
from fastevals.output.run import Run
from fastevals.output.store import FORMAT_VERSION, REPORT, Location, write_run

if TYPE_CHECKING:
    from fastevals.output.html.pictures import Picture

__all__ = ["FORMAT_VERSION", "Result", "load"]


# The renderers are imported late, since a run that only stores its tables needs none.
@dataclass(frozen=True, eq=False, repr=False)
class Result(Run):
    """The tables of one run, each a Polars frame and an attribute: `result.metrics`.

    A table that the run lacks is None. `metadata` holds the run's `command`, `options`, `inputs`,
    `task`, `notes` and the other facts that docs/reference/storage.md lists.
    """

    def __getattr__(self, name: str) -> pl.DataFrame | None:
        table = super().__getattr__(name)
        return None if table is None else WideFrame(table)

    @property
    def charts(self) -> "dict[str, Picture]":
        """Return the report's charts by name. Each shows in a notebook, and has `save(path)`."""
        from fastevals.output import html

        html.check_installed()
        from fastevals.output.html.pictures import pictures_of

        return pictures_of(self, self._command.layout)

    def to_markdown(self) -> str:
        """Return the summary as Markdown, with the verdict first."""
        from fastevals.output import documents

        return documents.markdown(self._command.layout.verdict_first(self))

    def to_latex(self) -> str:
        """Return the summary with booktabs tables. Bold values cannot be told from the best."""
        from fastevals.output import documents

        return documents.latex(self._command.layout.outline(self))

    @property
    def verdict(self) -> str | None:
        """What the exit code tells: pass, fail or inconclusive. None if nothing is judged."""
        return self._command.layout.verdict(self)

    def write(self, folder: Location, *, report: bool = False) -> None:
        """Write each table as NAME.parquet, in place of an earlier run of the same command.

        With `report`, also write report.html, which needs the extra of that name.
        """
        extras = {}
        if report:
            extras[REPORT] = self._page()
        write_run(folder, self.tables, self.metadata, extras)

    def __repr__(self) -> str:
        sizes = (f"{name} ({counted(table.height)})" for name, table in self.tables.items())
        return f"<Result of {self.metadata.get('command')}: {', '.join(sizes)}>"

    def __str__(self) -> str:
        """Return the summary that the command line prints."""
        from fastevals.output import terminal

        return terminal.render(self._command.layout.outline(self))

    def _repr_html_(self) -> str:
        from fastevals.output import html

        return html.for_notebook(self, self._command.layout)

    def _page(self) -> bytes:
        from fastevals.output import html

        return html.render(self, self._command.layout, self._command.options)

    @property
    def _command(self) -> Command:
        if (name := self.metadata["command"]) not in COMMANDS:
            raise InputError(f"This version of fastevals has no command {name!r}. Upgrade it.")
        return COMMANDS[name]


def load(folder: Location) -> Result:
    """Open the run that `--out` or `Result.write` left in a folder, on disk or at an s3:// URL."""
    return Result(**vars(load_run(folder)))
