"""Benchmarks and groups: how often intervals and ranges of ranks hold, and what they cost."""

import numpy as np
import polars as pl
from scipy import stats
from sklearn.metrics import roc_auc_score

import fastevals
from bench.measuring import Figure, in_turns, timed

LONG = {"value": "ok", "model_column": "model", "id": "item"}


def _covered(found, truths, design):
    """Each slice is one trial."""
    truth = pl.col("metric").replace_strict(truths)
    trials = found.metrics.filter(pl.col("slicing") != "overall")
    covers = truth.is_between("lower", "upper").fill_null(False).mean()
    found = trials.group_by("metric", maintain_order=True).agg(coverage=covers)
    return found.select(pl.lit(design).alias("design"), pl.all())


def attempts_coverage(trials, a, b, items=50):
    """An item's chance of success is beta(a, b), and it gets four attempts."""
    random, row = np.random.default_rng(0), np.arange(trials * items * 4)
    ok = random.random(len(row)) < random.beta(a, b, trials * items).repeat(4)
    log = {"trial": row // (4 * items), "item": row // 4, "attempt": row % 4, "ok": ok}
    moment = stats.beta(a, b).moment
    truths = {"mean": moment(1), "pass_all@k=2": moment(2), "pass_all@k=4": moment(4)}
    options = {"id": "item", "repeat": "attempt", "by": "trial", "metric": list(truths)}
    found = fastevals.evaluate(log, value="ok", **options)
    return _covered(found, truths, f"50 items by 4 attempts, beta({a}, {b})")


def latency_coverage(trials, rows):
    latency, row = stats.lognorm(1), np.arange(trials * rows)
    log = {"trial": row // rows, "ms": latency.rvs(len(row), random_state=0)}
    truths = {"quantile@q=0.95": latency.ppf(0.95), "median": 1.0, "mean": latency.mean()}
    found = fastevals.evaluate(log, value="ms", by="trial", metric=list(truths))
    return _covered(found, truths, f"{rows} lognormal values")


def queries(groups, seed=0, size=50):
    """Queries differ in how well they are ranked, and some have no relevant document."""
    random, query = np.random.default_rng(seed), np.arange(groups * size) // size
    grade = random.binomial(3, random.beta(1, 20, groups)[query])
    score = random.normal(grade * random.gamma(2, 0.7, groups)[query])
    return pl.DataFrame({"query": query, "grade": grade, "score": score})


SEARCH = {"label": "grade", "score": "score", "per": "query"}


def groups_coverage(trials, groups=30):
    metrics = ["ndcg@k=10", "mrr", "average_precision", "hit_rate@k=1", "precision@k=10", "roc_auc"]
    log = queries(trials * groups).with_columns(trial=pl.col("query") // groups)
    found = fastevals.evaluate(log, **SEARCH, by="trial", metric=metrics)
    truths = dict(found.metrics.filter(slicing="overall").select("metric", "value").rows())
    return _covered(found, truths, f"{groups} queries")


def value_coverage(trials=2000):
    tables = [attempts_coverage(trials, *shape) for shape in ((0.5, 0.5), (2, 2), (8, 1), (1, 4))]
    tables += [latency_coverage(trials, rows) for rows in (200, 1000)]
    return pl.concat([*tables, groups_coverage(trials)])


def tied_ranges(trials, models, items, is_binary=True):
    """The share of logs in which every range of equally good models holds every rank."""
    random, row = np.random.default_rng(0), np.arange(trials * items)
    ease = random.normal(0.5, 1, len(row))
    values = {f"m{n}": ease + random.normal(0, 1 + n / models, len(row)) for n in range(models)}
    log = {name: each > 0.5 if is_binary else each for name, each in values.items()}
    options = {"by": "trial", "standings": True, "resamples": 100}
    found = fastevals.evaluate(log | {"trial": row // items}, value=list(values), **options)
    holds = ((pl.col("best_rank") == 1) & (pl.col("worst_rank") == models)).all()
    return (
        found.standings.drop_nulls("by_trial").group_by("by_trial").agg(held=holds)["held"].mean()
    )


def standings_coverage(trials=2000):
    designs = [(m, n, b) for m, n in ((2, 50), (5, 50), (12, 800)) for b in (True, False)]
    rows = [(*design, tied_ranges(trials, *design)) for design in designs]
    return pl.DataFrame(rows, ["models", "items", "of 0 and 1", "all ranges hold"], orient="row")


def _in_units(work, title, at_most):
    random = np.random.default_rng(0)
    label, score = random.random(10**6) < 0.5, random.random(10**6)
    works = work, lambda: roc_auc_score(label, score)
    ours, theirs = in_turns(*(lambda each=each: timed(each)[0] for each in works), runs=4)
    return Figure(title, ours, "scikit-learn's AUC of a million rows", theirs, at_most=at_most)


def leaderboard(models=40, items=14_000, tasks=57):
    random, row = np.random.default_rng(0), np.arange(models * items)
    ok = random.normal(row // items / 40, 1) > random.normal(0, 1, items)[row % items]
    return pl.DataFrame({"model": row // items, "item": row % items, "ok": ok}).with_columns(
        model=pl.format("model {}", "model"), task=pl.format("task {}", pl.col("item") % tasks)
    )


def value_speed():
    log, ranked = leaderboard(), queries(20_000)
    yield _in_units(
        lambda: fastevals.evaluate(log, **LONG, macro="task", standings=True),
        "standings of 40 models on 14,000 items in 57 tasks",
        at_most=4,
    )
    yield _in_units(
        lambda: fastevals.evaluate(ranked, **SEARCH, metric=["ndcg@k=10", "mrr", "ap"]),
        "three metrics of a million rows in 20,000 queries",
        at_most=3,
    )
