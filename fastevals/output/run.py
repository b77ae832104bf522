"""A run as it is stored: its tables, and the facts that are needed to read them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastevals.errors import Note
from fastevals.output.schema import SCHEMAS


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A run's tables and metadata. docs/reference/storage.md lists the fields of `metadata`."""

    tables: dict[str, pl.DataFrame]
    metadata: dict[str, Any]

    def __getattr__(self, name: str) -> pl.DataFrame | None:
        """Return the table of this name, or None if the run lacks it."""
        if name not in SCHEMAS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.tables.get(name)

    @property
    def notes(self) -> list[Note]:
        """The run's warnings and remarks. A run of 0.2.0 or earlier holds only their texts."""
        texts = self.metadata["notes"]
        severities = self.metadata.get("note_severities", ["warning"] * len(texts))
        return [Note(*each) for each in zip(texts, severities, strict=True)]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]


def notes_as_metadata(notes: Iterable[Note]) -> dict[str, list[str]]:
    severities = {note.text: note.severity for note in notes}
    return {"notes": list(severities), "note_severities": list(severities.values())}


def option(run: Run, name: str) -> Any:
    """Return an option as it was resolved, or None if the command has no such option."""
    return run.metadata.get("options", {}).get(name)


def confidence(run: Run) -> float:
    return float(option(run, "confidence") or 0.95)


def better(run: Run, metric: str) -> str | None:
    """Return whether higher or lower is better for a metric, or None where neither is."""
    direction: str | None = run.metadata["metrics"][metric]["better"]
    return direction


def bounds(run: Run, metric: str) -> tuple[float, float]:
    low, high = run.metadata["metrics"][metric]["bounds"]
    return -math.inf if low is None else low, math.inf if high is None else high


def audit_of(run: Run) -> dict[str, int]:
    return {} if run.audit is None else dict(run.audit.select("reason", "rows").iter_rows())
