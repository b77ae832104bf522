"""`explain`: how often it blames a slice wrongly or rightly, its intervals, and its speed."""

import numpy as np
import polars as pl

import fastevals
from bench.measuring import Figure, in_turns, timed

MODEL = {"label": "label", "prediction": "said"}
SIDES = {"against": "side=0"}


def two_sides(seed, rows=20_000, broken=0.8, columns=20):
    """Recall is 0.8, or `broken` on the second side where c0 is v0. A column has 50 values."""
    random = np.random.default_rng(seed)
    codes = random.integers(0, 50, (columns, rows))
    side, label = np.arange(rows) % 2, random.random(rows) < 0.5
    recall = np.where((side == 1) & (codes[0] == 0), broken, 0.8)
    said = random.random(rows) < np.where(label, recall, 0.1)
    log = pl.DataFrame({f"c{n}": each for n, each in enumerate(codes)})
    return log.select(pl.format("v{}", name).alias(name) for name in log.columns).with_columns(
        side=side, label=label, said=said
    )


def blamed(log):
    """Return the rules that the summary names."""
    (answer,) = fastevals.explain(log, **MODEL, **SIDES, resamples=200).metadata["answers"]
    return answer["slices"] if answer["is_sure"] else []


def explanation_blame(logs=200):
    """One slice of 50 in 20 columns. Its recall stays at 0.8, or falls to 0.2."""

    def leads(log):
        found = fastevals.explain(log, **MODEL, **SIDES, resamples=200)
        first = found.contributions.filter(part="total").row(0, named=True)
        return (first["column"], first["key"]) == ("c0", "v0")

    rows = [
        ("nothing changed: a slice is blamed", [bool(blamed(two_sides(s))) for s in range(logs)]),
        ("one broke: it leads", [leads(two_sides(s, broken=0.2)) for s in range(logs)]),
    ]
    return pl.DataFrame([(n, np.mean(each)) for n, each in rows], ["log", "share"], orient="row")


def shifted_counts(rows, random=None):
    """Mix, prevalence and model all move. The counts are drawn, or else they are as expected."""
    cells = []
    for side, shares, positives, recalls in (
        (0, (0.5, 0.3, 0.2), (0.1, 0.2, 0.3), (0.9, 0.8, 0.6)),
        (1, (0.3, 0.3, 0.4), (0.1, 0.1, 0.35), (0.9, 0.7, 0.6)),
    ):
        for key, share, positive, recall in zip("abc", shares, positives, recalls, strict=True):
            outcomes = {(1, 1): recall, (1, 0): 1 - recall, (0, 1): 0.05, (0, 0): 0.95}
            cells += [
                (side, key, label, said, share * rate * (positive if label else 1 - positive) / 2)
                for (label, said), rate in outcomes.items()
            ]
    log = pl.DataFrame(cells, ["side", "key", "label", "said", "n"], orient="row")
    counts = random.multinomial(rows, log["n"]) if random else (log["n"] * rows).round()
    return log.with_columns(n=pl.Series(counts).cast(int))


def explanation_coverage(logs=400, rows=4000, metrics=("recall", "precision", "f1")):
    def parts(log):
        return fastevals.explain(log, **MODEL, **SIDES, count="n", metric=list(metrics)).explanation

    truth = parts(shifted_counts(10**9)).select("metric", "part", truth="effect")
    found = pl.concat(parts(shifted_counts(rows, np.random.default_rng(s))) for s in range(logs))
    covers = pl.col("truth").is_between("lower", "upper").mean()
    found = found.join(truth, ["metric", "part"], maintain_order="left")
    return found.group_by("metric", "part", maintain_order=True).agg(coverage=covers)


def explanation_speed(rows=300_000):
    log = two_sides(0, rows, broken=0.2)
    works = (
        lambda: fastevals.explain(log, **MODEL, **SIDES),
        lambda: fastevals.discover(log.drop("side"), **MODEL),
    )
    ours, theirs = in_turns(*(lambda work=work: timed(work)[0] for work in works), runs=3)
    yield Figure(f"explain in {rows:,} rows by 20 columns", ours, "discover", theirs, at_most=2)
