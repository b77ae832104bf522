"""Random logs with many ties, and shorthands for running on them."""

import warnings

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import fastevals
from fastevals.commands import COMMANDS

CLASSES = ["a", "b", "c", "d"]
PROFITS = {
    "binary": ["tp=amount - 5", "fp=-5", "fn=-amount / 2"],
    "multiclass": ["a->a=amount", "a->b=-3", "c->d=7"],
}
MODELS = {
    "binary": {"score": ["new", "old"], "amount": "amount", "profit": PROFITS["binary"]},
    "multiclass": {"class_scores": ["new_{class}", "old_{class}"], "profit": PROFITS["multiclass"]},
    "regression": {"prediction": ["new", "old"], "task": "regression"},
}


def random_log(task, rows=200, seed=0, decimals=1):
    """With the models new and old, and columns for slices, weights, counts, clusters and money."""
    random = np.random.default_rng(seed)
    columns = {
        "g": random.choice(["x", "y"], rows),
        "w": random.choice([0.5, 1, 2.25, 10], rows),
        "n": random.integers(1, 4, rows),
        "card": random.integers(0, max(2, rows // 4), rows),
        "amount": random.integers(0, 200, rows) / 4,
    }
    if task == "multiclass":
        label = random.permutation(np.arange(rows) % len(CLASSES))
        for model in ("new", "old"):
            chances = (np.eye(len(CLASSES))[label] + 0.75) / 4
            shares = random.multinomial(10**decimals, chances) / 10**decimals
            columns |= {f"{model}_{name}": shares[:, n] for n, name in enumerate(CLASSES)}
        return pl.DataFrame({"label": np.array(CLASSES)[label], **columns})
    if task == "binary":
        label = random.permutation(np.arange(rows) % 3 == 0).astype(np.int64)
        said = [np.clip(0.35 + 0.3 * label + random.normal(0, s, rows), 0, 1) for s in (0.2, 0.3)]
    else:
        label = random.integers(1, 50, rows) / 2
        said = [label + random.normal(0.2, spread, rows) for spread in (1, 2)]
    new, old = np.round(said, decimals)
    return pl.DataFrame({"label": label, "new": new, "old": old, **columns})


def run(log, command="evaluate", **options):
    with warnings.catch_warnings(action="ignore", category=fastevals.InputWarning):
        label = {"label": "label"} if "label" in COMMANDS[command].options else {}
        return getattr(fastevals, command)(log, **label | options)


def row(table, **where):
    """The one row that matches, overall unless a key is named."""
    if "slicing" in table.columns and not any(name.startswith("by_") for name in where):
        where.setdefault("slicing", "overall")
    (found,) = table.filter(**where).to_dicts()
    return found


def counts(tp, fn, fp, tn):
    """A log of predicted classes, to be read with count="n"."""
    return pl.DataFrame({"label": [1, 1, 0, 0], "said": [1, 0, 1, 0], "n": [tp, fn, fp, tn]})


def assert_same_tables(first, second, tables=None):
    for name in tables or first.tables:
        assert_frame_equal(first.tables[name], second.tables[name], rel_tol=1e-12, abs_tol=1e-12)
