import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from scipy import stats

import fastevals
from bench.discovery import HEALTHY
from fastevals import InputError, InputWarning
from fastevals.commands.discover.candidates import CandidateScan
from fastevals.commands.discover.search import log_excess
from fastevals.count import histograms
from tests.runtime.test_distributed import LOOPBACK
from tests.samples import assert_same_tables, run

PAIR = "\"channel\" = 'app' AND \"country\" = 'BR'"
IN_PAIR = (pl.col("channel") == "app") & (pl.col("country") == "BR")


def features(rows=8000, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "country": random.choice(["BR", "DE", "JP", "US"], rows),
            "channel": random.choice(["app", "web", "shop"], rows),
            "amount": random.lognormal(3, 1, rows).round(2),
            "label": (random.random(rows) < 0.5).astype(int),
        }
    )


def with_model(log, is_weak, weak=0.4, name="said", seed=1):
    """It is right in 80% of the rows, except where it is weak."""
    chance = pl.when(is_weak).then(weak).otherwise(0.8)
    is_right = pl.lit(pl.Series(np.random.default_rng(seed).random(log.height))) < chance
    return log.with_columns(
        pl.when(is_right).then("label").otherwise(1 - pl.col("label")).alias(name)
    )


def discover(log, **options):
    return run(log, "discover", **{"prediction": "said"} | options)


def rules(log, **options):
    return discover(log, **options).discoveries["rule"].to_list()


WEAK = with_model(features(), IN_PAIR)


@pytest.mark.parametrize("metric", ["recall", "precision", "fpr", "accuracy", "npv", "error_rate"])
def test_a_weak_pair_is_one_row_with_the_figures_of_evaluate(metric):
    (found,) = discover(WEAK, metric=metric).discoveries.to_dicts()
    inside, outside = (
        run(WEAK, prediction="said", metric=metric, where=rule).metrics.row(0, named=True)
        for rule in (PAIR, f"NOT ({PAIR})")
    )
    assert (found["rule"], found["metric"], found["rank"]) == (PAIR, metric, 1)
    assert (found["rows"], found["positives"]) == (inside["rows"], inside["positives"])
    assert (found["value"], found["rest"]) == pytest.approx((inside["value"], outside["value"]))


def test_the_p_value_and_the_interval_allow_for_every_slice_tried():
    result = discover(WEAK, search=["country", "channel"])
    (found,), tried = result.discoveries.to_dicts(), 4 + 3 + 4 * 3
    positives = WEAK.filter(label=1)
    inside = positives.filter(IN_PAIR)
    hits, size = inside["said"].sum(), inside.height
    p_value = stats.hypergeom.cdf(hits, positives.height, positives["said"].sum(), size)
    assert result.metadata["searches"]["said"]["tried"] == tried
    assert found["p_adjusted"] == pytest.approx(p_value * tried, rel=1e-6, abs=0)
    assert found["lower"] == pytest.approx(stats.beta.ppf(0.025, hits, size - hits + 1))
    assert found["upper"] == pytest.approx(stats.beta.isf(0.025 / tried, hits + 1, size - hits))


@pytest.mark.parametrize(
    ("total", "failed", "size"), [(30, 9, 12), (2000, 9, 120), (10**6, 10**5, 10**5)]
)
def test_the_tail_is_never_below_the_exact_one_and_close_where_it_matters(total, failed, size):
    failures = np.unique(np.linspace(0, min(failed, size, 12_000), 40).round())
    exact = np.log(np.maximum(stats.hypergeom.sf(failures - 1, total, failed, size), 1e-300))
    ours = log_excess(failures, np.full(len(failures), size), failed, total).clip(np.log(1e-300))
    assert (ours >= exact - 1e-6).all()
    assert ours[exact < -7] == pytest.approx(exact[exact < -7], abs=0.01)


@pytest.mark.parametrize(
    ("is_weak", "expected"),
    [
        (pl.col("country") == "BR", ["\"country\" = 'BR'"]),
        (pl.col("amount") >= 19.8, ['"amount" >= 19.8']),
        (pl.col("amount") >= 31, ['"amount" >= 39.4']),  # which ends between two edges
        (IN_PAIR | (pl.col("amount") < 5.5), ['"amount" < 5.5', PAIR]),
        (pl.lit(False), []),
    ],
)
def test_a_weakness_has_no_echo_and_no_idle_condition(is_weak, expected):
    assert rules(with_model(features(40_000), is_weak)) == expected


def test_nulls_are_a_slice():
    log = with_model(features(), pl.col("amount") > 60)
    blank = pl.when(pl.col("amount") <= 60).then("amount")
    assert rules(log.with_columns(blank)) == ['"amount" IS NULL']


