"""`rank`: which method is best over many data sets."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastevals.analysis.findings import Findings
from fastevals.errors import InputError, Remark, counted, listing, suggest
from fastevals.inference.ranks import ranks_of
from fastevals.logs import REASON, Column, Diagnostics, ReadOptions, Source, open_source
from fastevals.logs.strings import is_blank
from fastevals.metrics import metric_named
from fastevals.options import Options, flag, values
from fastevals.results.result import Result, load
from fastevals.runner import Runner
from fastevals.schemas import UNSLICED

_OF_A_RESULT = ("slicing", "model", "metric", "class_label", "value")
_DIGITS = 12  # values that agree this far are a tie: means of equal folds differ by rounding


def rank(table: Any, options: Options, runner: Runner) -> Findings:
    if bool(options.maximize) == bool(options.minimize):
        raise InputError("rank needs either --maximize or --minimize, with the column to rank by.")
    goal = "maximize" if options.maximize else "minimize"
    name = getattr(options, goal)
    run = _run_in(table, options.out)
    source = open_source(table if run is None else _values_of(run), options.narrow(ReadOptions))
    if name not in source.names and set(_OF_A_RESULT) <= set(source.names):
        scores, inputs, notes = _read(source, _result_columns(source, goal))
        scores, name = _of_metric(scores, name, options.dataset)
        notes += _direction_notes(name, goal, run)
    else:
        scores, inputs, notes = _read(source, _plain_columns(options, goal))
    models, matrix = _matrix(scores, source.name, notes)

    if options.baseline and options.baseline not in models:
        hint = suggest(options.baseline, models, "models")
        raise InputError(f"--baseline {options.baseline!r} is none of the models. {hint}")
    gains = matrix.select(pl.all().round_sig_figs(_DIGITS)).to_numpy().T
    found = ranks_of(
        gains if options.maximize else -gains,
        models.index(options.baseline) if options.baseline else None,
        options.confidence,
    )
    columns = found._asdict() | {
        "model": models,
        "datasets": matrix.height,
        "mean_value": matrix.to_numpy().mean(axis=0),
        "baseline": models[found.baseline],
    }
    ranks = pl.DataFrame({key: columns[key] for key in UNSLICED["ranks"]}, UNSLICED["ranks"])
    ranks = ranks.fill_nan(None).sort("mean_rank", pl.col("model") != pl.col("baseline"), "model")
    notes += _power_notes(matrix.height, len(models), options.confidence)
    dated = ranks.with_columns(as_of=pl.lit(options.as_of, pl.Date))
    facts = {"ranked_by": name, "behind": list(compress(models, found.is_behind))}
    return Findings({"ranks": dated}, inputs, notes, facts)


def _run_in(table: Any, out: str | None) -> Result | None:
    """The run that TABLE is, or holds as a folder."""
    first, *others = values.items(table) or [None]
    if others or not isinstance(first, str | os.PathLike):
        return first if isinstance(first, Result) and not others else None
    run = None
    with suppress(InputError):  # it is then read as a table, which has its own messages
        run = load(first)
    if run and out and Path(out).resolve() == Path(first).resolve():
        raise InputError(f"--out would replace the run in {out} with its ranks. Name a new folder.")
    return run


def _values_of(run: Result) -> pl.DataFrame:
    if (table := run.summary if run.metrics is None else run.metrics) is None:
        raise InputError(
            f"rank reads a run of evaluate or folds, and this is one of {run.metadata['command']}."
        )
    return table


def _plain_columns(options: Options, goal: str) -> dict[str, Column]:
    if not options.dataset or not options.model_column:
        raise InputError(
            "rank needs --dataset and --model-column, the columns that say where each value was "
            "measured, and of which method."
        )
    return {
        "dataset": Column(options.dataset, "key", "dataset"),
        "model": Column(options.model_column, "key", "model_column"),
        "value": Column(getattr(options, goal), "number", goal),
    }


def _result_columns(source: Source, goal: str) -> dict[str, Column]:
    names = [n for n in source.names if n in (*_OF_A_RESULT, "estimator") or n.startswith("by_")]
    return {name: Column(name, "number" if name == "value" else "key", goal) for name in names}


def _read(source: Source, columns: dict[str, Column]) -> tuple[pl.DataFrame, list[str], list[str]]:
    """The rows that --where keeps, with their keys as text. Then the files, and the notes."""
    log, diagnostics = source.select(columns), Diagnostics()
    batches = [batch for part in log.parts for batch in part.batches(list(columns), diagnostics)]
    log.check_unchanged()
    rows = pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame()
    notes = [*log.notes, *log.notes_from(diagnostics)]
    if REASON in rows.columns:
        notes.append(Remark(f"--where left out {counted(int((rows[REASON] > 0).sum()))}."))
        rows = rows.filter(pl.col(REASON) == 0).drop(REASON)
    if rows.is_empty():
        raise InputError(f"{log.name} has no rows to rank. Check the path, and any --where.")
    rows = rows.with_columns(pl.exclude("value").cast(pl.String), pl.col("value").cast(pl.Float64))
    for key in sorted({"dataset", "model"} & set(columns)):
        rows = rows.with_columns(pl.col(key).str.replace_all("\xa0", " ").str.strip_chars())
        if empty := int(is_blank(rows[key]).sum()):
            raise InputError(
                f"{log.name}: {flag(columns[key].option)} {columns[key].name!r} is empty in "
                f"{counted(empty)}. Fill or remove them."
            )
    return rows, list(log.inputs), notes


def _of_metric(rows: pl.DataFrame, metric: str, dataset: str | None) -> tuple[pl.DataFrame, str]:
    """From a result's table, the values of one metric in the slices of one slicing."""
    metrics = rows["metric"].unique(maintain_order=True).to_list()
    if metric not in metrics:
        with suppress(InputError):
            metric = metric_named(metric).title  # from an alias
    if metric not in metrics:
        raise InputError(f"The run has no metric {metric!r}. {suggest(metric, metrics, 'metrics')}")
    slicings = [each for each in rows["slicing"].unique(maintain_order=True) if each != "overall"]
    named = [each for each in slicings if dataset in (None, each, f"by_{each}")]
    if len(named) != 1:
        raise InputError(
            f"The run is sliced by {listing(slicings)}. Name one of these in --dataset."
            if slicings
            else "The run is not sliced by data set. Run it again with --by COL."
        )
    rows = rows.filter(slicing=named[0], metric=metric)
    if rows["class_label"].count():
        raise InputError(f"{metric} has a value for each class. Rank by one such as f1_macro.")
    if "estimator" in rows.columns:
        rows = rows.filter(estimator="mean")
    keys = [key for key in rows if key.name.startswith("by_") and key.count()]
    names = pl.concat_str(
        [pl.lit(key).fill_null("(null)") for key in keys] or pl.lit(""), separator=", "
    )
    return rows.select("model", "value", dataset=names), metric


