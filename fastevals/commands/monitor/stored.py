"""The incidents of a stored run."""

import polars as pl

from fastevals.output.run import Run
from fastevals.output.statuses import Row


def incidents_in(run: Run, state: str | None = None) -> list[Row]:
    """Return the rows of `incidents` with their facts. In a run of 0.2.0, each change is one."""
    if run.incidents is not None:
        pairs = zip(run.incidents.to_dicts(), run.metadata["incidents"], strict=True)
        rows = [row | facts for row, facts in pairs]
    else:
        states = pl.when(pl.col("until").is_null()).then(pl.lit("open")).otherwise(pl.lit("mended"))
        lacking: dict[str, object] = {
            "incident": None,
            "kind": "worse",
            "cost": None,
            "changes": [],
        }
        rows = [
            row | lacking for row in run.tables["changes"].with_columns(state=states).to_dicts()
        ]
    return [row for row in rows if state in (None, row["state"])]
