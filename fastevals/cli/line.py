"""From a command line to its exit code.

Importing Typer takes a tenth of a typical run. So a job whose line is plainly right starts without
it, and Typer gets the rest: help, mistakes and the other commands.
"""

from collections.abc import Sequence
from typing import Any

from fastevals.cli import console, jobs
from fastevals.errors import InputError
from fastevals.options.declared import EVERY, declarations, flag

BAD_INPUT = 2


def run(arguments: Sequence[str]) -> int:
    try:
        if job := plain_job(arguments):
            return jobs.run(*job)
        from fastevals.cli.app import dispatch

        return dispatch(arguments)
    except InputError as error:
        console.tell(f"Error: {error}")
        return BAD_INPUT


def plain_job(arguments: Sequence[str]) -> tuple[str, list[str], dict[str, Any]] | None:
    """The command, logs and flags as Typer would give them, if the line holds nothing else."""
    words = iter(arguments)
    if (command := next(words, "")) not in EVERY:
        return None
    declared = {flag(name): (name, d.is_switch) for name, d in declarations(command).items()}
    logs: list[str] = []
    flags: dict[str, Any] = {}
    for word in words:
        if not word.startswith("-"):
            logs.append(word)
            continue
        if word not in declared:
            return None
        name, is_switch = declared[word]
        if is_switch:
            flags[name] = True
        elif (value := next(words, None)) is not None:
            flags.setdefault(name, []).append(value)
        else:
            return None
    return command, logs, flags