def test_finding_nothing_says_what_could_have_been_seen():
    result = discover(with_model(features(), pl.lit(False)))
    search = result.metadata["searches"]["said"]
    assert f"Tried {search['tried']} slices of 3 columns, and found none" in str(result)
    assert f"{search['detectable'][1]['gap']:.2g} lower" in str(result)

    # A tenth of the positives with that gap is found four times in five.
    random, size, rest = (
        np.random.default_rng(0),
        search["trials"] // 10,
        search["trials"] * 9 // 10,
    )
    rate = 1 - search["value"]
    inside = random.binomial(size, rate + search["detectable"][1]["gap"], 1000)
    p_values = stats.hypergeom.sf(inside - 1, size + rest, inside + round(rest * rate), size)
    assert np.mean(p_values * search["tried"] < 0.05) == pytest.approx(0.8, abs=0.05)


def test_columns_with_a_role_are_left_out_and_others_are_named():
    numbers = pl.int_range(pl.len())
    log = WEAK.with_columns(
        txn=numbers,
        note=pl.format("call {}", numbers),
        shop_id=numbers % 3,
        tags=pl.concat_list("country"),
        site=pl.lit("a"),
        vector=pl.lit(b"\xff\x00"),
        ts=pl.date(2026, 3, 1 + numbers % 9),
    )
    result = fastevals.discover(log, label="label", prediction="said", time="ts")
    columns = result.metadata["searches"]["said"]["columns"]
    assert columns == ["amount", "channel", "country", "shop_id"]
    assert result.metadata["notes"] == [
        "The search passed over 'note', 'txn' (ids or free text); 'tags', 'vector' (neither "
        "numbers nor text); 'site' (one value)."
    ]
    with pytest.warns(InputWarning, match="'site'"):
        fastevals.discover(log, label="label", prediction="said", search="site,ts")
    with pytest.raises(InputError, match="'note' cannot be searched"):
        discover(log, search="note")


def test_files_order_and_counts_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(histograms, "MOST_VALUES", 500)
    monkeypatch.setattr("fastevals.read.log.GROUPED_ROWS", 0)
    log = with_model(features(), (pl.col("amount") > 40) & (pl.col("country") == "BR"))
    whole = discover(log)
    for number, part in enumerate(log.sort("amount").iter_slices(3000)):
        part.write_csv(tmp_path / f"{number}.csv")
    assert whole.discoveries.height == 1
    assert_same_tables(whole, discover(tmp_path))
    assert_same_tables(whole, discover(log.group_by(log.columns).len("n"), count="n"))


def test_multiclass_searches_accuracy():
    names = {0: "cat", 1: "dog"}
    log = WEAK.with_columns(pl.col("label", "said").replace_strict(names))
    found, binary = discover(log).discoveries, discover(WEAK, metric="accuracy").discoveries
    assert found.drop("positives").equals(binary.drop("positives"))
    assert found["positives"].to_list() == [None]


def test_a_regression_searches_the_largest_tenth_of_the_errors():
    noise = pl.Series(np.random.default_rng(2).normal(size=WEAK.height))
    log = WEAK.with_columns(said=pl.col("label") + noise * pl.when(IN_PAIR).then(3).otherwise(1))
    result = discover(log, task="regression")
    (found,) = result.discoveries.to_dicts()
    is_large = (pl.col("said") - pl.col("label")).abs() >= result.metadata["searches"]["said"][
        "large_from"
    ]
    assert log.select(is_large.mean()).item() == pytest.approx(0.1, abs=0.002)
    assert (found["rule"], found["metric"]) == (PAIR, "large_error_rate")
    assert found["value"] == pytest.approx(log.filter(IN_PAIR).select(is_large.mean()).item())


BOTH = {"prediction": ["said", "old"], "baseline": "old"}


@pytest.mark.parametrize("seed", [1, 2])  # the models agree elsewhere, or err independently
def test_a_baseline_shows_where_the_challenger_is_worse_not_where_both_are_weak(seed):
    is_hard = pl.col("country") == "JP"
    log = with_model(with_model(features(), IN_PAIR | is_hard), is_hard, name="old", seed=seed)
    result = discover(log, **BOTH)
    (found,), inside = result.discoveries.to_dicts(), log.filter(IN_PAIR, label=1)
    search = result.metadata["searches"]["said"]
    assert (found["model"], found["rule"], found["value"]) == ("said", PAIR, inside["said"].mean())
    assert search["baseline_values"] == [inside["old"].mean()]
    losses, wins = (inside.filter(said=n, old=1 - n).height for n in (0, 1))
    p_value = stats.binomtest(losses, losses + wins, alternative="greater").pvalue
    assert found["p_adjusted"] == pytest.approx(p_value * search["tried"], rel=1e-6, abs=0)
    assert rules(log, **BOTH | {"baseline": "said"}) == []


def test_a_challenger_that_is_worse_everywhere_is_one_row():
    log = with_model(with_model(features(), pl.lit(True), 0.7), pl.lit(False), name="old")
    assert rules(log, **BOTH) == ["TRUE"]
    assert run(log, prediction="said", where="TRUE").metrics["rows"][0] == log.height


def test_copies_of_a_row_in_one_cluster_add_no_evidence():
    once = discover(WEAK).discoveries
    copies = pl.concat([WEAK.with_row_index("card")] * 4)
    columns = ["rule", "value", "lower", "upper", "p_adjusted"]
    found = discover(copies, cluster="card").discoveries
    assert found.select(columns).row(0) == pytest.approx(once.select(columns).row(0), abs=0)


