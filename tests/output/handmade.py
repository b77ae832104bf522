"""Results made by hand, so that a test states exactly the numbers that it shows."""

from datetime import date

import polars as pl

from fastevals.api.result import Result
from fastevals.commands import COMMANDS
from fastevals.output.layout import MetricTable
from fastevals.output.migration import migrated
from fastevals.output.run import Run
from fastevals.output.schema import SCHEMAS
from fastevals.resolve import describe, resolve

REASONS = ("filtered", "immature", "unlabelled", "missing_score", "used")
USUAL = {
    "slicing": "overall",
    "model": "new",
    "baseline": "old",
    "metric": "recall",
    "value": 0.8,
    "lower": 0.7,
    "upper": 0.9,
    "rows": 1000,
    "positives": 100,
    "status": "ok",
    "as_of": date(2026, 3, 1),
}


def table(name, rows):
    """A table from rows, or a frame, that give only the columns that matter."""
    if isinstance(rows, pl.DataFrame):
        rows = rows.with_columns(**{c: pl.lit(v) for c, v in USUAL.items() if c not in rows})
    else:
        rows = pl.DataFrame([USUAL | row for row in rows], infer_schema_length=None)
    columns = [
        (pl.col(c) if c in rows else pl.lit(None)).cast(kind or pl.Date).alias(c)
        for c, kind in SCHEMAS[name].dtypes.items()
    ]
    keys = ["slicing", pl.col("^by_.*$")] if SCHEMAS[name].is_sliced else []
    return rows.select(*keys, *columns, "as_of")


def result(command="evaluate", *, options=None, audit=None, notes=(), task="binary", **tables):
    counts = dict.fromkeys(REASONS, 0) | {"used": 1000} | (audit or {})
    counts = {"read": sum(counts.values()), **counts}
    _, resolved = resolve(
        COMMANDS[command], "log.parquet", {"as_of": USUAL["as_of"], **(options or {})}
    )
    metadata = {
        "format_version": 1,
        "version": "0.1.0",
        "run_id": "run",
        "command": command,
        "options": describe(COMMANDS[command], resolved),
        "inputs": ["log.parquet"],
        "task": task,
        "positive": "1" if task == "binary" else None,
        "notes": list(notes),
    }
    made = {name: table(name, rows) for name, rows in tables.items()}
    if command == "evaluate":
        made.setdefault("metrics", table("metrics", [{}]).clear())
    made["audit"] = pl.DataFrame({"reason": list(counts), "rows": list(counts.values())})
    return Result(made, migrated(Run(made, metadata)))


def confusion(tp, fn, fp, tn, model="new"):
    cells = {("1", "1"): tp, ("1", "0"): fn, ("0", "1"): fp, ("0", "0"): tn}
    return [
        {"model": model, "actual": actual, "predicted": predicted, "count": n, "weight": n}
        for (actual, predicted), n in cells.items()
    ]


def shops(slices, metrics=("recall",), models=("new",)):
    """Metrics by shop, overall first. The higher a shop's number, the higher its values."""
    number = pl.int_range(-1, slices)
    value = 0.2 + 0.6 * number / slices
    rows = pl.select(
        slicing=pl.when(number < 0).then(pl.lit("overall")).otherwise(pl.lit("shop")),
        by_shop=pl.when(number >= 0).then(pl.format("shop-{}", number)),
        value=value,
        lower=value - 0.1,
        upper=value + 0.1,
    )
    for name, values in (("model", models), ("metric", metrics)):
        rows = rows.join(pl.DataFrame({name: values}), how="cross", maintain_order="left_right")
    return rows


def hostile(text):
    """A result with `text` wherever a user's words can stand."""
    own = {"model": text, "baseline": text + "0"}
    sliced = {**own, "slicing": text, f"by_{text}": text}
    point = {**own, "tp": 1, "fn": 1, "fp": 1, "tn": 1, "precision": 0.5, "recall": 0.5, "fpr": 0.5}
    return result(
        options={"where": text},
        notes=[text],
        metrics=[own, sliced, {**own, "class_label": text}],
        confusion=[{**own, "actual": text, "predicted": text, "count": 1, "weight": 1}],
        comparison=[{**row, "difference": -0.1, "p_adjusted": 0.01} for row in (own, sliced)],
        gates=[{**sliced, "rule": f"{text}:recall>=0.95", "verdict": "fail"}],
        curves=[point],
    )


def daily(days, **more):
    """Rows of a slicing by day, for these days of January."""
    return [{"slicing": "ts:day", "by_ts_day": date(2026, 1, day), **more} for day in days]


METRICS = MetricTable("metrics")


def layout_of(run):
    return COMMANDS[run.metadata["command"]].layout


def rendered(run):
    return run._page()
