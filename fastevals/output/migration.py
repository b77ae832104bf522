"""The facts that release 0.1.0 did not store, worked out from a run's options and tables.

Nothing else in this package parses an option or looks up a metric.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastevals.errors import InputError
from fastevals.metrics import metric_named
from fastevals.metrics.rules import rule
from fastevals.output.run import Run, option
from fastevals.output.store import Location, read_run

_TITLES = {"evaluate": "Evaluation", "folds": "Cross-validation"}


def migrated(run: Run) -> dict[str, Any]:
    """Return the run's metadata, filled in with the facts that an older release did not store."""
    lacking = {name: find for name, find in _FACTS.items() if name not in run.metadata}
    return run.metadata | {name: find(run) for name, find in lacking.items()}


def _values(run: Run, *columns: str) -> list[str]:
    """Return the distinct values that any table has in these columns."""
    # The --id column of `splits` can have any name.
    tables = [table for name, table in run.tables.items() if name != "splits"]
    found = (table[c] for table in tables for c in columns if c in table)
    return list(dict.fromkeys(v for column in found for v in column.unique(maintain_order=True)))


def _metrics(run: Run) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for name in _values(run, "metric", "objective"):
        facts[name] = {"better": None, "bounds": [None, None], "uses_threshold": True}
        with suppress(InputError):  # a caller may have added rows of their own to a table
            metric = metric_named(name)
            facts[name] = {
                "better": metric.better,
                "bounds": [end if math.isfinite(end) else None for end in metric.bounds],
                "uses_threshold": metric.family in ("confusion", "money"),
            }
    return facts


def _named_metrics(run: Run) -> list[str]:
    named = [metric_named(text).title for text in option(run, "metric") or ()]
    return _values(run, "objective") + named


def _thresholds(run: Run) -> dict[str, float]:
    if "threshold" not in run.metadata.get("options", {}):
        return {}
    given = dict(text.rpartition("=")[::2] for text in option(run, "threshold"))
    return {model: float(given.get(model, given.get("", 0.5))) for model in option(run, "score")}


def _slicings(run: Run) -> dict[str, dict[str, str]]:
    columns = {column for table in run.tables.values() for column in table.columns}
    slicings: dict[str, dict[str, str]] = {}
    for title in _values(run, "slicing"):
        slicings[title] = {}
        text = "overall" if title == '"overall"' else title  # a column of that name is quoted
        keys = [text] if f"by_{text}" in columns else map(str.strip, text.split(","))
        for key in keys if title != "overall" else ():
            name, _, bucket = key.rpartition(":")
            if found := [c for c in (f"by_{key}", f"by_{name}_{bucket}") if c in columns]:
                slicings[title][key] = found[0]
    return slicings


def _rules(run: Run) -> dict[str, Any]:
    gates = [] if run.gates is None else run.gates["rule"].unique(maintain_order=True).to_list()
    return {
        r.text: {
            "metric": r.metric.title,
            "of": "delta" if r.is_delta else "value",
            "sign": r.sign,
            "bound": r.bound,
            "is_failure": False,
        }
        for r in map(rule, [*gates, *(option(run, "subject_to") or ())])
    }


def _title(run: Run) -> str:
    command: str = run.metadata.get("command", "")
    return _TITLES.get(command, command.capitalize())


_FACTS: dict[str, Callable[[Run], Any]] = {
    "metrics": _metrics,
    "named_metrics": _named_metrics,
    "thresholds": _thresholds,
    "slicings": _slicings,
    "rules": _rules,
    "title": _title,
}


def load_run(folder: Location) -> Run:
    """Read the run in a folder, and add the facts that an older release did not store."""
    stored = Run(*read_run(folder))
    return Run(stored.tables, migrated(stored))
