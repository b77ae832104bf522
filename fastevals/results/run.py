"""A run as it is stored: its tables, and the facts that are needed to read them."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastevals.schemas import Tables

_WORST_FIRST = ("fail", "inconclusive", "pass")


@dataclass(frozen=True, eq=False, repr=False)
class Run(Tables):
    """docs/storage.md lists the fields of `metadata`."""

    tables: dict[str, pl.DataFrame]
    metadata: dict[str, Any]

    @property
    def verdict(self) -> str | None:
        """fail, inconclusive or pass: the worst of any gate, or fail while a change lasts.

        None where nothing was judged.
        """
        if self.changes is not None:
            return "fail" if self.changes["until"].has_nulls() else "pass"
        if self.gates is None:
            return None
        # Where no gate could be judged, nothing has been shown to pass.
        return min(self.gates["verdict"].unique(), key=_WORST_FIRST.index, default="inconclusive")


def option(run: Run, name: str) -> Any:
    """An option as it was resolved. None if the command has no such option."""
    return run.metadata.get("options", {}).get(name)


def confidence(run: Run) -> float:
    return float(option(run, "confidence") or 0.95)


def better(run: Run, metric: str) -> str | None:
    """Whether higher or lower is better. None where neither is."""
    direction: str | None = run.metadata["metrics"][metric]["better"]
    return direction


def bounds(run: Run, metric: str) -> tuple[float, float]:
    low, high = run.metadata["metrics"][metric]["bounds"]
    return -math.inf if low is None else low, math.inf if high is None else high
