"""What a run gives back."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from fastevals.errors import counted
from fastevals.results.stamp import FORMAT_VERSION
from fastevals.results.store import REPORT, Location, read_run, write_run

__all__ = ["FORMAT_VERSION", "Result", "load"]

_WORST_FIRST = ("fail", "inconclusive", "pass")


class _Table:
    """A read-only attribute that gives the table of its name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: "Result | None", owner: type) -> pl.DataFrame | None:
        return None if result is None else result.tables.get(self._name)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The tables of one run, each a Polars frame and an attribute: `result.metrics`.

    A table that the run lacks is None. `metadata` holds `format_version`, `version`, `run_id`,
    `command`, `options` (resolved), `inputs` (the files read), `task`, `positive` (the positive
    class's name) and `notes`.
    """

    tables: dict[str, pl.DataFrame]
    metadata: dict[str, Any]

    metrics = _Table()
    confusion = _Table()
    comparison = _Table()
    curves = _Table()
    thresholds = _Table()
    gates = _Table()
    folds = _Table()
    summary = _Table()
    audit = _Table()
    splits = _Table()

    @property
    def verdict(self) -> str | None:
        """The worst verdict of any gate: fail, inconclusive or pass. None with no gates."""
        if self.gates is None:
            return None
        # Where no gate could be judged, nothing has been shown to pass.
        return min(self.gates["verdict"].unique(), key=_WORST_FIRST.index, default="inconclusive")

    def write(self, folder: Location, *, report: bool = False) -> None:
        """Write each table as NAME.parquet, in place of the run that the folder held.

        With `report`, also write report.html, which needs the extra of that name.
        """
        extras = {}
        if report:
            from fastevals.results.report import render

            extras[REPORT] = render(self)
        write_run(folder, self.tables, self.metadata, extras)

    def __repr__(self) -> str:
        sizes = (f"{name} ({counted(table.height)})" for name, table in self.tables.items())
        return f"<Result of {self.metadata.get('command')}: {', '.join(sizes)}>"

    def __str__(self) -> str:
        """The summary that the command line prints."""
        from fastevals.results.summary import outline, terminal

        return terminal.render(outline.outline(self))

    def _repr_html_(self) -> str:
        from fastevals.results.summary import notebook, outline

        return notebook.render(outline.outline(self))


def load(folder: Location) -> Result:
    """The run that `--out` or `Result.write` left in a folder, on disk or at an s3:// URL."""
    return Result(*read_run(folder))
