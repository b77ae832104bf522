import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fastevals import InputError
from fastevals.intervals.looks import tail_of_a_look
from fastevals.output import terminal
from tests.output.handmade import layout_of
from tests.samples import counts, random_log, row, run

PREDICTED = {"prediction": "said", "count": "n"}
SLICED = pl.concat(
    counts(*cells).with_columns(g=pl.lit(name))
    for name, cells in {
        "good": (900, 100, 5, 900),
        "bad": (1, 7, 0, 90),
        "none": (0, 0, 1, 9),
    }.items()
)


@pytest.mark.parametrize(
    ("rule", "on_interval", "on_value"),
    [
        ("recall>=0.6", "pass", "pass"),
        ("recall >= 0.8", "inconclusive", "pass"),
        ("recall>0.8", "inconclusive", "fail"),
        ("recall<=0.8", "inconclusive", "pass"),
        ("tpr>=0.95", "fail", "fail"),
        ("fpr<0.5", "pass", "pass"),
        ("said:fbeta@beta=2<0.1", "fail", "fail"),
    ],
)
def test_a_rule_is_judged_on_the_interval_or_else_the_value(rule, on_interval, on_value):
    log = counts(80, 20, 10, 200)
    assert run(log, require=rule, **PREDICTED).verdict == on_interval
    assert run(log, require=rule, resamples=0, **PREDICTED).verdict == on_value


def test_an_undefined_value_or_a_disowned_interval_is_inconclusive():
    assert (
        run(counts(0, 5, 0, 9), require="precision>=0", resamples=0, **PREDICTED).verdict
        == "inconclusive"
    )
    found = row(
        run(counts(3, 0, 0, 9), require="recall>=0.5", interval="percentile", **PREDICTED).gates
    )
    assert (found["lower"], found["verdict"]) == (1, "inconclusive")


def test_each_slice_is_judged_unless_it_is_exempt():
    options = {"by": "g", "require_each": "recall>=0.7", "require": "fpr<0.1", **PREDICTED}
    verdicts = run(SLICED, **options).gates.select("by_g", "metric", "verdict").rows()
    assert verdicts[:2] == [(None, "fpr", "pass"), (None, "recall", "pass")]
    assert verdicts[2:] == [
        ("bad", "recall", "fail"),
        ("good", "recall", "pass"),
        ("none", "recall", "inconclusive"),
    ]
    lenient = run(SLICED, min_positives=9, **options)
    assert lenient.verdict == "pass"
    assert "2 slices with fewer than 9 positives" in lenient.metadata["notes"][0]


def test_rules_bind_every_model_but_the_baseline():
    rules = ["roc_auc>0.5", "old:roc_auc>0.5", "delta(ks)>0"]
    result = run(
        random_log("binary", 3000), score=["new", "old"], baseline="old", metric="f1", require=rules
    )
    assert result.gates.select("model", "verdict").rows() == [
        ("new", "pass"),
        ("old", "pass"),
        ("new", "pass"),
    ]
    assert result.gates["lower"][2] == row(result.comparison, metric="ks")["lower"]


def test_a_per_class_rule_must_hold_in_every_class():
    log = {"label": list("aabbcc"), "said": list("abbacc"), "n": [90, 1, 20, 70, 50, 50]}
    result = run(log, require="recall>0.5", **PREDICTED)
    assert result.gates.select("class_label", "verdict").rows() == [
        ("a", "pass"),
        ("b", "fail"),
        ("c", "pass"),
    ]
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("recall=0.7", "Cannot read the rule"),
        ("recall>=nan", "Cannot read the rule"),
        ("recal>=0.7", "Did you mean 'recall'"),
        ("nwe:recall>=0.7", "names no model"),
        ("delta(recall)>0", "--baseline"),
        ("roc_auc>0.5", "'label' has none"),
    ],
)
def test_a_rule_that_cannot_be_judged_is_refused(rule, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), score="new", prediction="label", require=rule)