def test_weights_set_the_value_and_never_the_sample_size():
    log = WEAK.with_columns(w=pl.when(label=0).then(3000).otherwise(1000))
    assert_same_tables(discover(log, weight="w"), discover(WEAK))
    (found,) = discover(log, weight="w", metric="precision").discoveries.to_dicts()
    expected = run(log, prediction="said", weight="w", metric="precision", where=PAIR).metrics
    assert (found["rule"], found["value"]) == (PAIR, pytest.approx(expected["value"][0]))


def test_a_log_without_positives_is_said_to_have_none():
    result = discover(WEAK.filter(label=0))
    assert result.discoveries.is_empty()
    assert "No row counts towards recall" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "f1 is none. Choose from accuracy"),
        ({"metric": "alert_rate"}, "alert_rate is none"),
        ({"metric": ["recall", "fpr"]}, "one metric at a time"),
        ({"metric": "recall", "task": "multiclass"}, "Name one with --positive"),
        ({"metric": "mae", "task": "regression"}, "Leave out --metric"),
        ({"metric": "precision", **BOTH}, "counts other rows"),
        ({"search": "contry"}, "Did you mean 'country'"),
        ({"search": "amount:q4"}, "finds its own ranges"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        discover(WEAK.with_columns(old="said"), **options)


def test_too_many_candidates_or_none_are_refused():
    wide = WEAK.with_columns((pl.int_range(pl.len()) % 300).alias(f"{n}_id") for n in range(8))
    with pytest.raises(InputError, match=r"limit of 2,000,000\. Name fewer with --search"):
        discover(wide, metric="accuracy")
    with pytest.raises(InputError, match="no column to search"):
        discover(WEAK.select("label", "said"))


def test_late_labels_and_a_baseline_in_a_long_log(tmp_path):
    log = with_model(WEAK, pl.lit(False), name="old").with_row_index("id")
    log.select("id", "label").write_csv(labels := tmp_path / "labels.csv")
    long = log.drop("label").unpivot(["said", "old"], index=["id", "country", "channel", "amount"])
    options = {"prediction": "value", "model_column": "variable", "baseline": "old"}
    assert_same_tables(discover(long, **options, labels=labels, id="id"), discover(log, **BOTH))


@pytest.mark.slow
@pytest.mark.parametrize("design", list(HEALTHY)[3:])
def test_a_healthy_log_seldom_gives_a_finding(design):
    drawn = (HEALTHY[design](np.random.default_rng(seed)) for seed in range(12))
    search = {"score": "score", "search": ["x0", "x1", "x2", "x10", "x11"]}
    found = [run(log, "discover", **search | options).discoveries.height for log, options in drawn]
    assert np.count_nonzero(found) <= 2


def test_every_candidate_is_counted_as_its_rule_says(monkeypatch):
    counted, update = [], CandidateScan.update
    monkeypatch.setattr(
        CandidateScan, "update", lambda *given: counted.append(given[0]) or update(*given)
    )
    numbers = pl.int_range(pl.len())
    log = features(600).with_columns(
        flag=pl.when(numbers % 7 > 0).then(numbers % 2 == 0), stars=numbers % 3, z=numbers % 11
    )
    discover(log := with_model(log, pl.lit(False)), metric="accuracy")
    candidates, parents = counted[0].candidates, counted[0].candidates.parents()
    is_wrong = (log["label"] != log["said"]).to_numpy().astype(int)
    keys = {each.feature.key: log[each.feature.name] for each in candidates.binnings}
    counts = candidates.count(pl.DataFrame(keys), is_wrong, 2, None)
    holds = log.with_columns(
        pl.sql_expr(candidates.of(n, parents).sql).fill_null(False).alias(str(n))
        for n in range(len(candidates))
    ).drop(log.columns)
    assert counts.tolist() == (np.stack([1 - is_wrong, is_wrong]) @ holds.to_numpy()).tolist()


@pytest.mark.slow
def test_dask_gives_the_same_tables(tmp_path):
    WEAK.with_row_index("card").write_parquet(tmp_path, partition_by="country")
    with LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOOPBACK) as cluster:
        found = discover(tmp_path, cluster="card", scheduler=cluster.scheduler_address)
    assert_same_tables(found, discover(WEAK))


def test_a_day_beside_a_weak_range_is_no_finding_of_its_own():
    log = features().with_columns(day=pl.date(2026, 3, 1 + pl.int_range(pl.len()) % 28))
    result = discover(with_model(log, pl.col("day").dt.day() >= 21, 0.1))
    assert result.discoveries["rule"].to_list() == ["\"day\" >= '2026-03-22'"]
    assert "The next range is weak too: \"day >= '2026-03-21'" in str(result)


def test_a_stray_word_among_numbers_is_named(tmp_path):
    amounts = WEAK["amount"].cast(str).scatter(7000, "#VALUE!")
    WEAK.with_columns(amounts).write_csv(path := tmp_path / "log.csv")
    (note,) = discover(path).metadata["notes"]
    assert "'amount' (numbers among text such as '#VALUE!')" in note
