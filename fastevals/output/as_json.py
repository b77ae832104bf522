"""A summary for scripts, in strict JSON."""

import json
import math
from datetime import date, time
from typing import Any

import polars as pl

from fastevals.output.layout import Layout
from fastevals.output.run import Run, audit_of, option
from fastevals.output.schema import AUDIT, SCHEMAS

_FACTS = ("format_version", "version", "run_id", "command", "task", "positive", "notes")


def render(run: Run, layout: Layout) -> str:
    """Return the run's facts, and its tables as lists of rows, as JSON."""
    tables = {name: table for name, table in run.tables.items() if not SCHEMAS[name].is_long}
    tables.pop(AUDIT.name, None)  # it is printed as an object
    derived = {**tables, **layout.json_tables(run)}
    summary = {
        **{fact: run.metadata.get(fact) for fact in _FACTS},
        "as_of": option(run, "as_of"),
        "out": option(run, "out"),
        "verdict": layout.verdict(run),
        "applied_thresholds": {
            model: threshold
            if threshold is None or math.isfinite(threshold)
            else _spelled(threshold)
            for model, threshold in run.metadata["thresholds"].items()
        },
        "audit": audit_of(run) or None,
        **{name: _rows(table) for name, table in derived.items() if table is not None},
    }
    return json.dumps(summary, allow_nan=False, default=_as_text)


def _rows(table: pl.DataFrame) -> list[dict[str, Any]]:
    rows = table.drop("as_of", strict=False).to_dicts()
    for column in table.select(pl.selectors.float()):
        for index in column.is_finite().not_().arg_true():
            rows[index][column.name] = _spelled(column[index])
    return rows


def _spelled(number: float) -> str:
    """Spell NaN or an infinity as text. JSON has no such number, and null would mean undefined."""
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _as_text(key: Any) -> str:
    return key.isoformat() if isinstance(key, date | time) else str(key)
