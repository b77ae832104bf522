"""The formats that a log comes in, each behind the one interface `Reader`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fastevals.errors import InputError
from fastevals.read.files import File, each_of, reading
from fastevals.read.formats.parquet import Parquet
from fastevals.read.formats.reader import ParseOptions, Reader

if TYPE_CHECKING:
    from fastevals.read.formats.dialect import Dialect

_UNREAD = {
    rb"ORC[\0-\x1f]|ORC.{1,2}\0": "an ORC file. In Python, pass pyarrow.orc.read_table(path)",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it with unzstd",
    rb"Obj\x01": "an Avro file. In Python, pass polars.read_avro(path)",
    rb"PARE.{0,8}\0": "encrypted Parquet. Decrypt it",
}
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class Opener:
    """Opens the files of one log, each in the format that its content shows."""

    encoding: str | None
    named: frozenset[str]  # the run's columns, which help to find a header
    dialects: dict[str, "Dialect"] = field(default_factory=dict)  # by the line of their header

    def open_all(self, files: list[File]) -> Sequence[Reader]:
        readers = each_of(self.open, files, files[0].is_remote)
        # A file that shows no decimal mark follows the others, as it would if they were one.
        if len(marks := {each.decimal_mark for each in self.dialects.values()} - {None}) == 1:
            for reader in (reader for reader in readers if hasattr(reader, "dialect")):
                reader.parsing = ParseOptions(True, *marks)
        return readers

    def open(self, file: File) -> Reader:
        if not file.size:
            raise InputError(
                f"{file.name} is empty (0 bytes), so rows may be lost. Write it again or remove it."
            )
        with reading(file.name):
            with file.open() as stream:
                start = stream.read(32)
            if start.startswith(b"PAR1"):
                return Parquet.open(file, start)
            for kind in (kind for mark, kind in _UNREAD.items() if re.match(mark, start, re.S)):
                raise InputError(f"{file.name} is {kind}, or save it as Parquet or CSV.")

            # Start-up is much of a run, so a format's module is imported only when it is needed.
            if start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
                from fastevals.read.formats.arrow import Ipc

                return Ipc.open(file)
            from fastevals.read.formats import delimited, json_files, text, workbook

            if start.startswith(_WORKBOOK):
                return workbook.read_workbook(file, self.named)
            content, sample = text.TextFile.sampled(file, self.encoding)
            if "\0" in sample:
                raise InputError(
                    f"{file.name} is damaged, or in a format that is not read. Save it as Parquet, "
                    "CSV, JSON or Arrow IPC."
                )
            if re.match(r'\s*(\[\s*[{\]]|\{\s*["}])', sample):
                return json_files.open_json(content, sample)
            return delimited.Delimited.open(content, sample, self.named, self.dialects)
