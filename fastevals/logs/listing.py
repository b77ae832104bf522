"""Which files a path, folder, glob or URL means, and what their folders' names say."""

import glob
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fastevals import remote
from fastevals.errors import InputError, suggest
from fastevals.logs.files import File, each_of, reading

_NULL_PARTITIONS = ("", "__HIVE_DEFAULT_PARTITION__")
_UNFINISHED = (".tmp", ".crc", ".inprogress", "._COPYING_", "_$folder$", "~")
_ATHENA = (".csv.metadata", ".txt.metadata")
_SPARK_STREAM = "_spark_metadata"
_INNER = ("data", "metadata")  # Iceberg's folders. Delta's may have two random letters.
_CLUTTER = ("Thumbs.db", "desktop.ini")
# A folder that holds such a folder, with a file of such an ending, is a table.
_TABLES = {
    ("_delta_log", ""): ("a Delta table", "Name just that folder, and choose rows with --where"),
    (".hoodie", ""): ("a Hudi table", "Export a snapshot of it to Parquet"),
    ("metadata", ".metadata.json"): (
        "an Iceberg table",
        "Pass pl.scan_iceberg(...) as the log in Python, or export it to Parquet",
    ),
}


@dataclass(frozen=True)
class Listed:
    file: File
    partitions: dict[str, str | None]  # from the KEY=VALUE folders in its path
    outer: frozenset[str]  # those of them that the user typed, which may be there by chance


def is_delta_table(location: str) -> bool:
    return _folder_holds(f"{os.path.expanduser(location).rstrip('/')}/_delta_log", "")  # noqa: PTH111


def list_files(locations: Iterable[str]) -> list[Listed]:
    """Each file once, however often it is named, in the order given and then by name."""
    found: dict[str, Listed] = {}
    for location in locations:
        files = _in_s3(location) if remote.is_url(location) else _committed(_local(location))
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
    return is_marker or name.endswith(_UNFINISHED + _ATHENA) or name in _CLUTTER


def _local(location: str) -> list[File]:
    if "://" in location:
        scheme = location.partition("://")[0]
        raise InputError(f"Cannot read {scheme}:// URLs. Give a path, or an s3:// URL.")
    with reading(location, "Check the path and its permissions."):
        path = Path(os.path.expanduser(location))  # noqa: PTH111 (it leaves an unknown ~user be)
        paths = [path] if path.exists() else _matches(path)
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


def _in_s3(url: str) -> list[File]:
    found, typed = remote.find(url), set(url.split("/"))
    files = [
        File.in_s3(each)
        for each in found
        if not any(_is_passed_over(step) and step not in typed for step in each.url.split("/"))
    ]
    # Each question takes requests, and partitions are many. One is asked about only if it was
    # typed, or if a folder in it is no partition.
    folders = {_parent(each.url) for each in found}
    asked = {_parent(folder) for folder in folders if "=" not in _name(folder)}
    return _committed(files, lambda f: "=" not in _name(f) or _name(f) in typed or f in asked)


def _committed(files: list[File], may_be_table: Callable[[str], bool] = bool) -> list[File]:
    """Without a stream's uncommitted files. Those of a table are refused."""
    above = {folder: _roots(folder) for folder in {_parent(file.location) for file in files}}
    roots = sorted(filter(may_be_table, {root for each in above.values() for root in each}))
    found = each_of(_commits, roots, any(map(remote.is_url, roots)))
    commits = dict(zip(roots, found, strict=True))

    def is_committed(location: str) -> bool:
        journals = map(commits.get, above[_parent(location)])
        return all(names is None or _name(location) in names for names in journals)

    return [file for file in files if is_committed(file.location)]


def _parent(location: str) -> str:
    return location.rpartition("/")[0]


def _name(location: str) -> str:
    return location.rpartition("/")[2]


def _roots(folder: str) -> list[str]:
    """Where the table may be, if the folder is a part of one."""
    name = _name(folder)
    is_inner = ("=" in name or name in _INNER or len(name) == 2) and _parent(folder) != "s3:/"
    return [folder, *_roots(_parent(folder))] if is_inner else [folder]


def _commits(root: str) -> set[str] | None:
    """The names of the files that a Spark stream has committed there, if one writes there."""
    for (mark, ending), (kind, way_out) in _TABLES.items():
        if _folder_holds(f"{root}/{mark}", ending):
            raise InputError(
                f"{root} is {kind}, whose folder also holds deleted and unfinished rows. {way_out}."
            )
    if not _folder_holds(journal := f"{root}/{_SPARK_STREAM}", ""):
        return None
    files = _in_s3(journal) if remote.is_url(root) else _local(journal)
    names = set()
    for file in files:
        with reading(file.name), file.open(in_order=True) as stream:
            entries = map(json.loads, stream.read().splitlines()[1:])
            names |= {unquote(_name(each["path"])) for each in entries}
    return names


def _folder_holds(folder: str, ending: str) -> bool:
    if remote.is_url(folder):
        return remote.folder_holds(folder, ending)
    return os.path.isdir(folder) and (not ending or any(Path(folder).glob(f"*{ending}")))  # noqa: PTH112
