"""A folder holds one run: writing it over the last one, and reading it back whole."""

import io
import json
import os
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fastevals.errors import InputError, listing
from fastevals.output import folder as staging
from fastevals.output.bucket import BucketFolder
from fastevals.output.folder import DiskFolder, Folder
from fastevals.output.schema import SCHEMAS
from fastevals.runtime import s3

FORMAT_VERSION = 1
UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

_PARQUET_KEY = "fastevals"
_MAGIC = b"PAR1"
_TRAILER = 8  # bytes: the footer's length, then the magic
_HTML_MARK = b'<meta name="generator" content="fastevals">'

Location = str | os.PathLike[str]
Stored = tuple[dict[str, pl.DataFrame], dict[str, Any]]  # the tables and the metadata

REPORT = "report.html"
_TABLE_FILES = {table: f"{table}.parquet" for table in SCHEMAS}
_RUN_FILES = (*_TABLE_FILES.values(), REPORT)
_PATIENCE = 600  # seconds to wait for another run's writing


@dataclass(frozen=True)
class Stamp:
    """What every table of a run carries in its Parquet footer."""

    metadata: dict[str, Any]
    tables: list[str]  # all of the run's, so that a lost one is noticed
    spared: dict[str, str]  # the run id of each older table that stayed because it was an input

    @property
    def run_id(self) -> str:
        return str(self.metadata.get("run_id"))


def stamped(table: pl.DataFrame, stamp: Stamp) -> bytes:
    """Return the table as a Parquet file."""
    fields = {**stamp.metadata, "tables": stamp.tables, "spared": stamp.spared}
    file = io.BytesIO()
    table.write_parquet(file, metadata={_PARQUET_KEY: json.dumps(fields)})
    return file.getvalue()


def stamp_of(file: BinaryIO) -> Stamp | None:
    """Return the stamp of a Parquet file. None if it is someone else's, or damaged."""
    try:
        fields = json.loads(pl.read_parquet_metadata(_footer(file))[_PARQUET_KEY])
    except (*UNREADABLE, KeyError, ValueError):
        return None
    if not isinstance(fields, dict) or not isinstance(fields.get("format_version"), int):
        return None
    tables, spared = fields.pop("tables", []), fields.pop("spared", {})
    return Stamp(fields, tables, spared)


def is_our_page(file: BinaryIO) -> bool:
    return _HTML_MARK in file.read(1024)


def _footer(file: BinaryIO) -> BinaryIO:
    """Return a Parquet file without its rows, so that a large one in S3 is not fetched whole."""
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - _TRAILER, 0))
    length, magic = file.read(4), file.read(4)
    if magic != _MAGIC:
        raise ValueError("not Parquet")
    file.seek(max(size - _TRAILER - int.from_bytes(length, "little"), 0))
    return io.BytesIO(_MAGIC + file.read())


def check_writable(
    location: Location,
    inputs: Collection[str] = (),
    tables: Iterable[str] = (),
    command: str | None = None,
) -> None:
    """Refuse before the work what `write_run` would refuse after it, as far as is known."""
    with _writing(location) as folder:
        folder.probe()
        with suppress(FileNotFoundError, s3.Changed):  # another run is writing just now
            _check_replaceable(folder, [_TABLE_FILES[table] for table in tables], inputs)
            _check_same_command(folder, command, inputs)


def write_run(
    location: Location,
    tables: Mapping[str, pl.DataFrame],
    metadata: Mapping[str, Any],
    extras: Mapping[str, bytes] = {},
) -> None:
    """Replace the folder's run. `extras` are further files of the run, such as its report."""
    inputs = metadata["inputs"]
    names = [*(_TABLE_FILES[table] for table in tables), *extras]
    with _writing(location) as folder, folder.locked(_PATIENCE):
        _settle(folder, inputs)
        _check_replaceable(folder, names, inputs)
        _check_same_command(folder, metadata.get("command"), inputs)
        present = folder.listing()
        older = [n for n in _RUN_FILES if n in present and n not in names and _is_ours(folder, n)]
        stale = [name for name in older if not folder.is_among(name, inputs)]
        spared = {
            table: found.run_id
            for table, name in _TABLE_FILES.items()
            if name in older and name not in stale and (found := _stamp(folder, name))
        }
        stamp = Stamp(dict(metadata), list(tables), spared)
        files = ((_TABLE_FILES[name], stamped(table, stamp)) for name, table in tables.items())
        staging.replace_files(folder, chain(files, extras.items()), stale)


def write_file(location: Location, name: str, data: bytes, run_id: str | None = None) -> None:
    """Add one file in one step. With `run_id`, only while the folder still holds that run."""
    with _writing(location) as folder, folder.locked(_PATIENCE):
        _settle(folder)
        _check_replaceable(folder, [name])
        if run_id and _read(folder, folder.listing())[1]["run_id"] != run_id:
            raise InputError(f"A newer run has replaced the one in {folder}. Try again.")
        staging.replace_files(folder, [(name, data)], stale=[])


def read_run(location: Location) -> Stored:
    """Return the folder's run, whole. It needs no lock, and so no right to write."""
    with _explained(location, "read", "Name the folder that --out wrote.") as folder:
        if staging.COMMIT in folder.listing():
            with suppress(OSError, InputError), folder.locked(patience=0):
                _settle(folder)
        while True:
            before = _our_listing(folder)
            try:
                return _read(folder, before)
            except (InputError, OSError):
                if _our_listing(folder) == before:  # or else a writer moved files under us
                    raise


