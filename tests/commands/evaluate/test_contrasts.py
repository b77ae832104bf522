from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from bench import contrasts as studies
from bench.simulate import Binormal
from fastevals import InputError
from tests.samples import MODELS, assert_same_tables, counts, random_log, row, run

PREDICTED = {"prediction": "said", "count": "n", "metric": "recall", "by": "arm"}


def arms(**recalls):
    """Each arm has its caught and missed positives."""
    logs = (counts(*n, 0, 200).with_columns(arm=pl.lit(arm)) for arm, n in recalls.items())
    return pl.concat(logs)


def values(log, **options):
    found = run(log, resamples=0, **options).metrics
    return {(r["model"], r["metric"], r["class_label"]): r["value"] for r in found.to_dicts()}


@pytest.mark.parametrize("design", [{}, {"weight": "w", "count": "n"}, {"cluster": "card"}])
@pytest.mark.parametrize("against", ["rest", "card6=1"])
@pytest.mark.parametrize("task", MODELS)
def test_a_gap_is_the_difference_of_two_runs(task, against, design):
    log = random_log(task, 400).with_columns(card6=(pl.col("amount") * 4 % 9).clip(0, 5).cast(int))
    options = MODELS[task] | design
    found = run(log, by="card6", against=against, resamples=100, **options).contrasts
    assert found["by_card6"].n_unique() == (6 if against == "rest" else 5)
    for key in (0, 5):  # a small slice, and a large one
        is_own = pl.col("card6") == key
        own = values(log.filter(is_own), **options)
        other = values(
            log.filter(~is_own if against == "rest" else pl.col("card6") == 1), **options
        )
        for gap in found.filter(by_card6=key).drop_nulls("difference").to_dicts():
            which = gap["model"], gap["metric"], gap["class_label"]
            assert gap["difference"] == pytest.approx(own[which] - other[which])
            assert not other[which] or gap["ratio"] == pytest.approx(own[which] / other[which])
            assert gap["lower"] <= gap["difference"] <= gap["upper"]


def test_the_rest_of_a_large_regression_is_exact():
    random = np.random.default_rng(0)
    g = np.minimum(random.integers(0, 8, 60_000), 4)
    label = random.normal(10 * g, 3)
    log = pl.DataFrame({"label": label, "said": label + random.normal(g, 1), "g": g})
    options = {"prediction": "said", "task": "regression", "metric": ["r2", "rmse"]}
    found = run(log, by="g", against="rest", resamples=40, **options).contrasts
    for key in (0, 4):
        own, rest = (values(log.filter((g == key) == side), **options) for side in (True, False))
        expected = [own[each] - rest[each] for each in own]
        assert found.filter(by_g=key)["difference"].to_list() == pytest.approx(expected)


def test_wilson_intervals_combine_to_newcombes():
    log = arms(control=(70, 30), new=(340, 60))
    gap = row(
        run(log, against="arm=control", interval="wilson", **PREDICTED).contrasts, by_arm="new"
    )
    expected = confint_proportions_2indep(340, 400, 70, 100, method="newcomb")
    assert (gap["lower"], gap["upper"]) == pytest.approx(expected)
    expected = confint_proportions_2indep(340, 400, 70, 100, method="score", compare="ratio")
    assert (gap["ratio_lower"], gap["ratio_upper"]) == pytest.approx(expected, abs=0.01)
    assert 0.3 < gap["p_value"] / fisher_exact([[340, 60], [70, 30]]).pvalue < 3


def test_a_real_gap_stands_out_among_thousands_of_slices():
    caught = np.append(np.random.default_rng(0).binomial(100, 0.8, 2000), 40)
    log = pl.DataFrame(
        {"arm": np.tile(np.arange(2001), 2), "label": 1, "said": np.repeat([1, 0], 2001)}
    ).with_columns(n=np.append(caught, 100 - caught))
    found = run(log, against="rest", resamples=400, **PREDICTED).contrasts
    assert found.filter(pl.col("p_adjusted") < 0.05)["by_arm"].to_list() == [2000]
    assert found["p_adjusted"].min() < 1e-4
    assert found["p_adjusted"].to_numpy() == pytest.approx(
        multipletests(found["p_value"], method="holm")[1]
    )
    excludes_zero = (found["lower"] > 0) | (found["upper"] < 0)
    assert (excludes_zero == (found["p_value"] < 0.05)).all()


def test_arms_are_compared_within_each_country():
    countries = {
        "BR": arms(a=(9, 1), b=(5, 5)),
        None: arms(a=(2, 8), b=(3, 7)),
        "DE": arms(b=(1, 1)),
    }
    log = pl.concat(t.with_columns(country=pl.lit(c, pl.String)) for c, t in countries.items())
    result = run(log, **PREDICTED | {"by": ["country,arm", "country"], "against": "arm=a"})
    assert result.contrasts.select("by_country", "by_arm", "reference", "difference").rows() == [
        ("BR", "b", "arm=a", pytest.approx(-0.4)),
        (None, "b", "arm=a", pytest.approx(0.1)),
    ]
    assert "No contrast for 1 slice by country,arm" in " ".join(result.metadata["notes"])


