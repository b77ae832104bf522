"""One run, from checked options to written tables. The API and the command line share it."""

import importlib
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from fastevals.analysis.findings import Findings
from fastevals.options import Options, describe, values
from fastevals.results import store
from fastevals.results.result import FORMAT_VERSION, Result
from fastevals.runner import Progress, Runner, Threads, no_progress
from fastevals.version import __version__

_ALWAYS_WRITTEN = {
    "evaluate": ("metrics", "confusion", "audit"),
    "thresholds": ("thresholds", "audit"),
    "folds": ("folds", "summary", "audit"),
    "split": ("splits",),
}


def run(log: Any, options: Options, progress: Progress = no_progress) -> Result:
    _check_destination(log, options)
    findings = _analyse(log, options, progress)
    result = Result(findings.tables, _metadata(options, findings))
    if options.out:
        result.write(options.out, report=options.report)
    return result


def _check_destination(log: Any, options: Options) -> None:
    """Refuse now what would otherwise fail after all the work."""
    if options.out:
        paths = [str(item) for item in values.items(log) if isinstance(item, str | os.PathLike)]
        inputs = [*paths, *options.labels]
        store.check_writable(options.out, inputs, _ALWAYS_WRITTEN[options.command])
    if options.report:
        from fastevals.results import report

        report.check_installed()


def _analyse(log: Any, options: Options, progress: Progress) -> Findings:
    if options.command == "split":
        from fastevals.analysis.splits import split

        return split(log, options)
    # Each command has a module and a function of its name, and pays for no other's imports.
    module = importlib.import_module(f"fastevals.analysis.{options.command}")
    portable = replace(options, scheduler=None)  # a client cannot travel to its workers
    with _runner(options, progress) as runner:
        findings: Findings = getattr(module, options.command)(log, portable, runner)
    return findings


def _runner(options: Options, progress: Progress) -> AbstractContextManager[Runner]:
    if options.scheduler is None:
        return nullcontext(Threads(options.threads, progress))
    from fastevals.distributed import connect

    return connect(options.scheduler, options.threads, progress)


def _metadata(options: Options, findings: Findings) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "run_id": os.urandom(16).hex(),
        "command": options.command,
        "options": describe(options),
        "inputs": findings.inputs,
        "task": findings.task,
        "positive": findings.positive,
        "notes": list(dict.fromkeys(findings.notes)),
    }
