"""Whether a chosen threshold keeps its word, on logs drawn from populations that are known.

Each simulated log is a slice, so one run judges them all.
"""

import warnings
from dataclasses import dataclass
from unittest import mock

import numpy as np
import polars as pl
from scipy.special import ndtri

import fastevals
from bench import logs
from fastevals.commands.thresholds.search import ThresholdSearch
from fastevals.metrics.rules import rule

PROFIT = {"profit": ["tp=amount", "fp=-5"]}


def run(command, log, **options):
    with warnings.catch_warnings(action="ignore", category=fastevals.InputWarning):
        return getattr(fastevals, command)(log, label="label", score="score", **options)


@dataclass(frozen=True)
class Population:
    """`rate` is how often a log holds each row, on average. The scores descend."""

    name: str
    rows: pl.DataFrame

    @staticmethod
    def of(name, rows, positives):
        rate = pl.col("rate") * positives / (pl.col("rate") * pl.col("label")).sum()
        rows = rows.with_columns(rate).sort("score", descending=True)
        return Population(f"{name}, {positives:,} positives", rows)

    def logs(self, trials, kept=1.0, seed=0):
        """With `kept`, a log keeps that share of the negatives, and weights them up."""
        random = np.random.default_rng(seed)
        weight = np.where(self.rows["label"] == 1, 1, 1 / kept)
        rows, rate = self.rows.with_columns(weight=weight), self.rows["rate"].to_numpy() / weight
        drawn = (rows.with_columns(trial=n, n=random.poisson(rate)) for n in range(trials))
        return pl.concat(each.filter(pl.col("n") > 0) for each in drawn)

    def truth(self, metric, thresholds):
        score, label, amount, rate = self.rows["score", "label", "amount", "rate"].to_numpy().T
        alerts = np.searchsorted(-score, -np.asarray(thresholds), side="right")
        tp, fp, caught = (
            np.append(0, np.cumsum(rate * each))[alerts]
            for each in (label, 1 - label, label * amount)
        )
        positives, negatives = rate @ label, rate @ (1 - label)
        return {
            "recall": tp / positives,
            "fpr": fp / negatives,
            "precision": tp / np.maximum(tp + fp, 1e-300),
            "f1": 2 * tp / (positives + tp + fp),
            "profit": caught - 5 * fp,
        }[metric]


def binormal(positives, shift=2.5, negatives_each=10, size=10_000):
    grid, label = ndtri((np.arange(size) + 0.5) / size), np.repeat([1, 0], size)
    rows = {"score": np.append(grid + shift, grid), "label": label, "amount": 20.0}
    rate = np.where(label, 1.0, negatives_each)
    return Population.of("binormal", pl.DataFrame(rows | {"rate": rate}), positives)


