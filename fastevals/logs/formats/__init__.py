"""The formats that a log comes in, each behind the one interface `Table`."""

from fastevals.errors import InputError
from fastevals.logs.files import File, reading
from fastevals.logs.formats.delimited import Delimited
from fastevals.logs.formats.parquet import Parquet
from fastevals.logs.formats.table import Table
from fastevals.logs.formats.text import Text


def open_table(file: File, encoding: str | None, named: frozenset[str]) -> Table:
    """The file's table, in the format that its content shows. `named` helps to find a header."""
    if not file.size:
        raise InputError(
            f"{file.name} is empty (0 bytes), so rows may be lost. Write it again, or remove it."
        )
    with reading(file.name):
        with file.open() as stream:
            start = stream.read(8)
        if start.startswith(b"PAR1"):
            return Parquet.open(file)
        text, sample = Text.sampled(file, encoding)
        return Delimited.open(text, sample, named)
