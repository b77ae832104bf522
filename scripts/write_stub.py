"""Show every keyword and its type to editors and mypy: python scripts/write_stub.py"""

import inspect
import textwrap
from pathlib import Path
from typing import get_type_hints

import fastevals
from fastevals.api import functions as api
from fastevals.api.interval import ARRAYS
from fastevals.commands import COMMANDS
from fastevals.options import Options, values

STUB = Path(__file__).resolve().parent.parent / "fastevals" / "__init__.pyi"
_HEAD = """\
# Made by scripts/write_stub.py from the declarations of the options. Do not edit.
from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

{imports}

_Path: TypeAlias = str | PathLike[str]
_Value: TypeAlias = str | SupportsFloat | date
"""


def current() -> str:
    homes = {"InputError": "errors", "InputWarning": "errors", "__version__": "version"}
    homes |= fastevals._HOMES
    functions = [
        n for n in homes if homes[n] == "api.functions" and inspect.isfunction(getattr(api, n))
    ]
    imports = sorted(
        f"from fastevals.{home} import {name} as {name}"
        for name, home in (homes | {"Interval": "api.interval"}).items()
        if name not in functions
    )
    return "\n".join([_HEAD.format(imports="\n".join(imports)), *map(_function, functions)])


def _function(name: str) -> str:
    function = getattr(api, name)
    signature, lines = inspect.signature(function), [f"def {name}("]
    options = COMMANDS[name].own_options if name in COMMANDS else Options
    for parameter in signature.parameters.values():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            default = "" if parameter.default is parameter.empty else " = None"
            lines.append(f"    {parameter.name}: {parameter.annotation.__name__}{default},")
            continue
        lines += ["    *,"] * ("    *," not in lines)
        is_array = name == "interval" and parameter.name in ARRAYS
        accepted = "Any" if is_array else _accepted(options, parameter.name)
        optional = accepted if accepted == "Any" else f"{accepted} | None"
        lines.append(f"    {parameter.name}: {optional} = {parameter.default!r},".replace("'", '"'))
    lines.append(f") -> {signature.return_annotation.__name__}:")
    for line in f'"""{function.__doc__}\n"""'.splitlines():
        indent = " " * (12 if line.startswith(" ") else 4)
        lines += textwrap.wrap(f"    {line}", 100, subsequent_indent=indent) or [""]
    return "\n".join(lines) + "\n"


def _accepted(options: type[Options], name: str) -> str:
    """What the option's reader takes, which is wider than the type that it gives."""
    declaration, given = options.declarations()[name], str(get_type_hints(options)[name])
    by_reader = {
        values.text: "_Path" if declaration.is_path or name == "config" else "str",
        values.scalar: "_Value",
        values.switch: "bool",
        values.day: "date | str",
        values.slicing: "str | Sequence[str]",
        values.anything: "Any",
    }
    by_type = {
        "tuple[str, ...]": "str" if declaration.repeats else "str | Sequence[_Value]",
        "tuple[float, ...]": "str | Sequence[SupportsFloat]",
        "int": "SupportsIndex",
        "float": "SupportsFloat",
        "str": "str",
    }
    given = given.removeprefix("<class '").removesuffix("'>").removesuffix(" | None")
    one = by_reader.get(declaration.reader) or by_type[given]
    if not declaration.repeats:
        return one
    pairs = " | Mapping[str, _Value]" * ("=" in declaration.metavar)
    return f"{one.partition(' | ')[0]} | Sequence[{one}]{pairs}"


if __name__ == "__main__":
    STUB.write_text(current(), "utf-8")