def _direction_notes(metric: str, goal: str, run: Result | None) -> Iterator[str]:
    better = run and run.metadata.get("metrics", {}).get(metric, {}).get("better")
    with suppress(InputError):
        better = better or metric_named(metric).better
    if better == ("lower" if goal == "maximize" else "higher"):
        yield f"A {better} {metric} is better, so {flag(goal)} ranks the worst method first."


def _matrix(scores: pl.DataFrame, table: str, notes: list[str]) -> tuple[list[str], pl.DataFrame]:
    """The models, and a column of values for each, over the data sets where all have one."""
    value = pl.col("value").fill_nan(None)
    pairs = scores.group_by("dataset", "model").agg(
        value=pl.when(value.count() == pl.len()).then(value.sort().mean()), rows=pl.len()
    )
    pairs = pairs.sort("dataset", "model")
    if len(uneven := pairs.filter(pl.col("rows") > pl.col("rows").min().over("dataset"))):
        dataset, model, _, rows = uneven.row(0)
        raise InputError(
            f"{table}: {model!r} has {rows} values on {dataset!r}, and another model has fewer. "
            "Keep one value for each model and data set, or the same folds for all."
        )
    if pairs.height < scores.height:
        notes.append(
            f"A model has up to {pairs['rows'].max()!s} values on a data set, and their mean is "
            "ranked. If they are not folds or seeds of one metric, choose among them with --where."
        )

    models = pairs["model"].unique().sort().to_list()
    if len(models) < 2:
        raise InputError(f"{table} has only the model {models[0]!r}, and rank needs two or more.")
    is_complete = pl.col("value").count().over("dataset") == len(models)
    complete, partial = pairs.filter(is_complete), pairs.filter(~is_complete)
    if (datasets := complete.height // len(models)) < 2 or len(partial):
        left_out = partial["dataset"].unique(maintain_order=True).to_list()
        held = partial.drop_nulls("value")["model"].value_counts().filter(count=len(left_out))
        lacking = [model for model in models if model not in held["model"]]
        why = f" Values of {listing(lacking)} are missing on {listing(left_out)}." * bool(left_out)
        if datasets < 2:
            raise InputError(
                f"rank needs two or more data sets with a value for every model, and {table} has "
                f"{datasets}.{why} Add data sets, or leave models out with --where."
            )
        notes.append(f"The ranks leave out {counted(len(left_out), 'data set')}.{why}")
    return models, pl.DataFrame(complete["value"].to_numpy().reshape(datasets, -1), orient="row")


def _power_notes(datasets: int, models: int, confidence: float) -> Iterator[str]:
    """Wilcoxon's p is at least 2 / 2^n, and Holm's first step multiplies it."""
    enough = int(np.log2(2 * (models - 1) / (1 - confidence))) + 1
    if datasets < enough:
        yield (
            f"With {datasets} data sets, no difference among {models} models can be significant. "
            f"That takes at least {enough}."
        )
