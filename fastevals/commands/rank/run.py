"""`rank`: which method is best over many data sets."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from fastevals.arrays import Floats
from fastevals.commands.rank import RANKS, RankOptions
from fastevals.commands.rank.statistics import ranks_of
from fastevals.commands.rank.table import ResultsTable, known_metric
from fastevals.errors import InputError, Note, counted, listing, suggest
from fastevals.metrics import metric_named
from fastevals.options import flag, values
from fastevals.output.migration import load_run
from fastevals.output.run import Run
from fastevals.read import Column, ReadOptions, Source
from fastevals.read.columns import match
from fastevals.runtime.runner import Runner
from fastevals.steps.findings import Findings

_OF_A_RESULT = ("slicing", "model", "metric", "class_label", "value")
_DIGITS = 12  # values that agree this far are a tie: means of equal folds differ by rounding


def run(table: Any, options: RankOptions, runner: Runner) -> Findings:
    if bool(options.maximize) == bool(options.minimize):
        raise InputError("rank needs either --maximize or --minimize, with the column to rank by.")
    goal = "maximize" if options.maximize else "minimize"
    name = getattr(options, goal)
    run = _run_in(table)
    source = Source(table if run is None else _values_of(run), options.narrow(ReadOptions))
    results = ResultsTable(source)
    if name not in source.names and set(_OF_A_RESULT) <= set(source.names):
        scores, name = _of_metric(
            results.read(_result_columns(source, goal)), name, options.dataset
        )
    else:
        scores = _plain_scores(results, source.names, options, goal)
    inputs, notes = results.inputs, results.notes
    _check_direction(scores["value"], name, goal, run)
    models, matrix = _matrix(scores, source.name, notes)
    _check_percentages(matrix.to_numpy(), models, name, goal)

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
    ranks = pl.DataFrame({key: columns[key] for key in RANKS.dtypes}, RANKS.dtypes)
    ranks = ranks.fill_nan(None).sort("mean_rank", pl.col("model") != pl.col("baseline"), "model")
    notes += _power_notes(matrix.height, len(models), options.confidence)
    dated = ranks.with_columns(as_of=pl.lit(options.as_of, pl.Date))
    facts = {"ranked_by": name, "behind": list(compress(models, found.is_behind))}
    return Findings({"ranks": dated}, inputs, notes, facts)


def _run_in(table: Any) -> Run | None:
    """Return the run that TABLE is, or holds as a folder."""
    first, *others = values.items(table) or [None]
    if others or not isinstance(first, str | os.PathLike):
        return first if isinstance(first, Run) and not others else None
    with suppress(InputError):  # it is then read as a table, which has its own messages
        return load_run(first)
    return None


def _values_of(run: Run) -> pl.DataFrame:
    if (table := run.summary if run.metrics is None else run.metrics) is None:
        raise InputError(
            f"rank reads a run of evaluate or folds, and this is one of {run.metadata['command']}."
        )
    return table


def _plain_scores(
    results: ResultsTable, names: list[str], options: RankOptions, goal: str
) -> pl.DataFrame:
    value = Column(getattr(options, goal), "number", goal)
    if not options.dataset:
        raise InputError("rank needs --dataset, the column that says where a value was measured.")
    if options.model_column:
        return results.long(options.dataset, options.model_column, value)
    if match(value.name, names) is not None:
        raise InputError(
            f"The values are in the one column {value.name!r}, so rank needs --model-column, the "
            f"column that names each row's method. With a column for each method, {flag(goal)} "
            "names their metric instead."
        )
    return results.wide(options.dataset, goal)


def _result_columns(source: Source, goal: str) -> dict[str, Column]:
    names = [n for n in source.names if n in (*_OF_A_RESULT, "estimator") or n.startswith("by_")]
    return {name: Column(name, "number" if name == "value" else "key", goal) for name in names}


def _of_metric(rows: pl.DataFrame, metric: str, dataset: str | None) -> tuple[pl.DataFrame, str]:
    """Take the values of one metric in the slices of one slicing from a result's table."""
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
    return rows.select("model", "value", dataset=names, fold=pl.lit("")), metric


