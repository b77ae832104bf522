"""A text file's characters, whatever its encoding and line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import BinaryIO, Self, TextIO

from fastevals.errors import InputError
from fastevals.read.files import File, reading

SAMPLE_BYTES = 1 << 17
CHUNK_CHARACTERS = 8 << 20
RANGE_BYTES = 32 << 20
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# One for each script. Offered Windows-1250 or Thai, chardet 7.8 takes Windows-1252 for them.
_CODE_PAGES = ("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949")


@dataclass(frozen=True)
class TextFile:
    file: File
    encoding: str
    is_guessed: bool = False
    start: int = 0
    stop: int | None = None  # in bytes, if this is a range of the file that ends before it

    @classmethod
    def sampled(cls, file: File, encoding: str | None) -> tuple[Self, str]:
        """Return the file as text, and its first whole lines."""
        with file.unpacked() as stream:
            head = stream.read(SAMPLE_BYTES)
            is_whole = len(head) < SAMPLE_BYTES
            while not is_whole and len(head) < CHUNK_CHARACTERS and len(head.splitlines()) < 8:
                head += (more := stream.read(len(head)))
                is_whole = not more
        marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
        name = marked or (_checked(encoding) if encoding else _encoding_of(head))
        text = cls(file, name, is_guessed=not encoding and not name.startswith("utf"))
        with text.explained():
            decoder = codecs.getincrementaldecoder(text.encoding)
            sample = decoder("replace" if text.is_guessed else "strict").decode(head, is_whole)
        sample = sample.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return text, sample if is_whole else sample[: sample.rfind("\n") + 1 or None]

    @property
    def notes(self) -> list[str]:
        note = (
            f"{self.file.name} is not UTF-8, and was read as {self.encoding}. "
            "If its letters come out wrong, give --encoding."
        )
        return [note] if self.is_guessed else []

    @property
    def whole(self) -> Self:
        return replace(self, start=0, stop=None)

    def split(self, quote: bytes | None = None) -> list[Self]:
        """Return ranges of whole lines, if the file is large and can be entered in the middle."""
        can_cut = self.encoding.startswith(("utf-8", "cp125")) and not self.file.is_remote
        if not can_cut or self.file.size <= RANGE_BYTES:
            return [self]
        with self.explained(), self.file.unpacked() as stream:
            cuts = list(_cuts(stream, quote)) if isinstance(stream, io.BufferedReader) else []
        spans = zip([0, *cuts], [*cuts, None], strict=True)
        return [replace(self, start=start, stop=stop) for start, stop in spans]

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Yield the characters, with every line end as a newline."""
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
    """Yield the rest of the stream in runs of whole lines. The first is short, for a quick look."""
    sizes = chain([size or min(SAMPLE_BYTES, CHUNK_CHARACTERS)], repeat(size or CHUNK_CHARACTERS))
    while chunk := stream.read(next(sizes)) + stream.readline():
        yield chunk.removeprefix("\ufeff")


def _cuts(stream: BinaryIO, quote: bytes | None) -> Iterator[int]:
    """Yield the starts of lines, until one may be within quotes."""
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


def _encoding_of(head: bytes) -> str:
    if utf16 := re.match(rb"([^\0]\0){2}|(\0[^\0]){2}", head):
        return "utf-16-le" if utf16[1] else "utf-16-be"
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(head)
        return "utf-8"
    # chardet 7.8 takes a column of £5 for Cyrillic, though that has whole words beyond ASCII.
    if not re.search(rb"[\x80-\xff]{3}|([\x81-\x9f][\x40-\xfc]){2}", head):
        return _CODE_PAGES[0]
    import chardet

    found = chardet.detect(head, include_encodings=_CODE_PAGES, compat_names=False)
    return found["encoding"] or _CODE_PAGES[0]
