"""Every number of many jobs, drawn ones included, so that none moves by accident.

After a change that is meant to move them: python -m tests.test_pinned
"""

from functools import cache
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.samples import MODELS, random_log, run

FOLDER = Path(__file__).parent / "data" / "pinned"
METRICS = {
    "binary": """accuracy recall f1 mcc roc_auc average_precision ks recall@fpr=0.1 precision@k=20
        log_loss ece profit amount_recall""",
    "multiclass": """accuracy recall f1_macro roc_auc_ovr roc_auc_ovo brier top_k_accuracy@k=2
        profit""",
    "regression": "mae rmse r2 mape bias",
}
DESIGNS = {
    "plain": {},
    "weight": {"weight": "w", "count": "n"},
    "cluster": {"cluster": "card"},
    "percentile": {"interval": "percentile", "weight": "w"},
}


def jobs():
    """Each job's name, log, command and options."""
    for task, models in MODELS.items():
        log = random_log(task, 400).with_columns(fold=pl.int_range(400) % 5, repeat=0)
        baseline = "old_{class}" if task == "multiclass" else "old"
        options = {**models, "metric": METRICS[task].split(), "baseline": baseline, "by": "g"}
        for design, more in DESIGNS.items():
            yield f"{task} {design}", log, "evaluate", options | more
        yield f"{task} folds", log, "folds", options | {"fold": "fold", "repeat": "repeat"}
        roles = log.with_columns(
            repeat="fold", role=pl.when(fold=0).then(pl.lit("apparent")).otherwise(pl.lit("test"))
        )
        yield f"{task} .632", roles, "folds", options | {"repeat": "repeat", "role": "role"}
        large = random_log(task, 20_000, decimals=5)
        exact = {"interval": "basic", "resamples": 100, "by": None}
        yield f"{task} many cells", large, "evaluate", options | exact

    log, models = random_log("binary", 400), MODELS["binary"]
    for interval, metric in (("bca", "roc_auc"), ("delong", "roc_auc"), ("wilson", "recall")):
        yield interval, log, "evaluate", models | {"interval": interval, "metric": metric}
    gated = {"stratify": True, "curves": True, "require_each": "recall>=0.6", "by": "g"}
    yield "stratified", log, "evaluate", models | gated
    for objective in ("f1", "profit"):
        goal = {"maximize": objective, "subject_to": "precision>=0.6", "by": "g", "weight": "w"}
        yield f"best {objective}", log, "thresholds", models | goal
    yield "split", log, "split", {"stratify": True, "cluster": "card"}
    for against in ("g=x", "rest"):
        yield against, log, "evaluate", models | {"by": "g", "against": against, "cluster": "card"}
    yield "draws", log, "evaluate", models | {"draws": True, "resamples": 20, "metric": "f1"}

    day = pl.int_range(6000) // 100
    is_broken = (pl.col("g") == "y") & (day >= 45)
    log = random_log("binary", 6000).with_columns(
        ts=pl.date(2025, 10, 1) + pl.duration(days=day), new=pl.col("new") / (1 + is_broken)
    )
    yield "monitor", log, "monitor", {"score": "new", "time": "ts", "by": "g"}
    yield "discover", log, "discover", {"score": "new", "search": ["g", "amount", "ts"]}
    yield "explain", log, "explain", {"score": "new", "time": "ts", "at": "2025-11-15"}
    yield "days", log, "evaluate", models | {"time": "ts", "by": "g", "baseline": "old"}
    scores = random_log("regression", 30).select(
        "new", dataset=pl.int_range(30) // 3, model=pl.int_range(30) % 3
    )
    names = {"dataset": "dataset", "model_column": "model"}
    yield "rank", scores, "rank", names | {"maximize": "new"}


@cache
def tables():
    found = {}
    for name, log, command, options in jobs():
        for kind, table in run(log, command, as_of="2026-01-01", **options).tables.items():
            found.setdefault(kind, []).append(table.with_columns(job=pl.lit(name)))
    return {kind: pl.concat(each, how="diagonal") for kind, each in found.items()}


@pytest.mark.slow
def test_no_number_moves():
    assert {path.stem for path in FOLDER.iterdir()} <= set(tables())
    for path in FOLDER.iterdir():
        # Processors that fuse a product and a sum round the last digits differently.
        assert_frame_equal(tables()[path.stem], pl.read_parquet(path), rel_tol=1e-9, abs_tol=1e-12)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for kind, table in tables().items():
        table.write_parquet(FOLDER / f"{kind}.parquet")
