"""Reading a whole log, as the tests of this layer do."""

import pickle
from pathlib import Path

import polars as pl
import pytest

from fastevals.commands import COMMANDS
from fastevals.count.groups import as_plain
from fastevals.errors import InputError
from fastevals.read import Column, ReadOptions, Source
from fastevals.resolve import resolve

LABEL = Column("label", "class", "label")
SCORE = Column("score", "number", "score")
SCORED = {"label": LABEL, "score": SCORE}


def key(name, bucket=None):
    return Column(name, "key", "by", bucket)


def select(log, columns=SCORED, **options):
    log, options = resolve(COMMANDS["evaluate"], log, {"label": "label", **options})
    return Source(log, options.narrow(ReadOptions)).select(columns)


def batches(log, names, noticed=None):
    """Each part is read from a copy, as a worker would read it."""
    parts = pickle.loads(pickle.dumps(log.parts))
    return [as_plain(batch) for part in parts for batch in part.batches(list(names), noticed)]


def read(log, columns=SCORED, **options):
    return pl.concat(batches(select(log, columns, **options), columns), how="vertical_relaxed")


def values(log, column, **options):
    return read(log, {"value": column}, **options)["value"].to_list()


def reasons(log, **options):
    columns = {"label": LABEL} if "mature_after" in options else {}
    return read(log, columns, **options)["reason"].to_list()


def notes(log, columns=SCORED, **options):
    selected = select(log, columns, **options)
    collected = [set[str]() for _ in selected.parts]
    for part, noticed in zip(selected.parts, collected, strict=True):
        list(part.batches(list(columns), noticed))
    merged = set().union(*collected)
    return "\n".join(note.text for note in selected.notes + selected.notes_from(merged))


def refusal(log, columns=SCORED, **options):
    with pytest.raises(InputError) as raised:
        read(log, columns, **options)
    return str(raised.value)


def write(name, content):
    """Text or bytes as they are, and a dict or frame as Parquet."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        pl.DataFrame(content).write_parquet(path)
    return name
