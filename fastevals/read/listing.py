"""Finding the files that a path, folder, glob or URL means, and the columns in their paths."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fastevals.errors import InputError, suggest
from fastevals.read.files import File, each_of, reading
from fastevals.runtime import s3

_NULL_PARTITIONS = ("", "__HIVE_DEFAULT_PARTITION__")
# Hidden files, writers' markers, unfinished files, Athena's metadata and Windows' clutter.
_IGNORED = re.compile(
    r"^(\.|~\$|_[^=]*$|Thumbs\.db$|desktop\.ini$)"
    r"|(\.(tmp|crc|inprogress|_COPYING_|(csv|txt)\.metadata)|_\$folder\$|~)$"
)
_EXTENSIONS = re.compile(
    r"(?i)(\.(csv|tsv|txt|parquet|pq|jsonl?|ndjson|arrows?|feather|ipc|xls[xmb]?|gz|bz2|snappy))+$"
)
_PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_HIVE_FOLDER = re.compile(r"(base|(delete_)?delta_\d{7,})_\d{7,}(_v?\d+)*")
_TRANSACTION = re.compile(r"-tid-(\d+)-")
# A table is known by one of its folders, and by the ending of a file in that folder.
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
    partitions: dict[str, str | None]  # from KEY=VALUE folders and {name} in its path
    outer: frozenset[str]  # the KEY=VALUE folders that the user typed, perhaps only by chance


def is_delta_table(location: str) -> bool:
    return _folder_holds(f"{os.path.expanduser(location).rstrip('/')}/_delta_log", "")  # noqa: PTH111


def list_files(locations: Iterable[str]) -> list[Listed]:
    """Return each file once, however often it is named, in the order given and then by name."""
    found: dict[str, Listed] = {}
    for location in locations:
        if not (files := _with_path_columns(location)):
            raise InputError(f"{location} holds no log files. Check the path.")
        typed = location if files[0][0].name == location else f"{location}/"
        outer = frozenset(_partitions(re.split(r"[*{]", typed)[0]))
        for file, columns in files:
            identity = file.location if file.is_remote else os.path.realpath(file.location)
            found.setdefault(identity, Listed(file, _partitions(file.name) | columns, outer))
    _refuse_copies(each.file for each in found.values())
    return list(found.values())


def _with_path_columns(location: str) -> list[tuple[File, dict[str, str]]]:
    """Return the location's files, each with the text that every {name} matched in its path."""
    is_url = s3.is_url(location)
    find, path = (_in_s3, location) if is_url else (_local, os.path.expanduser(location))  # noqa: PTH111
    if not _PLACEHOLDER.search(path) or (s3.find(path) if is_url else Path(path).exists()):
        return [(file, {}) for file in find(location)]
    regex = ""
    path = path.rstrip("/") if is_url else Path(path).as_posix()
    for token in re.findall(r"\{\w+\}|\*\*/?|\[[^]/]+\]|.", path):
        if name := _PLACEHOLDER.fullmatch(token):
            regex += f"(?P={name[1]})" if f"<{name[1]}>" in regex else f"(?P<{name[1]}>[^/]+)"
        elif token[0] == "[" and token[1:]:
            regex += token.replace("[!", "[^")
        else:
            regex += _WILDCARDS.get(token, re.escape(token))
    files = find(re.sub(rf"\*?({_PLACEHOLDER.pattern}\*?)+", "*", path))
    matches = ((file, re.match(f"{regex}(/|$)", file.name.replace(os.sep, "/"))) for file in files)
    return [(file, match.groupdict()) for file, match in matches if match]


def _partitions(path: str) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in path.replace(os.sep, "/").split("/")[:-1])
    return {
        unquote(key): None if value in _NULL_PARTITIONS else unquote(value)
        for key, equals, value in folders
        if key and equals
    }


def _refuse_copies(files: Iterable[File]) -> None:
    firsts: dict[str, File] = {}
    for file in files:
        if (first := firsts.setdefault(_EXTENSIONS.sub(".", file.location), file)) is not file:
            raise InputError(
                f"{first.name} and {file.name} seem to be one export in two formats, whose rows "
                f"would count twice. Choose one format, as in '*{Path(file.name).suffix}', or "
                "rename one file if their rows differ."
            )


def _local(location: str) -> list[File]:
    if "://" in location:
        scheme = location.partition("://")[0]
        raise InputError(f"Cannot read {scheme}:// URLs. Give a path, or an s3:// URL.")
    with reading(location, "Check the path and its permissions."):
        path = Path(os.path.expanduser(location))  # noqa: PTH111 (it leaves an unknown ~user be)
        paths = [path] if path.exists() else _glob(path)
        return _committed([file for each in paths for file in _files_at(each, frozenset())])


