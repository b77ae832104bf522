"""A summary for scripts, in strict JSON."""

import json
import math
from datetime import date, time
from typing import Any

import polars as pl

from fastevals.results.result import Result
from fastevals.results.summary.comparison import judged
from fastevals.results.summary.reading import option
from fastevals.results.summary.rows import audit_of
from fastevals.results.summary.validation import split_sizes

_FACTS = ("format_version", "version", "run_id", "command", "task", "positive", "notes")


def render(result: Result) -> str:
    """The run's facts, and as lists of rows its tables, but for curves, folds and splits."""
    tables = {
        "metrics": result.metrics,
        "confusion": result.confusion,
        "comparison": judged(result),
        "gates": result.gates,
        "thresholds": result.thresholds,
        "summary": result.summary,
        "split_sizes": split_sizes(result),
    }
    summary = {
        **{fact: result.metadata.get(fact) for fact in _FACTS},
        "as_of": option(result, "as_of"),
        "out": option(result, "out"),
        "verdict": result.verdict,
        "audit": audit_of(result) or None,
        **{name: _rows(table) for name, table in tables.items() if table is not None},
    }
    return json.dumps(summary, allow_nan=False, default=_as_text)


def _rows(table: pl.DataFrame) -> list[dict[str, Any]]:
    rows = table.drop("as_of", strict=False).to_dicts()
    # JSON has no number for these, and null would mean "undefined".
    for column in table.select(pl.selectors.float()):
        for index in column.is_finite().not_().arg_true():
            number = column[index]
            infinity = "Infinity" if number > 0 else "-Infinity"
            rows[index][column.name] = "NaN" if math.isnan(number) else infinity
    return rows


def _as_text(key: Any) -> str:
    return key.isoformat() if isinstance(key, date | time) else str(key)