def recalls(**caught):
    """Slices of 50 positives each."""
    return pl.concat(counts(n, 50 - n, 0, 200).with_columns(g=pl.lit(g)) for g, n in caught.items())


def test_fail_if_allows_for_the_number_of_slices():
    healthy = {f"s{n}": 40 for n in range(49)}
    options = {"by": "g", "fail_if": "recall<0.8", **PREDICTED}
    assert run(recalls(unlucky=32), **options).verdict == "fail"
    assert run(recalls(unlucky=32, **healthy), **options).verdict == "pass"
    gates = run(recalls(broken=20, perfect=50, **healthy), **options).gates
    assert gates.height == 52
    assert gates.filter(verdict="fail")["by_g"].to_list() == ["broken"]


def test_fail_if_sees_in_the_whole_log_what_no_slice_shows():
    log = recalls(**{f"s{n}": 36 for n in range(30)})
    gates = run(log, by="g", fail_if="recall<0.8", **PREDICTED).gates
    assert gates.filter(verdict="fail")["slicing"].to_list() == ["overall"]


def test_fail_if_is_inconclusive_when_no_check_can_be_judged():
    assert run(counts(0, 0, 1, 9), fail_if="recall<0.8", **PREDICTED).verdict == "inconclusive"
    assert run(SLICED, by="g", fail_if="recall<0.1", **PREDICTED).verdict == "pass"


@pytest.mark.parametrize(("shops", "verdict"), [(1, "inconclusive"), (5, "fail"), (20, "fail")])
def test_fail_if_judges_few_clusters(shops, verdict):
    log = recalls(**{f"s{n}": 1 + n % 3 for n in range(shops)})
    assert run(log, cluster="g", fail_if="recall<0.8", **PREDICTED).verdict == verdict
    errors = random_log("regression", 600).with_columns(g=pl.int_range(600) % shops)
    options = {"prediction": "old", "task": "regression", "cluster": "g"}
    assert run(errors, fail_if="mae>0.5", **options).verdict == verdict


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("fpr>5", "write 5%"),
        ("fpr>1", "write 1%"),
        ("recall<-0.1", "between 0 and 1"),
        ("mcc<-101%", "between -1 and 1"),
        ("log_loss>5%", "plain number"),
        ("fpr>%", "Cannot read"),
    ],
)
def test_a_bound_that_does_not_fit_its_metric_is_refused(rule, words):
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), score="new", fail_if=rule)
    with pytest.raises(InputError, match=words):
        run(random_log("binary"), "thresholds", score="new", maximize="f1", subject_to=rule)


def test_a_bound_may_be_a_percentage():
    log, options = counts(8, 2, 7, 993), {"resamples": 0, **PREDICTED}
    assert run(log, require="fpr <= 0.7 %", **options).verdict == "pass"
    assert run(log, require="fpr<0.7%", **options).verdict == "fail"


@pytest.mark.parametrize(
    ("looks", "days", "z"), [(1, 30, 1.96), (365, 76, 3.44), (365, 30, 3.57), (365, 1, 3.81)]
)
def test_the_level_of_a_look(looks, days, z):
    assert stats.norm.isf(tail_of_a_look(0.025, looks, days)) == pytest.approx(z, abs=0.006)


def test_looks_at_a_sliding_window_keep_their_risk():
    totals = np.random.default_rng(0).normal(size=(4000, 395)).cumsum(axis=1)
    z = (totals[:, 30:] - totals[:, :-30]) / np.sqrt(30)
    for looks, nights in ((365, z), (52, z[:, 6::7])):
        bound = stats.norm.isf(tail_of_a_look(0.025, looks, 30))
        assert 0.01 < (nights.max(axis=1) > bound).mean() < 0.03


