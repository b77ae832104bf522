"""Typer parameters, made from the declarations of the options."""

from collections.abc import Callable, Iterable
from inspect import Parameter, signature
from typing import Any, TypeVar

import typer

from fastevals.options.declared import Declaration, declarations, flag

Function = TypeVar("Function", bound=Callable[..., Any])


def with_flags(names: Iterable[str]) -> Callable[[Function], Function]:
    """Replace a function's `**flags` with these options."""

    def decorate(function: Function) -> Function:
        *own, _ = signature(function).parameters.values()
        flags = [_parameter(name, declarations()[name]) for name in names]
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
