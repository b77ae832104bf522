"""Messages are written with flags. In Python they name keywords instead."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from fastevals.commands import COMMANDS
from fastevals.errors import InputError

# What may follow a flag as its value. Any other word is the sentence going on.
_VALUE = r"""'[^']*' | "[^"]*" | \d[\w.%-]*\w | \d | \w+[_=:@][\w=:@.]*\w | [A-Z][A-Z,=]+\b
    | (?:drop|lowest|auto|rest|negative|positive|binary|multiclass|regression|accuracy|mean)\b"""
_FLAG = re.compile(
    rf"""(?<!\w)'[^']*'|(?<![\w/-])--(?P<name>[a-z][a-z-]*)(?:\ (?P<value>{_VALUE}))?""", re.VERBOSE
)
_COMMAND_LINE = re.compile(r"^  fastevals (\w+) (.*)$", re.MULTILINE)
_OPTIONS = {name for command in COMMANDS.values() for name in command.options}


def _keyword(found: re.Match[str]) -> str:
    name, value = (found["name"] or "").replace("-", "_"), found["value"] or ""
    if name not in _OPTIONS:  # or it is a user's text, in quotes
        return found[0]
    is_literal = not value or value[0] in "'\"" or re.fullmatch(r"[\d.]+", value)
    return f"{name}={value if is_literal else repr(value)}"


def _call(found: re.Match[str]) -> str:
    words, options = shlex.split(found[2]), dict[str, list[str]]()
    first = next(at for at, word in enumerate(words) if word.startswith("--"))
    for flag, value in zip(words[first::2], words[first + 1 :: 2], strict=True):
        options.setdefault(flag[2:].replace("-", "_"), []).append(value)
    given = [f"{name}={each if each[1:] else each[0]!r}" for name, each in options.items()]
    return f"  fastevals.{found[1]}(log, {', '.join(given)})"


def in_keywords(message: str) -> str:
    return _FLAG.sub(_keyword, _COMMAND_LINE.sub(_call, message))


@contextmanager
def naming_keywords() -> Iterator[None]:
    """Reword any `InputError` that passes through."""
    try:
        yield
    except InputError as error:
        error.args = (in_keywords(str(error)),)
        raise
