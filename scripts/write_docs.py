"""Rewrite the parts of the docs that the code declares: python scripts/write_docs.py"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fastevals.cli import catalogue
from fastevals.cli.flags import help_of
from fastevals.commands.table import COMMANDS, commands_with
from fastevals.metrics import Metric
from fastevals.metrics.registry import UNDEFINED
from fastevals.options import declarations, flag
from fastevals.schemas import SLICED, UNSLICED

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGES = (DOCS / "reference.md", DOCS / "metrics.md")
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def current(page: Path) -> str:
    """The page with each generated part made afresh."""
    parts = {part.__name__: part for part in (commands, options, tables, metrics, undefined)}
    return _GENERATED.sub(lambda m: f"{m[1]}\n{parts[m[2]]()}\n{m[3]}", page.read_text("utf-8"))


def commands() -> str:
    rows = [
        (f"`{c.name} {c.argument}...`", c.help, _codes(c.tables), _codes(c.on_request))
        for c in COMMANDS.values()
    ]
    return _table(("command", "job", "tables", "on request"), rows)


def _takers(option: str) -> str:
    takers = commands_with(option)
    others = [name for name in COMMANDS if name not in takers]
    if len(others) >= len(takers):
        return ", ".join(takers)
    return f"all but {', '.join(others)}" if others else "all"


def options() -> str:
    rows = [
        (
            f"`{f'{flag(name)} {declaration.metavar}'.strip()}`",
            _takers(name),
            help_of(declaration),
        )
        for name, declaration in declarations().items()
    ]
    return _table(("option", "commands", "meaning"), rows)


def tables() -> str:
    rows = [
        (f"`{name}`", "yes" if name in SLICED else "no", _codes(columns))
        for name, columns in (SLICED | UNSLICED).items()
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
