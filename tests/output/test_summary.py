import json
import math
import re
import time
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastevals.intervals.status import Status
from fastevals.metrics.registry import UNDEFINED
from fastevals.output import as_json, digits, layout, terminal
from fastevals.output.names import with_model_titles
from fastevals.output.statuses import DOUBTS, REMARKS, explain
from tests.output.handmade import confusion, hostile, layout_of, result, shops


def words(made):
    """The summary's lines, without their padding."""
    return [" ".join(line.split()) for line in str(made).splitlines()]


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.99917, 0.99906, 0.99927), "0.99917 [0.99906, 0.99927]"),
        ((0.81234, 0.77512, 0.84601), "0.812 [0.775, 0.846]"),
        ((0.99996, 0.9, 1.0), "0.99996 [0.90000, 1.00000]"),
        ((1.0, 0.44, 1.0), "1.000 [0.440, 1.000]"),
        ((0.000141, 0.000102, 0.000193), "0.000141 [0.000102, 0.000193]"),
        ((-12345.678, -20000.1, 3000.9), "-12,346 [-20,000, 3,001]"),
        ((0.99917,), "0.99917"),
        ((2 / 3,), "0.6667"),
        ((-0.0,), "0.000"),
        ((3e-12,), "3.00e-12"),
        ((5.0, 1.0, math.inf), "5.000 [1.000, inf]"),
    ],
)
def test_digits_follow_the_interval(numbers, expected):
    assert " ".join(digits.with_interval(*numbers)).strip() == expected


@given(st.lists(st.floats(), min_size=3, max_size=3))
def test_any_numbers_print(numbers):
    assert all(digits.with_interval(*numbers))


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (0.95, "95%"), (0.975, "97.5%"), (0.99999, "99.999%")],
)
def test_percent(share, text):
    assert digits.percent(share) == text


def test_values_confusion_and_rows_left_out():
    lines = words(
        result(
            options={"score": "new", "threshold": "new=0.3"},
            audit={"unlabelled": 250},
            metrics=[{}],
            confusion=confusion(80, 20, 5, 895),
        )
    )
    assert lines[0] == "1,000 of 1,250 rows used, 100 positive (10%)"
    assert "unlabelled 250 20% no label" in lines
    assert "recall 0.800 [0.700, 0.900]" in lines
    assert lines[-3:] == ["new >= 0.3 predicted 1 predicted 0", "actual 1 80 20", "actual 0 5 895"]


@pytest.mark.parametrize(("false_alerts", "is_said"), [(9, False), (10, True), (11, True)])
def test_accuracy_no_better_than_the_majority(false_alerts, is_said):
    cells = confusion(10, 90, false_alerts, 900 - false_alerts)
    text = str(result(metrics=[{"metric": "accuracy"}], confusion=cells))
    assert ("no better than always answering the majority class, 0 (90%)" in text) == is_said


def test_statuses_are_explained_once():
    rows = [
        {"metric": "precision", "value": None, "status": "no_alerts"},
        {"metric": "recall", "status": "few_positives_and_no_spread"},
        {"metric": "f1", "status": "few_positives_and_no_spread"},
    ]
    assert words(result(metrics=rows))[-5:] == [
        "precision undefined *1",
        "recall 0.800 [0.700, 0.900] *2",
        "f1 0.800 [0.700, 0.900] *2",
        "*1 Undefined: nothing is predicted positive.",
        "*2 Do not trust the interval: too few positives, and there is no spread to measure.",
    ]


def test_every_status_has_words():
    assert {doubt.name.lower() for doubt in Status} - {"undefined"} <= {
        *DOUBTS,
        *REMARKS,
        *UNDEFINED,
    }


def test_only_doubts_disown_an_interval():
    assert all(explain(status).startswith("Undefined") for status in UNDEFINED)
    assert "trust" not in explain("classes_left_out")
    assert explain("some_new_reason") == "Some new reason."


@pytest.mark.parametrize(
    ("metric", "difference", "p", "confidence", "finding"),
    [
        ("recall", 0.1, 0.01, 0.95, "better"),
        ("recall", -0.1, 0.01, 0.95, "worse"),
        ("fpr", 0.1, 0.01, 0.95, "worse"),
        ("log_loss", -0.1, 0.01, 0.95, "better"),
        ("bias", -0.1, 0.01, 0.95, "lower"),
        ("recall", 0.1, 0.05, 0.95, "not distinguishable"),
        ("recall", 0.1, 0.02, 0.99, "not distinguishable"),
        ("recall", 0.1, None, 0.95, "not tested"),
    ],
)
def test_findings_follow_the_adjusted_p_value(metric, difference, p, confidence, finding):
    row = {"metric": metric, "difference": difference, "p_value": 0.001, "p_adjusted": p}
    assert str(result(options={"confidence": confidence}, comparison=[row])).endswith(finding)


