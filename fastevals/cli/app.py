"""The commands, as Typer knows them."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from fastevals.cli import console, jobs
from fastevals.cli.flags import with_flags
from fastevals.version import __version__

_SOURCES = "Files, folders, globs or s3:// URLs. Or list `logs` in --config."
Logs = Annotated[list[str] | None, typer.Argument(metavar="LOG", help=_SOURCES)]
Data = Annotated[list[str] | None, typer.Argument(metavar="DATA", help=_SOURCES)]

app = typer.Typer(
    help="Exact metrics with honest intervals for large logs of model predictions.",
    epilog="Exit codes: 0 done, 1 a bug of ours, 2 bad input or usage, 3 a gate failed, "
    "4 a gate is inconclusive. To see it work, run: fastevals demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def dispatch(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    try:
        typer.main.get_command(app).main(arguments, prog_name="fastevals")
    except SystemExit as end:
        return int(end.code or 0)
    return 0


def _print_version(wanted: bool) -> None:
    if wanted:
        console.show(f"fastevals {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
@with_flags("evaluate")
def evaluate(logs: Logs = None, **flags: Any) -> None:
    """Measure models, with intervals, overall and per slice.

    \b
    fastevals evaluate log.parquet --label label --score old --score new --baseline old
    """
    raise typer.Exit(jobs.run("evaluate", logs, flags))


@app.command()
@with_flags("thresholds")
def thresholds(logs: Logs = None, **flags: Any) -> None:
    """Choose an operating point.

    \b
    fastevals thresholds log.parquet --label label --score new --maximize f1
    """
    raise typer.Exit(jobs.run("thresholds", logs, flags))


@app.command()
@with_flags("folds")
def folds(logs: Logs = None, **flags: Any) -> None:
    """Summarise and compare cross-validated predictions.

    \b
    fastevals folds log.parquet --label label --score new --fold fold
    """
    raise typer.Exit(jobs.run("folds", logs, flags))


@app.command()
@with_flags("split")
def split(data: Data = None, **flags: Any) -> None:
    """Assign rows to training, validation and test sets.

    \b
    fastevals split data.parquet --k 5 --label label --stratify --out splits/
    """
    raise typer.Exit(jobs.run("split", data, flags))


@app.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder that --out wrote.")],
) -> None:
    """Make one offline page, DIR/report.html, from a result folder."""
    from fastevals.results import report, store
    from fastevals.results.result import load

    report.check_installed()
    result = load(folder)
    store.write_file(folder, store.REPORT, report.render(result), result.metadata["run_id"])
    console.tell(f"Wrote {folder.rstrip('/')}/{store.REPORT}")


@app.command()
def metrics() -> None:
    """List every metric: aliases, parameters, direction, inputs."""
    from fastevals.cli.catalogue import catalogue
    from fastevals.results.summary import terminal

    console.show(terminal.render(catalogue(), console.wants_colour()))


@app.command()
@with_flags("evaluate", "out", "report", "resamples", "threads", "json", "quiet")
def demo(**flags: Any) -> None:
    """Make a synthetic fraud log, then evaluate it.

    The log's 284,807 rows and the tables go into --out, which is fastevals-demo/ unless given.
    """
    from fastevals.cli import demo

    _, options = jobs.prepare("evaluate", [demo.LOG], demo.OPTIONS | jobs.given(flags))
    log = demo.write_log(str(options.out))
    if not options.quiet:
        console.tell(f"Made a synthetic log. Now running:\n{demo.command_line(log, options)}\n")
    raise typer.Exit(jobs.carry_out(log, options))
