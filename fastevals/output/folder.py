"""The few things that storing a run asks of a folder, and how a disk does them.

The new files are written under hidden names. A commit file, which lists the files to remove, then
appears in one step: before it the folder means the old files, and after it the new. The moves that
follow can be cut short and taken up again by anyone who holds the folder's lock.
"""

import json
import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

HIDDEN = ".fastevals-"
COMMIT = f"{HIDDEN}commit"
_STAGED = ".staged"


class Folder(ABC):
    """A flat set of named files. Whatever fails raises OSError."""

    @abstractmethod
    def listing(self) -> dict[str, Hashable]:
        """Return each file's name, with a value that changes when the file does.

        No folder gives none.
        """

    @abstractmethod
    def subfolders(self) -> list[str]: ...

    @abstractmethod
    def open(self, name: str) -> BinaryIO: ...

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """Write a new file. A failure may leave part of it."""

    @abstractmethod
    def rename(self, old: str, new: str) -> None:
        """Replace `new` in one step. A failure may leave `old` as well."""

    @abstractmethod
    def remove(self, name: str) -> None: ...

    @abstractmethod
    def is_among(self, name: str, locations: Iterable[str]) -> bool:
        """Tell whether one of the locations is this very file, however it is spelled."""

    @abstractmethod
    def probe(self) -> None:
        """Raise the error that writing to the folder would raise, if any."""

    @abstractmethod
    def locked(self, patience: float) -> AbstractContextManager[None]:
        """Make the folder, and keep other writers out. Wait for them so many seconds at most."""


class DiskFolder(Folder):
    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def subfolders(self) -> list[str]:
        return sorted(path.name for path in self._path.glob("*/") if path.is_dir())

    def listing(self) -> dict[str, Hashable]:
        versions: dict[str, Hashable] = {}
        for path in self._path.iterdir() if self._path.exists() else ():
            with suppress(FileNotFoundError):  # renamed just now
                status = path.lstat()
                versions[path.name] = status.st_ino, status.st_mtime_ns
        return versions

    def open(self, name: str) -> BinaryIO:
        return (self._path / name).open("rb")

    def write(self, name: str, data: bytes) -> None:
        with (self._path / name).open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only here

    def rename(self, old: str, new: str) -> None:
        (self._path / old).replace(self._path / new)

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)

    def is_among(self, name: str, locations: Iterable[str]) -> bool:
        for location in locations:
            with suppress(OSError):  # a URL, or a file that has gone
                if (self._path / name).samefile(location):
                    return True
        return False

    def probe(self) -> None:
        nearest = next(p for p in (self._path, *self._path.parents) if os.path.lexists(p))
        tempfile.TemporaryFile(dir=nearest).close()

    @contextmanager
    def locked(self, patience: float) -> Iterator[None]:
        # A lock on the folder itself needs no file, and ends with its process, however that ends.
        import fcntl

        self._path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            for _ in attempts(patience, pause=0.005):
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
            yield
        finally:
            os.close(descriptor)


def attempts(patience: float, pause: float) -> Iterator[None]:
    """Yield for each try at a lock: one at once, and more until the patience is spent."""
    deadline = time.monotonic() + patience
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        yield
    raise TimeoutError("Another run is still writing there")


def replace_files(folder: Folder, files: Iterable[tuple[str, bytes]], stale: list[str]) -> None:
    """Write `files` and remove `stale`: all of it or none. The folder must be settled."""
    draft = _staged_name("commit")
    try:
        for name, data in files:
            folder.write(_staged_name(name), data)
        folder.write(draft, json.dumps(stale).encode())
        folder.rename(draft, COMMIT)
    finally:
        settle(folder)


def settle(folder: Folder) -> None:
    """Finish a replacement that was committed, and clear away one that was not."""
    present = folder.listing()
    for name, source in unfinished(folder, present).items():
        if source:
            folder.rename(source, name)
        else:
            folder.remove(name)
    for leftover in _staged_files(folder.listing()).values():
        folder.remove(leftover)
    if COMMIT in present:
        folder.remove(COMMIT)


def unfinished(folder: Folder, present: Collection[str]) -> dict[str, str | None]:
    """Return what a commit has yet to change: each name, and where its new content is.

    None stands for a removal.
    """
    if COMMIT not in present:
        return {}
    with folder.open(COMMIT) as file:
        stale = json.loads(file.read())
    moves = {name: source for name, source in _staged_files(present).items() if name != "commit"}
    return {name: None for name in stale if name in present} | moves


def _staged_name(name: str) -> str:
    return f"{HIDDEN}{name}{_STAGED}"


def _staged_files(present: Iterable[str]) -> dict[str, str]:
    return {
        name.removeprefix(HIDDEN).removesuffix(_STAGED): name
        for name in present
        if name.startswith(HIDDEN) and name.endswith(_STAGED)
    }
