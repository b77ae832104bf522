"""Laws that hold for every registered metric. A new metric is covered without being named."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastevals.metrics import REGISTRY, metric_named
from tests.reference import REFERENCES
from tests.samples import MODELS, assert_same_tables, random_log, run

SETTINGS = {"beta": 2, "max_fpr": 0.3, "fpr": 0.25, "precision": 0.6, "recall": 0.5, "bins": 4}
every_task = pytest.mark.parametrize("task", MODELS)
logs = given(rows=st.integers(12, 80), seed=st.integers(0, 2**32))
quick = settings(max_examples=8)


def titles(task):
    values = SETTINGS | {"alpha": 0.9, "power": 0, "k": 7 if task == "binary" else 2}
    return [
        f"{metric.key}={values[metric.parameter.name]}" if metric.parameter else metric.key
        for metric in REGISTRY.values()
        if task in metric.tasks and metric.statistic.needs != "per"  # test_groups.py has those
    ]


def evaluate(log, task, **options):
    return run(log, **MODELS[task], **{"metric": titles(task), "resamples": 0, **options})


@every_task
@pytest.mark.parametrize("weight", [None, "w"])
@quick
@logs
def test_a_value_equals_its_reference(task, weight, rows, seed):
    log = random_log(task, rows, seed)
    weights = log["w"].to_numpy() if weight else np.ones(rows)
    table = evaluate(log, task, weight=weight).metrics
    model = table["model"][0]
    expected = REFERENCES[task](log, model, weights)
    for title in titles(task):
        found = table.filter(model=model, metric=title)["value"].to_numpy()
        assert_allclose(found, expected[title], rtol=1e-10, atol=1e-12, err_msg=title)


@every_task
@quick
@logs
def test_a_slice_equals_its_rows_alone(task, rows, seed):
    log = random_log(task, 3 * rows, seed)
    sliced = evaluate(log, task, by="g", weight="w").metrics.filter(by_g="x")
    alone = evaluate(log.filter(g="x"), task, weight="w").metrics
    assert_allclose(sliced["value"], alone["value"], rtol=1e-12, atol=1e-12)
    assert sliced.select("status", "rows", "positives").equals(
        alone.select("status", "rows", "positives")
    )


@every_task
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": "card"}])
def test_row_order_does_not_matter(task, design):
    log = random_log(task)
    options = {
        "by": "g",
        "resamples": 60,
        "baseline": next(iter(MODELS[task].values()))[1],
        **design,
    }
    shuffled = log.sample(fraction=1, shuffle=True, seed=1)
    assert_same_tables(evaluate(log, task, **options), evaluate(shuffled, task, **options))


@every_task
@quick
@logs
def test_a_count_of_n_equals_n_copies(task, rows, seed):
    log = random_log(task, rows, seed)
    copies = log[np.repeat(np.arange(rows), log["n"])]
    counted = evaluate(log, task, count="n", resamples=40)
    assert_same_tables(counted, evaluate(copies, task, resamples=40))


@every_task
@quick
@logs
def test_a_constant_weight_changes_no_rate(task, rows, seed):
    log = random_log(task, rows, seed).with_columns(w=0.3)
    rates = [
        t for t in titles(task) if t != "profit" and not t.startswith(("precision@k", "recall@k"))
    ]
    plain, weighted = (evaluate(log, task, metric=rates, weight=w).metrics for w in (None, "w"))
    assert_allclose(weighted["value"], plain["value"], rtol=1e-10, atol=1e-12)


@every_task
@quick
@given(rows=st.integers(4, 40), seed=st.integers(0, 2**32))
def test_values_and_intervals_stay_in_range_or_say_why_not(task, rows, seed):
    table = evaluate(
        random_log(task, rows, seed), task, by="card", weight="w", resamples=40
    ).metrics
    assert not table.select(pl.col(pl.Float64).is_nan().any()).to_numpy().any()
    assert table.filter(
        pl.col("value").is_null() | pl.col("lower").is_null(), status="ok"
    ).is_empty()
    for (title,), found in table.group_by("metric"):
        least, most = metric_named(title).bounds
        inside = pl.col("value", "lower", "upper").is_between(least, most).all()
        assert found.select(inside).to_numpy().all(), title
    assert (table["lower"] <= table["upper"]).all()
