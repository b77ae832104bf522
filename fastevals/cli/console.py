"""Results on standard output; notes, problems and progress on standard error."""

import logging
import os
import shutil
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from fastevals.errors import InputError, printable, without_credentials
from fastevals.runtime.runner import Progress, no_progress

_ERASE_LINE = "\r\x1b[K"
_BAR_AFTER, _BAR_EVERY = 0.5, 0.1  # seconds
_BAR_WIDTH = 24


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour() -> bool:
    return is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")


def is_interactive() -> bool:
    return is_terminal(sys.stdout) and is_terminal(sys.stderr)


def show(text: str) -> None:
    """Print a result, in which users' values are already made printable."""
    if error := _write(sys.stdout, text + "\n"):
        raise InputError(f"Cannot print the result: {error.strerror}. Send it somewhere else.")


def tell(message: str) -> None:
    lines = "".join(printable(line) + "\n" for line in without_credentials(message).split("\n"))
    _write(sys.stderr, _ERASE_LINE + lines if is_terminal(sys.stderr) else lines)


def warn(message: str) -> None:
    tell(f"Warning: {message}")


@contextmanager
def working(quiet: bool) -> Iterator[Progress]:
    """Show the work's progress while it lasts, and pass on what it logs and warns of."""
    logger, handler = logging.getLogger("fastevals"), _LogHandler()
    level = logger.level
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    has_bar = is_terminal(sys.stderr) and not quiet
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: warn(str(message))
            yield _Bar().draw if has_bar else no_progress
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        if has_bar:
            _write(sys.stderr, _ERASE_LINE)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else tell)(record.getMessage())


class _Bar:
    """A progress bar that short work never shows."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _BAR_AFTER

    def draw(self, stage: str, done: int, total: int) -> None:
        if total and (now := time.monotonic()) >= self._due:
            self._due = now + _BAR_EVERY * bool(done)
            bar = ("━" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "·")
            line = f"{bar} {done / total:4.0%}  {printable(stage)}"
            _write(sys.stderr, _ERASE_LINE + line[: shutil.get_terminal_size().columns - 1])


def _write(stream: TextIO | None, text: str) -> OSError | None:
    """Write and flush, and return what went wrong. A reader that has left is nothing wrong."""
    if stream is None:
        return None
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        return None if isinstance(error, BrokenPipeError) else error
    return None
