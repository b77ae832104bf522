"""A text file's characters, whatever its encoding and line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from gzip import GzipFile
from typing import BinaryIO, Self, TextIO

from fastevals.errors import InputError
from fastevals.logs.files import File, reading

SAMPLE_BYTES = 1 << 17
CHUNK_CHARACTERS = 8 << 20
RANGE_BYTES = 32 << 20
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WINDOWS = "cp1252"


@dataclass(frozen=True)
class Text:
    file: File
    encoding: str
    is_guessed: bool = False
    start: int = 0
    stop: int | None = None  # in bytes, if this is a range of the file that ends before it

    @classmethod
    def sampled(cls, file: File, encoding: str | None) -> tuple[Self, str]:
        """The file as text, and its first whole lines."""
        with file.unpacked() as stream:
            head = stream.read(SAMPLE_BYTES)
            is_whole = len(head) < SAMPLE_BYTES
            while not is_whole and head.count(b"\n") + head.count(b"\r") < 8:
                head += (more := stream.read(len(head)))
                is_whole = not more
        if encoding and not head.startswith(_MARKS):
            text = cls(file, _checked(encoding))
        else:
            text = cls(file, found := _encoding_of(head, is_whole), is_guessed=found == _WINDOWS)
        with text.explained():
            decoder = codecs.getincrementaldecoder(text.encoding)
            sample = decoder("replace" if text.is_guessed else "strict").decode(head, is_whole)
        sample = sample.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return text, sample if is_whole else sample[: sample.rfind("\n") + 1]

    @property
    def notes(self) -> list[str]:
        note = (
            f"{self.file.name} is not UTF-8, and was read as Windows-1252. "
            "If its accents come out wrong, give --encoding."
        )
        return [note] if self.is_guessed else []

    @property
    def whole(self) -> Self:
        return replace(self, start=0, stop=None)

    def split(self, quote: bytes | None = None) -> list[Self]:
        """Ranges of whole lines, where the file is large and can be entered in the middle."""
        can_cut = self.encoding in ("utf-8", _WINDOWS) and not self.file.is_remote
        if not can_cut or self.file.size <= RANGE_BYTES:
            return [self]
        with self.explained(), self.file.unpacked() as stream:
            cuts = [] if isinstance(stream, GzipFile) else list(_cuts(stream, quote))
        spans = zip([0, *cuts], [*cuts, None], strict=True)
        return [replace(self, start=start, stop=stop) for start, stop in spans]

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The characters, with every line end as a newline."""
        with self.explained(), self.file.unpacked() as stream:
            stream.seek(self.start)
            content = (
                stream if self.stop is None else io.BytesIO(stream.read(self.stop - self.start))
            )
            yield io.TextIOWrapper(content, self.encoding)

    @contextmanager
    def explained(self) -> Iterator[None]:
        with reading(self.file.name):
            try:
                yield
            except UnicodeDecodeError as error:
                nearby = error.object[max(error.start - 20, 0) : error.end + 20]
                raise InputError(
                    f"{self.file.name} is not text in {self.encoding}, near {nearby!r}. "
                    "Name its encoding, as in --encoding cp1252."
                ) from None


def chunks(stream: TextIO, size: int | None = None) -> Iterator[str]:
    """The rest of the stream in runs of whole lines."""
    while chunk := stream.read(size or CHUNK_CHARACTERS) + stream.readline():
        yield chunk.removeprefix("\ufeff")


def _cuts(stream: BinaryIO, quote: bytes | None) -> Iterator[int]:
    """Starts of lines, until one may be within quotes."""
    while len(block := stream.read(RANGE_BYTES)) == RANGE_BYTES:
        end = stream.readline(RANGE_BYTES)
        quotes = sum(each.count(quote) for each in (block, end) if quote and quote in each)
        if quotes % 2 or not end.endswith(b"\n"):
            return
        yield stream.tell()


def _checked(encoding: str) -> str:
    try:
        b"    ".decode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {encoding!r} is unknown. Give one such as cp1250.") from None
    return encoding


def _encoding_of(head: bytes, is_whole: bool) -> str:
    if utf16 := re.match(rb"([^\0]\0){2}|(\0[^\0]){2}", head):  # which bs4 takes for UTF-8
        return "utf-16-le" if utf16[1] else "utf-16-be"
    if head.isascii():  # bs4 is slow to import
        return "utf-8"
    from bs4 import UnicodeDammit

    lines = head if is_whole else head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    whole_units = lines + bytes(-len(lines) % 4)
    found = UnicodeDammit(whole_units, user_encodings=["utf-8", _WINDOWS]).original_encoding or ""
    return found if found.startswith("utf") else _WINDOWS
