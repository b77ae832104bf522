"""The one error that users can cause, and the wording that its messages share."""

import difflib
import importlib
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Literal, NamedTuple

# The files that are open now, to be named if a library ends the process over one of them.
being_read: list[str] = []

_LONGEST = 100  # characters of a quoted value
_MOST_OFFERED = 8
# A password may hold / or @, and a Path makes one slash of a URL's two.
_USER_IN_URL = re.compile(r"(\w\w://?)(?:[^\s/:]*:\S*|[^\s/]*)@")
_SECRET_IN_QUERY = re.compile(
    r"([?&][\w-]*(?:access|credential|key|password|pwd|secret|sig|token)[\w-]*=)[^\s&'\"]+", re.I
)


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class InputWarning(UserWarning):
    """Something about the input that may make the result mislead."""


class Note(NamedTuple):
    """Something that the user should know about a run.

    A warning says that the result may mislead. A remark reports no problem, so Python does not
    warn of it, and --quiet leaves it out.
    """

    text: str
    severity: Literal["warning", "remark"] = "warning"
    kind: str = ""  # notes of one kind report the same fact, perhaps with other counts

    @classmethod
    def remark(cls, text: str, kind: str = "") -> "Note":
        return cls(text, "remark", kind)

    @property
    def is_warning(self) -> bool:
        return self.severity == "warning"


def without_credentials(text: str) -> str:
    """Remove the user, the password and any secret parameter from each URL in the text."""
    return _SECRET_IN_QUERY.sub(r"\1***", _USER_IN_URL.sub(r"\1", text))


def suggest(name: str, known: Iterable[str], what: str) -> str:
    """Return a sentence that offers the `known` name that was meant, or else the nearest."""
    by_folded = {candidate.casefold(): candidate for candidate in known}

    def likeness(candidate: str) -> float:
        texts = (candidate[:_LONGEST], name[:_LONGEST].casefold())
        return difflib.SequenceMatcher(None, *texts).ratio()

    nearest = sorted(by_folded, key=likeness, reverse=True)
    if nearest and likeness(nearest[0]) >= 0.6:
        return f"Did you mean {quoted(by_folded[nearest[0]])}?"
    if len(nearest) <= _MOST_OFFERED:
        return f"The {what} are {listing(by_folded.values(), _MOST_OFFERED)}."
    offered = listing(by_folded[each] for each in nearest[:5])
    return f"The nearest of the {len(nearest):,} {what} are {offered}."


def quoted(value: object) -> str:
    """Return a user's value as a message shows it: its repr, without the middle if it is long."""
    text = without_credentials(repr(value))  # first, as the cut could leave half a URL
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 23]}...{text[-20:]}"


def listing(values: Iterable[object], most: int = 5) -> str:
    """Return the first few values, quoted, and how many more there are."""
    every = list(values)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(quoted, every[:most])) + rest


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


# Spaces and joiners that are ordinary spelling, in French, Japanese, Persian or an emoji.
_SPELLING = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]|(?<=[^\0-\x7f])[\u200c\u200d]")


def printable(text: str) -> str:
    """Spell out what in the text could fool a reader or steer a terminal, as in \\x1b."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or _SPELLING.match(text, i) else c.encode("unicode_escape").decode()
        for i, c in enumerate(text)
    )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the extra {extra!r}, as {module} is not installed. "
            f"In a checkout of fastevals, run: pip install '.[{extra}]'"
        ) from error
