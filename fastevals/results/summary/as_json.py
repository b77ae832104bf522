"""A summary for scripts, in strict JSON."""

import json
import math
from datetime import date, time
from typing import Any

import polars as pl

from fastevals.results.run import Run, option
from fastevals.results.summary.audit import audit_of
from fastevals.results.summary.comparison import judged
from fastevals.results.summary.validation import split_sizes

_FACTS = ("format_version", "version", "run_id", "command", "task", "positive", "notes")
# Too long to print, but for the audit, which is printed as an object.
_LEFT_OUT = ("audit", "curves", "folds", "splits", "series", "sweep", "calibration", "draws")


def render(run: Run) -> str:
    """The run's facts, and its tables as lists of rows."""
    tables = {name: table for name, table in run.tables.items() if name not in _LEFT_OUT}
    derived = {"comparison": judged(run, run.comparison), "split_sizes": split_sizes(run)}
    summary = {
        **{fact: run.metadata.get(fact) for fact in _FACTS},
        "as_of": option(run, "as_of"),
        "out": option(run, "out"),
        "verdict": run.verdict,
        "applied_thresholds": {
            model: threshold
            if threshold is None or math.isfinite(threshold)
            else _spelled(threshold)
            for model, threshold in run.metadata["thresholds"].items()
        },
        "audit": audit_of(run) or None,
        **{name: _rows(table) for name, table in (tables | derived).items() if table is not None},
    }
    return json.dumps(summary, allow_nan=False, default=_as_text)


def _rows(table: pl.DataFrame) -> list[dict[str, Any]]:
    rows = table.drop("as_of", strict=False).to_dicts()
    for column in table.select(pl.selectors.float()):
        for index in column.is_finite().not_().arg_true():
            rows[index][column.name] = _spelled(column[index])
    return rows


def _spelled(number: float) -> str:
    """JSON has no number for these, and null would mean undefined."""
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _as_text(key: Any) -> str:
    return key.isoformat() if isinstance(key, date | time) else str(key)