def _glob(pattern: Path) -> list[Path]:
    if not glob.has_magic(str(pattern)):
        beside = [each.name for each in pattern.parent.glob("*")]
        hint = suggest(pattern.name, beside, "files there") if beside else "Check the path."
        raise InputError(f"There is no file or folder {pattern}. {hint}")
    paths = map(Path, sorted(glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    return [path for path in paths if not _is_ignored(path.parts, pattern.parts)]


def _is_ignored(steps: Iterable[str], typed: Iterable[str]) -> bool:
    return any(map(_IGNORED.search, set(steps).difference(typed)))


def _files_at(path: Path, above: frozenset[Path]) -> Iterator[File]:
    if path.is_file():
        yield File.local(path)
    elif not path.is_dir():
        raise InputError(
            f"{path} is a pipe, a device or a broken link, and a log must be read twice. "
            "Save it as a file first."
        )
    elif (real := path.resolve()) not in above:  # or else a link leads in a circle
        for name in sorted(each.name for each in path.iterdir()):
            if not _IGNORED.search(name):
                yield from _files_at(path / name, above | {real})


def _in_s3(url: str) -> list[File]:
    found, typed = s3.find(url), set(url.split("/"))
    files = [File.in_s3(each) for each in found if not _is_ignored(each.url.split("/"), typed)]
    # Each check takes requests, and partitions are many. So one is checked only if it was typed,
    # or if a folder in it is no partition.
    folders = {_parent(each.url) for each in found}
    checked = {_parent(folder) for folder in folders if "=" not in _name(folder)}
    return _committed(files, lambda f: "=" not in _name(f) or _name(f) in typed or f in checked)


def _committed(files: list[File], may_be_table: Callable[[str], bool] = bool) -> list[File]:
    """Return the files that their writers committed, and refuse the parts of a table."""
    folders: dict[str, list[File]] = {}
    for file in files:
        folders.setdefault(_parent(file.location), []).append(file)
    above = {folder: _possible_roots(folder) for folder in folders}
    roots = sorted(filter(may_be_table, {root for each in above.values() for root in each}))
    is_remote = any(map(s3.is_url, roots))
    journals = dict(zip(roots, each_of(_stream_journal, roots, is_remote), strict=True))
    dead = set().union(*each_of(_dead_parts, list(folders.values()), is_remote))
    for folder, parts in folders.items():
        for names in (names for names in map(journals.get, above[folder]) if names is not None):
            dead |= {part for part in parts if _name(part.location) not in names}
    return [file for file in files if file not in dead]


def _parent(location: str) -> str:
    return location.rpartition("/")[0]


def _name(location: str) -> str:
    return location.rpartition("/")[2]


def _possible_roots(folder: str) -> list[str]:
    """Return the folder, and those above it that could be a table which it belongs to."""
    name = _name(folder)
    # Delta may put a file under two random letters, and Iceberg under hashes within data/.
    is_inner = "=" in name or name in ("data", "metadata") or len(name) == 2
    parent = _parent(folder) if is_inner else folder.rpartition("/data/")[0]
    return [folder, *_possible_roots(parent)] if parent not in ("", "s3:/") else [folder]


def _stream_journal(root: str) -> set[str] | None:
    """Return the names that a Spark stream committed in a folder, if any. Refuse a table."""
    tables = [
        table for (mark, end), table in _TABLES.items() if _folder_holds(f"{root}/{mark}", end)
    ]
    if _HIVE_FOLDER.fullmatch(_name(root)):
        root, tables = _parent(root), [("a transactional Hive table", "Export it to Parquet")]
    for kind, way_out in tables:
        raise InputError(
            f"{root} is {kind}, whose folder also holds deleted and unfinished rows. {way_out}."
        )
    if not _folder_holds(journal := f"{root}/_spark_metadata", ""):
        return None
    entries = (entry for file in _files_in(journal, "") for entry in _json_lines(file, skip=1))
    return {unquote(_name(entry["path"])) for entry in entries}


def _dead_parts(parts: list[File]) -> set[File]:
    """Return a folder's parts that Databricks replaced or never committed, or Spark left empty."""
    names = {part: _name(part.location) for part in parts}
    empty = {
        part
        for part, name in names.items()
        if re.fullmatch(r"part-00000-.*\.json(\.gz)?", name)
        and part.size == (20 if name.endswith(".gz") else 0)
    }
    if not empty and not any(map(_TRANSACTION.search, names.values())):
        return set()
    markers = {_name(each.location): each for each in _files_in(_parent(parts[0].location), "_")}
    added, removed = set[str](), set[str]()
    for file in (file for name, file in markers.items() if name.startswith("_committed_")):
        for commit in _json_lines(file):
            added.update(commit["added"])
            removed.update(commit["removed"])
    # VACUUM deletes old markers, so a part whose transaction has none is alive.
    marked = {name.rpartition("_")[2] for name in markers}
    for name in set(names.values()) - added:
        if (transaction := _TRANSACTION.search(name)) and transaction[1] in marked:
            removed.add(name)
    dead = {part for part, name in names.items() if name in removed}
    return dead | empty if "_SUCCESS" in markers or added else dead


def _json_lines(file: File, skip: int = 0) -> list[dict[str, str]]:
    with reading(file.name), file.open(in_order=True) as stream:
        return [json.loads(line) for line in stream.read().splitlines()[skip:]]


def _files_in(folder: str, prefix: str) -> list[File]:
    """Return the files directly in a folder whose names start with the prefix."""
    if s3.is_url(folder):
        bucket, key = s3.bucket_and_key(folder)
        with s3.explained(folder):
            found = s3.objects(bucket, s3.as_folder(key) + prefix, nested=False)
            files = list(map(File.in_s3, found))
    else:
        files = [File.local(path) for path in Path(folder).glob(f"{prefix}*") if path.is_file()]
    return [file for file in files if not _name(file.location).startswith(".")]


def _folder_holds(folder: str, ending: str) -> bool:
    if s3.is_url(folder):
        return s3.folder_holds(folder, ending)
    return os.path.isdir(folder) and (not ending or any(Path(folder).glob(f"*{ending}")))  # noqa: PTH112