@pytest.mark.parametrize(
    ("options", "looks"),
    [
        ({}, 1),
        ({"since": "2026-01-01"}, 1),
        ({"since": "30d"}, 365),
        ({"out": "{as_of}"}, 365),
        ({"since": "30d", "looks": 1}, 1),
        ({"looks": 50}, 50),
    ],
)
def test_a_narrow_lead_is_no_proof_under_many_looks(options, looks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = counts(800, 200, 10, 200).with_columns(ts=pl.date(2026, 3, 1))
    options = options | {"time": "ts", "as_of": "2026-03-02", **PREDICTED}
    result = run(log, require="recall>0.768", **options)
    assert result.verdict == ("pass" if looks == 1 else "inconclusive")
    assert (f"allow for {looks} looks" in str(result)) == (looks > 1)
    exact = stats.binomtest(800, 1000).proportion_ci(1 - 0.05 / looks)
    assert result.gates.select("lower", "upper").row(0) == pytest.approx(exact, abs=0.008)


def test_looks_widen_a_gap_and_leave_fail_if_alone():
    options = {"by": "g", "against": "g=a", "fail_if": "recall<0.75", **PREDICTED}
    once, often = (
        run(recalls(a=25, b=40), require="gap(recall)>0", looks=n, **options).gates
        for n in (1, 365)
    )
    assert [row(each, by_g="b", rule="gap(recall)>0")["verdict"] for each in (once, often)] == [
        "pass",
        "inconclusive",
    ]
    assert once.filter(rule="recall<0.75").equals(often.filter(rule="recall<0.75"))


def test_a_given_day_leaves_out_later_rows():
    log = counts(8, 2, 1, 9).with_columns(ts=pl.Series([f"2026-03-0{n}T23:00" for n in "1233"]))
    audit = dict(
        run(log, time="ts", as_of="2026-03-02", **PREDICTED).audit["reason", "rows"].rows()
    )
    assert (audit["used"], audit["filtered"]) == (10, 10)


def test_fail_if_takes_a_delta():
    options = {"score": ["new", "old"], "baseline": "new", "by": "g", "metric": "f1"}
    log = random_log("binary", 3000)
    assert run(log, fail_if="delta(roc_auc)<0", **options).verdict == "fail"
    assert run(log, fail_if="delta(roc_auc)>0", **options).verdict == "pass"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fail_if": "recall<0.8", "resamples": 0}, "needs intervals"),
        ({"fail_if": "recall<0.8", "require": "recall<0.8"}, "turn its sign"),
        ({"fail_if": "gap(recall)<0"}, "--against"),
    ],
)
def test_a_failure_that_cannot_be_shown_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        run(counts(8, 2, 1, 9), **options, **PREDICTED)


def test_an_inconclusive_gate_says_what_would_decide_it():
    days = pl.Series(["2026-03-01", "2026-03-02", "2026-03-09", "2026-03-10"])
    log = counts(400, 100, 10, 200).with_columns(ts=days)
    options = {"require": "recall>=0.785", **PREDICTED}
    times, span = re.search(
        r"about ([\d.]+) times the rows, or (\d+) days", str(run(log, time="ts", **options))
    ).groups()
    assert int(span) == round(10 * float(times))
    for factor, verdict in ((0.5, "inconclusive"), (1.5, "pass")):
        more = log.with_columns((pl.col("n") * factor * float(times)).round())
        assert run(more, **options).verdict == verdict
    assert "days" not in str(run(log, **options))


def test_quiet_lists_failures_and_counts_the_inconclusive():
    result = run(SLICED, by="g", require_each="recall>=0.7", **PREDICTED)
    printed = terminal.render(layout_of(result).problems(result))
    assert "g=bad" in printed
    assert "g=none" not in printed
    assert "Inconclusive: 1 check of recall>=0.7." in printed


def test_small_slices_can_be_exempt_from_fail_if_alone():
    log = pl.concat([counts(80, 20, 0, 9).with_columns(g=0), counts(0, 9, 0, 9).with_columns(g=1)])
    options = {"prediction": "said", "count": "n", "by": "g", "fail_if": "recall<0.5"}
    assert run(log, **options).verdict == "fail"
    assert run(log, **options, min_positives=10).verdict == "pass"
