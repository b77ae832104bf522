"""What a run gives back."""

from dataclasses import dataclass
from typing import Any

import polars as pl

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The tables of one run, each a Polars frame and an attribute: `result.metrics`.

    `metadata` holds `format_version`, `version`, `run_id`, `command`, `options` (resolved),
    `inputs` (the files read), `task`, `positive` (the positive class's name) and `notes`.
    """

    tables: dict[str, pl.DataFrame]
    metadata: dict[str, Any]
