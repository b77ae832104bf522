"""Whether gaps between different rows hold and keep quiet, and what they and --draws cost."""

import tempfile
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from bench import logs
from bench.measuring import FASTEVALS, Figure, in_turns, side_by_side, timed
from bench.simulate import Binormal, Errors, evaluate

CORE = ["recall", "precision", "f1", "roc_auc"]
SIZES = [(5, 5), (5, 300), (10, 30), (30, 30), (300, 300)]  # positives of the slice and reference
QUALITIES = [((0.7, 0.5), (0.7, 0.5)), ((0.95, 0.95), (0.85, 0.8)), ((0.85, 0.8), (0.95, 0.95))]


def _truths(world, metrics):
    options = world.options() | {"metric": metrics, "weight": "weight", "resamples": 0}
    return dict(evaluate(world.population(), **options).metrics["metric", "value"].rows())


def _held(contrasts, truths):
    """By metric, how often the difference's and the ratio's interval held. `truths` has pairs."""
    own, other = (
        pl.col("metric").replace_strict({metric: pair[side] for metric, pair in truths.items()})
        for side in (0, 1)
    )
    spread = pl.col("difference").quantile(0.975) - pl.col("difference").quantile(0.025)
    return (
        contrasts.drop_nulls("difference")
        .group_by("metric", maintain_order=True)
        .agg(
            difference=(own - other).is_between("lower", "upper").fill_null(False).mean(),
            ratio=(own / other).is_between("ratio_lower", "ratio_upper").mean(),
            width=(pl.col("upper") - pl.col("lower")).mean() / spread,
        )
    )


def two_arms(first, second, metrics, trials, seed=0):
    """Independent logs of two worlds, which must score alike enough to share a threshold."""
    random, options = np.random.default_rng(seed), first.options()
    arms = [
        _at_one_threshold(world, world.logs(trials, random)).with_columns(arm=arm)
        for arm, world in enumerate((first, second))
    ]
    options["threshold"] = 0.5
    options |= first.design() | {"metric": metrics, "by": "trial,arm", "against": "arm=1"}
    truths = [_truths(world, metrics) for world in (first, second)]
    found = evaluate(pl.concat(arms), **options).contrasts
    return _held(found, {metric: [each[metric] for each in truths] for metric in metrics})


def _at_one_threshold(world, log):
    """With the scores moved so that the world's threshold is the default, 0.5."""
    threshold = world.options().get("threshold", {"model": 0.5})["model"]
    return log.with_columns(pl.col("model") + (0.5 - threshold))


def shared_users(users, share, trials, seed=0):
    """Users of differing skill have 6 rows in arm 0, and that share of them 6 in arm 1 too."""
    random = np.random.default_rng(seed)
    trial, user, arm, _ = np.indices((trials, users, 2, 6)).reshape(4, -1)
    chance = random.beta(2, 0.5, (trials, users))[trial, user] * np.where(arm, 1, 0.9)
    log = pl.DataFrame(
        {
            "trial": trial,
            "user": user,
            "arm": arm,
            "label": 1,
            "model": (random.random(len(chance)) < chance).astype(int),
        }
    ).filter((pl.col("arm") == 0) | (pl.col("user") < share * users))
    options = {"metric": "recall", "by": "trial,arm", "against": "arm=1", "cluster": "user"}
    return _held(evaluate(log, prediction="model", **options).contrasts, {"recall": (0.72, 0.8)})


