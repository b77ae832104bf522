"""Which files a path, folder, glob or URL means, and what their folders' names say."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fastevals import remote
from fastevals.errors import InputError, suggest
from fastevals.logs.files import File, reading

_NULL_PARTITIONS = ("", "__HIVE_DEFAULT_PARTITION__")
_UNFINISHED = (".tmp", ".crc", ".inprogress", "._COPYING_", "_$folder$", "~")
_CLUTTER = ("Thumbs.db", "desktop.ini")
_TABLE_MARKS = {
    "_delta_log": ("a Delta table", "pl.scan_delta(...)"),
    ".hoodie": ("a Hudi table", "a snapshot of it"),
}
_ICEBERG = ("an Iceberg table", "pl.scan_iceberg(...)")


@dataclass(frozen=True)
class Listed:
    file: File
    partitions: dict[str, str | None]  # from the KEY=VALUE folders in its path
    outer: frozenset[str]  # those of them that the user typed, which may be there by chance


def list_files(locations: Iterable[str]) -> list[Listed]:
    """Each file once, however often it is named, in the order given and then by name."""
    found: dict[str, Listed] = {}
    for location in locations:
        files = _in_s3(location) if remote.is_url(location) else _local(location)
        if not files:
            raise InputError(f"{location} holds no log files. Check the path.")
        outer = frozenset(_partitions(_fixed_part(location, files)))
        for file in files:
            identity = file.location if file.is_remote else os.path.realpath(file.location)
            found.setdefault(identity, Listed(file, _partitions(file.name), outer))
    return list(found.values())


def _fixed_part(location: str, files: list[File]) -> str:
    """The part of the location that all its files share, as a file's path."""
    if files[0].name == location:
        return location
    return location.partition("*")[0] if "*" in location else location + "/"


def _partitions(path: str) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in path.replace(os.sep, "/").split("/")[:-1])
    return {
        unquote(key): None if value in _NULL_PARTITIONS else unquote(value)
        for key, equals, value in folders
        if key and equals
    }


def _is_passed_over(name: str) -> bool:
    is_marker = name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
    return is_marker or name.endswith(_UNFINISHED) or name in _CLUTTER


def _refuse_table(folder: object, kind: str, scan: str) -> InputError:
    return InputError(
        f"{folder} is {kind}, whose folder also holds deleted and unfinished rows. "
        f"Pass {scan} as the log in Python, or export it to Parquet."
    )


def _local(location: str) -> list[File]:
    if "://" in location:
        scheme = location.partition("://")[0]
        raise InputError(f"Cannot read {scheme}:// URLs. Give a path, or an s3:// URL.")
    with reading(location, "Check the path and its permissions."):
        path = Path(os.path.expanduser(location))  # noqa: PTH111 (it leaves an unknown ~user be)
        paths = [path] if path.exists() else _matches(path)
        for folder in {each if each.is_dir() else each.parent for each in paths}:
            _check_not_in_table(folder)
        return [file for each in paths for file in _files_at(each, frozenset())]


def _matches(pattern: Path) -> list[Path]:
    if not glob.has_magic(str(pattern)):
        beside = [each.name for each in pattern.parent.glob("*")]
        hint = suggest(pattern.name, beside, "files there") if beside else "Check the path."
        raise InputError(f"There is no file or folder {pattern}. {hint}")
    fixed = next(at for at, part in enumerate(pattern.parts) if glob.has_magic(part))
    paths = map(Path, sorted(glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    return [
        path
        for path in paths
        if not any(
            _is_passed_over(part) and part not in pattern.parts for part in path.parts[fixed:]
        )
    ]


def _files_at(path: Path, above: frozenset[Path]) -> Iterator[File]:
    if path.is_dir():
        if (real := path.resolve()) not in above:  # or else a link leads in a circle
            _check_not_table(path)
            for name in sorted(each.name for each in path.iterdir()):
                if not _is_passed_over(name):
                    yield from _files_at(path / name, above | {real})
    elif path.is_file():
        yield File.local(str(path))
    else:
        raise InputError(
            f"{path} is a pipe, a device or a broken link, and a log must be read twice. "
            "Save it as a file first."
        )


def _check_not_in_table(folder: Path) -> None:
    """Refuse a table's folder, and also a partition or the data folder within one."""
    folder = folder.absolute()
    while "=" in folder.name or folder.name == "data":
        _check_not_table(folder)
        folder = folder.parent
    _check_not_table(folder)


def _check_not_table(folder: Path) -> None:
    for mark, table in _TABLE_MARKS.items():
        if (folder / mark).is_dir():
            raise _refuse_table(folder, *table)
    if (folder / "metadata").is_dir() and any(folder.glob("metadata/*.metadata.json")):
        raise _refuse_table(folder, *_ICEBERG)


def _in_s3(url: str) -> list[File]:
    found = remote.find(url)
    if "=" in url:  # a partition, perhaps of a table
        table = url.partition("=")[0].rpartition("/")[0]
        for mark, kind in _TABLE_MARKS.items():
            if remote.folder_holds(f"{table}/{mark}"):
                raise _refuse_table(table, *kind)
    typed = set(url.split("/"))
    files = []
    for each in found:
        steps = [step for step in each.url.split("/") if step not in typed]
        for mark in _TABLE_MARKS.keys() & steps:
            raise _refuse_table(url, *_TABLE_MARKS[mark])
        if each.url.endswith(".metadata.json"):
            raise _refuse_table(url, *_ICEBERG)
        if not any(map(_is_passed_over, steps)):
            files.append(File.in_s3(each))
    return files