def _check_direction(found: pl.Series, name: str, goal: str, run: Run | None) -> None:
    better = run and run.metadata.get("metrics", {}).get(name, {}).get("better")
    if not run and (metric := known_metric(name)):
        is_negated = metric.bounds[0] >= 0 and (found.fill_nan(None) <= 0).all()
        better = None if is_negated else metric.better
    if better == ("lower" if goal == "maximize" else "higher"):
        other = "minimize" if goal == "maximize" else "maximize"
        raise InputError(
            f"A {better} {name} is better, so {flag(goal)} would rank the worst method first. "
            f"Give {flag(other)}, or rename the column if it holds something else."
        )


def _check_percentages(matrix: Floats, models: list[str], name: str, goal: str) -> None:
    """Refuse percentages among fractions. `matrix` has a column for each model."""
    metric = known_metric(name)
    is_share = metric.bounds[1] == 1 if metric else goal == "maximize" or "err" in name.lower()
    is_percentage, is_fraction = (matrix > 1) & (matrix <= 100), (matrix > 0) & (matrix <= 1)
    largest_fraction = np.where(is_fraction, matrix, 0).max(axis=1, keepdims=True)
    is_hundredfold = (matrix > 30 * largest_fraction) & (matrix < 300 * largest_fraction)
    suspects = (is_percentage & is_hundredfold).mean(axis=0) > 0.5
    if metric and metric.better == "higher" and is_fraction.mean() >= 0.25:
        suspects |= is_percentage.any(axis=0)  # so many scores under 1% are hardly meant
    if is_share and suspects.any():
        raise InputError(
            f"The {name} of {listing(compress(models, suspects))} has values that seem to be "
            "percentages, and other values are fractions. Put all on one scale."
        )


def _matrix(scores: pl.DataFrame, table: str, notes: list[Note]) -> tuple[list[str], pl.DataFrame]:
    """Return the models, and a column of values for each, over the data sets where all have one."""
    value = pl.col("value").fill_nan(None)
    pairs = scores.group_by("dataset", "model").agg(
        value=pl.when(value.count() == pl.len()).then(value.sort().mean()),
        rows=pl.len(),
        folds=pl.col("fold").unique().sort(),
    )
    pairs = pairs.sort("dataset", "model")
    uneven = pairs.filter(pl.col("value").is_not_null())
    if len(uneven := uneven.filter(pl.col("folds").n_unique().over("dataset") > 1)):
        dataset, model, _, rows, _ = uneven.sort("rows", descending=True).row(0)
        raise InputError(
            f"{table}: {model!r} has {counted(rows, 'value')} on {dataset!r}, and another model "
            "has fewer, or other folds. Keep the same folds for all. If the values are of "
            "different seeds, number them in a column called 'seed'."
        )
    if pairs.height < scores.height:
        most = pairs["rows"].max()
        notes.append(
            Note.remark(f"A model has up to {most!s} values on a data set: their mean counts.")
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
        why = (
            f" Values of {listing(lacking)} are missing on {listing(left_out)}." if left_out else ""
        )
        if datasets < 2:
            raise InputError(
                f"rank needs two or more data sets with a value for every model, and {table} has "
                f"{datasets}.{why} Add data sets, or leave models out with --where."
            )
        notes.append(Note(f"The ranks leave out {counted(len(left_out), 'data set')}.{why}"))
    return models, pl.DataFrame(complete["value"].to_numpy().reshape(datasets, -1), orient="row")


def _power_notes(datasets: int, models: int, confidence: float) -> Iterator[Note]:
    """Yield a note if there are too few data sets for any pair to differ.

    Wilcoxon's p is at least 2 / 2^n, and Holm's first step multiplies it.
    """
    enough = int(np.log2(2 * (models - 1) / (1 - confidence))) + 1
    if datasets < enough:
        yield Note(
            f"With {datasets} data sets, no difference among {models} models can be significant. "
            f"That takes at least {enough}."
        )
