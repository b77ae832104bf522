"""Running a job from its flags, and printing what it found."""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fastevals.cli import console
from fastevals.command import Command
from fastevals.commands import COMMANDS
from fastevals.options import Options, flag
from fastevals.resolve import resolve

if TYPE_CHECKING:
    from fastevals.api.result import Result


VERDICT_CODES = {None: 0, "pass": 0, "fail": 3, "inconclusive": 4}


def given(command: Command, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags that were typed, as `resolve` takes them."""
    typed = {name: value for name, value in flags.items() if value not in (None, [])}
    for name, value in typed.items():
        if isinstance(value, list) and not command.options[name].repeats:
            typed[name] = last = value[-1]
            if len(set(value)) > 1:
                console.warn(f"{flag(name)} takes one value, so only the last counts: {last!r}.")
    return typed


def prepare(
    command: Command, logs: list[str] | None, typed: Mapping[str, Any]
) -> tuple[Any, Options]:
    """Check the options, and size Polars' thread pool, which is fixed once Polars is imported."""
    log, options = resolve(command, logs or None, typed, COMMANDS.values())
    if options.threads and "polars" not in sys.modules:
        os.environ["POLARS_MAX_THREADS"] = str(options.threads)
    return log, options


def carry_out(command: Command, log: Any, options: Options) -> int:
    from fastevals.api import job

    with console.working(options.quiet) as progress:
        result = job.run(command, log, options, progress)
    if summary := _summary(command, result, options):
        console.show(summary)
    # Last, where a terminal leaves them in sight.
    remarks = [f"Warning: {note.text}" for note in result.notes if note.is_warning]
    if not options.quiet:
        remarks += [note.text for note in result.notes if not note.is_warning]
        remarks += _closing(command, result, options)
    if remarks:
        console.tell(("\n" if summary and console.is_interactive() else "") + "\n".join(remarks))
    return VERDICT_CODES[result.verdict]


def _summary(command: Command, result: "Result", options: Options) -> str:
    if options.format == "json":
        from fastevals.output import as_json

        return as_json.render(result, command.layout)
    from fastevals.output import documents, terminal

    layout = command.layout
    whole = layout.verdict_first if options.format == "markdown" else layout.outline
    sections = layout.problems(result) if options.quiet else whole(result)
    if options.format != "text":
        return {"markdown": documents.markdown, "latex": documents.latex}[options.format](sections)
    return terminal.render(sections, console.wants_colour())


def _closing(command: Command, result: "Result", options: Options) -> list[str]:
    if options.out:
        written = ", ".join([*result.tables, *(["report.html"] if options.report else [])])
        return [f"Wrote {written} to {result.metadata['options']['out']}"]
    return [command.hint_without_out] if command.hint_without_out else []
