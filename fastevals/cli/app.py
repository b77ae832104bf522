"""The commands, as Typer knows them."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

import typer

from fastevals.cli import console, jobs
from fastevals.cli.help import GroupedHelp
from fastevals.command import Command
from fastevals.commands import COMMANDS
from fastevals.errors import InputError
from fastevals.options import Declaration, Options, flag
from fastevals.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

BAD_INPUT = 2
_DEMO_OPTIONS = ("out", "report", "resamples", "threads", "format", "json", "quiet")
_SOURCES = "Files, folders, globs or s3:// URLs. Or list `logs` in --config."

app = typer.Typer(
    help="Exact metrics with honest intervals for large logs of model predictions.",
    epilog="Exit codes: 0 done, 1 a bug of ours, 2 bad input or usage, 3 a gate failed, "
    "4 a gate is inconclusive. To see it work, run: fastevals demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def with_flags(options: Mapping[str, Declaration]) -> Callable[[Function], Function]:
    """Replace a function's `**flags` with these options."""

    def decorate(function: Function) -> Function:
        *own, _ = signature(function).parameters.values()
        flags = [_parameter(name, declaration) for name, declaration in options.items()]
        vars(function)["__signature__"] = signature(function).replace(parameters=[*own, *flags])
        return function

    return decorate


def help_of(declaration: Declaration) -> str:
    if declaration.repeats:
        return f"{declaration.help} Repeats."
    if declaration.is_switch or declaration.default in (None, ()):
        return declaration.help
    return f"{declaration.help} Default: {declaration.default}."


def _parameter(name: str, declaration: Declaration) -> Parameter:
    # Values stay text and default to None: `resolve` checks them, and lets a config file fill in.
    kind: Any = list[str] | None
    spelling = flag(name)
    if declaration.is_switch:
        kind, spelling = bool | None, f"{spelling}/{flag('no_' + name)}"
    option = typer.Option(
        None, spelling, metavar=declaration.metavar, help=help_of(declaration), show_default=False
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    try:
        typer.main.get_command(app).main(arguments, prog_name="fastevals")
    except SystemExit as end:
        return int(end.code or 0)
    except InputError as error:
        console.tell(f"Error: {error}")
        return BAD_INPUT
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


def _register(command: Command) -> None:
    argument = typer.Argument(None, metavar=command.argument, help=_SOURCES, show_default=False)

    def job(logs: list[str] | None = argument, **flags: Any) -> None:
        log, options = jobs.prepare(command, logs, jobs.given(command, flags))
        raise typer.Exit(jobs.carry_out(command, log, options))

    examples = "\n".join(f"fastevals {command.name} {each}" for each in command.examples)
    help = f"{command.help}\n\n\b\n{examples}"
    app.command(command.name, cls=GroupedHelp, help=help)(with_flags(command.options)(job))


for _command in COMMANDS.values():
    _register(_command)


@app.command()
def report(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="A run's folder, or a folder of them.")
    ],
) -> None:
    """Make one offline page, DIR/report.html, from a result folder or a folder of nights."""
    from fastevals.api.history import history_page
    from fastevals.api.result import load
    from fastevals.output import html, store

    html.check_installed()
    if page := history_page(folder):
        store.write_file(folder, store.REPORT, page)
    else:
        result = load(folder)
        store.write_file(folder, store.REPORT, result._page(), result.metadata["run_id"])
    console.tell(f"Wrote {folder.rstrip('/')}/{store.REPORT}")


@app.command()
def metrics() -> None:
    """List every metric: aliases, parameters, direction, inputs."""
    from fastevals.cli.catalogue import catalogue
    from fastevals.output import terminal

    console.show(terminal.render(catalogue(), console.wants_colour()))


@app.command()
@with_flags({name: Options.declarations()[name] for name in _DEMO_OPTIONS})
def demo(**flags: Any) -> None:
    """Make a synthetic fraud log, then evaluate it.

    The log's 284,807 rows and the tables go into --out, which is fastevals-demo/ unless given.
    """
    from fastevals.cli import demo

    command = COMMANDS["evaluate"]
    _, options = jobs.prepare(command, [demo.LOG], demo.OPTIONS | jobs.given(command, flags))
    log = demo.write_log(str(options.out))
    if not options.quiet:
        console.tell(f"Made a synthetic log. Now running:\n{demo.command_line(log, options)}\n")
    code = jobs.carry_out(command, log, options)
    if not (options.quiet or options.format != "text"):
        console.tell(demo.next_step(log))
    raise typer.Exit(code)
