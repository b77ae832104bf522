"""What a finished run prints."""

from fastevals.cli import console
from fastevals.options import Options, describe
from fastevals.results.result import Result
from fastevals.results.store import REPORT
from fastevals.results.summary import as_json, terminal
from fastevals.results.summary.outline import outline, problems


def present(result: Result, options: Options) -> None:
    if options.json:
        console.show(as_json.render(result))
    elif sections := problems(result) if options.quiet else outline(result):
        console.show(terminal.render(sections, console.wants_colour()))

    # These come last, where a terminal leaves them in sight.
    notes = result.metadata["notes"]
    closing = "" if options.quiet else _closing(result, options)
    if (notes or closing) and console.is_interactive() and not options.quiet:
        console.tell("")
    for note in notes:
        console.warn(note)
    if closing:
        console.tell(closing)


def _closing(result: Result, options: Options) -> str:
    if options.out:
        written = ", ".join([*result.tables, *[REPORT] * options.report])
        return f"Wrote {written} to {describe(options)['out']}"
    return "To keep this split, give --out." if options.command == "split" else ""
