"""The demo's job: where its log goes, and how it is evaluated."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastevals.errors import InputError
from fastevals.options import Options, flag

LOG = "fraud_log.parquet"
OPTIONS: dict[str, Any] = {
    "label": "label",
    "score": ["champion", "challenger"],
    "baseline": "champion",
    "by": "country",
    "out": "fastevals-demo",
}
_MARK = "fastevals-demo"


def write_log(folder: str) -> str:
    """Write the synthetic log into a folder, over an earlier demo's but no other file."""
    from fastevals.cli.synthetic import fraud_log, with_break

    if "://" in folder:
        raise InputError(f"The demo writes to a disk, not to {folder}. Choose another --out.")
    path = Path(folder).expanduser() / LOG
    draft = path.with_name(f".{LOG}.draft")
    try:
        if path.exists() and not _is_ours(path):
            raise InputError(
                f"{path} would be overwritten, and the demo did not write it. "
                "Move it away, or choose another --out."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with_break(fraud_log()).write_parquet(draft, metadata={_MARK: "synthetic"})
        draft.replace(path)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {path}: {cause}. Choose another --out.") from error
    return str(path)


def command_line(log: str, options: Options) -> str:
    """The command that repeats the demo's evaluation."""
    words = ["fastevals", "evaluate", log]
    for name in OPTIONS:
        value = getattr(options, name)
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag(name), item]
    return shlex.join(words)


def next_step(log: str) -> str:
    """The command that finds the log's break."""
    flags = "--label label --score champion --time ts --by country"
    return f"Something in this log broke. To find it:\nfastevals monitor {shlex.quote(log)} {flags}"


def _is_ours(path: Path) -> bool:
    import polars as pl

    with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
        return _MARK in pl.read_parquet_metadata(file)
    return False
