"""Which rows are used, and whether their values can be."""

import math
import operator
from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from fastevals.count.audit import MEND, Audit, Fault
from fastevals.count.groups import count_groups
from fastevals.count.models import Model
from fastevals.count.plan import Plan
from fastevals.count.rows import LARGEST, ROUNDING, recode
from fastevals.count.seen_classes import distinct_classes
from fastevals.errors import InputError
from fastevals.read import FILTERED, IMMATURE, REASON
from fastevals.read.classes import class_of
from fastevals.read.strings import is_blank

MAX_COUNT = 1e15
TEST, APPARENT = "test", "apparent"
ROLES = (TEST, APPARENT, "train", "validation", "gap")


def used_rows(batch: pl.DataFrame, plan: Plan, audit: Audit) -> pl.DataFrame:
    """Return the rows to use, and count the others in the audit."""
    if "count" in batch.columns:
        batch = _with_whole_counts(batch, plan, audit)

    def leave_out(reason: str, mask: pl.Series | None) -> pl.DataFrame:
        if mask is None or not mask.any():
            return batch
        audit.rows[reason] += _rows(batch.filter(mask))
        return batch.filter(~mask)

    has_reasons = REASON in batch.columns
    batch = leave_out("filtered", batch[REASON] == FILTERED if has_reasons else None)
    if "role" in batch.columns:
        batch = _with_plain_roles(batch, plan, audit)
        batch = leave_out("filtered", ~batch["role"].is_in([TEST, APPARENT]))
    if plan.counts_incomplete:
        audit.incomplete += _incomplete(batch, plan)
    batch = leave_out("immature", batch[REASON] == IMMATURE if has_reasons else None)
    if "label" in plan.columns:
        batch = leave_out("unlabelled", missing_in(batch["label"], plan))
    masks = {name: missing_in(batch[name], plan) for model in plan.models for name in model.columns}
    _count_unscored(batch, masks, plan, audit)
    for model in plan.models:
        for name in model.columns:
            if masks[name] is None or (mask := missing_in(batch[name], plan)) is None:
                continue
            if plan.missing_score == "lowest":
                batch = batch.with_columns(_at_lowest(batch[name], mask, model, plan))
                continue
            if plan.missing_score is None:
                way_out = (
                    "Give --missing-score drop to leave them out, or lowest to rank them last."
                )
                fault = Fault(plan.source(name), "is missing", way_out)
                audit.report(fault, batch[name].filter(mask))
            batch = leave_out("missing_score", mask)
    audit.rows["used"] += _rows(batch)
    for weighting in plan.weightings if batch.height else ():
        weights = pl.Series("weight", weighting.of_rows(batch))
        batch = batch.with_columns(weights * batch["weight"] if "weight" in batch else weights)
    return batch


def _incomplete(batch: pl.DataFrame, plan: Plan) -> list[pl.DataFrame]:
    """Count the rows that are `immature`, `unlabelled` or lack the score of a model, by its key."""
    flags = {
        "immature": batch[REASON] == IMMATURE if REASON in batch.columns else None,
        "unlabelled": missing_in(batch["label"], plan) if plan.has_labels else None,
    }
    for model in plan.models:
        masks = [m for name in model.columns if (m := missing_in(batch[name], plan)) is not None]
        is_dropped = masks and plan.missing_score != "lowest"
        flags[model.key] = reduce(operator.or_, masks) if is_dropped else None
    if not (raised := [flag for flag in flags.values() if flag is not None and flag.any()]):
        return []
    rows = batch.select(*plan.keys, *plan.present(["count"])).with_columns(
        **{name: pl.lit(False) if flag is None else flag for name, flag in flags.items()}
    )
    return [count_groups(rows.filter(reduce(operator.or_, raised)), [*plan.keys, *flags])]


def _count_unscored(
    batch: pl.DataFrame, masks: dict[str, pl.Series | None], plan: Plan, audit: Audit
) -> None:
    for models in combinations_with_replacement(plan.models, 2):
        own = [mask for m in models for name in m.columns if (mask := masks[name]) is not None]
        if own:
            lacking = batch.filter(reduce(operator.or_, own))
            audit.unscored[frozenset(model.name for model in models)] += _rows(lacking)


def _rows(batch: pl.DataFrame) -> int:
    return int(batch["count"].cast(pl.Int128).sum()) if "count" in batch.columns else batch.height


def _with_whole_counts(batch: pl.DataFrame, plan: Plan, audit: Audit) -> pl.DataFrame:
    count = batch["count"].cast(pl.Float64)
    is_whole = (count.is_between(0, MAX_COUNT) & (count == count.floor())).fill_null(False)
    if not is_whole.all():
        matters = batch[REASON] != FILTERED if REASON in batch.columns else True
        problem = "is missing, negative, fractional or over 1e15"
        way_out = "--count takes whole numbers of rows. For fractions, use --weight."
        audit.report(
            Fault(plan.source("count"), problem, way_out), count.filter(~is_whole & matters)
        )
        count = count.set(~is_whole, 1)
    return batch.with_columns(count.cast(pl.Int64)).filter(count > 0)


