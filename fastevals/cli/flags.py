"""Typer parameters, made from the declarations of the options."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, TypeVar

import typer

from fastevals.options.declared import Declaration, declarations, flag

Command = TypeVar("Command", bound=Callable[..., Any])


def with_flags(command: str, *only: str) -> Callable[[Command], Command]:
    """Replace a function's `**flags` with the command's options, or with some of them."""

    def decorate(function: Command) -> Command:
        *own, _ = signature(function).parameters.values()
        declared = declarations(command)
        flags = [_parameter(name, declared[name]) for name in only or declared]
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
