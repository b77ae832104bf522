"""From counts to every metric's assessment, for each model and each pair."""

from dataclasses import fields
from functools import partial

import numpy as np

from fastevals.cells.design import Design
from fastevals.cells.statistic import Statistic
from fastevals.count.counts import Counts, Subject, subjects_of
from fastevals.count.models import uses_threshold
from fastevals.intervals.assessment import Assessment
from fastevals.intervals.sample import Sample
from fastevals.intervals.scheduling import assess_all
from fastevals.intervals.status import Status
from fastevals.metrics import Metric
from fastevals.runtime.held import Held
from fastevals.runtime.runner import Runner
from fastevals.steps.labels import allow_for_labels

Estimates = dict[Subject, dict[Metric, Assessment]]


def samples_of(counts: Counts, design: Design) -> list[tuple[Subject, Sample]]:
    """Return the samples of `held_samples`, fetched to this process."""
    return [(subject, each.get()) for (subject, _), each in held_samples(counts, design).items()]


def held_samples(counts: Counts, design: Design) -> dict[tuple[Subject, Statistic], Held[Sample]]:
    """Return a sample for each subject and statistic. A design with a test pairs the models."""
    groups: dict[tuple[Subject, Statistic], list[Metric]] = {}
    for subject in subjects_of(counts.plan, paired=bool(design.test)):
        for metric in counts.metrics:
            if all(model.can_give(metric) for model in subject):
                groups.setdefault((subject, metric.statistic), []).append(metric)
    slices = counts.slices
    keys = slices.streams(design.seed) if design.resamples else np.zeros(len(slices), np.uint64)
    return {
        (subject, statistic): counts.cells_for(metrics[0], subject).then(
            partial(Sample, keys=keys, metrics=tuple(metrics), design=design)
        )
        for (subject, statistic), metrics in groups.items()
    }


def estimate(counts: Counts, design: Design, runner: Runner) -> Estimates:
    samples = held_samples(counts, design)
    found: Estimates = {
        subject: {} for subject in subjects_of(counts.plan, paired=bool(design.test))
    }
    assessed = assess_all(list(samples.values()), runner)
    for (subject, _), assessments in zip(samples, assessed, strict=True):
        found[subject] |= assessments
    metrics = counts.metrics
    return {
        subject: {m: allow_for_labels(each[m], counts, subject, m) for m in metrics if m in each}
        for subject, each in found.items()
    }


def with_nulls(estimates: Estimates, counts: Counts) -> Estimates:
    """Add a null for each metric that needs a threshold, where a score has none."""
    shape = 1, len(counts.slices)
    arrays = {field.name: np.broadcast_to(np.nan, shape) for field in fields(Assessment)}
    status, method = Status.NO_THRESHOLD.where(np.ones(shape, bool)), np.zeros(shape, np.uint8)
    null = Assessment(**arrays | {"status": status, "method": method})
    return {
        subject: {m: found.get(m, null) for m in counts.metrics if m in found or uses_threshold(m)}
        for subject, found in estimates.items()
    }
