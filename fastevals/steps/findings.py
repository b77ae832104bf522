"""What every analysis gives back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from fastevals.count.encoding import Encoding
from fastevals.count.plan import notes_on_metrics
from fastevals.errors import Note
from fastevals.metrics import Metric
from fastevals.metrics.registry import RANK
from fastevals.metrics.rules import Rule
from fastevals.output.schema import SCHEMAS, slice_columns
from fastevals.steps.labels import facts_of_labels
from fastevals.steps.tables import text


@dataclass(frozen=True)
class Findings:
    tables: dict[str, pl.DataFrame]
    inputs: list[str]
    notes: list[Note]
    facts: dict[str, Any] = field(default_factory=dict)  # for the metadata, as plain JSON values


def findings(
    tables: Mapping[str, pl.DataFrame],
    encoding: Encoding,
    as_of: date | None,
    notes: Sequence[Note] = (),
    rules: Sequence[Rule] = (),
) -> Findings:
    """Return a counted log's tables with its audit, and the facts that a summary needs."""
    plan, task, metrics = encoding.plan, encoding.task, encoding.plan.metrics(encoding.task)
    audit = pl.DataFrame(
        [
            text("reason", list(encoding.audit_of_rows), np.arange(len(encoding.audit_of_rows))),
            pl.Series("rows", np.array(list(encoding.audit_of_rows.values()))),
        ]
    )
    scores = [m for m in plan.models if m.kind == "score" and not m.lacks_threshold]
    scores = scores if plan.applies_thresholds else []
    facts = {
        "task": task.kind,
        "positive": task.positive,
        "metrics": {metric.title: _facts_of(metric) for metric in metrics},
        "named_metrics": [metric.title for metric in dict.fromkeys(plan.named)],
        "thresholds": {m.name: None if m.by_slice else m.alerts_from for m in scores},
        "slice_thresholds": {m.name: m.by_slice.facts for m in scores if m.by_slice},
        "slicings": {
            slicing.title: {plan.columns[key].as_typed: plan.titles[key] for key in slicing.by}
            for slicing in plan.slicings
        },
        "versions": dict(encoding.versions),
        "rules": {rule.text: rule.facts for rule in rules},
        **facts_of_labels(plan),
    }
    final = {name: in_schema(t, name, as_of) for name, t in {**tables, "audit": audit}.items()}
    notes = [*encoding.notes, *notes_on_metrics(metrics, plan), *notes]
    if len(encoding.slices) > 1:
        notes += map(
            _note_on_k, (m for m in metrics if m.parameter == RANK and "binary" in m.tasks)
        )
    return Findings(final, encoding.inputs, notes, facts)


def in_schema(table: pl.DataFrame, name: str, as_of: date | None) -> pl.DataFrame:
    """Return the table's declared columns, between the slice's and the date."""
    columns = dict(zip(table.columns, table.get_columns(), strict=True))
    own = (
        columns[column]
        if dtype is None or dtype == columns[column].dtype
        else columns[column].cast(dtype)
        for column, dtype in SCHEMAS[name].dtypes.items()
    )
    dates = _date(as_of).new_from_index(0, table.height)
    return pl.DataFrame([*(columns[column] for column in slice_columns(table)), *own, dates])


@lru_cache(maxsize=1)
def _date(as_of: date | None) -> pl.Series:
    return pl.Series("as_of", [as_of], pl.Date)


def _note_on_k(metric: Metric) -> Note:
    return Note.remark(
        f"{metric.title} gives each slice or fold the whole k, not a share of it. For one budget "
        "over the whole log, give evaluate --budget."
    )


def _facts_of(metric: Metric) -> dict[str, Any]:
    return {
        "better": metric.better,
        "bounds": [end if math.isfinite(end) else None for end in metric.bounds],
        "uses_threshold": not metric.statistic.needs_scores,
        "needs_labels": metric.needs_labels,
        "is_sum": metric.statistic.is_sum,
    }
