"""--per and --entity."""

from datetime import date
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from sklearn import metrics as sklearn

from bench.values import SEARCH, groups_coverage, queries
from fastevals import InputError
from tests.runtime.test_distributed import LOOPBACK
from tests.samples import assert_same_tables, random_log, row, run

LOG = random_log("binary", 600).with_columns(shop=pl.col("card") % 7)


def values(result, **where):
    return result.metrics.filter(**where or {"slicing": "overall"})["value"].to_list()


def in_order(grades, k=3):
    """Return ndcg@k, mrr, hit_rate@k, precision@k and average precision of one ranking."""
    ranks = [rank for rank, grade in enumerate(grades, 1) if grade]
    if not ranks:
        return [0] * 5
    dcg, best = (
        sum(grade / np.log2(rank + 2) for rank, grade in enumerate(each[:k]))
        for each in (grades, sorted(grades, reverse=True))
    )
    precisions = [n / rank for n, rank in enumerate(ranks, 1)]
    return [
        dcg / best,
        1 / ranks[0],
        ranks[0] <= k,
        sum(r <= k for r in ranks) / k,
        np.mean(precisions),
    ]


def test_ties_earn_their_average_over_all_orders():
    random = np.random.default_rng(0)
    log = queries(40, size=5).with_columns(
        score=random.integers(0, 3, 200), grade=random.binomial(3, 0.15, 200)
    )[3:]
    expected = []
    for query in log.partition_by("query"):
        orders = permutations(query.select("score", "grade").rows())
        ranked = (sorted(each, key=lambda pair: -pair[0]) for each in orders)
        expected.append(np.mean([in_order([g for _, g in each]) for each in ranked], axis=0))
    names = ["ndcg@k=3", "mrr", "hit_rate@k=3", "precision@k=3", "average_precision"]
    found = run(log.sample(fraction=1, shuffle=True, seed=0), **SEARCH, metric=names)
    assert values(found) == pytest.approx(np.mean(expected, axis=0))


def test_ndcg_is_scikit_learns_and_positive_does_not_change_the_gain():
    log = queries(30).with_columns(pl.col("score").round(1))
    grades, scores = (log[name].to_numpy().reshape(30, -1) for name in ("grade", "score"))
    found = run(log, **SEARCH, metric=["ndcg", "hit_rate@k=50"], positive=[2, 3])
    expected = [sklearn.ndcg_score(grades, scores), (grades >= 2).any(axis=1).mean()]
    assert values(found) == pytest.approx(expected)


def test_a_slice_holds_its_own_rows_of_each_group():
    def mean(rows):
        groups = [each for each in rows.partition_by("card") if each["label"].n_unique() == 2]
        return np.mean([sklearn.roc_auc_score(each["label"], each["new"]) for each in groups])

    found = run(LOG, score="new", per="card", by="g", metric="roc_auc")
    expected = [mean(LOG), mean(LOG.filter(g="x")), mean(LOG.filter(g="y"))]
    assert found.metrics["value"].to_list() == pytest.approx(expected)
    assert any("roc_auc leaves out" in note for note in found.metadata["notes"])
    assert row(found.audit, reason="used")["rows"] == LOG.height


def test_it_is_the_mean_of_a_value():
    errors = {m: (pl.col(m) - pl.col("label")).abs().mean() for m in ("new", "old")}
    log = random_log("regression", 400)
    options = {"baseline": "old", "standings": True}
    grouped = run(log, prediction=["new", "old"], per="card", metric="mae", **options)
    means = log.group_by("card").agg(**errors)
    plain = run(means, label=None, value=["new", "old"], lower_is_better=True, **options)
    assert values(grouped) == pytest.approx(values(plain))
    assert grouped.comparison["upper"][0] == pytest.approx(plain.comparison["upper"][0], abs=0.05)
    assert grouped.standings["worst_rank"].equals(plain.standings["worst_rank"])


def entities(rows, *keys):
    return rows.group_by("card", *keys).agg(pl.max("new", "label"), pl.sum("amount"))


MONEY = {"score": "new", "amount": "amount", "profit": ["tp=amount - 5", "fp=-5"]}


def test_an_entity_is_one_row_within_each_slice():
    found = run(LOG, **MONEY, entity="card", by="g")
    assert values(found) == pytest.approx(values(run(entities(LOG), **MONEY)))
    within = run(entities(LOG, "g"), **MONEY, by="g")
    assert values(found, slicing="g") == pytest.approx(values(within, slicing="g"))


def test_thresholds_of_entities():
    options = MONEY | {"maximize": "profit", "by": "g"}
    found = run(LOG, "thresholds", entity="card", **options).thresholds
    whole = run(entities(LOG), "thresholds", **options | {"by": None}).thresholds
    within = run(entities(LOG, "g"), "thresholds", **options).thresholds[1:]
    columns = ["threshold", "value", "tp", "fp"]
    assert (
        found.select(columns).rows() == whole.select(columns).rows() + within.select(columns).rows()
    )


def test_monitor_watches_groups():
    day = pl.col("query") // 40
    log = queries(2400, size=10).with_columns(ts=pl.date(2026, 1, 1) + pl.duration(days=day))
    log = log.with_columns(score=pl.when(day >= 50).then(-pl.col("score")).otherwise("score"))
    dated = {"time": "ts", "as_of": "2026-03-02", "mature_after": "5d"}
    found = run(log, "monitor", **SEARCH, **dated)
    assert found.incidents.select("kind", "since").rows() == [("worse", date(2026, 2, 20))]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "mrr"}, "--per"),
        ({"per": "shop", "cluster": "card"}, "coarser"),
        ({"per": "card", "weight": "w"}, "weighed"),
        ({"entity": "card", "weight": "w"}, "Sample whole entities"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        run(LOG, score="new", **options)


def test_trec_evals_figures(public_data):
    options = {"label": "rel", "score": "score", "per": "qid"}
    found = run(public_data / "trec_run.csv", **options, metric=["precision@k=10", "ndcg@k=10"])
    assert values(found) == pytest.approx([0.7709677419, 0.6311118576])


@pytest.mark.slow
def test_groups_span_files_and_workers(tmp_path):
    for number, part in enumerate(LOG.iter_slices(200)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    options = {"score": "new", "per": "shop", "entity": "card", "by": "g", "as_of": "2026-01-01"}
    with LocalCluster(n_workers=2, processes=False, protocol="tcp://", **LOOPBACK) as cluster:
        found = run(tmp_path, scheduler=cluster.scheduler_address, **options)
    assert_same_tables(found, run(LOG, **options))


@pytest.mark.slow
def test_intervals_hold_from_thirty_groups():
    assert groups_coverage(300)["coverage"].min() >= 0.91


def test_gates_judge_means_over_groups():
    log = queries(400).with_columns(arm=pl.col("query") % 2, old=-pl.col("score"))
    rules = ["mrr>0.1", "delta(roc_auc)>0", "gap(ndcg@k=10)>-0.3", "ratio(ap)>0.5"]
    options = {"score": ["score", "old"], "baseline": "old", "by": "arm", "against": "rest"}
    assert run(log, **SEARCH | options, require=rules).verdict == "pass"
    assert run(log, **SEARCH | options, fail_if="mrr<0.99").verdict == "fail"
