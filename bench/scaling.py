"""What our own options and sizes cost, each against a plainer run of ours."""

from functools import partial
from time import perf_counter

import numpy as np

import fastevals
from bench import large as made
from bench import logs
from bench.measuring import FASTEVALS, Figure, best_time, in_turns, process, side_by_side
from bench.simulate import Binormal
from fastevals.commands import COMMANDS
from fastevals.resolve import resolve
from fastevals.runtime.runner import Threads

EXACT = {"score": "score", "interval": "percentile"}


def seconds(log, command=fastevals.evaluate, runs=7, **options):
    return best_time(lambda: command(log, label="label", **options), runs)[0]


def options():
    log, both = logs.card_fraud(), ["logistic", "boosted"]
    bca, percentile = (seconds(log, score="logistic", interval=i) for i in ("bca", "percentile"))
    yield Figure("BCa, card fraud", bca, "the percentile interval", percentile, at_most=3)
    compared, apart = (seconds(log, score=both, baseline=b) for b in ("logistic", None))
    yield Figure("Comparing two models, card fraud", compared, "evaluating both", apart, at_most=5)

    common = logs.card_fraud_path(), "--label", "label", "--score", "logistic"
    evaluate, many = (FASTEVALS, "evaluate", *common), ("--resamples", 100_000)
    plain, each, large = side_by_side(
        evaluate, (FASTEVALS, "folds", *common, "--fold", "id"), evaluate + many, runs=3
    )
    yield Figure(
        "Leave-one-out, card fraud, whole process",
        each.seconds,
        "evaluate",
        plain.seconds,
        at_most=5,
    )
    each, once = (
        seconds(log, fastevals.folds, score="logistic", fold="id"),
        seconds(log, score="logistic"),
    )
    yield Figure("Leave-one-out, card fraud, in memory", each, "evaluate", once, at_most=5)
    yield Figure(
        "100,000 resamples, card fraud", large.megabytes, "1,000", plain.megabytes, "MB", at_most=2
    )


def _resampling_seconds(log, threads, given):
    """From the first resampling task to the last, without the counting and the tables."""
    moments = []
    runner = Threads(
        threads, lambda stage, *_: stage == "Resampling" and moments.append(perf_counter())
    )
    COMMANDS["evaluate"].run(
        *resolve(COMMANDS["evaluate"], log, {"label": "label", **given}), runner
    )
    return moments[-1] - moments[0]


def _slices(count):
    return Binormal(3, negatives_each=30).logs(count, np.random.default_rng(0))


def threads():
    for work, log, given in (
        ("one slice of a million balanced rows", logs.balanced(1_000_000), EXACT),
        ("3,000 small slices", _slices(3000), {"score": "model", "by": "trial"}),
    ):
        two, one = in_turns(*(partial(_resampling_seconds, log, n, given) for n in (2, 1)), runs=5)
        yield Figure(f"Resampling on two threads, {work}", two, "on one", one, at_least=1.7)
    many, few = (seconds(_slices(n), runs=3, score="model", by="trial") for n in (10_000, 1000))
    yield Figure("10,000 slices", many, "1,000", few, at_most=12)


def memory():
    """Peak memory where every row is a cell of its own: how it grows, or how high it gets."""

    def megabytes(make, millions, line):
        command, *flags = line.split()
        log = logs.in_parts(make, millions)
        return process(FASTEVALS, command, log, "--label", "label", *flags).megabytes

    for line, most in (
        ("evaluate --score new", 40),
        ("evaluate --score new --score old --baseline old", 100),
        ("thresholds --score new --maximize f1", 100),
    ):
        growth = (megabytes(two_models, 15, line) - megabytes(two_models, 5, line)) / 10
        yield Figure(f"Each further row, {line}", growth, "the limit", most, "B", at_most=1)
    for make, line in (
        (logs.regression, "evaluate --task regression --prediction score"),
        (logs.balanced, "evaluate --score score --metric log_loss --metric brier"),
    ):
        used = megabytes(make, 100, line)
        yield Figure(f"100 million rows, {line}", used, "the limit", 600, "MB", at_most=1)
    wide = logs.made_once(
        "classes.parquet", lambda path: made.multiclass(200_000, classes=200).write_parquet(path)
    )
    used = process(FASTEVALS, "evaluate", wide, "--label", "label", "--class-scores", "p_{class}")
    yield Figure(
        "200,000 rows of 200 classes", used.megabytes, "their scores", 320, "MB", at_most=2
    )


def two_models(rows, seed):
    return made.binary(rows, seed).drop("card", "w")