def run_folders(location: str) -> list[str]:
    """Return the folders of runs that lie in a folder which holds no run itself."""
    with _explained(location, "read", "Name the folder that --out wrote.") as folder:
        if any(name.endswith(".parquet") for name in _our_listing(folder)):
            return []
        inner = [f"{location.rstrip('/')}/{name}" for name in folder.subfolders()]
        return [each for each in inner if {*_our_listing(_folder_at(each))} - {REPORT}]


def _folder_at(location: Location) -> Folder:
    text = os.fspath(location)
    if s3.is_url(text):
        return BucketFolder(text)
    if scheme := re.match(r"\w{2,}:/", text):  # a Path makes one slash of a URL's two
        raise InputError(
            f"A result folder cannot start with {scheme[0]!r}. "
            "Give a path on disk, or s3://BUCKET/FOLDER as text."
        )
    return DiskFolder(Path(text).expanduser())


@contextmanager
def _explained(location: Location, verb: str, way_out: str) -> Iterator[Folder]:
    """Open the folder at a location, and turn its failures into InputError."""
    folder = _folder_at(location)
    try:
        yield folder
    except OSError as error:
        cause = str(error.strerror or error).rstrip(".")
        raise InputError(f"Cannot {verb} {folder}: {cause}. {way_out}") from error


@contextmanager
def _writing(location: Location) -> Iterator[Folder]:
    with _explained(location, "write to", "Put that right, or choose another --out.") as folder:
        yield folder


def _settle(folder: Folder, inputs: Collection[str] = ()) -> None:
    """Take up an interrupted run, unless its files' places have since been put to other use."""
    _check_replaceable(folder, staging.unfinished(folder, folder.listing()), inputs)
    staging.settle(folder)


def _check_replaceable(folder: Folder, names: Iterable[str], inputs: Collection[str] = ()) -> None:
    for name in sorted(folder.listing().keys() & names):
        if folder.is_among(name, inputs):
            raise InputError(
                f"{name} in {folder} is an input of this run, and would be overwritten. "
                "Choose another --out."
            )
        if not _is_ours(folder, name):
            raise InputError(
                f"{name} in {folder} would be overwritten, and fastevals did not write it or it "
                "is damaged. Move it away, or choose another --out."
            )


def _check_same_command(folder: Folder, command: str | None, inputs: Collection[str]) -> None:
    """Refuse to delete the tables of another command. Those that the run reads are kept anyway."""
    for name in sorted(folder.listing().keys() & _TABLE_FILES.values()):
        stamp = None if folder.is_among(name, inputs) else _stamp(folder, name)
        if stamp and (other := stamp.metadata.get("command")) != command:
            raise InputError(
                f"{folder} holds a run of {other}, whose {name} a run of {command} would delete. "
                "Choose another --out, or remove that run's files first."
            )


def _is_ours(folder: Folder, name: str) -> bool:
    if name.endswith(".parquet"):
        return _stamp(folder, name) is not None
    with suppress(IsADirectoryError), folder.open(name) as file:
        return is_our_page(file)
    return False


def _stamp(folder: Folder, name: str) -> Stamp | None:
    with suppress(IsADirectoryError), folder.open(name) as file:
        return stamp_of(file)
    return None


def _our_listing(folder: Folder) -> dict[str, Hashable]:
    return {
        name: version
        for name, version in folder.listing().items()
        if name in _RUN_FILES or name.startswith(staging.HIDDEN)
    }


def _read(folder: Folder, present: Collection[str]) -> Stored:
    sources = {name: name for name in present} | staging.unfinished(folder, present)
    with ExitStack() as stack:
        files: dict[str, BinaryIO] = {}
        for table, name in _TABLE_FILES.items():
            if source := sources.get(name):
                with suppress(IsADirectoryError):
                    files[table] = stack.enter_context(folder.open(source))
        stamps = {table: stamp for table, file in files.items() if (stamp := stamp_of(file))}
        run = _the_one_run(folder, stamps)
        return {table: _table(folder, table, files[table]) for table in run.tables}, run.metadata


def _the_one_run(folder: Folder, stamps: dict[str, Stamp]) -> Stamp:
    spared = {entry for stamp in stamps.values() for entry in stamp.spared.items()}
    stamps = {table: s for table, s in stamps.items() if (table, s.run_id) not in spared}
    if not stamps:
        raise InputError(f"There is no run in {folder}. Name the folder that --out wrote.")
    if (version := max(s.metadata["format_version"] for s in stamps.values())) > FORMAT_VERSION:
        raise InputError(
            f"The run in {folder} has format {version}, and this version of fastevals reads up to "
            f"format {FORMAT_VERSION}. Upgrade fastevals."
        )
    a_table_of = {stamp.run_id: _TABLE_FILES[table] for table, stamp in stamps.items()}
    if len(a_table_of) > 1:
        raise InputError(
            f"{folder} mixes tables of different runs: {listing(a_table_of.values())}. "
            "Move the strays away, or run the job again."
        )
    run = next(iter(stamps.values()))
    if missing := [f"{table}.parquet" for table in run.tables if table not in stamps]:
        raise InputError(
            f"The run in {folder} is not whole. Missing or damaged: {listing(missing)}. "
            "Restore that, or remove it and run the job again."
        )
    return run


def _table(folder: Folder, table: str, file: BinaryIO) -> pl.DataFrame:
    file.seek(0)
    try:
        return pl.read_parquet(file.read())
    except UNREADABLE as error:
        raise InputError(
            f"{_TABLE_FILES[table]} in {folder} is damaged. Restore it, or run the job again."
        ) from error