def test_gates_come_last_and_worst_first():
    each = {"slicing": "shop", "rule": "recall>=0.5", "verdict": "pass"}
    made = result(
        metrics=[{}],
        gates=[
            {**each, "by_shop": "a"},
            {**each, "by_shop": "b"},
            {**each, "by_shop": None, "verdict": "fail", "value": 0.3, "lower": 0.1, "upper": 0.4},
            {"rule": "recall>=0.7", "lower": 0.69996, "verdict": "inconclusive"},
        ],
    )
    assert words(made)[-4:-1] == [
        "fail recall>=0.5 new shop=(null) 0.300 [0.100, 0.400]",
        "inconclusive recall>=0.7 new overall 0.80000 [0.69996, 0.90000] about 1.1 times the rows",
        "pass recall>=0.5 new 2 slices",
    ]
    assert "pass" not in terminal.render(layout_of(made).problems(made))


def test_many_slices_are_few_lines_and_quick():
    made = result(metrics=shops(100_000, ("accuracy", "recall", "fpr"), ("old", "new")))
    started = time.process_time()
    text = str(made)
    assert time.process_time() - started < 3
    assert re.findall(r"shop-(\d+)", text) == [str(n) for n in range(layout.MOST)]
    assert "99,988 more are in the metrics table." in text


def test_bins_stay_in_order_unless_the_list_is_cut():
    def listed(bins):
        rows = [{"slicing": "x:q", "by_x_bin": f"bin{n}", "value": 1 - n / 20} for n in range(bins)]
        made = result(metrics=rows)
        made.metadata["slicings"] = {"x:q": {"x:q": "by_x_bin"}}
        return re.findall(r"bin(\d+)", str(made))

    assert listed(3) == ["0", "1", "2"]
    assert listed(13)[:2] == ["12", "11"]


def test_worst_respects_direction():
    assert re.findall(r"shop-(\d)", str(result(metrics=shops(3, ["fpr"])))) == ["2", "1", "0"]


def test_among_many_slices_a_surely_bad_one_precedes_unlucky_ones():
    unlucky = {"slicing": "shop", "value": 0.0, "lower": 0.0, "upper": 0.9}
    rows = [{**unlucky, "by_shop": f"tiny-{n}"} for n in range(50)]
    rows.append({**unlucky, "by_shop": "large", "value": 0.3, "lower": 0.25, "upper": 0.35})
    assert re.search("large|tiny", str(result(metrics=[{}, *rows])))[0] == "large"


def test_with_only_per_class_metrics_a_slice_shows_its_worst_class():
    shop = {"slicing": "shop", "by_shop": "a", "lower": None, "positives": None}
    rows = [shop | {"class_label": c, "value": v} for c, v in [("x", None), ("y", 0.9), ("z", 0.4)]]
    assert words(result(task="multiclass", metrics=rows))[-1] == "a 1,000 0.4000 class z"


def test_slices_are_ranked_by_a_model_that_has_the_metric():
    shop = {"slicing": "shop", "by_shop": "a"}
    rows = [shop | {"model": "old", "metric": "roc_auc"}, shop | {"model": "new", "metric": "f1"}]
    lines = words(result(options={"baseline": "old"}, metrics=rows))
    assert lines[-3:] == [
        "shop rows positives old roc_auc",
        "a 1,000 100 0.800 [0.700, 0.900]",
        "The metrics table has 1 more model: 'new'.",
    ]


def test_of_many_models_the_one_with_the_worst_slice_shows_and_the_others_are_named():
    is_broken = (pl.col("model") == "f") & (pl.col("by_shop") == "shop-70")
    rows = shops(100, models=list("abcdef")).with_columns(
        pl.when(is_broken).then(0.0).otherwise(c).alias(c) for c in ("value", "lower", "upper")
    )
    lines = words(result(metrics=rows))
    header = lines.index("shop rows positives a recall b recall f recall")
    assert lines[header + 1].startswith("shop-70 ")
    assert lines[-1] == "The metrics table has 3 more models: 'c', 'd', 'e'."


def test_slices_are_named_by_their_own_keys():
    failed = {"rule": "recall>=0.95", "verdict": "fail"}
    rows = [
        {"slicing": "shop,ts:day", "by_shop": " a", "by_ts_day": date(2026, 1, 2)},
        {"slicing": "ts:hour", "by_ts_hour": datetime(2026, 1, 2, 3, tzinfo=UTC)},
    ]
    text = str(result(gates=[failed | row for row in rows]))
    assert 'shop=" a", ts:day=2026-01-02 ' in text
    assert "ts:hour=2026-01-02 03:00 " in text


