"""What our own options and sizes cost, each against a plainer run of ours."""

from functools import partial
from time import perf_counter

import numpy as np

import fastevals
from bench import logs
from bench.measuring import FASTEVALS, Figure, best_time, in_turns, process, side_by_side
from bench.simulate import Binormal
from fastevals.commands.evaluate import evaluate as analyse
from fastevals.commands.resolve import resolve
from fastevals.runner import Threads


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
    analyse(*resolve("evaluate", log, {"label": "label", **given}), runner)
    return moments[-1] - moments[0]


def _slices(count):
    return Binormal(3, negatives_each=30).logs(count, np.random.default_rng(0))


def threads():
    for work, log, given in (
        ("one slice of a million balanced rows", logs.balanced(1_000_000), {"score": "score"}),
        ("3,000 small slices", _slices(3000), {"score": "model", "by": "trial"}),
    ):
        two, one = in_turns(*(partial(_resampling_seconds, log, n, given) for n in (2, 1)), runs=10)
        yield Figure(f"Resampling on two threads, {work}", two, "on one", one, at_least=1.7)
    many, few = (seconds(_slices(n), runs=3, score="model", by="trial") for n in (10_000, 1000))
    yield Figure("10,000 slices", many, "1,000", few, at_most=12)


def bytes_a_row():
    """Where every row is its own cell: the growth of peak memory from 10 to 30 million rows."""
    for make, model in (
        (logs.balanced, ["--score"]),
        (logs.regression, ["--task", "regression", "--prediction"]),
    ):
        small, large = (
            process(
                FASTEVALS,
                "evaluate",
                logs.in_parts(make, millions),
                "--label",
                "label",
                *model,
                "score",
            )
            for millions in (10, 30)
        )
        growth = (large.megabytes - small.megabytes) / 20
        yield Figure(
            f"Memory for each further row, {make.__name__}", growth, "the limit", 40, "B", at_most=1
        )
