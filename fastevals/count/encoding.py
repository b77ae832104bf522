"""What the first pass found: a number for each class, slice, rank bin and cluster."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fastevals.arrays import Bools, Floats
from fastevals.count.groups import count_groups
from fastevals.count.models import Model
from fastevals.count.payoffs import check_payoffs
from fastevals.count.plan import Plan
from fastevals.count.profile import Profile, ProfileScan, check_slices
from fastevals.count.rank_bins import Thresholds, thresholds_of
from fastevals.count.reviews import reviews_of
from fastevals.count.scan import Scan, Scanned, State, held_scan, run_scan
from fastevals.count.scores import check_scores, notes_on_unscored
from fastevals.count.seen_classes import Seen
from fastevals.count.slices import CHANGED, KeyIndex, Slices, index_of, text_order
from fastevals.count.task import Task
from fastevals.errors import InputError, Note, counted
from fastevals.read import Log
from fastevals.read.classes import UNLISTED
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner

_FEW_ALERTS = 5  # that may all be false in any log
_MAX_ROWS = 2**53  # counts are summed as floats


class NoRowsLeftError(InputError):
    """The log has rows, and every one was left out."""


@dataclass(frozen=True)
class Encoding:
    plan: Plan
    task: Task
    slices: Slices
    thresholds: dict[str, Held[Thresholds]]  # by model
    clusters: KeyIndex | None
    groups: list[pl.DataFrame]  # as in the profile
    audit: dict[str, int]
    notes: list[Note]
    inputs: list[str]
    versions: Mapping[str, int]  # of the Delta tables among them
    centres: Floats | None  # in a regression, a number among each slice's labels
    incomplete: list[pl.DataFrame]  # as in the audit
    # By model: in which slices no label stands for its other rows, and in which for its alerts.
    unseen: Mapping[str, Bools]
    audit_of_rows: Mapping[str, int]  # as `audit`, unless that counts groups of rows

    def rescan(self, scan: Scan[State], log: Log, runner: Runner) -> State:
        """Run a further pass, which must meet the same rows."""
        return _state_of(self.audit, run_scan(scan, log, runner))

    def held_rescan(self, scan: Scan[State], log: Log, runner: Runner) -> Held[State]:
        """Run such a pass, and leave its state where that was merged."""
        return held_scan(scan, log, runner).then(partial(_state_of, self.audit))


def _state_of(audit: dict[str, int], found: Scanned[State]) -> State:
    if found.state is None or found.audit.reasons() != audit:
        raise InputError(CHANGED)
    found.audit.judge()
    return found.state


def encode(log: Log, plan: Plan, runner: Runner) -> Encoding:
    """Run the first pass."""
    held = held_scan(ProfileScan(plan), log, runner)
    found = held.then(_without_scores).get()
    notes = log.notes + log.notes_from(found.noticed)
    notes += notes_on_unscored(found.audit, plan)
    found.audit.judge()
    audit = found.audit.reasons()
    profile = _checked(found.state, audit, log.name, notes)
    seen = _seen(profile, plan)
    task = plan.presumed.settle(plan.task_options, seen, plan.asked, log.name_with_labels)
    task = task.with_values(profile.values)
    check_payoffs(plan.payoffs, task)
    slices = _slices(profile, plan, log)
    notes += slices.notes()
    plan = check_scores(profile.scores, profile.groups[0], plan, task, log, notes)
    # `monitor` makes an incident of it.
    if not plan.counts_incomplete and (
        model := model_without_entries(profile.groups[0], plan, task)
    ):
        raise InputError(
            f"Not one alert of {model.name!r} has an entry in --labels, so all would be "
            "false. If production stopped those rows, say which with --blocked, as in --blocked "
            "\"action = 'block'\". If it stopped none, give --blocked false."
        )
    unseen: Mapping[str, Bools] = {}
    if audit["unlabelled"] and task.has_classes and not (plan.grouping or "weight" in plan.columns):
        plan, unseen = _with_reviews(log, plan, task, slices, runner)
    sort = partial(_thresholds, slices, len(task.class_labels))
    thresholds = {name: held.then(partial(sort, name)) for name in profile.thresholds}
    clusters = _cluster_index(profile.clusters[0]) if profile.clusters else None
    centres = _centres(profile.ranges[0], slices) if profile.ranges else None
    return Encoding(
        plan,
        task,
        slices,
        thresholds,
        clusters,
        profile.groups,
        audit,
        notes,
        log.inputs,
        log.versions,
        centres,
        found.audit.incomplete,
        unseen,
        log.audit or audit,
    )


def _without_scores(found: Scanned[Profile]) -> Scanned[Profile]:
    """Leave out the positives' scores, the one part of a profile that grows with the rows."""
    profile = found.state
    emptied = profile and profile._replace(thresholds={name: [] for name in profile.thresholds})
    return replace(found, state=emptied)


