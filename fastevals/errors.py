"""The one error that users can cause, and the wording that its messages share."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType

# The files that are open now, to be named if a library ends the process over one of them.
being_read: list[str] = []


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the way out."""


class InputWarning(UserWarning):
    """Something about the input that may make the result mislead."""


class Remark(str):
    """A note that reports no problem. It is no warning, and --quiet leaves it out."""


def suggest(name: str, known: Iterable[str], what: str) -> str:
    """A sentence that offers the nearest of the `known` names, or else lists them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"The {what} are {listing(by_folded.values(), most=20)}."


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, and how many more there are."""
    quoted = [repr(value) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal shows and never obeys them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the extra {extra!r}, as {module} is not installed. "
            f"In a checkout of fastevals, run: pip install '.[{extra}]'"
        ) from error
