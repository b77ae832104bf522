"""A report is mailed around, so it names no folder of its author's machine and no row's id."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from fastevals.options import Declaration, values
from fastevals.output.run import Run

# A note quotes a value from the log after "such as", in Python's spelling.
_EXAMPLE = re.compile(
    r""",? such as (?:b?'(?:[^'\\]|\\.)*'|b?"(?:[^"\\]|\\.)*"|[\w.]+\(.*?\)+|-?\d(?:\S*\d)?)"""
)


def without_private_details(run: Run, declared: Mapping[str, Declaration]) -> Run:
    """Return the run with file names in place of paths, and no quoted rows in its notes."""
    options, inputs = dict(run.metadata.get("options", {})), run.metadata["inputs"]
    paths = list(inputs)
    for name, declaration in declared.items():
        if (declaration.is_path or name == "config") and options.get(name):
            given = list(map(str, values.items(options[name])))
            paths += given
            options[name] = list(map(_file_name, given))
    if column := _id_column_in_filter(options):
        options["where"] = f"a condition on {column}"
    folders = _folder_pattern(paths)
    notes = [folders.sub("", _EXAMPLE.sub("", note)) for note in run.metadata["notes"]]
    public = {"options": options, "inputs": list(map(_file_name, inputs)), "notes": notes}
    public["logs"] = list(map(_file_name, run.metadata.get("logs", ())))
    return Run(run.tables, run.metadata | public)


def _file_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _id_column_in_filter(options: dict[str, Any]) -> str | None:
    """Return the column of --id or --cluster if --where mentions it, and so may list its values."""
    condition = str(options.get("where") or "")
    for column in filter(None, (options.get("id"), options.get("cluster"))):
        if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", condition, re.IGNORECASE):
            return str(column)
    return None


def _folder_pattern(paths: Iterable[str]) -> re.Pattern[str]:
    """Match the folders above any of these paths, where a word starts with one."""
    folders = {path[: slash.end()] for path in paths for slash in re.finditer("/", path)}
    longest_first = sorted(folders | {"/"}, key=len, reverse=True)
    return re.compile(rf"""(?<![^\s'"(])(?:{"|".join(map(re.escape, longest_first))})(?=[\w*])""")