@pytest.mark.parametrize(
    ("keys", "by", "against"),
    [
        ([1.0, 2.0], "k", "k=1"),
        (["1", "01"], "k", "k=1"),
        ([True, False], "k", "K = True"),
        ([None, "a"], "k", "k=(null)"),
        (["a=b", "c"], "k", "k=a=b"),
        ([date(2026, 4, 9), date(2026, 5, 9)], "k:month", "k:month=2026-04"),
        (
            [datetime(2026, 4, 9, 7, 5), datetime(2026, 4, 9, 8)],
            "k:hour",
            "k:hour=2026-04-09 07:00",
        ),
    ],
)
def test_a_value_is_found_as_people_type_it(keys, by, against):
    log = pl.DataFrame({"label": [1, 1], "said": [1, 0], "k": keys})
    found = run(log, prediction="said", metric="recall", by=by, against=against, resamples=0)
    assert found.contrasts["difference"].to_list() == [-1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"against": "g=xx"}, "no row has 'xx'.*'x'"),
        ({"against": "h=x"}, "no key of --by"),
        ({"against": "x"}, "as in 'g=x'"),
        ({"against": "rest", "by": []}, "needs --by"),
        ({"against": "rest", "metric": "roc_auc"}, "cannot compare roc_auc"),
        ({"against": "rest", "require": "gap(ks)>0"}, "cannot compare ks"),
    ],
)
def test_what_cannot_be_compared_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), **{"score": "new", "by": "g"} | options)


def test_a_time_with_a_zone_is_that_instant():
    times = [datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in (0, 1)]
    options = {"prediction": "said", "by": "k:hour", "timezone": "Europe/Berlin", "resamples": 0}
    for typed, gap in (("2026-03-01T01:00Z", 1), ("2026-03-01T01:00", -1)):
        log = {"label": [1, 1], "said": [1, 0], "k": times}
        found = run(log, metric="recall", against=f"k:hour={typed}", **options).contrasts
        assert found["difference"].to_list() == [gap]


@pytest.mark.parametrize("against", ["g=0", "rest"])
def test_a_total_is_tested_only_between_sides_of_one_size(against):
    options = MODELS["binary"] | {"by": "g", "against": against, "loss": "cost=5*fp"}
    for first, untested in ((100, set()), (60, {"profit", "cost"})):
        log = random_log("binary").with_columns(g=(pl.int_range(200) >= first).cast(int))
        result = run(log, fail_if="gap(cost)>1000", **options)
        assert set(result.contrasts.filter(pl.col("p_value").is_null())["metric"]) == untested
        assert ("a total grows" in str(result)) == bool(untested)


def test_a_gap_in_a_gate():
    log = arms(a=(800, 200), same=(810, 190), worse=(600, 400), tiny=(1, 1))
    options = {"against": "arm=a", **PREDICTED}

    def verdicts(**more):
        return dict(run(log, **options, **more).gates["by_arm", "verdict"].rows())

    expected = {"same": "pass", "worse": "fail", "tiny": "inconclusive"}
    assert verdicts(require_each="gap(recall)>=-0.05") == expected
    assert verdicts(require="gap(recall)>=-0.05") == expected
    assert verdicts(fail_if="gap(recall)<-0.05") == expected | {"tiny": "pass"}
    assert set(verdicts(fail_if="gap(recall)<-0.19").values()) == {"pass"}
    assert "tiny" not in verdicts(require_each="gap(recall)>=-0.05", min_positives=5)


def test_a_gate_on_no_contrast_does_not_pass():
    rules = ["recall>0.1", "gap(recall)>-0.1"]
    result = run(arms(a=(80, 20)), against="arm=a", require=rules, **PREDICTED)
    assert (result.verdict, result.contrasts.height) == ("inconclusive", 0)
    assert "inconclusive" in str(result)


def test_the_summary_lists_real_gaps_largest_first():
    log = arms(a=(800, 200), same=(810, 190), worse=(700, 300), worst=(500, 500))
    gaps = str(run(log, against="arm=a", **PREDICTED)).partition("Gaps of")[2]
    assert "3 gaps: 2 real, 1 within chance" in gaps
    assert "arm=same" not in gaps
    assert gaps.index("arm=worst") < gaps.index("arm=worse")


@pytest.mark.parametrize("against", ["g=x", "rest"])
def test_shared_clusters_narrow_a_gap_whatever_the_order_of_rows(against):
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(300), 4)
    said = (random.random(300)[user] + random.normal(0, 0.05, 1200) < 0.6).astype(int)
    log = pl.DataFrame({"label": 1, "said": said, "user": user, "g": ["x", "y", "z", "w"] * 300})
    options = {"prediction": "said", "metric": "recall", "by": "g", "against": against}
    shared = run(log, cluster="user", **options)
    apart = run(log.with_row_index(), cluster="index", **options)
    widths = [(r.contrasts["upper"] - r.contrasts["lower"]).mean() for r in (shared, apart)]
    assert widths[0] < 0.55 * widths[1]
    assert_same_tables(shared, run(log.reverse(), cluster="user", threads=1, **options))


@pytest.mark.slow
def test_gaps_hold_their_level():
    worlds = Binormal(5, 0.95, 0.95, 5), Binormal(60, 0.85, 0.8, 5)
    found = [
        studies.two_arms(*worlds, ["recall", "roc_auc"], 150),
        studies.shared_users(30, 1, 150),
        studies.one_of_many(worlds[1], 15, ["recall"], 150),
    ]
    assert pl.concat(found).select(pl.min_horizontal("difference", "ratio")).min().item() >= 0.91
    assert max(studies.false_gaps(0.8, np.full(50, 30), 20).values()) <= 0.1