def flat(positives, precision, size=10_000):
    """The worst case for a rule on precision, which every threshold here just fails."""
    label = np.tile([1, 0], size)
    rows = {"score": np.arange(2.0 * size) // 2, "label": label, "amount": 20.0}
    rate = np.where(label, precision, 1 - precision)
    return Population.of(f"flat at {precision}", pl.DataFrame(rows | {"rate": rate}), positives)


def card_fraud(positives, model="boosted"):
    """The negatives between two positives are one row, which no chosen threshold parts."""
    log = logs.card_fraud().select("label", "amount", score=model).sort("score", descending=True)
    rows = log.group_by("label", step=pl.col("label").cast(pl.Int64).cum_sum()).agg(
        pl.max("score"), pl.first("amount"), rate=pl.len()
    )
    return Population.of(f"card fraud ({model})", rows.drop("step"), positives)


def searched(population, trials, kept=1.0, **options):
    """The `thresholds` and `sweep` tables, without the slice that holds all the trials."""
    options |= {"weight": "weight"} if kept < 1 else {}
    result = run("thresholds", population.logs(trials, kept), count="n", by="trial", **options)
    return (result.tables[name].filter(slicing="trial") for name in ("thresholds", "sweep"))


def broken_rules(population, objective, rules, trials, **options):
    """In what share of logs a threshold is found, and one that truly breaks a rule."""
    table, _ = searched(population, trials, maximize=objective, subject_to=rules, **options)
    found = table["threshold"].drop_nulls().to_numpy()
    is_met = [
        each.is_met_by(population.truth(each.metric.name, found)) for each in map(rule, rules)
    ]
    return len(found) / trials, (~np.all(is_met, axis=0)).sum() / trials


def rule_confidence(trials=400):
    designs = [
        (binormal(100), "recall", ["precision>=0.7"], 1),
        (binormal(200), "recall", ["precision>=0.9"], 1),
        (binormal(200), "recall", ["precision>=0.7"], 0.2),
        (binormal(100), "precision", ["recall>=0.8"], 1),
        (binormal(100), "recall", ["fpr<=0.01"], 1),
        (binormal(200), "f1", ["precision>=0.7", "recall>=0.5"], 1),
        (flat(300, 0.895), "recall", ["precision>=0.9"], 1),
        (card_fraud(492, "logistic"), "recall", ["precision>=0.9"], 1),
    ]
    rows = [
        (
            f"{population.name}{' weighted' * (kept < 1)}",
            " and ".join(rules),
            broken_rules(population, objective, rules, trials, kept=kept, resamples=0)[1],
            *broken_rules(population, objective, rules, trials, kept=kept),
        )
        for population, objective, rules, kept in designs
    ]
    columns = ["design", "rules", "broken_without", "found", "broken"]
    return pl.DataFrame(rows, columns, orient="row")


def sweep_shares(population, objective, trials, **options):
    """Of the logs whose status is ok, but for the first share, which says how many those are."""
    table, sweep = searched(population, trials, maximize=objective, **PROFIT, **options)
    trusted = table.filter(status="ok")
    assert (trusted["corrected_value"] <= trusted["value"]).all()
    truth = pl.Series(population.truth(objective, sweep["threshold"]))
    sweep = sweep.with_columns(truth=truth).join(trusted, "by_trial", "semi")
    covers = pl.col("truth").is_between("lower", "upper")
    best = pl.col("truth") >= pl.max("truth") - 1e-9
    found = sweep.group_by("by_trial").agg(
        chosen_covers=covers.filter("is_chosen").first(),
        others_cover=covers.mean(),
        best_is_near=pl.col("is_near_best").filter(best).any(),
    )
    return {"ok": trusted.height / trials} | found.drop("by_trial").mean().row(0, named=True)


def sweep_coverage(trials=400):
    designs = [
        *((binormal(positives), "f1") for positives in (2, 15, 30, 100, 500)),
        *((card_fraud(positives), "profit") for positives in (40, 100, 492)),
    ]
    return pl.DataFrame(
        {"design": population.name, "objective": name} | sweep_shares(population, name, trials)
        for population, name in designs
    )


def budget_coverage(trials=400, budget=0.05):
    """The threshold is itself drawn from the log, while the intervals take it as given."""
    rows = []
    for population in (binormal(30), binormal(300)):
        for log in population.logs(trials).partition_by("trial"):
            metrics = ["recall", "precision", "alert_rate"]
            result = run("evaluate", log, count="n", budget=budget, metric=metrics)
            *ends, (_, _, spent) = result.metrics["lower", "upper", "value"].rows()
            truths = (population.truth(m, result.metadata["thresholds"]["score"]) for m in metrics)
            covers = [low <= truth <= up for (low, up, _), truth in zip(ends, truths, strict=False)]
            rows.append((population.name, *covers, spent > budget * (1 + 1e-12)))
    table = pl.DataFrame(rows, ["design", "recall", "precision", "overspent"], orient="row")
    return table.group_by("design", maintain_order=True).mean()


GOALS = {
    "f1": {"maximize": "f1"},
    "f1, weighted": {"maximize": "f1", "weight": "weight"},
    "recall at a precision": {"maximize": "recall", "subject_to": "precision>=0.8"},
    "profit": {"maximize": "profit", **PROFIT},
}


def binned_against_exact(rows=50_000, resamples=4000, goals=GOALS):
    """What the smaller model changes, as ratios to the bootstrap of every cell."""
    random = np.random.default_rng(1)
    log = logs.balanced(rows).with_columns(
        amount=random.lognormal(1, 1.5, rows), weight=random.lognormal(0, 1, rows)
    )

    def measured(goal):
        result = run("thresholds", log, resamples=resamples, **goal)
        chosen, near = result.sweep.filter("is_chosen"), result.sweep.filter("is_near_best")
        optimism = result.thresholds["value"] - result.thresholds["corrected_value"]
        reach = near["tp"].max() - near["tp"].min() + 1
        return np.array([(chosen["upper"] - chosen["lower"]).item(), optimism.item(), reach])

    found = []
    for name in goals:
        binned = measured(GOALS[name])
        with mock.patch.object(ThresholdSearch, "_is_large", False):
            found.append((name, *binned / measured(GOALS[name])))
    return pl.DataFrame(found, ["objective", "width", "optimism", "near_best"], orient="row")
