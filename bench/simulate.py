"""Logs whose true metrics are known. Each simulated log is a slice, so one run judges them all."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

import fastevals

POPULATION = 100_000  # rows of each class that stand for the truth


def evaluate(log, **options):
    with warnings.catch_warnings(action="ignore", category=fastevals.InputWarning):
        return fastevals.evaluate(log, label="label", **options)


def normal_grid(size=POPULATION):
    return ndtri((np.arange(size) + 0.5) / size)


@dataclass(frozen=True)
class Binormal:
    """Negatives score N(0, 1) and positives N(d, 1), put on the scale of probabilities."""

    positives: int
    auc: float = 0.85
    recall: float = 0.8
    negatives_each: int = 30  # for each positive
    kept: float = 1  # the share of negatives that the log keeps, weighted up
    cluster_size: int = 1  # rows that share a label and most of their noise
    rival_auc: float | None = None
    rival_recall: float | None = None
    agreement: float = 0.8  # the correlation of the two models' noise

    @property
    def models(self):
        rival = (self.rival_auc or self.auc, self.rival_recall or self.recall)
        has_rival = self.rival_auc or self.rival_recall
        return {"model": (self.auc, self.recall)} | ({"rival": rival} if has_rival else {})

    def score(self, model, label, noise):
        shift = np.sqrt(2) * ndtri(self.models[model][0])
        slope = max(shift, 0.5)
        return expit(slope * (noise + shift * label - shift / 2) - np.log(self.negatives_each))

    def options(self):
        thresholds = {m: self.score(m, 1, -ndtri(recall)) for m, (_, recall) in self.models.items()}
        options = {"score": list(self.models), "threshold": thresholds, "amount": "amount"}
        return options | {"profit": ["tp=amount - 5", "fp=-5"]}

    def logs(self, trials, random):
        """A small log has exactly its number of positives, and a large one so many on average."""
        size = self.cluster_size
        units = max(1, self.positives // size)
        total = round(units * (1 + self.negatives_each * self.kept))
        if self.positives < 100:
            label = np.tile(np.arange(total) < units, trials)
        else:
            label = random.random(trials * total) < units / total
        label, unit = np.repeat(label, size), np.repeat(np.arange(trials * total), size)

        def noise():
            own, shared = random.normal(size=len(unit)), random.normal(size=trials * total)[unit]
            return np.sqrt(0.7) * shared + np.sqrt(0.3) * own

        first = noise()
        second = self.agreement * first + np.sqrt(1 - self.agreement**2) * noise()
        scores = {m: self.score(m, label, x) for m, x in zip(self.models, (first, second))}  # noqa: B905
        amount = np.where(label, np.exp(4 + random.normal(size=len(unit))), 0)
        weight = np.where(label, 1, 1 / self.kept)
        columns = {"label": label, "card": unit, "amount": amount, "weight": weight}
        return pl.DataFrame({"trial": unit // total, **columns, **scores})

    def design(self):
        clustered = {"cluster": "card"} if self.cluster_size > 1 else {}
        return clustered | ({"weight": "weight"} if self.kept < 1 else {})

    def population(self):
        """A fine grid of each class, weighted to the size of one log."""
        label, noise = np.repeat([1, 0], POPULATION), np.tile(normal_grid(), 2)
        positives = max(1, self.positives // self.cluster_size) * self.cluster_size
        weight = positives * np.where(label, 1, self.negatives_each) / POPULATION
        scores = {model: self.score(model, label, noise) for model in self.models}
        return pl.DataFrame({"label": label, "weight": weight, "amount": np.exp(4.5), **scores})


@dataclass(frozen=True)
class Classes:
    """Class c is about `1 / (c + 1)` as common as the first, and its own score is raised."""

    rarest: int
    classes: int = 4
    lead: float = 2

    def options(self):
        return {"class_scores": "p{class}"}

    def design(self):
        return {}

    def _rows(self, label, random):
        noise = random.normal(size=(len(label), self.classes))
        odds = np.exp(self.lead * (noise + self.lead * np.eye(self.classes)[label]))
        shares = odds / odds.sum(axis=1, keepdims=True)
        return pl.DataFrame({"label": label} | {f"p{c}": shares[:, c] for c in range(self.classes)})

    def _labels(self, rarest):
        return np.repeat(
            np.arange(self.classes), rarest * self.classes // np.arange(1, self.classes + 1)
        )

    def logs(self, trials, random):
        label = self._labels(self.rarest)
        trial = np.repeat(np.arange(trials), len(label))
        return self._rows(np.tile(label, trials), random).with_columns(trial=trial)

    def population(self):
        label = np.tile(
            self._labels(self.rarest), 1 + 4 * POPULATION // len(self._labels(self.rarest))
        )
        return self._rows(label, np.random.default_rng(0)).with_columns(weight=1)


@dataclass(frozen=True)
class Errors:
    """A regression whose errors follow Student's t."""

    rows: int
    freedom: float = 1000

    def options(self):
        return {"prediction": "model", "task": "regression"}

    def design(self):
        return {}

    def _rows(self, size, random):
        label = 20 + 2 * random.normal(size=size)
        return pl.DataFrame(
            {"label": label, "model": label + random.standard_t(self.freedom, size)}
        )

    def logs(self, trials, random):
        trial = np.repeat(np.arange(trials), self.rows)
        return self._rows(len(trial), random).with_columns(trial=trial)

    def population(self):
        return self._rows(20 * POPULATION, np.random.default_rng(0)).with_columns(weight=1)


def trials_of(world, metrics, trials, seed=0, **options):
    """A row for each trial and metric, with its `truth`: of the metric, or of the difference."""
    given = world.options() | {"metric": metrics}
    is_paired = len(given.get("score", ())) == 2
    given |= {"baseline": "rival"} if is_paired else {}

    def table(result):
        found = result.comparison.rename({"difference": "value"}) if is_paired else result.metrics
        return found.with_columns(pl.col("class_label").fill_null(""))

    truths = table(evaluate(world.population(), weight="weight", resamples=0, **given))
    logs = world.logs(trials, np.random.default_rng(seed))
    found = table(evaluate(logs, by="trial", **given, **world.design(), **options))
    keys = ["metric", "class_label"]
    return found.filter(slicing="trial").join(
        truths.select(*keys, truth="value"), keys, maintain_order="left"
    )


def coverage(world, metrics, trials, **options):
    """For each metric, in its worst class: how often the interval held the truth, and its width.

    `trusted` is the share of intervals that `status` does not disown, and `misled` the share that
    are trusted and miss. `width` is relative to the middle 95% of the estimates.
    """
    found = trials_of(world, metrics, trials, **options).drop_nulls(["value", "truth"])
    holds = (
        pl.col("truth").is_between(pl.col("lower") - 1e-9, pl.col("upper") + 1e-9).fill_null(False)
    )
    is_trusted = pl.col("status").is_in(["ok", "classes_left_out"])
    spread = pl.col("value").quantile(0.975) - pl.col("value").quantile(0.025)
    each = found.group_by("metric", "class_label", maintain_order=True).agg(
        coverage=holds.mean(),
        trusted=is_trusted.mean(),
        misled=(is_trusted & ~holds).mean(),
        width=(pl.col("upper") - pl.col("lower")).mean() / spread,
    )
    return each.group_by("metric", maintain_order=True).agg(
        pl.min("coverage"), pl.max("trusted", "misled", "width")
    )
