"""Rewrite the parts of the docs that the code declares: python scripts/write_docs.py"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fastevals.cli import catalogue
from fastevals.cli.app import help_of
from fastevals.commands import COMMANDS
from fastevals.metrics import Metric
from fastevals.metrics.registry import UNDEFINED
from fastevals.options import Declaration, Options, flag
from fastevals.output.schema import SCHEMAS, Schema

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGES = (DOCS / "reference" / "commands.md", DOCS / "reference" / "metrics.md")
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def current(page: Path) -> str:
    """The page with each generated part made afresh."""
    parts = {part.__name__: part for part in (commands, options, tables, metrics, undefined)}
    return _GENERATED.sub(lambda m: f"{m[1]}\n{parts[m[2]]()}\n{m[3]}", page.read_text("utf-8"))


def commands() -> str:
    rows = [
        (f"`{c.name} {c.argument}...`", c.help, _names(c.tables), _names(c.on_request))
        for c in COMMANDS.values()
    ]
    return _table(("command", "job", "tables", "on request"), rows)


def options() -> str:
    """Return the shared options with the commands that take each, then each command's own."""
    shared = Options.declarations()
    rows = [(*_option(name, each), _takers(name)) for name, each in shared.items()]
    parts = [f"### Shared options\n\n{_table(('option', 'meaning', 'commands'), rows)}"]
    for command in COMMANDS.values():
        own = [_option(n, each) for n, each in command.options.items() if each is not shared.get(n)]
        taken = (flag(n) for n, each in command.options.items() if each is shared.get(n))
        table = f"{_table(('option', 'meaning'), own)}\n" if own else ""
        parts.append(f"### Options of `{command.name}`\n\n{table}Shared: {_codes(taken)}.\n")
    return "\n".join(parts)


def _option(name: str, declaration: Declaration) -> tuple[str, str]:
    return f"`{f'{flag(name)} {declaration.metavar}'.strip()}`", help_of(declaration)


def _takers(option: str) -> str:
    declaration = Options.declarations()[option]
    takers = [name for name, each in COMMANDS.items() if each.options.get(option) is declaration]
    others = [name for name in COMMANDS if name not in takers]
    if len(others) >= len(takers):
        return ", ".join(takers)
    return f"all but {', '.join(others)}" if others else "all"


def tables() -> str:
    rows = [
        (f"`{name}`", "yes" if schema.is_sliced else "no", _codes(schema.columns))
        for name, schema in SCHEMAS.items()
    ]
    return _table(("table", "by slice", "its own columns"), rows)


def metrics() -> str:
    header = ("metric", "definition", "range", "better", "needs", "undefined")
    return "\n".join(
        f"## {family}\n\n{_table(header, map(_metric, members))}"
        for family, members in catalogue.families().items()
    )


def undefined() -> str:
    return _table(("status", "meaning"), [(f"`{s}`", text) for s, text in UNDEFINED.items()])


def _metric(metric: Metric) -> Sequence[str]:
    definition = metric.definition
    if parameter := metric.parameter:
        definition += f" `{parameter.name}` is {parameter.expected}."
    if metric.aliases:
        definition += f" Also called {_codes(metric.aliases)}."
    return (
        f"`{catalogue.usage(metric)}`",
        definition,
        "{:g} to {:g}".format(*metric.bounds).replace("inf", "∞"),
        metric.better or "neither",
        f"{catalogue.inputs(metric)} ({catalogue.tasks(metric)})",
        f"`{metric.undefined}`",
    )


def _names(schemas: Iterable[Schema]) -> str:
    return _codes(schema.name for schema in schemas)


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |\n" for line in lines
    )


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(current(path), "utf-8")
