"""What every analysis gives back."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Findings:
    tables: dict[str, pl.DataFrame]
    inputs: list[str]
    notes: list[str]
    task: str | None = None
    positive: str | None = None
