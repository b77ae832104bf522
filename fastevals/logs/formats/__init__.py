"""The formats that a log comes in, each behind the one interface `Reader`."""

import re

from fastevals.errors import InputError
from fastevals.logs.files import File, each_of, reading
from fastevals.logs.formats.parquet import open_parquet
from fastevals.logs.formats.reader import Reader

_FOREIGN = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"Obj\x01": "an Avro file",
    b"PARE": "encrypted Parquet",
}


def open_readers(files: list[File], encoding: str | None, named: frozenset[str]) -> list[Reader]:
    readers = each_of(lambda file: open_reader(file, encoding, named), files, files[0].is_remote)
    if any(reader.parsing.is_untyped for reader in readers):
        from fastevals.logs.formats.delimited import share_decimal_mark

        share_decimal_mark(readers)
    return readers


def open_reader(file: File, encoding: str | None, named: frozenset[str]) -> Reader:
    """The file's reader, in the format that its content shows. `named` helps to find a header."""
    if not file.size:
        raise InputError(
            f"{file.name} is empty (0 bytes), so rows may be lost. Write it again, or remove it."
        )
    with reading(file.name):
        with file.open() as stream:
            start = stream.read(32)
        if start.startswith(b"PAR1"):
            return open_parquet(file, start)

        # Start-up is much of a run, so the fast path does not import the others.
        if start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
            from fastevals.logs.formats.arrow import Ipc

            return Ipc.open(file)
        from fastevals.logs.formats.delimited import Delimited
        from fastevals.logs.formats.json_lines import JsonLines
        from fastevals.logs.formats.text import Text

        text, sample = Text.sampled(file, encoding)
        if "\0" in sample or (start.startswith(tuple(_FOREIGN)) and text.is_guessed):
            kinds = (kind for mark, kind in _FOREIGN.items() if start.startswith(mark))
            raise _foreign(file, next(kinds, "damaged, or in a format that is not read"))
        if re.match(r"\s*\[\s*[{\]]", sample):
            raise _foreign(file, "one JSON array")
        if re.match(r'\s*\{\s*["}]', sample):
            return JsonLines.open(text)
        return Delimited.open(text, sample, named)


def _foreign(file: File, kind: str) -> InputError:
    return InputError(f"{file.name} is {kind}. Save it as Parquet, CSV, JSON Lines or Arrow IPC.")