def _thresholds(slices: Slices, rankings: int, model: str, found: Scanned[Profile]) -> Thresholds:
    assert found.state
    return thresholds_of(found.state.thresholds[model], slices, rankings)


def model_without_entries(overall: pl.DataFrame, plan: Plan, task: Task) -> Model | None:
    """Return a model none of whose alerts has an entry, though other rows promise some."""
    options = plan.task_options
    if not (options.unlisted and plan.has_labels) or options.blocked:
        return None
    rows, is_listed = overall["count"].to_numpy(), (overall["label"] != UNLISTED).to_numpy()
    for model in (model for model in plan.models if model.kind != "class_scores"):
        said = overall[model.key]
        is_alert = np.array([task.number(each) for each in said], bool)
        rate = rows @ is_listed / max(rows @ ~is_alert, 1)
        is_chance = (1 - min(rate, 1)) ** (rows @ is_alert) > 0.05
        if (
            not (model.lacks_threshold or is_chance or (is_alert & is_listed).any())
            and rows @ is_alert > _FEW_ALERTS
        ):
            return model
    return None


def _with_reviews(
    log: Log, plan: Plan, task: Task, slices: Slices, runner: Runner
) -> tuple[Plan, Mapping[str, Bools]]:
    if not (reviews := reviews_of(log, plan, task, runner)):
        return plan, {}
    unseen = {model.name: reviews.unseen(slices, model) for model in plan.models}
    if not plan.allows_unlabelled_side and any(each[:, 0].any() for each in unseen.values()):
        raise InputError(
            f"On one side of the alerts of {reviews.model.name!r}, no row has a label, so the "
            "others cannot stand for it. Label a random sample there, or keep only the reviewed "
            "rows with --where."
        )
    return replace(plan, weightings=(*plan.weightings, reviews)), unseen


def _checked(
    profile: Profile | None, audit: dict[str, int], log: str, notes: list[Note]
) -> Profile:
    if audit["read"] >= _MAX_ROWS:
        raise InputError(f"The counts of {log} sum to over 2^53. For large factors use --weight.")
    if audit["read"] == 0:
        raise InputError(f"{log} has no rows to evaluate. Check the path and the filters.")
    if profile is None:
        reasons = (
            f"{n:,} {why.replace('_', ' ')}" for why, n in audit.items() if n and why != "read"
        )
        raise NoRowsLeftError(
            f"{log} has no rows left to evaluate: of {counted(audit['read'])}, "
            f"{', '.join(reasons)}. Check the filters and the labels."
            + "".join(f" {note.text}" for note in notes)
        )
    return profile


def _seen(profile: Profile, plan: Plan) -> Seen:
    if not plan.presumed.has_classes:
        return {}
    columns = {}  # with no labels, the first model's predictions tell the classes
    for label in map(plan.source, plan.present(["label"])):
        is_shared = any(model.name == label for model in plan.models)  # with a file of --labels
        columns[f"{label} of --labels" if is_shared else label] = "label"
    for model in plan.models:
        if model.kind == "prediction":
            columns.setdefault(model.name, model.key)
    overall, seen = profile.groups[0], {source: Counter[str | None]() for source in columns}
    for source, name in columns.items():
        table = count_groups(overall, [name]) if overall.height > 100 else overall
        for text, rows in zip(table[name], table["count"], strict=True):
            seen[source][text] += rows
    if plan.presumed.is_binary:  # each column of class scores must be on one side
        seen |= {m.name: Counter(dict.fromkeys(m.classes, 0)) for m in plan.models if m.classes}
    return seen


def _slices(profile: Profile, plan: Plan, log: Log) -> Slices:
    indexes = [
        index_of(pl.DataFrame([groups[key] for key in slicing.keys]), log.typed_keys)
        for slicing, groups in zip(plan.slicings, profile.groups, strict=True)
    ]
    pairs = zip(plan.slicings, indexes, strict=True)
    sizes = {
        slicing.title: index.keys.n_unique(slicing.by) for slicing, index in pairs if slicing.by
    }
    check_slices(sum(sizes.values()), "--by", plan)
    return Slices(plan, indexes)


def _centres(ranges: pl.DataFrame, slices: Slices) -> Floats:
    """Return the value nearest to 0 in each slice's range. Unlike a mean, no row order moves it."""
    least, greatest = np.full(len(slices), np.inf), np.full(len(slices), -np.inf)
    for slicing in range(len(slices.indexes)):
        found = slices.find(slicing, ranges), ranges["label"].to_numpy()
        np.minimum.at(least, *found)
        np.maximum.at(greatest, *found)
    return np.asarray(np.clip(0, least, greatest))


def _cluster_index(clusters: pl.Series) -> KeyIndex:
    # Whole numbers from 0 sort as their text does.
    if clusters.dtype.is_integer() and (clusters >= 0).all():
        return KeyIndex(clusters.sort().to_frame())
    return KeyIndex(clusters.to_frame().sort(pl.lit(text_order(clusters))))
