"""How often gates and comparisons err: over a year of nights, few clusters and many slices."""

from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit

from bench.simulate import evaluate

PAIR = {"prediction": ["new", "old"], "baseline": "old", "count": "n"}
_HOPELESS = 1.5  # a night whose lead is under so many standard errors passes no 95% gate


def _paired_log(counts, **keys):
    """The last axis counts the positives that both catch, only new, only old, and neither."""
    cells = {"new": [1, 1, 0, 0], "old": [1, 0, 1, 0]}
    shape = counts.shape
    columns = {name: np.broadcast_to(each, shape).ravel() for name, each in (cells | keys).items()}
    return (
        pl.DataFrame({**columns, "n": counts.ravel()}).with_columns(label=1).filter(pl.col("n") > 0)
    )


def _years_passed(window, frauds, day_effect, years, looks):
    """The share of years in which an equal challenger passes `delta(recall)>0` on some night."""
    random, history = np.random.default_rng(0), window or 1
    lead = 0.16 * expit(day_effect * random.normal(size=(years, history + 364)))
    chances = np.stack(np.broadcast_arrays(0.7, lead, 0.16 - lead, 0.14), axis=-1)
    days = random.multinomial(random.poisson(frauds, lead.shape), chances)
    running = np.pad(days, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
    totals = running[:, history:] - (running[:, :-history] if window else 0)
    wins, losses = totals[..., 1], totals[..., 2]
    z = (wins - losses) / np.sqrt(np.maximum(wins + losses, 1))
    # Only a year's best nights are run. Each is a slice of a log with the window's length.
    is_run = (z > _HOPELESS) & (z >= np.sort(z, axis=1)[:, [-8]])
    year, night = np.nonzero(is_run)
    lengths, passed = np.full(len(night), window) if window else night + 1, set()
    for length in np.unique(lengths):
        (chosen,) = np.nonzero(lengths == length)
        span = night[chosen, None] + history - length + np.arange(length)
        keys = {"night": chosen[:, None, None], "day": np.arange(length)[:, None]}
        log = _paired_log(days[year[chosen, None], span], **keys).cast({"day": pl.Date})
        options = {"by": "night", "time": "day", "metric": "recall", "looks": looks}
        gates = evaluate(log, require_each="delta(recall)>0", **options, **PAIR).gates
        passed |= set(year[gates.filter(slicing="night", verdict="pass")["by_night"]])
    return len(passed) / years


def nightly_gates(years=400):
    """A window of None grows from one day. The day's effect is on the logit of the lead."""
    designs = [(76, 5, 0), (76, 100, 0), (30, 100, 0), (1, 1000, 0), (None, 100, 0)]
    designs += [(7, 1000, 0.5), (30, 1000, 0.5)]
    return pl.DataFrame(
        dict(zip(("window", "frauds a day", "day effect"), design, strict=True))
        | {f"--looks {looks}": _years_passed(*design, years, looks) for looks in (1, 365)}
        for design in designs
    )


def _fails_on_the_truth(log, truths, **options):
    """The share of trials in which each rule fails, on either side of each true value."""
    rules = [f"{metric}{sign}{truth:.4f}" for metric, truth in truths.items() for sign in "<>"]
    found = [
        evaluate(trial, fail_if=rules, metric=list(truths), cluster="shop", **options).gates
        for trial in log.partition_by("trial")
    ]
    rates = pl.concat(found).group_by("rule").agg((pl.col("verdict") == "fail").mean())
    return dict(rates.rows())


def few_clusters(trials=300):
    """How often --fail-if fails on the true value. Shops differ widely, in size and in quality."""
    random, rows = np.random.default_rng(0), []
    for shops in (2, 3, 5, 10, 20):
        sizes = np.ceil(60 * random.lognormal(0, 0.5, trials * shops)).astype(int)
        shop = np.repeat(np.arange(trials * shops), sizes)
        label = random.random(len(shop)) < 0.5
        is_right = random.random(len(shop)) < random.beta(4, 1, trials * shops)[shop]
        error = random.normal(size=len(shop)) * random.gamma(4, 1 / 4, trials * shops)[shop]
        keys = {"trial": shop // shops, "shop": shop}
        classes = pl.DataFrame({**keys, "label": label, "score": 0.1 + 0.8 * (label == is_right)})
        numbers = pl.DataFrame({**keys, "label": 0.0, "said": error})
        truths = {"recall": 0.8, "roc_auc": 0.8, "brier": 0.8 * 0.01 + 0.2 * 0.81}
        mae = {"mae": np.sqrt(2 / np.pi)}
        rates = _fails_on_the_truth(classes, truths, score="score")
        rates |= _fails_on_the_truth(numbers, mae, prediction="said", task="regression")
        rows += [{"clusters": shops, "rule": rule, "fails": rate} for rule, rate in rates.items()]
    return pl.DataFrame(rows).pivot("clusters", index="rule").sort("rule")


def slice_false_alarms(trials=300):
    """The share of logs of 50 slices in which two equal models differ in some slice."""
    random, rows = np.random.default_rng(0), []
    metrics = ["recall", "f1"]
    for positives, disagreement in product((30, 1000), (0.04, 0.3)):
        chances = [0.8 - disagreement, disagreement / 2, disagreement / 2, 0.2]
        found = []
        for seed in range(trials):
            caught, quiet = random.multinomial([[positives], [4 * positives]], chances, (2, 50))
            slices = np.arange(50)[:, None]
            negatives = _paired_log(quiet[:, ::-1], g=slices).with_columns(label=0)
            log = pl.concat([_paired_log(caught, g=slices), negatives])
            table = evaluate(log, by="g", metric=metrics, seed=seed, **PAIR).comparison
            least = table.filter(slicing="g").group_by("metric", "test")
            found.append(least.agg(pl.col("p_value", "p_adjusted").min() < 0.05))
        rates = pl.concat(found).group_by("metric", "test").mean().sort("metric")
        rows.append(rates.with_columns(positives=positives, disagreement=disagreement))
    return pl.concat(rows)
