"""`--thresholds-from`: the thresholds that an earlier run chose, put into a plan."""

import math
import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from fastevals.count.models import Model
from fastevals.count.plan import OVERALL, Plan
from fastevals.count.slice_thresholds import SliceThresholds
from fastevals.errors import InputError, listing, quoted, suggest
from fastevals.options import Options
from fastevals.output.migration import load_run
from fastevals.output.run import Run
from fastevals.read import Column, Source


def with_stored_thresholds(plan: Plan, source: Source, options: Options) -> Plan:
    """Return the plan with a stored threshold for each score that has no --threshold."""
    if options.thresholds_from is None:
        return plan
    waiting = [model for model in plan.models if model.kind == "score" and model.threshold is None]
    if not waiting:
        raise InputError(
            "--thresholds-from needs a --score that has no --threshold. Give one, or leave it out."
        )
    run = _chosen(options)
    slicing, titles = _slicing_of(run)
    keys = {
        f"threshold_key{number}": _key(source.slicing(key)[0], run.tables["thresholds"][title])
        for number, (key, title) in enumerate(titles.items())
    }
    _check_zone(run, list(keys.values()), options)
    table = run.tables["thresholds"].rename(dict(zip(titles.values(), keys, strict=True)))
    models = [_applied(m, table, slicing, list(keys)) if m in waiting else m for m in plan.models]
    return replace(plan.with_models(models), columns={**plan.columns, **keys})


def _chosen(options: Options) -> Run:
    given = options.thresholds_from
    if isinstance(given, str | os.PathLike):
        if options.out and _resolved(given) == _resolved(options.out):
            raise InputError(
                "--out would replace the run that --thresholds-from reads. Choose another --out."
            )
        given = load_run(given)
    if not isinstance(given, Run):
        raise InputError(
            "--thresholds-from takes the folder or the Result of a run of `thresholds`, not "
            f"{quoted(given)}. For numbers of your own, use --threshold."
        )
    if given.thresholds is None:
        raise InputError(
            f"--thresholds-from needs a run of `thresholds`, and got one of "
            f"`{given.metadata['command']}`. Name the folder that `thresholds --out` wrote."
        )
    return given


def _resolved(folder: str | os.PathLike[str]) -> Path:
    return Path(folder).expanduser().resolve()


def _slicing_of(run: Run) -> tuple[str, dict[str, str]]:
    """Return the stored slicing's title, and the table's column for each of its keys."""
    slicings = [title for title in run.tables["thresholds"]["slicing"].unique() if title != OVERALL]
    if len(slicings) > 1:
        raise InputError(
            f"--thresholds-from was chosen by {listing(sorted(slicings))}, so a row would have "
            "several thresholds. Run `thresholds` with one --by, which may cross columns: A,B."
        )
    return (slicings[0], run.metadata["slicings"][slicings[0]]) if slicings else (OVERALL, {})


def _key(column: Column, slices: pl.Series) -> Column:
    """Return the key to read from the new log, cut into the bins of the stored slices.

    Quantiles of the new log would make other bins. A bin's name, such as [10, 100), holds its
    exact edges. A bin that had no rows is not stored, and its rows get the overall threshold.
    """
    if column.cut and not column.bucket:
        names = slices.drop_nulls().unique()
        ends = {float(end) for name in names for end in name[1:-1].split(", ")}
        column = replace(column, edges=tuple(sorted(filter(math.isfinite, ends))))
    return replace(column, option="thresholds_from")


def _check_zone(run: Run, keys: list[Column], options: Options) -> None:
    zone = run.metadata["options"]["timezone"]
    if zone != options.timezone and any(key.bucket for key in keys):
        raise InputError(
            f"--thresholds-from was chosen for periods of the zone {zone}. Give --timezone {zone}."
        )


def _applied(model: Model, table: pl.DataFrame, slicing: str, keys: list[str]) -> Model:
    own = table.filter(model=model.name)
    if own.is_empty():
        hint = suggest(model.name, table["model"].unique(maintain_order=True), "models there")
        raise InputError(
            f"--thresholds-from has no threshold for {quoted(model.name)}. {hint} "
            "A score may also have its own: --threshold COL=X."
        )
    found = own.drop_nulls("threshold")
    if found.is_empty():
        raise InputError(
            f"--thresholds-from has no threshold for {quoted(model.name)}: its status there is "
            f"{own['status'][0]}. Choose anew, or give --threshold COL=X."
        )
    model = replace(model, is_declared_score=True)
    overall = next(iter(found.filter(slicing=OVERALL)["threshold"]), None)
    if not keys:
        return replace(model, threshold=overall)
    slices = found.filter(slicing=slicing)
    by_slice = SliceThresholds(slicing, slices.select(keys), slices["threshold"], overall)
    return replace(model, threshold=math.inf if overall is None else overall, by_slice=by_slice)