def _with_plain_roles(batch: pl.DataFrame, plan: Plan, audit: Audit) -> pl.DataFrame:
    roles = recode(batch["role"], plan.source("role"), lambda r: str(r).strip().lower(), pl.String)
    fault = Fault(plan.source("role"), f"is none of {', '.join(ROLES)}", MEND)
    audit.report(fault, batch["role"].filter(~roles.is_in(ROLES)))
    return batch.with_columns(roles)


def missing_in(values: pl.Series, plan: Plan) -> pl.Series | None:
    """Mark the values that are null, NaN or blank. Return None if there are none."""
    if values.dtype.is_float() and math.isnan(values.sum()):  # or it holds both infinities
        mask = values.is_nan().fill_null(True)
        return mask if mask.any() else None
    if values.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum):
        distinct = distinct_classes(values.drop_nulls(), plan.source(values.name))
        if blanks := [text for text in distinct if class_of(text) is None]:
            return values.cast(pl.String).is_in(blanks).fill_null(True)
    return values.is_null() if values.has_nulls() else None


def _at_lowest(values: pl.Series, mask: pl.Series, model: Model, plan: Plan) -> pl.Series:
    metric = plan.needs_probabilities or _averages_scores(plan)
    if metric or model.kind == "class_scores" or not plan.presumed.is_binary:
        user = metric or f"a model given as --{model.kind.replace('_', '-')}"
        raise InputError(
            f"{plan.source(values.name)!r} has missing values, and for {user} there is no lowest "
            "one to put in their place. Use --missing-score drop."
        )
    # A missing predicted class is read as the negative.
    return values.fill_nan(None).fill_null(float("-inf")) if model.kind == "score" else values


def _averages_scores(plan: Plan) -> str | None:
    """Return the title of a metric that averages the scores, if the plan has one."""
    return next((m.title for m in plan.metrics(plan.presumed) if m.family == "scores"), None)


def check_values(batch: pl.DataFrame, plan: Plan, audit: Audit) -> None:
    for name, is_bad, fault in _faults(batch, plan):
        if is_bad.any():
            audit.report(fault, batch[name].filter(is_bad))


def _faults(batch: pl.DataFrame, plan: Plan) -> Iterator[tuple[str, pl.Series, Fault]]:
    def fault(
        name: str, is_bad: pl.Series, problem: str, way_out: str = MEND
    ) -> tuple[str, pl.Series, Fault]:
        return name, is_bad, Fault(plan.source(name), problem, way_out)

    if "weight" in plan.columns:
        weight = batch["weight"]
        yield fault("weight", ~weight.is_finite().fill_null(False), "is missing or infinite")
        yield fault("weight", weight < 0, "is negative")
        is_extreme = (weight > 0) & ~weight.cast(pl.Float64).is_between(1e-50, 1e50)
        yield fault("weight", is_extreme, "is outside 1e-50 to 1e50", "Rescale it, or use 0.")
    if "cluster" in batch.columns:
        way_out = "Give each such row a cluster of its own, or leave them out with --where."
        yield fault("cluster", is_blank(batch["cluster"]), "is missing", way_out)
    if not plan.presumed.has_classes:
        for name in (*plan.present(["label"]), *(model.columns[0] for model in plan.models)):
            is_huge = batch[name].cast(pl.Float64).abs() > LARGEST
            yield fault(name, is_huge, f"is infinite or beyond {LARGEST:g}")

    for model in plan.models:
        for name in model.columns if model.has_scores else ():
            if _averages_scores(plan):
                is_huge = batch[name].cast(pl.Float64).abs() > LARGEST
                yield fault(name, is_huge, f"is infinite or beyond {LARGEST:g}")
            if metric := plan.needs_probabilities:
                way_out = f"{metric} needs probabilities. Calibrate the scores, or leave it out."
                yield fault(name, _is_no_probability(batch[name]), "is outside [0, 1]", way_out)
            elif model.classes and (plan.ranked_at or _averages_scores(plan)):
                way_out = (
                    "Logits of different rows cannot be ranked. Log their softmax, or name only "
                    "metrics of the predicted class, as in --metric accuracy."
                )
                is_outside = ~batch[name].is_between(-ROUNDING, 1 + ROUNDING)
                yield fault(name, is_outside, "is outside [0, 1]", way_out)
        if model.classes and (metric := plan.needs_probabilities):
            total = batch.select(model.columns).cast(pl.Float64).sum_horizontal()
            slack = min(0.005 * len(model.classes), 0.1) + ROUNDING  # for two decimals each
            way_out = f"{metric} needs probabilities. Give every class's, or leave it out."
            problem = "and the other classes do not sum to 1"
            yield fault(model.columns[0], (total - 1).abs() > slack, problem, way_out)


def _is_no_probability(scores: pl.Series) -> pl.Series:
    values = scores.to_numpy()
    # Read as unsigned, a negative number is larger than 1 too. So one pass finds both ends.
    bits, one = (each.view(f"u{values.itemsize}") for each in (values, np.ones(1, values.dtype)))
    is_inside = bits.max(initial=0) <= one[0]
    return pl.Series(dtype=pl.Boolean) if is_inside else (scores < 0) | (scores > 1)
