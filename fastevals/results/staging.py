"""Replacing several files as one.

The new files are written under hidden names. A commit file, which lists the files to remove, then
appears in one step: before it the folder means the old files, and after it the new. The moves that
follow can be cut short and taken up again by anyone who holds the folder's lock.
"""

import json
from collections.abc import Collection, Iterable

from fastevals.results.folder import Folder

HIDDEN = ".fastevals-"
COMMIT = f"{HIDDEN}commit"
_STAGED = ".staged"


def replace_files(folder: Folder, files: Iterable[tuple[str, bytes]], stale: list[str]) -> None:
    """Write `files` and remove `stale`: all of it or none. The folder must be settled."""
    draft = _staged_name("commit")
    try:
        for name, data in files:
            folder.write(_staged_name(name), data)
        folder.write(draft, json.dumps(stale).encode())
        folder.rename(draft, COMMIT)
    finally:
        settle(folder)


def settle(folder: Folder) -> None:
    """Finish a replacement that was committed, and clear away one that was not."""
    present = folder.listing()
    for name, source in unfinished(folder, present).items():
        if source:
            folder.rename(source, name)
        else:
            folder.remove(name)
    for leftover in _staged_files(folder.listing()).values():
        folder.remove(leftover)
    if COMMIT in present:
        folder.remove(COMMIT)


def unfinished(folder: Folder, present: Collection[str]) -> dict[str, str | None]:
    """What a commit has yet to change: a name, and where its new content is. None is a removal."""
    if COMMIT not in present:
        return {}
    with folder.open(COMMIT) as file:
        stale = json.loads(file.read())
    moves = {name: source for name, source in _staged_files(present).items() if name != "commit"}
    return {name: None for name in stale if name in present} | moves


def _staged_name(name: str) -> str:
    return f"{HIDDEN}{name}{_STAGED}"


def _staged_files(present: Iterable[str]) -> dict[str, str]:
    return {
        name.removeprefix(HIDDEN).removesuffix(_STAGED): name
        for name in present
        if name.startswith(HIDDEN) and name.endswith(_STAGED)
    }