def test_many_classes_are_bounded():
    names = [f"c{n}" for n in range(200)]
    metrics = [{"class_label": name, "value": n / 200} for n, name in enumerate(names)]
    cells = [{"actual": a, "predicted": "c0", "count": n, "weight": n} for n, a in enumerate(names)]
    lines = words(result(task="multiclass", metrics=metrics, confusion=cells))
    assert len(lines) < 40
    assert "c199 c0 100% 199" in lines
    assert "187 more are in the confusion table." in lines


def test_mistakes_rank_by_their_share_of_the_class():
    cells = [(f"c{n}", p, k) for n in range(15) for p, k in ((f"c{n}", 9000), ("other", 500))]
    cells += [("rare", "rare", 23), ("rare", "c3", 77)]
    rows = [{"actual": a, "predicted": p, "count": n, "weight": n} for a, p, n in cells]
    assert words(result(task="multiclass", confusion=rows))[4] == "rare c3 77% 77"


def test_a_matrix_follows_the_order_of_the_classes():
    rows = [{"actual": a, "predicted": p, "count": 1, "weight": 1} for a in "abc" for p in "abc"]
    made = result(task="multiclass", options={"classes": "c,a,b"}, confusion=rows)
    assert words(made)[3] == "new predicted c predicted a predicted b"


@pytest.mark.parametrize(("metric", "is_shown"), [("roc_auc", False), ("recall", True)])
def test_no_matrix_where_no_metric_uses_the_threshold(metric, is_shown):
    tables = {"metrics": [{"metric": metric}], "confusion": confusion(8, 2, 1, 9)}
    assert ("Confusion" in str(result(options={"score": "new"}, **tables))) == is_shown


def test_thresholds_print_in_full():
    point = {"objective": "recall", "tp": 0, "fp": 0, "fn": 5, "tn": 5}
    rows = [
        {**point, "model": "a", "threshold": 0.12345678901234},
        {**point, "model": "b", "threshold": math.inf},
        {**point, "model": "c", "value": None, "status": "rules_not_met"},
    ]
    made = result("thresholds", thresholds=rows)
    assert all(part in str(made) for part in ("0.12345678901234", "(no alerts)", "*1 No threshold"))
    parsed = json.loads(as_json.render(made, layout_of(made)), parse_constant=pytest.fail)
    assert [row["threshold"] for row in parsed["thresholds"]][1:] == ["Infinity", None]


@pytest.mark.slow
def test_users_values_stay_text():
    made = hostile("<b>[red]\x1b[2J\n\u202e")
    assert "<b>[red]\\x1b[2J\\n\\u202e" in str(made)
    assert str(made).isascii()
    assert "\x1b" not in str(made)
    assert "\x1b[2J" not in terminal.render(layout_of(made).outline(made), colour=True)
    assert "&lt;b&gt;[red]\\x1b" in made._repr_html_()
    assert "<b>" not in made._repr_html_()


@pytest.mark.parametrize("name", ["São\xa0Paulo", "東京\u3000本店", "می\u200cروم"])
def test_ordinary_spelling_is_not_escaped(name):
    assert name in str(hostile(name))


@pytest.mark.parametrize("name", ["pay\u200cpal", "a\u200bb", "a\u202eb"])
def test_what_could_fool_a_reader_is_escaped(name):
    assert str(hostile(name)).isascii()


@pytest.mark.parametrize(("pattern", "title"), [("{class}", "class scores"), ("p_{class}", "p_*")])
def test_a_model_is_not_titled_by_a_placeholder(pattern, title):
    options = {"class_scores": pattern, "classes": "a,b,c"}
    made = result(task="multiclass", options=options, metrics=[{"model": pattern}])
    assert f"metric {title}" in words(made)
    assert json.loads(as_json.render(made, layout_of(made)))["metrics"][0]["model"] == pattern


def test_facts_kept_by_model_follow_its_title():
    made = result(options={"class_scores": "p_{class}"}, metrics=[{"model": "p_{class}"}])
    made.metadata["searches"] = {"p_{class}": {"tried": 3}}
    assert with_model_titles(made).metadata["searches"] == {"p_*": {"tried": 3}}


def test_colour_moves_nothing():
    sections = layout_of(made := hostile("東京")).outline(made)
    coloured = re.sub(r"\x1b\[[\d;]*m", "", terminal.render(sections, colour=True))
    assert coloured == terminal.render(sections)
