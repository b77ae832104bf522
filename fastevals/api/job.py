"""One run, from checked options to written tables. The API and the command line share it."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fastevals.api.result import Result
from fastevals.command import Command
from fastevals.errors import import_extra, without_credentials
from fastevals.options import Options
from fastevals.output import store
from fastevals.output.run import notes_as_metadata
from fastevals.output.store import FORMAT_VERSION
from fastevals.resolve import describe
from fastevals.runtime import memory
from fastevals.runtime.runner import Progress, Runner, Threads, no_progress
from fastevals.steps.findings import Findings
from fastevals.version import __version__


def run(command: Command, log: Any, options: Options, progress: Progress = no_progress) -> Result:
    _check_destination(command, log, options)
    with memory.explained(), _runner(options, progress) as runner:
        findings = command.run(log, options.replace(scheduler=None), runner)
    result = Result(findings.tables, _metadata(command, log, options, findings))
    if options.out:
        result.write(options.out, report=options.report)
    return result


def _check_destination(command: Command, log: Any, options: Options) -> None:
    """Refuse now what would otherwise fail after all the work."""
    if options.out:
        tables = [table.name for table in command.tables]
        store.check_writable(options.out, [*_paths(log), *options.labels], tables, command.name)
    if options.report:
        from fastevals.output import html

        html.check_installed()


def _runner(options: Options, progress: Progress) -> AbstractContextManager[Runner]:
    if options.scheduler is None:
        return nullcontext(Threads(options.threads, progress))
    import_extra("distributed", "dask")
    from fastevals.runtime.dask import connect

    return connect(options.scheduler, options.threads, progress)


def _paths(log: Any) -> list[str]:
    items = log if isinstance(log, list | tuple) else [log]
    return [str(item) for item in items if isinstance(item, str | os.PathLike)]


def _metadata(command: Command, log: Any, options: Options, findings: Findings) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "run_id": os.urandom(16).hex(),
        "command": command.name,
        "title": command.title,
        "options": describe(command, options),
        "logs": list(map(without_credentials, _paths(log))),
        "inputs": findings.inputs,
        "task": None,
        "positive": None,
        "metrics": {},
        "named_metrics": [],
        "thresholds": {},
        "slicings": {},
        "rules": {},
        **notes_as_metadata(findings.notes),
        **findings.facts,
    }
