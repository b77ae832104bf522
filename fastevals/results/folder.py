"""The few things that storing a run asks of a folder, and how a disk does them."""

import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


class Folder(ABC):
    """A flat set of named files. Whatever fails raises OSError."""

    @abstractmethod
    def listing(self) -> dict[str, Hashable]:
        """Each name, with a value that changes when its file does. Empty with no folder."""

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
        """Whether one of the locations is this very file, however it is spelled."""

    @abstractmethod
    def probe(self) -> None:
        """Fail as writing would."""

    @abstractmethod
    def locked(self, patience: float) -> AbstractContextManager[None]:
        """Make the folder, and keep other writers out. Wait for them so many seconds at most."""


class DiskFolder(Folder):
    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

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
    """Turns to try for a lock: one at once, and more until the patience is spent."""
    deadline = time.monotonic() + patience
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        yield
    raise TimeoutError("Another run is still writing there")
