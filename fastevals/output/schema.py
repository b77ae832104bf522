"""How a table's columns are declared, and the tables that several commands write.

It imports Polars late, as the command line reads the declarations before any command runs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

# None stands for a period, which keeps its own type: a date, or for hours a zoned time.
Columns = Mapping[str, type | None]

METRIC: Columns = {"metric": str, "class_label": str}
INTERVAL: Columns = {"lower": float, "upper": float}
OUTCOMES: Columns = dict.fromkeys(("tp", "fp", "fn", "tn"), int)
SIZE: Columns = {"rows": int, "positives": int}


@dataclass(frozen=True)
class Schema:
    """A table's own columns. They follow those of the slice, if any, and `as_of` follows them."""

    name: str
    columns: Columns
    is_sliced: bool
    is_long: bool  # too long for --json

    @cached_property
    def dtypes(self) -> "dict[str, pl.DataType | None]":
        import polars as pl

        known = {str: pl.String(), int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean()}
        return {name: known[kind] if kind else None for name, kind in self.columns.items()}


SCHEMAS: dict[str, Schema] = {}


def table(name: str, columns: Columns, *, is_sliced: bool = True, is_long: bool = False) -> Schema:
    """Declare a table, which a run can then store, load and give as an attribute."""
    SCHEMAS[name] = Schema(name, columns, is_sliced, is_long)
    return SCHEMAS[name]


AUDIT = table("audit", {"reason": str, "rows": int}, is_sliced=False)
# fmt: off
COMPARISON = table("comparison", {
    "model": str, "baseline": str, **METRIC, "difference": float, **INTERVAL, "method": str,
    "test": str, "statistic": float, "p_value": float, "p_adjusted": float, "status": str,
})
# fmt: on


def slice_columns(table: "pl.DataFrame") -> list[str]:
    """Return the columns that say which slice a row is about."""
    return [name for name in table.columns if name == "slicing" or name.startswith("by_")]
