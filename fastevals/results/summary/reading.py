"""Reading a run's tables: their overall rows, and names for their slices, metrics and models."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar

import polars as pl

from fastevals.metrics import metric_named
from fastevals.results.result import Result
from fastevals.results.summary.digits import percent
from fastevals.results.summary.statuses import Row

Item = TypeVar("Item")

IS_OVERALL = pl.col("slicing") == "overall"


def option(result: Result, name: str) -> Any:
    return result.metadata.get("options", {}).get(name)


def distinct(table: pl.DataFrame, column: str) -> list[Any]:
    return table[column].unique(maintain_order=True).to_list()


def in_groups(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def better(metric: str) -> str | None:
    """Whether higher or lower is better. None where neither is."""
    return metric_named(metric).better


def confidence(result: Result) -> float:
    return float(option(result, "confidence") or 0.95)


def with_intervals(title: str, result: Result, table: pl.DataFrame) -> str:
    if table["lower"].null_count() == table.height:
        return title
    return f"{title}, with {percent(confidence(result))} intervals"


def metric_name(row: Row) -> str:
    label = row["class_label"]
    return str(row["metric"]) if label is None else f"{row['metric']} of {label}"


def key_columns(slicing: str, columns: Sequence[str]) -> dict[str, str]:
    """Each key of a slicing, as --by spells it, and the column that holds it."""
    keys = {}
    for key in [slicing] if f"by_{slicing}" in columns else map(str.strip, slicing.split(",")):
        name, _, bucket = key.rpartition(":")
        if found := [c for c in (f"by_{key}", f"by_{name}_{bucket}") if c in columns]:
            keys[key] = found[0]
    return keys


def slice_name(row: Row) -> str:
    keys = key_columns(row["slicing"], list(row))
    return ", ".join(f"{k}={key_text(row[column])}" for k, column in keys.items()) or row["slicing"]


def key_text(key: Any) -> str:
    if key is None:
        return "(null)"
    if isinstance(key, datetime):
        exact = key.second or key.microsecond
        return key.isoformat(" ", "auto" if exact else "minutes").removesuffix("+00:00")
    text = str(key)
    return text if text and text == text.strip() else f'"{text}"'
