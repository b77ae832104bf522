"""Logs whose days differ. Each simulated log is a slice, so one run judges them all."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

import fastevals
from bench.simulate import evaluate

METRICS = ["recall", "precision", "roc_auc", "average_precision", "recall@fpr=0.1", "brier"]


def daily_logs(trials, days, effect, random, rows=150, weighted=False, cards=0):
    """A day's effect moves how well each model scores its positives. The two models are equal.

    Weekends have half the rows, and a fifth of the rows are positives. Each of the `cards` has an
    effect of its own, which lasts over all days.
    """
    sizes = np.tile(np.where(np.arange(days) % 7 < 5, rows, rows // 2), trials)
    day = np.repeat(np.arange(trials * days), sizes)
    label, card = random.random(len(day)) < 0.2, random.integers(max(cards, 1), size=len(day))
    card += day // days * cards
    shared = 0.8 * effect * random.normal(size=trials * days)[day]
    shared += 0.8 * random.normal(size=trials * cards)[card] if cards else 0
    noise = random.normal(size=len(day))

    def score():
        lead = 1.6 + shared + 0.6 * effect * random.normal(size=trials * days)[day]
        return expit(0.8 * noise + 0.6 * random.normal(size=len(day)) + lead * label - 1).round(2)

    columns = {"trial": day // days, "day": pl.Series(20_000 + day % days).cast(pl.Date)}
    columns |= {"label": label, "model": score(), "rival": score(), "card": card}
    weight = random.integers(1, 4, len(day)) if weighted else 1
    return pl.DataFrame(columns | {"weight": weight})


@cache
def population(effect, cards=0):
    random = np.random.default_rng(1)
    return daily_logs(500_000, 1, effect, random, rows=2, cards=2 * bool(cards))


def coverage(days, effect, trials, metrics=METRICS, cards=0, weighted=False, paired=False):
    """Each metric's coverage with --time and without, and how much wider --time makes it."""
    log = daily_logs(trials, days, effect, np.random.default_rng(days), 150, weighted, cards)
    options = {"metric": metrics, "score": "model"}
    truth = evaluate(population(effect, cards), resamples=0, **options).metrics
    truth = truth.select("metric", truth=0.0 if paired else "value")
    options |= {"score": ["model", "rival"], "baseline": "rival"} if paired else {}
    options |= {"weight": "weight"} if weighted else {"cluster": "card"} if cards else {}

    def judged(**time):
        run = evaluate(log, by="trial", **options, **time)
        rows = (run.comparison if paired else run.metrics).filter(slicing="trial")
        by_metric = rows.join(truth, "metric").group_by("metric", maintain_order=True)
        return by_metric.agg(
            covered=pl.col("truth").is_between("lower", "upper").mean(),
            width=(pl.col("upper") - pl.col("lower")).mean(),
        )

    both = judged(time="day").join(judged(), "metric", suffix="_without", maintain_order="left")
    return both.with_columns(width=pl.col("width") / pl.col("width_without")).drop("width_without")


DESIGNS = [
    *({"days": days, "effect": effect} for days in (7, 30, 90) for effect in (0.5, 0)),
    *(
        {"days": 14, "effect": 0.5, "metrics": ["recall", "precision"], **each}
        for each in ({"paired": True}, {"weighted": True}, {"cards": 40})
    ),
]


def day_coverage(trials=1000, designs=DESIGNS):
    return pl.concat(
        coverage(trials=trials, **design).select(pl.lit(str(design)).alias("design"), pl.all())
        for design in designs
    )


def broken_rules(days, effect, objective, rule, trials, **options):
    """The shares of logs that get a threshold, and that get one which in truth breaks the rule."""
    log = daily_logs(trials, days, effect, np.random.default_rng(days))
    options |= {"maximize": objective, "subject_to": rule, "by": "trial"}
    run = fastevals.thresholds(log, label="label", score="model", **options)
    found = run.thresholds.filter(slicing="trial")["threshold"].drop_nulls().to_numpy()
    rows = population(effect)
    positives, negatives = (np.sort(rows.filter(label=each)["model"]) for each in (True, False))
    tp, fp = (len(each) - each.searchsorted(found) for each in (positives, negatives))
    metric, bound = rule.split(">=")
    truth = tp / (len(positives) if metric == "recall" else tp + fp)
    return len(found) / trials, (truth < float(bound)).sum() / trials


def day_rules(trials=400):
    rows = [
        (
            *design,
            broken_rules(*design, trials)[1],
            *broken_rules(*design, trials, time="day"),
        )
        for days in (7, 30)
        for goal in (("precision", "recall>=0.7"), ("recall", "precision>=0.6"))
        for design in [(days, 0.5, *goal)]
    ]
    columns = ["days", "effect", "objective", "rule", "broken_without", "found", "broken"]
    return pl.DataFrame(rows, columns, orient="row")