def one_of_many(world, slices, metrics, trials):
    """Equal slices, each against the rest of its log."""
    options = world.options() | {"metric": metrics, "by": "trial", "against": "rest"}
    found = [
        evaluate(world.logs(slices, np.random.default_rng(seed)), seed=seed, **options).contrasts
        for seed in range(trials // slices)
    ]
    return _held(pl.concat(found), dict.fromkeys(metrics, (1, 1)))


def _designs():
    for sizes in SIZES:
        pairs = [
            [Binormal(size, *quality, 5) for size, quality in zip(sizes, pair, strict=True)]
            for pair in QUALITIES
        ]
        yield f"{sizes[0]} and {sizes[1]} positives", [two_arms(*p, CORE, 1000) for p in pairs]
    for size in (5, 30):
        world = Binormal(size, negatives_each=50, kept=0.1)
        pair = world, replace(world, positives=30, recall=0.5)
        yield f"{size} and 30 positives, weighted", [two_arms(*pair, CORE, 1000)]
    for size in (30, 300):
        pair = Errors(size, 5), Errors(300)
        yield f"regression, {size} and 300 rows", [two_arms(*pair, ["mae", "rmse", "r2"], 1000)]
    for users in (30, 100):
        yield f"{users} shared users", [shared_users(users, share, 1000) for share in (1, 0.5)]
    for size in (5, 30):
        world = Binormal(size, negatives_each=5)
        found = [one_of_many(world, slices, CORE[:3], 1000) for slices in (4, 20)]
        yield f"{size} positives, the rest", found
    yield "regression, the rest", [one_of_many(Errors(100, 5), 10, ["mae", "rmse", "r2"], 1000)]


def gap_coverage():
    """The worst of each design's worlds. `width` is relative to the spread of the estimates."""
    return pl.concat(
        pl.concat(found)
        .group_by("metric", maintain_order=True)
        .agg(pl.min("difference", "ratio"), pl.max("width"))
        .select(pl.lit(name).alias("design"), pl.all())
        for name, found in _designs()
    )


def false_gaps(recall, positives, trials):
    """The share of logs of equal slices that show a gap, or fail on the true recall."""
    random, alarms = np.random.default_rng(0), []
    options = {"prediction": "said", "count": "n", "by": "g", "metric": "recall"}
    rules = [f"recall<{recall}", "gap(recall)<0"]
    for seed in range(trials):
        caught = random.binomial(positives, recall)
        log = pl.DataFrame(
            {
                "g": np.tile(np.arange(len(positives)), 3),
                "label": np.repeat([1, 1, 0], len(positives)),
                "said": np.repeat([1, 0, 0], len(positives)),
                "n": np.concatenate([caught, positives - caught, 20 * positives]),
            }
        )
        rest = evaluate(log, against="rest", fail_if=rules, seed=seed, **options)
        one = evaluate(log, against="g=0", seed=seed, **options)
        gaps = [run.contrasts["p_adjusted"].min() < 0.05 for run in (one, rest)]
        alarms.append([*gaps, *("fail" in rest.gates.filter(rule=r)["verdict"] for r in rules)])
    names = ["against one", "against the rest", "fail-if recall", "fail-if gap"]
    return dict(zip(names, np.mean(alarms, axis=0), strict=True))


def gap_false_alarms():
    sizes = {str(size): np.full(50, size) for size in (5, 300)}
    sizes["300 to 5"] = np.geomspace(300, 5, 50).round().astype(int)
    return pl.DataFrame(
        {"positives": name, "recall": recall} | false_gaps(recall, sizes[name], 400)
        for name, recall in product(sizes, (0.8, 0.95))
    )


def _cost(work, log, options, extra):
    runs = [partial(evaluate, log, **options, **more) for more in (extra, {})]
    ours, theirs = in_turns(*(lambda run=run: timed(run)[0] for run in runs), runs=3)
    return Figure(work, ours, "the same run without it", theirs, at_most=2)


def against():
    fraud = logs.card_fraud().with_columns(fold=pl.int_range(pl.len()) % 5)
    dense = logs.balanced(300_000).with_columns(g=pl.int_range(pl.len()) % 5000)
    numbers = logs.regression(1_000_000).with_columns(g=pl.int_range(pl.len()) % 20)
    cases = {
        "card fraud by fold": (fraud, {"score": "boosted", "by": "fold"}),
        "the same with clusters": (fraud, {"score": "boosted", "by": "fold", "cluster": "card"}),
        "5,000 slices": (dense, {"score": "score", "by": "g"}),
        "5,000 slices, recall alone": (dense, {"score": "score", "by": "g", "metric": "recall"}),
        "a regression": (numbers, {"prediction": "score", "task": "regression", "by": "g"}),
    }
    for name, (log, options) in cases.items():
        for reference in (f"{options['by']}=0", "rest"):
            yield _cost(f"--against {reference}, {name}", log, options, {"against": reference})


def draws():
    metrics = ["accuracy", "balanced_accuracy", "precision", "recall", "fpr", "f1", "mcc"]
    options = {"score": "boosted", "metric": metrics, "resamples": 1_000_000}
    yield _cost("--draws, a million of card fraud", logs.card_fraud(), options, {"draws": True})
    words = [
        FASTEVALS,
        "evaluate",
        logs.card_fraud_path(),
        "--label",
        "label",
        "--score",
        "boosted",
    ]
    words += [f"--metric={metric}" for metric in metrics]
    with tempfile.TemporaryDirectory() as folder:
        words += ["--resamples", 1_000_000, "--out", folder]
        ours, theirs = side_by_side([*words, "--draws"], words, runs=3)
    yield Figure("the same as a process", ours.seconds, "without it", theirs.seconds, at_most=2)
