"""One file, here or in S3. All access to stored bytes goes through this."""

import bz2
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast
from zipfile import BadZipFile

import polars as pl

from fastevals.errors import InputError, being_read, printable
from fastevals.runtime import s3
from fastevals.runtime.runner import Item, Output

# A panic in Polars is not an Exception.
FAILURES = (Exception, pl.exceptions.PanicException)
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class File:
    name: str  # as the user would write it
    location: str  # absolute, so that a worker in another folder finds it
    size: int
    version: str

    @classmethod
    def local(cls, path: Path) -> "File":
        status = path.stat()
        version = f"{status.st_ino}:{status.st_mtime_ns}"
        return cls(str(path), str(path.absolute()), status.st_size, version)

    @classmethod
    def in_s3(cls, found: s3.Object) -> "File":
        return cls(found.url, found.url, found.size, found.version)

    @property
    def is_remote(self) -> bool:
        return s3.is_url(self.location)

    def open(self, in_order: bool = False) -> BinaryIO:
        if self.is_remote:
            stored = s3.Object(self.location, self.size, self.version)
            return s3.open_object(stored, in_order)
        return Path(self.location).open("rb")

    @contextmanager
    def unpacked(self) -> Iterator[BinaryIO]:
        """Yield the content from its start, out of gzip or bzip2 if it is compressed."""
        with io.BufferedReader(cast(io.RawIOBase, self.open(in_order=True))) as stream:
            packed = re.match(rb"(\x1f\x8b)|BZh[1-9](1AY&|\x17rE8)", stream.peek(8))
            yield cast(BinaryIO, (gzip if packed[1] else bz2).open(stream) if packed else stream)

    def access(self) -> dict[str, Any]:
        """Return the keywords that let Polars reach the file."""
        return s3.scan_options(self.location) if self.is_remote else {}

    def check_same_size(self) -> None:
        """Refuse a file of another size, as a worker may have another file at this path."""
        with reading(self.name, "It must stay in place, at the same path on every worker."):
            if not self.is_remote and os.stat(self.location).st_size != self.size:  # noqa: PTH116
                raise InputError(
                    f"{self.name} changed while it was being read, or differs between machines. "
                    "Run again once it is complete."
                )

    def check_unchanged(self) -> None:
        try:
            if self.is_remote:
                now = File.in_s3(s3.describe(self.location))
            else:
                now = File.local(Path(self.location))
        except OSError as error:
            raise InputError(
                f"{self.name} could be read when the run began, but not now: {error.strerror}. "
                "Run again once the log is complete."
            ) from None
        if (now.size, now.version) != (self.size, self.version):
            raise InputError(
                f"{self.name} changed while it was being read. Run again once it is complete."
            )


def each_of(work: Callable[[Item], Output], items: list[Item], is_remote: bool) -> list[Output]:
    """Map the work over the items, several at once if it waits for S3."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(work, items) if is_remote else map(work, items))


@contextmanager
def reading(name: str, way_out: str | None = None) -> Iterator[None]:
    """Name the file in whatever goes wrong, as the libraries do not."""
    being_read.append(name)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FAILURES as error:
        way_out = way_out or _way_out(error)
        raise InputError(f"Cannot read {name}: {cause_of(error)}. {way_out}") from error
    finally:
        being_read.remove(name)


def _way_out(error: BaseException) -> str:
    if getattr(error, "errno", None):
        return "Put that right, or leave the file out."
    if isinstance(error, OSError | ValueError | EOFError | zlib.error | BadZipFile):
        return "The file is damaged or cut short. Restore it, or leave it out."
    return "Save it again with only the columns that the run needs, in plain types."


def cause_of(error: BaseException) -> str:
    """Return the first line of a library's complaint."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return printable(text.splitlines()[0][:200].rstrip(". "))
