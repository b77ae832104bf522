"""What a run gives back: the stored run, with the ways to show it and to write it."""

from dataclasses import dataclass

from fastevals.errors import counted
from fastevals.results.migration import migrated
from fastevals.results.run import Run
from fastevals.results.stamp import FORMAT_VERSION
from fastevals.results.store import REPORT, Location, read_run, write_run

__all__ = ["FORMAT_VERSION", "Result", "load"]


# The renderers are imported late, since a run that only stores its tables needs none.
@dataclass(frozen=True, eq=False, repr=False)
class Result(Run):
    """The tables of one run, each a Polars frame and an attribute: `result.metrics`.

    A table that the run lacks is None. `metadata` holds the run's `command`, `options`, `inputs`,
    `task`, `notes` and the other facts that docs/storage.md lists.
    """

    def write(self, folder: Location, *, report: bool = False) -> None:
        """Write each table as NAME.parquet, in place of an earlier run of the same command.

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
        from fastevals.results.report import for_notebook

        return for_notebook(self)


def load(folder: Location) -> Result:
    """The run that `--out` or `Result.write` left in a folder, on disk or at an s3:// URL."""
    stored = Run(*read_run(folder))
    return Result(stored.tables, migrated(stored))
