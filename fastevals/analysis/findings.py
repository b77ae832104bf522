"""What every analysis gives back."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Findings:
    tables: dict[str, pl.DataFrame]
    inputs: list[str]
    notes: list[str]
    facts: dict[str, Any] = field(default_factory=dict)  # for the metadata, as plain JSON values
