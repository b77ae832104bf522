"""The bootstrap on cells has the row bootstrap's distribution, however the work is divided."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import ks_2samp

from fastevals.intervals import bootstrap, scheduling
from fastevals.metrics import REGISTRY
from tests.samples import MODELS, assert_same_tables, counts, random_log, row, run

RESAMPLES = 1500


def by_rows(log, weights):
    """Metrics for each row of `weights`, which says how much each of the log's rows counts."""
    order = np.argsort(-log["new"].to_numpy())
    y, s, weights = log["label"].to_numpy()[order], log["new"].to_numpy()[order], weights[:, order]
    ends = np.flatnonzero(np.append(s[1:] != s[:-1], True))
    tp, fp = ((weights * side).cumsum(axis=1)[:, ends] for side in (y, 1 - y))
    tpr, fpr, hits = tp / tp[:, -1:], fp / fp[:, -1:], weights @ (y * (s >= 0.5))
    return {
        "f1": 2 * hits / (weights @ y + weights @ (s >= 0.5)),
        "roc_auc": np.trapezoid(*(np.pad(rate, ((0, 0), (1, 0))) for rate in (tpr, fpr))),
        "average_precision": (np.diff(tpr, prepend=0) * tp / np.maximum(tp + fp, 1e-9)).sum(axis=1),
        "ks": np.abs(tpr - fpr).max(axis=1),
        "brier": weights @ (s - y) ** 2 / weights.sum(axis=1),
    }


def row_weights(log, design):
    random = np.random.default_rng(1)

    def drawn(size):
        return np.array(
            [np.bincount(random.integers(0, size, size), minlength=size) for _ in range(RESAMPLES)]
        )

    if "cluster" in design:
        cards, card_of_row = np.unique(log["card"], return_inverse=True)
        return drawn(len(cards))[:, card_of_row]
    strata = log["label"].to_numpy() if "stratify" in design else np.zeros(log.height)
    weights = np.zeros((RESAMPLES, log.height))
    for stratum in np.unique(strata):
        weights[:, strata == stratum] = drawn((strata == stratum).sum())
    return weights * (log["w"].to_numpy() if "weight" in design else 1)


@pytest.fixture
def replicates(monkeypatch):
    """The resampled values of the next run, by metric."""
    seen, assess = {}, scheduling.assess

    def spy(sample, drawn):
        seen.update({r.title: v.ravel() for values in drawn.values() for r, v in values.items()})
        return assess(sample, drawn)

    monkeypatch.setattr(scheduling, "assess", spy)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"stratify": True}, {"cluster": "card"}])
@pytest.mark.parametrize(
    ("rows", "decimals"), [(150, 1), (9000, 9)], ids=["few cells", "many blocks"]
)
def test_the_distribution_is_the_row_bootstraps(design, rows, decimals, replicates):
    log = random_log("binary", rows, decimals=decimals)
    expected = by_rows(log, row_weights(log, design))
    run(
        log,
        score="new",
        metric=list(expected),
        interval="percentile",
        resamples=RESAMPLES,
        **design,
    )
    for metric, values in expected.items():
        assert ks_2samp(replicates[metric].round(12), values.round(12)).pvalue > 1e-3, metric


def test_blocks_keep_the_sample_size_and_the_strata(replicates):
    log = random_log("binary", 20_000, decimals=9).with_columns(one=1 + pl.col("new") * 1e-12)
    options = {"score": "new", "metric": "profit", "interval": "percentile", "resamples": 50}
    run(log, profit=[f"{cell}=one" for cell in ("tp", "fp", "fn", "tn")], **options)
    assert replicates["profit"] == pytest.approx(20_000, abs=1e-6)
    run(log, profit=["tp=one", "fn=one"], stratify=True, **options)
    assert replicates["profit"] == pytest.approx(log["label"].sum(), abs=1e-6)


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("design", [{}, {"weight": "w", "cluster": "card"}])
def test_threads_and_files_change_nothing(task, design, tmp_path, monkeypatch):
    log = random_log(task, 12_000, decimals=6)
    options = MODELS[task] | design | {"by": "g", "resamples": 101}
    alone = run(log, threads=1, **options)
    paths = [tmp_path / name for name in ("a.parquet", "b.arrow", "c.parquet")]
    log[7000:].write_parquet(paths[0])
    log[:10].write_ipc(paths[1])
    log[10:7000].write_parquet(paths[2], row_group_size=1000)
    monkeypatch.setattr(scheduling, "_WORTH_A_TASK", 1)
    assert_same_tables(alone, run(paths, threads=5, **options))


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("resamples", [1, 65, 700])
def test_threads_that_share_many_blocks_change_no_bit(task, resamples, monkeypatch):
    log, options = random_log(task, 90_000, decimals=9), MODELS[task] | {"resamples": resamples}
    alone = run(log, threads=1, **options).metrics
    monkeypatch.setattr(scheduling, "_WORTH_A_TASK", 1)
    monkeypatch.setattr(bootstrap, "_STATE", 1)  # so that the batches go in several rounds
    assert run(log, threads=2, **options).metrics.equals(alone)


def test_a_slice_does_not_depend_on_other_slices_models_or_metrics():
    log = random_log("binary", 2000, decimals=3)
    among = run(log, score=["old", "new"], by=["card", "g"], baseline="old").metrics
    alone = run(log.filter(g="y"), score="new", by="g", metric=["roc_auc", "f1"]).metrics
    for metric in ("roc_auc", "f1"):
        found, expected = (t.filter(by_g="y", model="new", metric=metric) for t in (among, alone))
        assert_frame_equal(found.drop("by_card"), expected, rel_tol=1e-12, abs_tol=0)


def test_the_seed_changes_the_draws_and_not_the_values():
    first, second = (run(random_log("binary"), score="new", seed=seed).metrics for seed in (0, 1))
    assert first["value"].equals(second["value"])
    assert (first["lower"] != second["lower"]).all()


def test_undefined_resamples_are_left_out_and_reported():
    options = {"prediction": "said", "count": "n", "metric": "precision", "interval": "percentile"}
    found = row(run(counts(1, 99, 0, 100), **options).metrics)
    assert (found["lower"], found["upper"]) == (1, 1)
    assert "many_undefined" in found["status"]


@pytest.mark.parametrize("task", MODELS)
def test_metrics_assessed_together_equal_each_alone(task):
    log, baseline = random_log(task, 300), "old_{class}" if task == "multiclass" else "old"
    names = [m.key for m in REGISTRY.values() if task in m.tasks and not m.parameter]
    names = [name for name in names if REGISTRY[name].statistic.needs != "per"]
    options = MODELS[task] | {"by": "g", "baseline": baseline, "resamples": 100}
    together = run(log, metric=names, **options)
    for name in names:
        for table, alone in run(log, metric=name, **options).tables.items():
            if "metric" in alone.columns:
                among = together.tables[table].filter(metric=name)
                assert_frame_equal(among, alone, rel_tol=1e-12, abs_tol=1e-12)
