"""What a finished run prints."""

from fastevals.cli import console
from fastevals.options import Options
from fastevals.results.result import Result


def present(result: Result, options: Options) -> None:
    if not options.quiet:
        console.show("\n".join(map(str, result.tables.values())))
    for note in result.metadata["notes"]:
        console.warn(note)
